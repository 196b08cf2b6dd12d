"""Reads the docstrings under an options class's fields.

Pydantic can, but as each class is defined, which every command would pay for.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise

from runtime.model.options import Options


def key_docs(options: type[Options]) -> dict[str, str]:
    """By key. Empty text for one that nothing describes."""
    docs = {}
    for name, field in options.model_fields.items():
        owner = next(each for each in options.__mro__ if name in inspect.get_annotations(each))
        docs[field.alias or name] = field.description or _in(owner.__module__).get((owner.__name__, name), "")
    return docs


@cache
def _in(module: str) -> dict[tuple[str, str], str]:
    docs = {}
    for node in ast.walk(ast.parse(inspect.getsource(sys.modules[module]))):
        if isinstance(node, ast.ClassDef):
            for pair in pairwise(node.body):
                match pair:
                    case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                        docs[node.name, name] = inspect.cleandoc(text)
    return docs
