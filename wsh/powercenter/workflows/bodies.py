"""What workflows and worklets share: variables, and linked tasks."""

from dataclasses import dataclass, field

from runtime.model.workflows import MAX_DEPTH
from wsdl.markup import Element
from wsh.powercenter.library import Definition, Library
from wsh.powercenter.notes import Notes, RefusalError
from wsh.powercenter.workflows.links import Links
from wsh.powercenter.workflows.mapping_set import MappingSet
from wsh.powercenter.workflows.plain_tasks import PlainTask
from wsh.powercenter.workflows.sessions import Session, assignments, reference
from wsh.powercenter.workflows.translated import Entry, Translated
from wsh.powercenter.workflows.values import Yaml, described, letters, no, pairs, yes

_TAGS = {"session": "SESSION", "worklet": "WORKLET"}
_TYPES = {"integer": "integer", "bigint": "bigint", "double": "double", "datetime": "datetime"}


def stand_in(name: str, reason: object) -> Yaml:
    """Fails where a task could not be imported, so that its workflow never looks successful."""
    return {"control": name, "description": f"Not imported: {reason}", "action": "fail_me"}


@dataclass
class Body:
    """A workflow or worklet that is being translated."""

    definition: Definition
    name: str
    notes: Notes
    variables: Yaml = field(default_factory=dict)
    incomplete: bool = False
    """Something in it was refused, and fails."""

    def find(self, library: Library, tag: str, instance: Element) -> Definition:
        name = instance.get("TASKNAME") or instance.get("NAME", "")
        children = self.definition.element.iterchildren(tag)
        own = next((each for each in children if each.get("NAME", "").casefold() == name.casefold()), None)
        shared = library.find(self.definition.folder, tag, name)
        if own is not None and not (shared and yes(instance.get("REUSABLE"))):
            return Definition(self.definition.folder, own)
        if shared is None:
            raise RefusalError(f"the {tag.lower()} '{name}' is in no export; import that too")
        return shared

    def take(self, kind: str, name: str, notes: Notes) -> None:
        self.notes.connections |= notes.connections
        self.notes.needs |= notes.needs
        if notes.status != "ok":
            self.notes.approximate(f"the {kind} '{name}' is {notes.status}: {notes.reasons[0]}")


