"""The project that is imported into: what it holds, what earlier imports wrote, and changing it."""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lxml import etree

from runtime.errors import UsageError, WshError
from runtime.model.document import Table, parse
from runtime.model.problems import DefinitionError, Place
from wsh.deployment.writing import replace_file
from wsh.powercenter.exports import parse_xml
from wsh.powercenter.library import Definition
from wsh.powercenter.merge import Key, held_key

HIDDEN = ".powercenter"
REFUSED = ".refused"
TAG_OF_SECTION = {
    "mappings": "MAPPING",
    "mapplets": "MAPPLET",
    "functions": "EXPRMACRO",
    "worklets": "WORKLET",
    "workflows": "WORKFLOW",
}

Changes = dict[str, bytes | None]
"""By path from the project. None removes the file."""

_LEDGER = f"{HIDDEN}/written.json"
_DEFINITIONS = f"{HIDDEN}/definitions.xml"
_NOT_IN_A_NAME = re.compile(r'^[.\s]|[.\s]$|[/\\:*?"<>|\x00-\x1f\x7f]')
_LONGEST_NAME_BYTES = 200


def file_name(name: str) -> str:
    """One visible part of a path, on any system."""
    return _NOT_IN_A_NAME.sub("_", name.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore")) or "_"


def digest(data: bytes) -> str:
    """Git may change line ends, and that is no edit."""
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


@dataclass
class Ledger:
    relocate: bool = False
    files: dict[str, str] = field(default_factory=dict)
    """By path: the digest of what the import gave for it."""
    objects: dict[str, str] = field(default_factory=dict)
    """By `folder/section/name`: the path."""


class Destination:
    def __init__(self, root: Path) -> None:
        if root.exists() and not root.is_dir():
            raise UsageError(f"{root} is a file; give --into a directory")
        self.root = root
        try:
            self.ledger = Ledger(**json.loads(self.read(_LEDGER) or b"{}"))
        except (ValueError, TypeError):
            raise UsageError(f"{root / _LEDGER} is damaged; restore it from version control") from None

    def read(self, name: str) -> bytes | None:
        path = self.root / name
        return path.read_bytes() if path.is_file() else None

    def is_edited(self, name: str) -> bool:
        """Also true of a file that no import wrote."""
        data = self.read(name)
        return data is not None and digest(data) != self.ledger.files.get(name.removesuffix(REFUSED))

    def folders(self) -> dict[str, str]:
        return {each.name.casefold(): each.name for each in self.root.glob("[!.]*") if each.is_dir()}

    def definitions(self) -> dict[Key, Definition]:
        data = self.read(_DEFINITIONS)
        folders = () if data is None else parse_xml(data, self.root / _DEFINITIONS)
        held = [Definition(folder.get("NAME", ""), element) for folder in folders for element in folder]
        return {held_key(*each): each for each in held}

    def own_objects(self) -> dict[Key, str]:
        """The file of each object that a person has written or edited."""
        own = {}
        for path in (*self.root.glob(f"[!.]*/[!.]*.yaml{REFUSED}"), *self.root.glob("[!.]*/[!.]*.yaml")):
            name = path.relative_to(self.root).as_posix()
            for section, entries in self.document(name).items() if self.is_edited(name) else ():
                for each in entries if section in TAG_OF_SECTION and isinstance(entries, Table) else ():
                    own[path.parent.name.casefold(), TAG_OF_SECTION[section], each.casefold(), ""] = name
        return own

    def document(self, name: str) -> Table:
        try:
            document = parse((self.read(name) or b"").decode("utf-8-sig"), name)
        except UnicodeDecodeError:
            raise DefinitionError(Place(name), "the file is not UTF-8; save it as UTF-8") from None
        return document if isinstance(document, Table) else Table()

    def apply(self, changes: Changes) -> None:
        """All of them or none."""
        before = {name: old for name, new in changes.items() if (old := self.read(name)) != new}
        for name in before:
            if not (self.root / name).resolve().is_relative_to(self.root.resolve()):
                raise UsageError(f"{self.root / name} leads out of the project; remove the link")
        places = {parent for name in before for parent in (self.root / name).parents if not parent.exists()}
        try:
            write_files(self.root, {name: changes[name] for name in before})
        except BaseException as error:
            for name, old in before.items():
                with suppress(OSError):
                    write_files(self.root, {name: old})
            for directory in sorted(places, reverse=True):
                with suppress(OSError):
                    directory.rmdir()
            if isinstance(error, OSError):
                raise WshError(
                    f"cannot write {error.filename}: {error.strerror}; nothing was imported"
                ) from None
            raise


def records(ledger: Ledger, held: dict[Key, Definition]) -> Changes:
    """What a later import needs, to complete this one and to tell what has been edited since."""
    root, folders = etree.Element("DEFINITIONS"), {}
    for key in sorted(held):
        if key[0] not in folders:
            folders[key[0]] = etree.SubElement(root, "FOLDER", NAME=held[key].folder)
        folders[key[0]].append(held[key].element)
    return {
        _DEFINITIONS: etree.tostring(root, encoding="utf-8", pretty_print=True),
        _LEDGER: (json.dumps(asdict(ledger), indent=1, sort_keys=True) + "\n").encode(),
    }


def write_files(root: Path, changes: Changes) -> None:
    for name, data in changes.items():
        path = root / name
        if data is None:
            path.unlink(missing_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, data)
