"""The condition of a rule: a Python expression of a few kinds, checked when it is read.

Casbin's own `eval()` is not used: it rewrites `!`, `&&` and `||` inside strings, and compares loosely.
"""

import ast
import inspect
import re
import tokenize
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, lru_cache
from io import StringIO
from itertools import pairwise

from blastwall.domain import limits
from blastwall.domain.validation import suggest
from blastwall.policies.evaluator import LITERALS, ConditionError, Scope, mark, value_of
from blastwall.policies.functions import ARITHMETIC, FUNCTIONS
from blastwall.policies.parsing_fault import parsing_again

__all__ = ["Condition", "ConditionError", "NotACondition", "Scope"]

_ADJACENT_QUOTES = re.compile(r"""["']\s*["']""")
_HINT = (
    "a condition has names, literals, lists, comparisons, and, or, not, in, arithmetic and a few functions"
)


class NotACondition(ValueError):
    """The text is no expression at all, or a mere value."""


class _Number(Decimal):
    def __repr__(self) -> str:  # For messages, which `ast.unparse` makes.
        return str(self)


@dataclass(frozen=True)
class Condition:
    text: str
    tree: ast.expr

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """Raises ValueError, with the cause."""
        return cls(text, _parse(text))

    def holds(self, scope: Scope) -> bool:
        """Raises ConditionError if it cannot be decided."""
        return bool(value_of(self.tree, scope))

    @property
    def is_unconditional(self) -> bool:
        return self.text.lower() == "true"

    @cached_property
    def paths(self) -> set[str]:
        """The dotted names that it reads, such as "args.amount"."""
        return {path for path in _reads(self.tree, frozenset()) if "." in path}

    @cached_property
    def names(self) -> set[str]:
        """The names that it reads, such as "args" and "owner"."""
        return {path for path in _reads(self.tree, frozenset()) if "." not in path}

    def fields_of(self, name: str) -> frozenset[str]:
        """Those that it reads as `name.field` or `name["field"]`."""
        return frozenset(filter(None, self._uses.get(name, ())))

    def reads_whole(self, name: str) -> bool:
        """Whether it uses the name in any other way."""
        return None in self._uses.get(name, ())

    @cached_property
    def _uses(self) -> dict[str, set[str | None]]:
        fields: dict[ast.AST, str] = {}
        uses: dict[str, set[str | None]] = {name: set() for name in self.names}
        for node in ast.walk(self.tree):  # Parents come first.
            match node:
                case ast.Attribute(attr=field) | ast.Subscript(slice=ast.Constant(value=str(field))):
                    fields[node.value] = field
                case ast.Name() if node.id in uses:
                    uses[node.id].add(fields.get(node))
        return uses

    @property
    def searched_text(self) -> str | None:
        """The text of a test such as `user in ("ana")`, which reads like a list of one and is none."""
        for node in ast.walk(self.tree):
            match node:
                case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[ast.Constant(value=str(text))]):
                    return text
        return None

    @property
    def joined_texts(self) -> str | None:
        """Two texts with nothing between them, as in `["EU" "UK"]`, which Python reads as one."""
        if not _ADJACENT_QUOTES.search(self.text):  # Far quicker than tokenizing each line.
            return None
        for first, second in pairwise(tokenize.generate_tokens(StringIO(self.text).readline)):
            if first.type == second.type == tokenize.STRING:
                return f"{first.string} {second.string}"
        return None


def _reads(node: ast.AST, bound: frozenset[str]) -> Iterator[str]:
    """Without the names of functions, and those that a `for` gives to its items."""
    match node:
        case ast.Name() | ast.Attribute() if path := _path(node):
            if path[0] not in bound and path[0].lower() not in LITERALS:
                yield from (".".join(path[: end + 1]) for end in range(len(path)))
            return
        case ast.ListComp() | ast.GeneratorExp():
            for loop in node.generators:
                yield from _reads(loop.iter, bound)
                bound |= {ast.unparse(loop.target)}
            children: list[ast.AST] = [node.elt, *(test for loop in node.generators for test in loop.ifs)]
        case ast.Call():
            children = [*node.args]
        case _:
            children = [*ast.iter_child_nodes(node)]
    for child in children:
        yield from _reads(child, bound)


def _path(node: ast.AST) -> list[str] | None:
    if isinstance(node, ast.Attribute) and (path := _path(node.value)):
        return [*path, node.attr]
    return [node.id] if isinstance(node, ast.Name) else None


@lru_cache(maxsize=4096)
@parsing_again
def _parse(text: str) -> ast.expr:
    if not text:
        raise ValueError("the condition is empty; write `true` for a rule that always applies")
    if len(text) > limits.CONDITION_CHARS:
        raise ValueError(f"the condition is over the limit of {limits.CONDITION_CHARS:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise NotACondition(f"cannot read the condition `{text}`: {_HINT}; equality is ==") from None
    if "#" in text.encode()[tree.end_col_offset :].decode():
        raise ValueError(f"the condition `{text}` has a comment in it; put comments on lines of their own")
    _check(tree, 0)
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, float):  # With every digit as typed.
            node.value = _number(ast.get_source_segment(text, node) or str(node.value))  # type: ignore[assignment]
    if _is_value(tree):
        raise NotACondition(f"the condition `{text}` is a value, not something true or false")
    mark(tree)
    return tree


def _number(text: str) -> _Number:
    try:
        return _Number(text)
    except ArithmeticError:
        raise ValueError(f"the number {text} is out of range") from None


def _is_value(node: ast.expr) -> bool:
    if isinstance(node, ast.Constant):
        return not isinstance(node.value, bool)
    kinds = ast.List | ast.Tuple | ast.Set | ast.Dict | ast.BinOp | ast.ListComp | ast.GeneratorExp
    return isinstance(node, kinds)


def _check(node: ast.AST, depth: int) -> None:
    if depth > limits.NESTING:
        raise ValueError(f"the condition is nested deeper than the limit of {limits.NESTING} levels")
    match node:
        case ast.Constant(value=str() | int() | float() | None) | ast.Name() | ast.Attribute():
            pass
        case ast.BoolOp() | ast.Compare() | ast.IfExp() | ast.UnaryOp(op=ast.Not() | ast.USub()):
            pass
        case ast.List() | ast.Tuple() | ast.Set() | ast.Subscript() | ast.ListComp() | ast.GeneratorExp():
            pass
        case ast.comprehension(target=ast.Name(), is_async=0):
            pass
        case ast.Dict() if all(isinstance(key, ast.Constant) for key in node.keys):
            pass
        case ast.BinOp() if type(node.op) in ARITHMETIC:
            pass
        case ast.Call(keywords=[]):
            _check_call(node)
        case _:
            raise ValueError(f"`{ast.unparse(node).strip()}` is not allowed: {_HINT}")
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.expr | ast.comprehension):
            _check(child, depth + 1)


def _check_call(call: ast.Call) -> None:
    name = ast.unparse(call.func)
    if name not in FUNCTIONS:
        hint = suggest(name, FUNCTIONS)
        raise ValueError(f"there is no function `{name}`{hint}; the functions are {', '.join(FUNCTIONS)}")
    try:
        inspect.signature(FUNCTIONS[name]).bind(*call.args)
    except TypeError as error:
        raise ValueError(f"`{ast.unparse(call)}`: {error}") from None
    if name == "has" and not isinstance(call.args[0], ast.Attribute):
        raise ValueError("`has` takes a field of something, as in has(user.region)")
