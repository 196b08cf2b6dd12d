"""Files of any format as a source."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from connectors.fields import delivered_types
from connectors.files.formats import Reading
from connectors.files.location import FileLocation
from connectors.files.series import FileSeries
from runtime.engine.flow import Flow
from runtime.engine.step import Step
from runtime.model.options import Name

if TYPE_CHECKING:
    from runtime.engine.builder import Builder


class FileSource(FileLocation, Step):
    kind = "source"
    rehearsal = "adapts"
    selectors = ("file", "command")

    file_name: Name | None = None
    """A port to add, which holds the path of each row's file."""

    @abstractmethod
    def reading(self, build: "Builder") -> Reading: ...

    def plan(self, build: "Builder") -> Flow | dict[str, Flow]:
        reading = self.reading(build)
        declared = reading.ports(self.file_name)
        series = FileSeries(
            self.origin(build), reading.opener, self.compression, with_name=bool(self.file_name)
        )
        return build.source(series, delivered_types(declared), declared)
