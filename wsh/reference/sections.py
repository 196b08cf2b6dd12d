"""The pages of the sections that a folder's files may have beside the engine's own."""

from runtime.model.sections import Section
from runtime.registry import Registry
from wsh.reference.keys import KeyTables
from wsh.reference.markdown import description


def section_links(registry: Registry) -> list[str]:
    links = ", ".join(f"[{key}](sections/{key}.md)" for key in sorted(registry.sections))
    return ["## Sections", f"A folder's files may also have {links}."] if links else []


def section_page(section: Section) -> list[str]:
    tables = KeyTables()
    runs = " Each runs as a workflow of its own name." if section.workflow else ""
    return [
        f"# {section.key}",
        description(section.options),
        f"Entries stand by name under `{section.key}:`, in any file of a folder.{runs}",
        tables.keys(section.options),
        *tables.nested(),
    ]
