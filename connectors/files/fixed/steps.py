"""Fixed-width files as a source, a watched directory, a lookup and a target."""

from connectors.files.fixed.options import FixedInput
from connectors.files.fixed.reader import FixedReader
from connectors.files.fixed.writer import FixedEncoder, FixedOutput
from connectors.files.formats import Reading, Rendering
from connectors.files.lookup import LaidOutLookup
from connectors.files.record_files import Records, record_column
from connectors.files.source import FileSource
from connectors.files.target import FileTarget
from connectors.files.watch import WatchSource
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.step import Example
from runtime.errors import RowError
from runtime.expressions.scope import Mistake
from runtime.model.types import DataType


class _FixedFiles(FixedInput):
    def reading(self, build: Builder) -> Reading:
        return Reading(
            lambda file: FixedReader(file, self), {name: each.type for name, each in self.columns.items()}
        )


class FixedSource(_FixedFiles, FileSource):
    """Reads fixed-width files."""

    formats = ("fixed",)
    example = Example(
        steps="""
            - source: src_pay
              file: pay.txt
              format: fixed
              columns:
                name: string(6)
                pay: {type: "decimal(6,2)", width: 6, implied_decimals: true}
            - {target: out, file: out.csv}
        """,
        files={"pay.txt": "Ada   001990\nGrace *\n"},
        gives="name,pay\nAda,19.90\nGrace,\n",
    )


class FixedWatch(_FixedFiles, WatchSource):
    """Loads each fixed-width file that arrives in a directory, once and in one transaction."""

    formats = ("fixed",)
    example = Example(
        steps="""
            - {source: src, watch: in/*.txt, settle: 0s, format: fixed, columns: {code: string(2)}}
            - {target: tgt, connection: dwh, table: codes, columns: [code]}
        """,
        files={"in/codes.txt": "NL\nPT\n"},
        sql="CREATE TABLE codes (code VARCHAR(2))",
        query="SELECT code FROM codes ORDER BY code",
        gives="NL\nPT\n",
    )


class FixedLookup(_FixedFiles, LaidOutLookup):  # type: ignore[misc]  # `columns` also holds places
    """Adds the columns of the record that matches in a fixed-width file."""

    formats = ("fixed",)
    example = Example(
        steps="""
            - {source: src, file: in.csv, columns: {code: string(2)}}
            - lookup: lkp_country
              file: countries.txt
              format: fixed
              columns: {code: string(2), country: string(12)}
              match: {code: code}
              returns: {country: string(12)}
            - {target: out, file: out.csv}
        """,
        files={"in.csv": "code\nPT\n", "countries.txt": "NLNetherlands\nPTPortugal\n"},
        gives="code,country\nPT,Portugal\n",
    )


class FixedTarget(FixedOutput, FileTarget):  # type: ignore[misc]  # `columns` also holds places
    """Writes fixed-width files: numbers to the right of their fields, all else to the left."""

    formats = ("fixed",)
    example = Example(
        steps="""
            - {source: src, file: in.csv, columns: {name: string(10), amount: "decimal(6,2)"}}
            - target: tgt_pay
              file: out.csv
              format: fixed
              header: true
              columns:
                name: string(6)
                amount: {type: "decimal(4,2)", width: 5}
        """,
        files={"in.csv": "name,amount\nAda,9.9\n,12\n"},
        gives="name  amoun\nAda    9.90\n*     12.00\n",
    )

    def rendering(self, build: Builder, columns: dict[str, DataType]) -> Rendering:
        encoder = FixedEncoder(self, build.settings)
        try:
            return Records(
                encoder.header() if self.header else b"", self.preamble, encoder.text, encoder.text("\n")
            )
        except RowError as error:
            raise Mistake(f"header: {error}") from None

    def plan(self, build: Builder) -> Flow:
        flow = build.input()
        values = [
            build.convert(port, column.type, name)
            for port, (name, column) in zip(
                build.columns(flow, self.columns), self.columns.items(), strict=True
            )
        ]
        record = record_column(flow, values, FixedEncoder(self, build.settings).record)
        return self.write(build, flow, record, self.rendering(build, {}))
