"""Each mapping is written once, as its first session sees it. Other sessions get what differs."""

from dataclasses import dataclass, field

from wsh.powercenter.library import Definition, Library
from wsh.powercenter.mappings.context import Translation
from wsh.powercenter.mappings.layers import Layers
from wsh.powercenter.mappings.translate import overrides_between, translate_mapping
from wsh.powercenter.notes import Notes, RefusalError
from wsh.powercenter.workflows.translated import Entry, Kind, Translated
from wsh.powercenter.workflows.values import Yaml


@dataclass
class Use:
    """How one session runs a mapping."""

    folder: str
    name: str
    yaml: Yaml
    """With the session's overrides in place."""
    mapplets: list[Yaml] = field(default_factory=list)
    overrides: Yaml = field(default_factory=dict)

    @property
    def steps(self) -> list[Yaml]:
        return [step for each in (self.yaml, *self.mapplets) for step in each.get("steps", ())]

    def has(self, *keys: str) -> bool:
        return any(key in step for step in self.steps for key in keys)


class MappingSet:
    def __init__(self, library: Library, translated: Translated) -> None:
        self._library = library
        self._translated = translated

    def use(self, definition: Definition, layers: Layers, session: str, notes: Notes) -> Use:
        """Adds to `notes` what the session needs. Raises RefusalError if the mapping cannot run."""
        translation = translate_mapping(self._library, definition, layers)
        folder, name, own = definition.folder, definition.name, translation.notes
        first = self._translated.find("mapping", folder, name)
        if first is None:
            first = self._translated.add(Entry("mapping", folder, name, own, "mappings", translation.yaml))
        elif first.yaml is None and translation.yaml is not None:
            first.notes, first.yaml = own, translation.yaml
        self._add_parts(translation)
        unfinished = bool(own.refusals) and any(path.endswith(".py") for path in own.files)
        if translation.yaml is None or first.yaml is None or (own.refusals and not unfinished):
            raise RefusalError(f"its mapping '{name}' is refused: {'; '.join(own.refusals)}")
        notes.connections |= own.connections
        notes.needs |= own.needs
        notes.files |= own.files
        for reason in own.approximations:
            notes.approximate(reason)
        for reason in own.refusals:
            notes.refuse(f"its mapping '{name}' is refused: {reason}")
        overrides = {} if first.yaml == translation.yaml else overrides_between(first.yaml, translation.yaml)
        if overrides is None:
            name = self._copy(definition, translation, session)
        mapplets = list(translation.mapplets.values())
        return Use(folder, name, translation.yaml, mapplets, overrides or {})

    def _copy(self, definition: Definition, translation: Translation, session: str) -> str:
        folder = definition.folder
        name = wanted = f"{definition.name}_{session}"
        count = 1
        while (taken := self._translated.find("mapping", folder, name)) or self._library.find(
            folder, "MAPPING", name
        ):
            if taken and taken.yaml == translation.yaml:
                return name
            name = f"{wanted}_{(count := count + 1)}"
        self._translated.add(Entry("mapping", folder, name, translation.notes, "mappings", translation.yaml))
        return name

    def _add_parts(self, translation: Translation) -> None:
        kinds: dict[Kind, dict[tuple[str, str], Yaml]]
        kinds = {"mapplet": translation.mapplets, "function": translation.functions}
        for kind, parts in kinds.items():
            for (folder, name), yaml in parts.items():
                if not self._translated.find(kind, folder, name):
                    self._translated.add(Entry(kind, folder, name, Notes(), f"{kind}s", yaml))
