"""What it costs to take rows through Arrow and back. Figures are rough nanoseconds a row."""

from collections.abc import Sequence

from runtime.engine.graph import Assign, Keep, terms
from runtime.expressions.terms import Apply, Column, Term, columns_in, walk
from runtime.model.types import Kind

IMPORT = 200_000_000
"""Of loading pyarrow, once."""
MIN_ARROW_ROWS = 200
MIN_ROWS = 2_000
"""Below these, the fixed cost of each kernel outweighs its speed: for arrays, and for rows."""

_TRANSPOSITION = 50
_TO_ARRAY = {Kind.DECIMAL: 1_300, Kind.DATETIME: 400}
_TO_VALUES = {Kind.DECIMAL: 600, Kind.DATETIME: 550}
_PLAIN_CONVERSION = 50


def saving(nodes: Sequence[Assign | Keep], inputs: Sequence[Column], outputs: Sequence[Column]) -> int:
    """What a row gains when kernels run `nodes`, in a batch that arrives as rows and leaves as rows."""
    read = {column for node in nodes for column in columns_in(terms(node)[0])}
    made = {node.column for node in nodes if isinstance(node, Assign)}
    return (
        sum(_gain(each) for node in nodes for each in walk(terms(node)[0]))
        - sum(_TO_ARRAY.get(column.type.kind, _PLAIN_CONVERSION) for column in read - made)
        - sum(_TO_VALUES.get(each.type.kind, _PLAIN_CONVERSION) for each in outputs if each in read | made)
        - _TRANSPOSITION * (len(inputs) + len(outputs))
    )


def _gain(term: Term) -> int:
    if not isinstance(term, Apply):
        return 0
    if term.type.kind is Kind.DECIMAL:
        return 150
    return 30 if term.operation.inline and term.operation.name != "lookup" else 200
