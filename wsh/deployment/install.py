"""Installs a pack in a project."""

import re
from itertools import count
from pathlib import Path
from typing import Any

from runtime.errors import UsageError
from runtime.model.document import Table, expand, parse
from runtime.model.loader import PROJECT_FILE
from runtime.model.names import Names
from wsh.deployment import conflicts
from wsh.deployment.bundle import Bundle, read_bundle
from wsh.deployment.definitions import (
    FILE,
    KINDS,
    Definition,
    Key,
    folder_file,
    project_texts,
    read_definitions,
)
from wsh.deployment.pack import workflow_key
from wsh.deployment.sequences import keep_numbers
from wsh.deployment.spelling import as_yaml, with_entry
from wsh.deployment.writing import write_checked

_DEFAULTS = {"semantics": "native", "time_zone": "UTC", "null_in_comparison": "null"}
_LEFT = {"reuse": "the destination's own is used", "skip": "skipped: it or something that it needs differs"}


def install_bundle(path: Path, into: Path, on_conflict: str | None) -> list[dict[str, Any]]:
    """Gives a report of each object. Raises WshError, and then has changed nothing."""
    installation = _Installation(read_bundle(path), Path(into).resolve())
    installation.decide(on_conflict)
    write_checked(installation.root, installation.changes)
    return installation.report


