"""A project's definitions as they are written, with `${VAR}` unexpanded, and what each refers to."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runtime.model.document import Table, parse
from wsh.catalog import REGISTRY
from wsh.deployment.declared import NAMED_BY, texts_under

KINDS = {
    "functions": "function",
    "reusable": "reusable step",
    "mapplets": "mapplet",
    "mappings": "mapping",
    "configs": "configuration",
    "tasks": "reusable task",
    "worklets": "worklet",
    "workflows": "workflow",
} | {key: each.noun for key, each in REGISTRY.sections.items()}
LISTED = ("reusable", "tasks")
_NESTED = ("session", "worklet", "workflow")
FILE, CONNECTION = "file", "connection"

_CALL = re.compile(r"(?<=:UDF\.)\w+(?:\.\w+)?", re.IGNORECASE)

Key = tuple[str, str, str]
"""Section, folder and name, the last two without case."""


@dataclass
class Definition:
    section: str
    folder: str
    name: str
    body: Any
    file: str
    """From the project's directory."""
    position: str | int
    """Its key or index in the section."""

    @property
    def key(self) -> Key:
        """An entry that compiles to a workflow shares the names of workflows."""
        compiles = self.is_declared and REGISTRY.sections[self.section].workflow
        return "workflows" if compiles else self.section, self.folder.casefold(), self.name.casefold()

    @property
    def is_declared(self) -> bool:
        return self.section in REGISTRY.sections

    def rename(self, name: str) -> None:
        self.name = name
        if self.section in LISTED:
            kind = next(iter(self.body))
            self.body["name" if "name" in self.body or kind in _NESTED else kind] = name


@dataclass
class Reference:
    section: str
    """Or FILE or CONNECTION."""
    text: str
    holder: Any
    at: str | int

    def key(self, folder: str) -> Key:
        other, _, name = self.text.replace(".", "/" if self.section == "functions" else ".").rpartition("/")
        return self.section, (other or folder).casefold(), name.casefold()

    def point_at(self, name: str) -> None:
        """Another name in the same folder."""
        if self.section == "functions":
            new = "".join(self.text.rpartition(".")[:2]) + name
            self.holder[self.at] = _CALL.sub(
                lambda call: new if call[0] == self.text else call[0], self.holder[self.at]
            )
            return
        folder, slash, old = self.text.rpartition("/")
        self.holder[self.at] = folder + slash + name
        if self.at in _NESTED:  # Links and parameter files know the task by its name.
            self.holder.setdefault("name", old)


def project_texts(root: Path) -> dict[str, str]:
    paths = sorted(root.glob("[!.]*/[!.]*.yaml"))
    return {each.relative_to(root).as_posix(): each.read_text(encoding="utf-8-sig") for each in paths}


def read_definitions(texts: dict[str, str]) -> dict[Key, Definition]:
    found = []
    for file, text in texts.items():
        document, folder = parse(text, file), file.partition("/")[0]
        for section in KINDS:
            entries = document.get(section) if isinstance(document, Table) else None
            if isinstance(entries, dict) and section not in LISTED:
                found += [Definition(section, folder, str(n), b, file, n) for n, b in entries.items()]
            elif isinstance(entries, list) and section in LISTED:
                listed = ((at, each) for at, each in enumerate(entries) if isinstance(each, dict))
                found += [Definition(section, folder, name_of(b), b, file, at) for at, b in listed]
    return {each.key: each for each in found}


def folder_file(definitions: Iterable[Definition]) -> dict[str, Any]:
    document: dict[str, Any] = {}
    for each in definitions:
        if each.section in LISTED:
            document.setdefault(each.section, []).append(each.body)
        else:
            document.setdefault(each.section, {})[each.name] = each.body
    return {section: document[section] for section in KINDS if section in document}


def name_of(entry: dict[str, Any]) -> str:
    """Of a step or a task."""
    return str(entry.get("name") or next(iter(entry.values()), "")).rpartition("/")[2]


def tasks_of(definition: Definition) -> list[dict[str, Any]]:
    own = definition.section in ("tasks", "configs")
    return _tables([definition.body] if own else _within(definition.body, "tasks"))


def steps_of(definition: Definition) -> dict[tuple[str, str], dict[str, Any]]:
    """By task and step, with sessions' overrides."""
    own = [definition.body] if definition.section == "reusable" else _within(definition.body, "steps")
    steps = {("", name_of(each).casefold()): each for each in _tables(own)}
    for task in tasks_of(definition):
        owner = "" if task is definition.body else name_of(task).casefold()
        if isinstance(overrides := task.get("overrides"), dict):
            steps |= {(owner, n.casefold()): each for n, each in overrides.items() if isinstance(each, dict)}
    return steps


def references(definition: Definition) -> list[Reference]:
    wanted: list[tuple[Any, str, str]] = []
    for task in tasks_of(definition):
        wanted += [(task, "use", "tasks"), (task, "config", "configs")]
        if "use" not in task:
            wanted += [
                (task, "session", "mappings"),
                (task, "worklet", "worklets"),
                (task, "workflow", "workflows"),
            ]
    for step in steps_of(definition).values():
        wanted.append((step, "use", "mapplets" if "mapplet" in step else "reusable"))
        wanted += [(step, key, FILE) for key in ("copybook", "schema", "wsdl")]
        wanted.append((step, "topic", "topics"))
        if "python" in step or str(step.get("file")).endswith(".py"):
            wanted.append((step, "file", FILE))
    found = [Reference(to, str(at[key]), at, key) for at, key, to in wanted if isinstance(at.get(key), str)]
    for holder, at, key in _texts(definition.body, ""):
        if key != "description":
            found += [Reference("functions", call, holder, at) for call in _CALL.findall(holder[at])]
        if key in ("connection", "registry", "default", "initial"):
            found.append(Reference(CONNECTION, str(holder[at]), holder, at))
    named = {CONNECTION: ("connections",)} | (NAMED_BY if definition.is_declared else {})
    for section, keys in named.items():  # These are never pointed elsewhere.
        found += [Reference(section, each, [each], 0) for each in texts_under(definition.body, keys)]
    return found


def _within(body: Any, key: str) -> Any:
    return body.get(key) if isinstance(body, dict) else None


def _tables(items: Any) -> list[dict[str, Any]]:
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def _texts(value: Any, key: str) -> Iterator[tuple[Any, str | int, str]]:
    """Where each text is, and the nearest key above it."""
    if isinstance(value, dict | list):
        for at, each in value.items() if isinstance(value, dict) else enumerate(value):
            nearest = at if isinstance(at, str) else key
            yield from [(value, at, nearest)] if isinstance(each, str) else _texts(each, nearest)
