"""COBOL files as a source, a watched directory, a lookup and a target."""

from connectors.files.cobol.options import CobolOptions
from connectors.files.cobol.reader import CobolReader
from connectors.files.cobol.writer import CobolEncoder, CobolOutput
from connectors.files.formats import Reading, Rendering
from connectors.files.lookup import LaidOutLookup
from connectors.files.record_files import Records, record_column
from connectors.files.source import FileSource
from connectors.files.target import FileTarget
from connectors.files.watch import WatchSource
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.step import Example
from runtime.expressions.scope import Mistake
from runtime.model.document import Text
from runtime.model.types import DataType

_NO_COLUMNS = "the copybook gives the columns; remove `columns`"
_STORES = "01 STORE.\n  05 STORE-ID PIC X(2).\n  05 SALES PIC S9(2)V9 OCCURS 2.\n"


class _CobolFiles(CobolOptions):
    def reading(self, build: Builder) -> Reading:
        copybook, choices = self.described(build)
        return Reading(
            lambda file: CobolReader(file, self, copybook, choices),
            {port: picture.type for port, picture in choices.ports.items()},
        )


class CobolSource(_CobolFiles, FileSource):
    """Reads the records that a COBOL copybook describes, in EBCDIC or ASCII."""

    formats = ("cobol",)
    example = Example(
        steps="""
            - source: src_stores
              file: stores.dat
              format: cobol
              copybook: store.cpy
              encoding: ascii
            - normalizer: nrm
              occurs: {SALES: [SALES_1, SALES_2]}
            - {target: out, file: out.csv}
        """,
        files={"store.cpy": _STORES, "stores.dat": "N112E03J"},
        gives="STORE_ID,SALES,GCID_SALES\nN1,12.5,1\nN1,-3.1,2\n",
    )


class CobolWatch(_CobolFiles, WatchSource):
    """Loads each COBOL file that arrives in a directory, once and in one transaction."""

    formats = ("cobol",)
    example = Example(
        steps="""
            - {source: src, watch: in/*.dat, settle: 0s, format: cobol, copybook: store.cpy, encoding: ascii}
            - {target: tgt, connection: dwh, table: stores, columns: [store_id]}
        """,
        files={"store.cpy": _STORES, "in/stores.dat": "N112E03J"},
        sql="CREATE TABLE stores (store_id VARCHAR(2))",
        query="SELECT store_id FROM stores",
        gives="N1\n",
    )


class CobolLookup(_CobolFiles, LaidOutLookup):
    """Adds the fields of the record that matches in a COBOL file."""

    formats = ("cobol",)
    example = Example(
        steps="""
            - {source: src, file: in.csv, columns: {store: string(2)}}
            - lookup: lkp_store
              file: stores.dat
              format: cobol
              copybook: store.cpy
              encoding: ascii
              match: {store_id: store}
              returns: {sales_1: "decimal(3,1)"}
            - {target: out, file: out.csv}
        """,
        files={"in.csv": "store\nN1\n", "store.cpy": _STORES, "stores.dat": "N112E03J"},
        gives="store,sales_1\nN1,12.5\n",
    )

    def declared(self, build: Builder) -> dict[str, DataType]:
        if self.columns:
            raise Mistake(_NO_COLUMNS)
        return super().declared(build)


class CobolTarget(CobolOutput, FileTarget):
    """Writes the records that a COBOL copybook describes. Each field takes the port of its name."""

    formats = ("cobol",)
    example = Example(
        steps="""
            - {source: src, file: in.csv, columns: {store_id: string(2), sales_1: double, sales_2: double}}
            - target: tgt_stores
              file: out.csv
              format: cobol
              copybook: store.cpy
              encoding: ascii
              records: lines
        """,
        files={"store.cpy": _STORES, "in.csv": "store_id,sales_1,sales_2\nN1,12.5,-3.1\n"},
        gives="N112E03J\n",
    )

    def rendering(self, build: Builder, columns: dict[str, DataType]) -> Rendering:
        return Records(line_end=b"\n" if self.records == "lines" else b"")

    def plan(self, build: Builder) -> Flow:
        flow = build.input()
        if self.columns:
            raise Mistake(_NO_COLUMNS)
        if not all(self.when.values()):
            raise Mistake(
                "a target writes one layout of the same bytes; give each item of `when` a condition"
            )
        copybook, choices = self.described(build)
        names = [Text(port, self.copybook.place) for port in choices.ports]
        values = [
            build.convert(build.column(flow, name), picture.type, name)
            for name, picture in zip(names, choices.ports.values(), strict=True)
        ]
        record = record_column(flow, values, CobolEncoder(self, copybook, choices, build.settings).record)
        return self.write(build, flow, record, self.rendering(build, {}))