class Bodies:
    def __init__(
        self, library: Library, mappings: MappingSet, translated: Translated, relocate: bool
    ) -> None:
        self._library = library
        self._mappings = mappings
        self._translated = translated
        self._relocate = relocate
        self._worklets: dict[Element, tuple[Entry, Body]] = {}
        self._open: list[Element] = []
        self.sessions_run: set[Element] = set()

    def yaml(self, body: Body) -> Yaml:
        element = body.definition.element
        for each in element.iterchildren("WORKFLOWVARIABLE"):
            if each.get("NAME", "").startswith("$$"):
                body.variables[each.get("NAME", "")] = _variable(each, body.notes)
        try:
            links = Links(element)
            order = list(links.in_order())
        except RefusalError as error:
            body.notes.refuse(str(error))
            body.incomplete = True
            tasks = [stand_in("not_imported", error)]
        else:
            tasks = [self._task(body, instance, after, links) for instance, after in order]
        variables = {"variables": body.variables} if body.variables else {}
        return variables | {"tasks": tasks or [{"decision": "nothing_to_do"}]}

    def worklet(self, definition: Definition, parent: str = "") -> tuple[Entry, Body]:
        """A worklet that is not reusable has a `parent`, whose name sets it apart from its namesakes."""
        element, folder, name = definition.element, definition.folder, definition.name
        if element in self._open or len(self._open) == MAX_DEPTH:
            raise RefusalError(f"it runs itself, or worklets nest over {MAX_DEPTH} deep; flatten them")
        if element not in self._worklets:
            while parent and (
                self._translated.find("worklet", folder, name) or self._library.find(folder, "WORKLET", name)
            ):
                name = f"{parent}_{name}"
            entry = self._translated.add(Entry("worklet", folder, name, Notes(), "worklets"))
            self._open.append(element)
            body = Body(definition, name, entry.notes)
            entry.yaml = described(element) | self.yaml(body)
            self._worklets[self._open.pop()] = entry, body
        return self._worklets[element]

    def session(self, body: Body, definition: Definition, instance: Element | None) -> tuple[Yaml, bool]:
        """The task, and whether it is bound to fail."""
        name = definition.name if instance is None else instance.get("NAME", "")
        notes = Notes()
        self.sessions_run.add(definition.element)
        path = name if instance is None else f"{body.name}.{name}"
        self._translated.add(Entry("session", body.definition.folder, path, notes))
        session = Session(self._library, definition, instance, self._relocate, notes)
        try:
            keys = session.yaml(self._mappings, body.definition.folder, body.variables)
        except RefusalError as error:
            notes.refuse(str(error))
            keys = stand_in(name, error)
        body.take("session", name, notes)
        return keys, bool(notes.refusals)

    def _task(self, body: Body, instance: Element, after: Yaml, links: Links) -> Yaml:
        name, tag = instance.get("NAME", ""), _TAGS.get(letters(instance.get("TASKTYPE")), "TASK")
        about: Yaml = {}
        try:
            definition = body.find(self._library, tag, instance)
            about = described(instance, definition.element)
            if tag == "SESSION":
                keys, fails = self.session(body, definition, instance)
            elif tag == "WORKLET":
                keys, fails = self._worklet_task(body, definition, instance)
            else:
                task = PlainTask(definition.element, instance, links.expression, self._relocate, body.notes)
                keys, fails = task.yaml(), False
        except RefusalError as error:
            body.notes.approximate(f"the task '{name}' is refused: {error}")
            keys, fails = stand_in(name, error), True
        body.incomplete |= fails
        head = {key: keys[key] for key in keys if key in (next(iter(keys)), "name")}
        keys = head | about | after | keys
        if no(instance.get("ISENABLED")):
            keys["disabled"] = True
        if no(instance.get("FAIL_PARENT_IF_INSTANCE_FAILS")) and not fails:
            keys["fail_parent"] = False
        if yes(instance.get("FAIL_PARENT_IF_INSTANCE_DID_NOT_RUN")):
            keys["fail_parent_if_not_run"] = True
        return keys

    def _worklet_task(self, body: Body, definition: Definition, instance: Element) -> tuple[Yaml, bool]:
        nested = definition.element.getparent() is body.definition.element
        entry, inner = self.worklet(definition, body.name if nested else "")
        name = instance.get("NAME", "")
        body.take("worklet", name, entry.notes)
        keys: Yaml = {"worklet": reference(entry.folder, entry.name, body.definition.folder)}
        if name != entry.name:
            keys["name"] = name
        values: dict[str, list[Element]] = {"assign_before": [], "assign_after": []}
        for holder in instance.iter("TASKINSTANCE", "SESSIONCOMPONENT"):
            for pair in pairs(holder):
                later = yes(pair.get("REVERSEASSIGNMENT")) or letters(holder.get("TYPE")).startswith("post")
                values["assign_after" if later else "assign_before"].append(pair)
        for key, found in values.items():
            keys |= assignments(key, found, inner.variables, body.variables, body.notes)
        return keys, inner.incomplete


def _variable(element: Element, notes: Notes) -> Yaml | str:
    kind = _TYPES.get(letters(element.get("DATATYPE")), "string")
    keys: Yaml = {"initial": initial} if (initial := element.get("DEFAULTVALUE")) else {}
    if yes(element.get("ISNULL")) and not initial:
        notes.approximate(
            f"{element.get('NAME')} starts empty or 0, not NULL; check the conditions that read it"
        )
    if yes(element.get("ISPERSISTENT")):
        keys["persistent"] = True
    keys |= described(element)
    return {"type": kind} | keys if keys else kind
