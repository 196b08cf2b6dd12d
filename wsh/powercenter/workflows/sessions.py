"""A session, with the commands, emails and assignments around it."""

from collections.abc import Iterable
from dataclasses import dataclass

from wsdl.markup import Element
from wsh.powercenter.library import Definition, Library, attributes
from wsh.powercenter.mappings.layers import Layers
from wsh.powercenter.notes import Notes, RefusalError
from wsh.powercenter.workflows.actions import commands, email
from wsh.powercenter.workflows.mapping_set import MappingSet, Use
from wsh.powercenter.workflows.session_settings import session_keys
from wsh.powercenter.workflows.values import Yaml, letters, pairs, parameter_file

_COMPONENTS = {
    "presessioncommand": "before",
    "postsessionsuccesscommand": "on_success",
    "postsessionfailurecommand": "on_failure",
    "successemail": "success_email",
    "failureemail": "failure_email",
    "presessionvariableassignment": "assign_before",
    "postsessionsuccessvariableassignment": "assign_after",
    "postsessionfailurevariableassignment": "assign_on_failure",
}


def reference(folder: str, name: str, within: str) -> str:
    return name if folder == within else f"{folder}/{name}"


def assignments(
    key: str, values: Iterable[Element], own: Iterable[str], parents: Iterable[str], notes: Notes
) -> Yaml:
    """`assign_before` or `assign_after`, without the variables that are not declared."""
    inner, outer = {each.casefold() for each in own}, {each.casefold() for each in parents}
    kept = {}
    for pair in values:
        name, value = pair.get("NAME", "").strip(), pair.get("VALUE", "").strip()
        mine, theirs = (name, value) if key == "assign_before" else (value, name)
        of_task = key == "assign_before" and not theirs.startswith("$$")
        if mine.casefold() in inner and theirs and (of_task or theirs.casefold() in outer):
            kept[name] = value
        elif name and value:
            notes.approximate(
                f"the assignment {name} = {value} is left out; declare both and add it to `{key}`"
            )
    return {key: kept} if kept else {}


@dataclass
class Session:
    library: Library
    definition: Definition
    instance: Element | None
    relocate: bool
    notes: Notes

    def yaml(self, mappings: MappingSet, folder: str, variables: Iterable[str]) -> Yaml:
        """Its task in a workflow of `folder` that has these variables. Raises RefusalError."""
        session = self.definition.element
        name = (session if self.instance is None else self.instance).get("NAME", "")
        wanted = session.get("MAPPINGNAME", "")
        mapping = self.library.find(self.definition.folder, "MAPPING", wanted)
        if mapping is None:
            raise RefusalError(f"its mapping '{wanted}' is in no export; import that too")
        layers = Layers(session=session, instance=self.instance, relocate=self.relocate)
        use = mappings.use(mapping, layers, name, self.notes)
        settings = self._settings()
        keys: Yaml = {"session": reference(use.folder, use.name, folder)}
        if name != use.name:
            keys["name"] = name
        keys |= parameter_file(settings.get("Parameter Filename"), self.relocate, self.notes)
        keys |= session_keys(settings, use, self.notes)
        keys |= self._around(settings, use, list(variables))
        self._note_order_and_partitions(use)
        return keys

    @property
    def _layers(self) -> list[Element]:
        return [each for each in (self.definition.element, self.instance) if each is not None]

    def _settings(self) -> dict[str, str]:
        references = [each for layer in self._layers for each in layer.iterchildren("CONFIGREFERENCE")]
        settings: dict[str, str] = {}
        if references:
            name = references[-1].get("REFOBJECTNAME", "")
            if config := self.library.find(self.definition.folder, "CONFIG", name):
                settings = attributes(config.element)
            elif name.casefold() not in ("", "default_session_config"):
                self.notes.approximate(f"its configuration '{name}' is in no export; import that too")
        for layer in self._layers:
            settings |= attributes(layer.find("CONFIGREFERENCE")) | attributes(layer)
        return settings

    def _around(self, settings: dict[str, str], use: Use, variables: list[str]) -> Yaml:
        components = {
            _COMPONENTS.get(letters(each.get("TYPE")), each.get("TYPE", "")): each
            for layer in self._layers
            for each in layer.iterchildren("SESSIONCOMPONENT")
        }
        for kind in sorted(components.keys() - _COMPONENTS.values()):
            self.notes.approximate(f"its component '{kind}' is unknown and left out; add a task for it")
        keys: Yaml = {}
        for key in filter(components.__contains__, _COMPONENTS.values()):
            component = components[key]
            if key.startswith("assign"):
                keys |= self._assignments(key, component, use, variables)
            elif action := self._action(key, component):
                if (
                    key == "before"
                    and letters(settings.get("On Pre-session command task error")) == "continue"
                ):
                    lines = action["run"] if isinstance(action["run"], list) else [action["run"]]
                    action = {"run": [*lines, "true"], "keep_going": True}
                keys[key] = (
                    action["run"] if list(action) == ["run"] and isinstance(action["run"], str) else action
                )
        return keys

    def _assignments(self, key: str, component: Element, use: Use, variables: list[str]) -> Yaml:
        values = [pair for each in component.iter("SESSIONCOMPONENT", "TASK") for pair in pairs(each)]
        if key != "assign_on_failure":
            own = [
                name
                for each in (use.yaml, *use.mapplets)
                for name in (*each.get("parameters", ()), *each.get("variables", ()))
            ]
            return assignments(key, values, own, variables, self.notes)
        if values:
            names = ", ".join(each.get("NAME", "") for each in values)
            self.notes.approximate(f"a failure does not set {names}; add an `assignment` task for that case")
        return {}

    def _action(self, key: str, component: Element) -> Yaml | None:
        task, name = component.find("TASK"), component.get("REFOBJECTNAME", "")
        if task is None and (reusable := self.library.find(self.definition.folder, "TASK", name)):
            task = reusable.element
        if task is None:
            if name:
                self.notes.approximate(f"the task '{name}' for `{key}` is in no export; import that too")
            return None
        return (email if key.endswith("email") else commands)(task, self.notes, component)

    def _note_order_and_partitions(self, use: Use) -> None:
        order = self.definition.element.get("SORTORDER", "")
        if letters(order) not in ("", "binary") and use.has(
            "sorter", "aggregator", "rank", "joiner", "lookup"
        ):
            self.notes.approximate(f"text is ordered by code point, not as '{order}'; compare the results")
        for layer in self._layers:
            for step in layer.iterchildren("SESSTRANSFORMATIONINST", "SESSIONEXTENSION"):
                later = step.findall("PARTITION")[1:]
                if any(
                    each.find(".//KEYRANGE") is not None or any(attributes(each).values()) for each in later
                ):
                    self.notes.approximate(
                        f"the partitions of '{step.get('SINSTANCENAME', '')}' have files, SQL or key ranges"
                        " of their own, and here there is one; make it cover them all"
                    )
