"""The docstrings beneath the fields of a model.

Pydantic can read these too, but does so on import, which would slow every command.
"""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise


def field_docs(model: type) -> dict[str, str]:
    """By field, each on one line. A field with none has that of the field which it overrides."""
    docs: dict[str, str] = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("blastwall"):
            docs |= _docs_in(base.__module__).get(base.__name__, {})
    return docs


@cache
def _docs_in(module: str) -> dict[str, dict[str, str]]:
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except OSError:  # It was installed without its source.
        return {}
    return {node.name: _docs_of(node) for node in tree.body if isinstance(node, ast.ClassDef)}


def _docs_of(model: ast.ClassDef) -> dict[str, str]:
    docs = {}
    for pair in pairwise(model.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                docs[name] = " ".join(text.split())
    return docs
