"""Every step, under its kind. Tests hold each entry equal to what its class declares."""

from typing import NamedTuple


class Listed(NamedTuple):
    path: str
    selectors: str = ""
    formats: str = ""


DEFAULT_FORMAT = "delimited"

STEPS = {
    "source": [
        Listed("connectors.sql.feeds.steps:ChangeSource", "changes"),
        Listed("connectors.sql.feeds.steps:PollingSource", "poll"),
        Listed("connectors.soap.consumer:WebServiceSource", "calls"),
        Listed("connectors.sql.source:TableSource", "table sql"),
        Listed("connectors.messages.source:TopicSource", "topic queue"),
        Listed("connectors.files.delimited:DelimitedSource", "file command", "delimited csv"),
        Listed("connectors.files.delimited:DelimitedWatch", "watch", "delimited csv"),
        Listed("connectors.files.fixed.steps:FixedSource", "file command", "fixed"),
        Listed("connectors.files.fixed.steps:FixedWatch", "watch", "fixed"),
        Listed("connectors.files.cobol.steps:CobolSource", "file command", "cobol"),
        Listed("connectors.files.cobol.steps:CobolWatch", "watch", "cobol"),
        Listed("connectors.files.jsonl.steps:JsonLinesSource", "file command", "jsonl"),
        Listed("connectors.files.jsonl.steps:JsonLinesWatch", "watch", "jsonl"),
        Listed("connectors.files.parquet.steps:ParquetSource", "file command", "parquet"),
        Listed("connectors.files.parquet.steps:ParquetWatch", "watch", "parquet"),
        Listed("runtime.transformations.service:ServiceInput", "service"),
        Listed("connectors.soap.provider:WsdlInput", "wsdl"),
        Listed("connectors.xml.source:XmlSource", "file command", "xml"),
    ],
    "http": [Listed("connectors.http.step:HttpCall")],
    "web_service": [Listed("connectors.soap.consumer:WebServiceConsumer")],
    "target": [
        Listed("connectors.soap.consumer:WebServiceTarget", "calls"),
        Listed("connectors.sql.target:TableTarget", "table"),
        Listed("connectors.messages.target:TopicTarget", "topic queue"),
        Listed("connectors.files.delimited:DelimitedTarget", "file directory command", "delimited csv"),
        Listed("connectors.files.fixed.steps:FixedTarget", "file directory command", "fixed"),
        Listed("connectors.files.cobol.steps:CobolTarget", "file directory command", "cobol"),
        Listed("connectors.files.jsonl.steps:JsonLinesTarget", "file directory command", "jsonl"),
        Listed("connectors.files.parquet.steps:ParquetTarget", "file directory command", "parquet"),
        Listed("runtime.transformations.service:ServiceOutput", "service"),
        Listed("connectors.soap.provider:WsdlOutput", "reply"),
        Listed("connectors.soap.provider:WsdlFault", "fault"),
        Listed("connectors.xml.target:XmlTarget", "file directory command", "xml"),
    ],
    "procedure": [Listed("connectors.sql.procedure:Procedure")],
    "sql": [
        Listed("connectors.sql.statements:SqlQuery", "query"),
        Listed("connectors.sql.statements:SqlScript", "script"),
    ],
    "dimension": [Listed("connectors.sql.dimension.step:Dimension")],
    "lookup": [
        Listed("connectors.sql.lookup:TableLookup", "table sql"),
        Listed("connectors.files.delimited:DelimitedLookup", "file command", "delimited csv"),
        Listed("runtime.transformations.lookup.shared:SharedLookup", "shares"),
        Listed("connectors.files.fixed.steps:FixedLookup", "file command", "fixed"),
        Listed("connectors.files.cobol.steps:CobolLookup", "file command", "cobol"),
        Listed("connectors.files.jsonl.steps:JsonLinesLookup", "file command", "jsonl"),
        Listed("connectors.files.parquet.steps:ParquetLookup", "file command", "parquet"),
        Listed("connectors.xml.source:XmlLookup", "file command", "xml"),
    ],
    "mapplet": [Listed("runtime.transformations.mapplet:MappletStep")],
    "input": [Listed("runtime.transformations.mapplet:MappletInput")],
    "output": [Listed("runtime.transformations.mapplet:MappletOutput")],
    "masking": [Listed("runtime.transformations.masking.step:DataMasking")],
    "expression": [Listed("runtime.transformations.expression:ExpressionStep")],
    "filter": [Listed("runtime.transformations.filter:Filter")],
    "normalizer": [Listed("runtime.transformations.normalizer:Normalizer")],
    "python": [Listed("runtime.transformations.python.step:PythonStep")],
    "router": [Listed("runtime.transformations.router:Router")],
    "sequence": [Listed("runtime.transformations.sequence.step:SequenceGenerator")],
    "update_strategy": [Listed("runtime.transformations.update_strategy:UpdateStrategy")],
    "aggregator": [Listed("runtime.transformations.aggregator.step:Aggregator")],
    "joiner": [Listed("runtime.transformations.joiner.step:Joiner")],
    "rank": [Listed("runtime.transformations.rank:Rank")],
    "sorter": [Listed("runtime.transformations.sorter:Sorter")],
    "union": [Listed("runtime.transformations.union:Union")],
    "subscribe": [Listed("wsh.topics.subscribe:Subscribe")],
    "publish": [Listed("wsh.topics.publish_step:Publish")],
    "transaction_control": [Listed("runtime.transformations.transaction_control:TransactionControl")],
    "xml_parser": [Listed("connectors.xml.parser:XmlParser")],
    "xml_generator": [Listed("connectors.xml.generator:XmlGenerator")],
}
