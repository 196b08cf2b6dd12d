"""The set of pages."""

from pathlib import Path

from runtime.registry import Registry
from wsh.reference.functions import functions_page
from wsh.reference.sections import section_links, section_page
from wsh.reference.steps import connections_page, index_page, step_page

DIRECTORY = Path("docs/reference")
_NOTICE = "<!-- Written by `python -m wsh.reference`. To change it, edit the declarations. -->"


def pages(registry: Registry) -> dict[str, str]:
    """Each page's text, by its path in the reference."""
    blocks = {
        "README.md": [*index_page(registry), *section_links(registry)],
        "functions.md": functions_page(),
        "connections.md": connections_page(registry),
    } | {f"steps/{kind}.md": step_page(kind, classes) for kind, classes in registry.steps.items()}
    blocks |= {f"sections/{key}.md": section_page(each) for key, each in registry.sections.items()}
    return {path: "\n\n".join([_NOTICE, *filter(None, page)]) + "\n" for path, page in blocks.items()}


def write_pages(registry: Registry, directory: Path) -> None:
    current = {directory / path: text for path, text in pages(registry).items()}
    for path in set(directory.rglob("*.md")) - current.keys():
        if path.read_text("utf-8").startswith(_NOTICE):
            path.unlink()
    for path, text in current.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
