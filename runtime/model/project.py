"""A loaded project."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from zoneinfo import ZoneInfo

from runtime.contracts.connector import Connector
from runtime.errors import UsageError
from runtime.model.definitions import Mapping, Mapplet, ProjectFile, UserFunction
from runtime.model.document import Table, Text, expand
from runtime.model.names import Names
from runtime.model.overlays import OverlayParameter
from runtime.model.problems import DefinitionError, InvalidProjectError, Problems, unknown
from runtime.model.tables import TableDefinition
from runtime.model.workflows import Workflow
from runtime.registry import Registry

if TYPE_CHECKING:
    from runtime.model.sections import Section

D = TypeVar("D")


def full_path(reference: Text) -> Text:
    """`folder/name`. A bare name is in the folder where it is written."""
    here = reference.place.file.partition("/")[0]
    return reference if "/" in reference else Text(f"{here}/{reference}", reference.place)


def reserve(name: Text, definitions: Names[D | None], problems: Problems) -> bool:
    """Enters a name whose definition is still to be read. False, and a problem, if it is taken."""
    if name in definitions:
        first = definitions.spelling(name)
        assert isinstance(first, Text)
        problems.add(name.place, f"'{name}' is already defined at {first.place}; rename one")
        return False
    definitions[name] = None
    return True


@dataclass
class Folder:
    """A definition that is None is there but invalid, and has been reported."""

    name: str
    mappings: Names[Mapping | None] = field(default_factory=Names)
    workflows: Names[Workflow | None] = field(default_factory=Names)
    mapplets: Names[Mapplet | None] = field(default_factory=Names)
    functions: Names[UserFunction | None] = field(default_factory=Names)
    reusable: Names[Table | None] = field(default_factory=Names)
    worklets: Names[Table | None] = field(default_factory=Names)
    tasks: Names[Table | None] = field(default_factory=Names)
    configs: Names[Table | None] = field(default_factory=Names)
    tables: Names[TableDefinition | None] = field(default_factory=Names)
    sections: dict[str, Names[Any]] = field(default_factory=lambda: defaultdict(Names))
    """The entries of each declared `Section`, by its key."""


@dataclass(frozen=True)
class FolderWorkflow:
    folder: Folder
    name: str
    definition: Workflow

    @property
    def path(self) -> str:
        return f"{self.folder.name}/{self.name}"


@dataclass
class Project:
    root: Path
    file: ProjectFile
    folders: Names[Folder]
    registry: Registry
    problems: Problems
    """What the loader found. `check_project` adds what planning finds."""
    overlay_parameters: list[OverlayParameter] = field(default_factory=list)
    stand_ins: Names[Names[Text]] = field(default_factory=Names)
    """By workflow: the logical connections that only `workflow` tasks define, each with one that it stands for."""
    load_workflow: Callable[[Text], None] | None = None
    """Set while the project loads."""

    @property
    def name(self) -> str:
        return str(self.file.name)

    @property
    def time_zone(self) -> ZoneInfo:
        return ZoneInfo(self.file.time_zone)

    @property
    def connections(self) -> Names[Any]:
        return Names(self.file.connections.items())

    def workflows(self) -> Iterator[FolderWorkflow]:
        for folder in self.folders.values():
            for name, definition in folder.workflows.items():
                if definition is not None:
                    yield FolderWorkflow(folder, str(name), definition)

    def workflow(self, path: str) -> FolderWorkflow:
        """Finds `folder/workflow`. Raises UsageError."""
        folder_name, _, name = path.partition("/")
        folder = self.folders.get(folder_name)
        if folder is None or (definition := folder.workflows.get(name)) is None:
            raise UsageError(unknown("workflow", path, (each.path for each in self.workflows())))
        return FolderWorkflow(folder, str(folder.workflows.spelling(name)), definition)

    def find_workflow(self, reference: Text) -> FolderWorkflow:
        """As `find` does. While the project loads, the workflow is loaded or compiled first."""
        path = full_path(reference)
        if self.load_workflow:
            self.load_workflow(path)
        self.find(reference, "workflow", lambda folder: folder.workflows)
        return self.workflow(path)

    def sections_in_use(self) -> list["Section"]:
        used = {key for folder in self.folders.values() for key, each in folder.sections.items() if each}
        return [self.registry.sections[key] for key in self.registry.sections if key in used]

    def entry(self, key: str, reference: Text) -> Any:
        """Of a declared section, as `find` does."""
        return self.find(reference, self.registry.sections[key].noun, lambda folder: folder.sections[key])

    def find(self, reference: Text, what: str, section: Callable[[Folder], Names[D | None]]) -> D:
        """Finds `folder/name`, or `name` in the folder where the reference is written.

        Raises InvalidProjectError, with no problem of its own if the definition is there but invalid.
        """
        folder, _, name = reference.rpartition("/")
        folder = folder or reference.place.file.partition("/")[0]
        if folder not in self.folders:
            raise DefinitionError(reference.place, unknown("folder", folder, self.folders))
        definitions = section(self.folders[folder])
        if name not in definitions:
            elsewhere = [f"{each.name}/{name}" for each in self.folders.values() if name in section(each)]
            raise DefinitionError(reference.place, unknown(what, name, elsewhere or definitions))
        if (found := definitions[name]) is None:
            raise InvalidProjectError([])
        return found

    def mapping(self, reference: Text) -> Mapping:
        return self.find(reference, "mapping", lambda folder: folder.mappings)

    def connector(self, connection: str) -> Connector:
        """Reads a connection, and only now the environment variables in it."""
        return self.read_connector(self.connections[connection], f"connection '{connection}'")

    def read_connector(self, written: Any, what: str) -> Connector:
        raw = expand(written)
        url = raw.get("url") if isinstance(raw, Table) else raw
        if not isinstance(url, Text):
            place = getattr(raw, "place", self.file.place)
            raise DefinitionError(place, f"{what} needs a URL, such as sqlite:data/dwh.db")
        scheme, colon, _ = url.partition(":")
        # Text that is no scheme may be a pasted secret, so it is not repeated.
        if not (colon and scheme.replace("+", "").isalnum()):
            schemes = ", ".join(f"{each}:" for each in sorted(self.registry.connectors))
            raise DefinitionError(url.place, f"{what} is not a URL; begin it with one of {schemes}")
        if scheme.lower() not in self.registry.connectors:
            raise DefinitionError(url.place, f"{what}: {unknown('scheme', scheme, self.registry.connectors)}")
        return self.registry.connectors[scheme.lower()].read(raw)