class _Installation:
    def __init__(self, bundle: Bundle, root: Path) -> None:
        self.root = root
        self.changes: dict[str, bytes] = {}
        self.report: list[dict[str, Any]] = []
        self._bundle = bundle
        try:
            self._texts = project_texts(root)
            self._project = self._project_text()
        except (OSError, UnicodeError) as error:
            raise UsageError(f"cannot read the project in {root}: {error}; run `wsh check` there") from None
        self._incoming, self._present = read_definitions(bundle.texts), read_definitions(self._texts)
        self._unlike: list[str] = []

    def _project_text(self) -> str:
        if (self.root / PROJECT_FILE).is_file():
            return (self.root / PROJECT_FILE).read_text(encoding="utf-8-sig")
        own = {key: value for key, value in self._bundle.manifest.settings.items() if value != _DEFAULTS[key]}
        text = as_yaml({"name": self.root.name, **own})
        self.changes[PROJECT_FILE] = text.encode()
        return text

    def decide(self, choice: str | None) -> None:
        incoming, present = self._incoming, self._present
        self._fit_to_project()
        keep_numbers(incoming, present)
        files: dict[Key, bytes] = {(FILE, "", name): each for name, each in self._bundle.files.items()}
        existing = {key for key in files if (self.root / key[2]).is_file()} | (incoming.keys() & present)
        clashes = {key for key in existing - files.keys() if conflicts.differs(incoming[key], present[key])}
        clashes |= {key for key in existing & files.keys() if (self.root / key[2]).read_bytes() != files[key]}
        if clashes and choice is None:
            names = ", ".join("/".join(filter(None, self._names(key)[1:])) for key in sorted(clashes))
            raise UsageError(
                f"{self.root} already has a different {names}; nothing was installed."
                " Give --on-conflict rename, replace, reuse or skip"
            )
        declared = next((each for each in incoming.values() if each.is_declared), None)
        if clashes and declared and choice in ("rename", "skip"):
            raise UsageError(
                f"the pack has the {KINDS[declared.section]} {declared.name}, whose parts must keep their names and"
                " stay together; nothing was installed. Give --on-conflict replace or reuse"
            )
        directory, reasons = "", dict.fromkeys(existing, "already there")
        wanted = {*incoming, *files} - existing
        if choice == "replace":
            wanted |= clashes
            reasons |= dict.fromkeys(clashes, "replaced")
        elif choice == "rename":
            if not clashes.isdisjoint(files):  # They move together, since schemas import each other by path.
                directory = next(
                    f"deployed_{n}/" for n in count(2) if not (self.root / f"deployed_{n}").exists()
                )
                clashes |= files.keys()
            renamed = conflicts.with_dependents(clashes, incoming) & (existing - files.keys())
            conflicts.rename(renamed, incoming, present, directory)
            wanted |= renamed | clashes
            reasons |= {key: f"renamed from {present[key].name}" for key in renamed}
            reasons |= {key: f"put in {directory}" for key in files if directory}
        elif choice and clashes:
            left = clashes if choice == "reuse" else conflicts.with_dependents(clashes, incoming)
            roots = [workflow_key(each) for each in self._bundle.manifest.workflows]
            needed = conflicts.reached([*incoming] if declared else roots, incoming, left)
            if not needed.isdisjoint(files):  # A schema's imports are named only in the schema.
                needed |= files.keys() - left
            reasons |= dict.fromkeys(wanted - needed, "left out: nothing installed needs it")
            reasons |= dict.fromkeys(left, _LEFT[choice])
            wanted &= needed
        self._write([each for key, each in incoming.items() if key in wanted])
        self.changes |= {directory + key[2]: each for key, each in files.items() if key in wanted}
        for key in (*incoming, *files):
            unlike = self._unlike if key in wanted and key[0] == "mappings" else []
            said = [reasons[key]] if key in reasons else []
            self._note(*self._names(key), [*said, *unlike], "approximated" if unlike else "ok")
        if wanted:
            self._add_connections()

    def _names(self, key: Key) -> tuple[str, str, str]:
        each = self._incoming.get(key)
        return (KINDS[each.section], each.folder, each.name) if each else key

    def _note(self, kind: str, folder: str, name: str, reasons: list[str], status: str = "ok") -> None:
        self.report.append(
            {"kind": kind, "folder": folder, "name": name, "status": status, "reasons": reasons}
        )

    def _settings(self) -> Table:
        if not isinstance(settings := parse(self._project, PROJECT_FILE), Table):
            raise UsageError(f"{self.root / PROJECT_FILE} has no settings; give it a `name`")
        return settings

    def _fit_to_project(self) -> None:
        settings = self._settings()
        folders = Names((folder, folder) for folder in (name.partition("/")[0] for name in self._texts))
        for each in self._incoming.values():
            each.folder = folders.get(each.folder, each.folder)
        for key, packed in self._bundle.manifest.settings.items():
            if (own := expand(settings.get(key)) or _DEFAULTS[key]) == packed:
                continue
            if key != "semantics":
                self._unlike.append(f"it was written for `{key}: {packed}`, and this project has {own}")
                continue
            for each in self._incoming.values():
                if each.section == "mappings" and isinstance(each.body, dict):
                    each.body.setdefault(key, packed)

    def _write(self, definitions: list[Definition]) -> None:
        new: dict[str, list[Definition]] = {}
        for each in definitions:
            if old := self._present.get(each.key):
                text = with_entry(self._texts[old.file], old.file, old.section, old.position, each.body)
                self._texts[old.file], self.changes[old.file] = text, text.encode()
            else:
                new.setdefault(f"{each.folder}/{Path(each.file).stem}", []).append(each)
        for stem, group in new.items():
            names = (f"{stem}_{number}.yaml" if number > 1 else f"{stem}.yaml" for number in count(1))
            name = next(each for each in names if each not in self._texts and each not in self.changes)
            self.changes[name] = as_yaml(folder_file(group)).encode()

    def _add_connections(self) -> None:
        known = {each.casefold() for each in self._settings().get("connections") or ()}
        for name, options in self._bundle.manifest.connections.items():
            if name.casefold() in known:
                self._note("connection", "", name, ["the destination's own is kept"])
                continue
            variable = re.sub(r"\W", "_", name).upper() + "_URL"
            url = f"${{{variable}}}"
            value = dict([("url", url), *options.items()]) if options else url
            self._project = with_entry(self._project, PROJECT_FILE, "connections", name, value)
            self.changes[PROJECT_FILE] = self._project.encode()
            self._note("connection", "", name, [f"a placeholder: set {variable}, or edit {PROJECT_FILE}"])
