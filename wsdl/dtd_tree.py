"""Declarations from a DTD, as lxml has read it. Every value is text."""

from itertools import count
from typing import Any

from wsdl.tree import RECURSION, XML, Attribute, Budget, Declaration, ShapeError, Simple


def dtd_tree(dtd: Any, root: str | None = None, recursion: int = RECURSION) -> Declaration:
    """The root is by default the first element that no other holds. Raises ShapeError."""
    elements = {each.name: each for each in dtd.iterelements()}
    held = {name for each in elements.values() for name in _names(each.content) if name != each.name}
    root = root or next((name for name in elements if name not in held), next(iter(elements), ""))
    budget, numbers = Budget(), count()

    def declare(name: str, within: tuple[str, ...], namespace: str) -> Declaration:
        budget.spend(len(within))
        if name not in elements:
            raise ShapeError(f"the DTD does not declare <{name}>; it has {', '.join(elements)}")
        element, attributes = elements[name], []
        for each in element.iterattributes():
            if element.prefix or each.prefix not in (None, "xml"):
                raise ShapeError(f"<{name}> has namespace prefixes, which a DTD cannot bind; use an XSD")
            if each.name == "xmlns":
                namespace = each.default_value or namespace
                continue
            tag = f"{{{XML}}}{each.name}" if each.prefix else each.name
            value = Simple(allowed=tuple(each.values()), default=each.default_value)
            attributes.append(Attribute(tag, value, each.default == "required"))
        made = Declaration(f"{{{namespace}}}{name}" if namespace else name, None, attributes)
        if within.count(name) > recursion:
            made.too_deep = True
            return made

        def add(part: Any, required: bool, repeats: bool, choices: tuple[tuple[int, int], ...]) -> None:
            required, repeats = (
                required and part.occur in ("once", "plus"),
                repeats or part.occur in ("mult", "plus"),
            )
            if part.type == "element":
                child = declare(part.name, (*within, name), namespace)
                child.required, child.repeats, child.choices = required, repeats, choices
                made.adopt(child)
            elif part.type != "pcdata":
                if repeats and part.type == "seq":
                    made.refusal = "a repeating sequence of several elements"
                choice, either = next(numbers), part.type == "or"
                for branch, side in enumerate((part.left, part.right)):
                    path = (*choices, (choice, branch)) if either and not repeats else choices
                    add(side, required and not either, repeats, path)

        if element.content is not None:
            add(element.content, True, False, ())
        if element.type in ("mixed", "any"):
            made.value = Simple()
            made.refusal = "mixed content" if made.children else ""
        made.entity = name if made.children else ""
        return made

    return declare(root, (), "")


def _names(part: Any) -> list[str]:
    if part is None:
        return []
    return [part.name] if part.type == "element" else _names(part.left) + _names(part.right)
