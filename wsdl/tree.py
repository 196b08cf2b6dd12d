"""What a document may hold, as a tree of declarations, whichever kind of schema said so."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from runtime.model.types import STRING, DataType
from wsdl.markup import split_tag

XML = "http://www.w3.org/XML/1998/namespace"
XSI = "http://www.w3.org/2001/XMLSchema-instance"
XSI_TYPE, XSI_NIL = f"{{{XSI}}}type", f"{{{XSI}}}nil"
MAX_DECLARATIONS = 20_000
MAX_DEPTH = 200
ANY, CONTENT = "*", "."
RECURSION = 4
"""How often an element may lie within its own kind, unless the caller says otherwise."""


class ShapeError(Exception):
    """A schema or view cannot be turned into rows. The text names the element and the construct."""


class DocumentError(Exception):
    """A document cannot be read, or rows do not make one."""


@dataclass(frozen=True)
class Simple:
    type: DataType = STRING
    form: str = ""
    """`boolean`, `date` or `hexBinary`, which are not spelled as their port's type is; or `token`."""
    allowed: tuple[str, ...] = ()
    default: str | None = None


@dataclass(eq=False)
class Attribute:
    tag: str
    value: Simple = Simple()
    required: bool = False

    @property
    def name(self) -> str:
        return "@xsi:type" if self.tag == XSI_TYPE else f"@{split_tag(self.tag)[1]}"


@dataclass(eq=False)
class Declaration:
    """An element at one place. A type that is used twice is declared twice."""

    tag: str
    """`{namespace}name`, or a bare name."""
    value: Simple | None = None
    attributes: list[Attribute] = field(default_factory=list)
    children: list["Declaration"] = field(default_factory=list)
    required: bool = False
    repeats: bool = False
    nillable: bool = False
    choices: tuple[tuple[int, int], ...] = ()
    """Each choice among its siblings that it is part of, and its branch of that choice."""
    entity: str = ""
    """The name of its complex type, if that has one."""
    subtypes: dict[str, str] = field(default_factory=dict)
    """The namespace of each type that `xsi:type` may name."""
    only_in: dict[str, bool] = field(default_factory=dict)
    """If extensions add it to its parent: those types, and whether each requires it."""
    open: bool = False
    """Children that are not declared are skipped."""
    too_deep: bool = False
    """It stands where recursion was cut off. A document that has it is refused."""
    refusal: str = ""
    """A construct that rows cannot stand for, such as mixed content."""
    verbatim: str = ""
    """Its value is XML: its own CONTENT, ANY siblings that are not declared, or all siblings of this tag."""
    type_name: str = ""
    """With `item_type`, for an array: what SOAP encoding writes as its type."""
    item_type: str = ""

    @property
    def name(self) -> str:
        return split_tag(self.tag)[1]

    def walk(self, above: tuple["Declaration", ...] = ()) -> Iterator[tuple["Declaration", ...]]:
        """The way from here to each declaration, in document order."""
        yield (way := (*above, self))
        for child in self.children:
            if not child.too_deep:
                yield from child.walk(way)

    def adopt(self, child: "Declaration") -> None:
        """Adds a child, or merges it with a namesake."""
        twin = next((each for each in self.children if each.tag == child.tag), None)
        if twin is None:
            self.children.append(child)
            return
        mine = dict(twin.choices)
        exclusive = any(mine.get(choice, branch) != branch for choice, branch in child.choices)
        if not exclusive and twin is not self.children[-1]:
            self.refusal = f"<{child.name}> at two places of one sequence"
        twin.repeats |= child.repeats or not exclusive
        twin.required |= child.required
        twin.choices = tuple(each for each in twin.choices if each in child.choices)
        self.children.remove(twin)
        self.children.append(twin)


Way = tuple[Declaration, ...]
"""From the root down to an element."""


def spelled(way: Way) -> str:
    return "/".join(each.name for each in way)


def described(tag: str) -> str:
    namespace, name = split_tag(tag)
    return f"<{name}> in namespace {namespace}" if namespace else f"<{name}> in no namespace"


class Budget:
    """Stops a schema whose types, once expanded, multiply without bound."""

    def __init__(self) -> None:
        self._left = MAX_DECLARATIONS

    def spend(self, depth: int) -> None:
        self._left -= 1
        if self._left < 0 or depth > MAX_DEPTH // 2:
            raise ShapeError(
                f"the schema expands to over {MAX_DECLARATIONS} elements or {MAX_DEPTH // 2} levels;"
                " lower `recursion`, or declare views without the schema"
            )
