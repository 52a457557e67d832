"""Evaluating a condition: simpleeval, made strict, so that a mistake is an error and never a quiet False."""

import ast
import decimal
import operator
import threading
from collections.abc import Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

from simpleeval import EvalWithCompoundTypes, IterableTooLong

from blastwall.domain.people import Person
from blastwall.policies.comparisons import contains, equal, ordered
from blastwall.policies.functions import ARITHMETIC, FUNCTIONS, item, negate

Scope = Mapping[str, Any]

LITERALS = {"true": True, "false": False, "none": None, "null": None}
_OPERATORS = ARITHMETIC | {
    ast.Not: operator.not_,
    ast.USub: negate,
    ast.Eq: equal,
    ast.Is: equal,
    ast.NotEq: lambda left, right: not equal(left, right),
    ast.IsNot: lambda left, right: not equal(left, right),
    ast.Lt: partial(ordered, operator.lt),
    ast.LtE: partial(ordered, operator.le),
    ast.Gt: partial(ordered, operator.gt),
    ast.GtE: partial(ordered, operator.ge),
    ast.In: lambda left, right: contains(right, left),
    ast.NotIn: lambda left, right: not contains(right, left),
}
_DIGITS = 100


class ConditionError(Exception):
    """The condition cannot be decided for these values."""


def mark(tree: ast.expr) -> None:
    """Note which parts must be true or false, and which lists.

    Python's truthiness would make `owner == user or "ana"` hold for everybody.
    """
    tests = [tree]
    for node in ast.walk(tree):
        match node:
            case ast.BoolOp(values=parts):
                tests += parts
            case ast.UnaryOp(op=ast.Not(), operand=test) | ast.IfExp(test=test):
                tests.append(test)
            case ast.comprehension():
                tests += node.ifs
                vars(node.iter)["must_be"] = list
    for test in tests:
        vars(test)["must_be"] = bool


def value_of(tree: ast.expr, scope: Scope) -> Any:
    if not hasattr(_of_thread, "evaluator"):
        _of_thread.evaluator = _Evaluator()
    with decimal.localcontext(prec=_DIGITS):
        return _of_thread.evaluator.run(tree, scope)


class _Evaluator(EvalWithCompoundTypes):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(_OPERATORS, dict(FUNCTIONS), self._name)
        self.nodes[ast.Tuple] = self.nodes[ast.Set] = self.nodes[ast.List]
        self._scope: Scope = {}

    def run(self, tree: ast.expr, scope: Scope) -> Any:
        self._scope = scope
        try:
            return self.eval("", tree)
        finally:
            self._scope = {}

    def _eval(self, node: ast.expr) -> Any:
        try:
            value = super()._eval(node)
        except LookupError:
            raise ConditionError(f"`{ast.unparse(node)}` is missing") from None
        except TypeError:
            deed = (
                "compares values of different kinds"
                if isinstance(node, ast.Compare)
                else "has a value of the wrong kind"
            )
            raise ConditionError(f"`{ast.unparse(node)}` {deed}") from None
        except (ArithmeticError, ValueError):
            raise ConditionError(f"`{ast.unparse(node)}` has no result") from None
        except IterableTooLong:
            raise ConditionError(f"`{ast.unparse(node)}` looks at too many items") from None
        if not isinstance(value, kind := getattr(node, "must_be", object)):
            what = "neither true nor false" if kind is bool else "not a list"
            raise ConditionError(f"`{ast.unparse(node)}` is {what}")
        return value

    def _name(self, node: ast.Name) -> Any:
        name = node.id
        return LITERALS[name.lower()] if name.lower() in LITERALS else _closed(self._scope[name])

    def _eval_attribute(self, node: ast.Attribute) -> Any:
        """Only fields can be reached, and none of Python's own attributes."""
        return _closed(_fields(self._eval(node.value))[node.attr])

    def _eval_subscript(self, node: ast.Subscript) -> Any:
        return _closed(item(self._eval(node.value), self._eval(node.slice)))

    def _eval_call(self, node: ast.Call) -> Any:
        match node:
            case ast.Call(func=ast.Name(id="has"), args=[ast.Attribute(value=holder, attr=name)]):
                whose = self._eval(holder)
                if isinstance(whose, Person) and name in whose.erased and name not in whose.fields:
                    field = ast.unparse(node.args[0])
                    raise ConditionError(f"`{field}` has been erased, or the person is no longer in [users]")
                return FUNCTIONS["has"](_fields(whose).get(name))
        return super()._eval_call(node)


def _fields(holder: Any) -> Mapping[str, Any]:
    if isinstance(holder, Person):
        return {**holder.fields, "name": holder.name}
    return holder if isinstance(holder, Mapping) else {}


def _closed(value: Any) -> Any:
    """simpleeval searches each dict that it meets from top to bottom, each time."""
    return MappingProxyType(value) if isinstance(value, dict) else value


_of_thread = threading.local()
