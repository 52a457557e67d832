"""The calculator connector: decimal arithmetic, at which models are poor. Nothing is ever executed."""

import ast
import decimal
import operator
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from blastwall.domain.values import JsonObject, shorten
from blastwall.infra.config_tables import Place, tool_options
from blastwall.infra.settings import Section
from blastwall.tools import Context, Toolkit
from blastwall.tools.options import ReadOptions
from blastwall_client.errors import InvalidInput, TooLarge

EXPRESSION_CHARS = 1_000
DIGITS = 50
LARGEST_EXPONENT = 999

_DESCRIPTION = (
    "Use for any arithmetic. Takes numbers, + - * / ^, brackets, percentages such as 15%, and abs, min, max, "
    "sum, mean, sqrt, mod(x, y), floor, ceil and round(x, places). Write 1234.5, with no thousands separator."
)
_SIGNS = str.maketrans({"\xd7": "*", "÷": "/", "\u2212": "-", "^": "**"})
_ALLOWED = re.compile(r"[0-9A-Za-z+\-*/().,% ]*")
_NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_PERCENT = re.compile(rf"({_NUMBER.pattern}) ?%(?! ?[\d.(a-z])")
# A desk calculator makes 220 of "200 + 10%", and a spreadsheet 200.1.
_ADDED_PERCENT = re.compile(r"([\d.]+|\)) ?[-+] ?[\d.]+ ?%(?! ?[*/])")
_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3},\d{3}(?!\d)")
_OPERATORS: dict[type[ast.AST], Callable[..., Decimal]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def _round(value: Decimal, places: Decimal = Decimal(0)) -> Decimal:
    # In a context of its own: rounding that was asked for does not make the result inexact.
    with decimal.localcontext():
        return value.quantize(Decimal(1).scaleb(-places), decimal.ROUND_HALF_UP)


def _mod(value: Decimal, divisor: Decimal) -> Decimal:
    """With the divisor's sign, as in spreadsheets."""
    if not divisor:
        raise ZeroDivisionError
    rest = value % divisor
    return rest + divisor if rest and (rest < 0) != (divisor < 0) else rest


_FUNCTIONS: dict[str, Callable[..., Decimal]] = {
    "abs": abs,
    "min": lambda first, *rest: min((first, *rest)),
    "max": lambda first, *rest: max((first, *rest)),
    "sum": lambda first, *rest: sum(rest, first),
    "mean": lambda first, *rest: sum(rest, first) / (1 + len(rest)),
    "sqrt": lambda value: value.sqrt(),
    "mod": _mod,
    "floor": lambda value: value.to_integral_value(decimal.ROUND_FLOOR),
    "ceil": lambda value: value.to_integral_value(decimal.ROUND_CEILING),
    "round": _round,
}


class CalculatorSettings(Section):
    tools: dict[str, ReadOptions] = Field(default_factory=dict)
    """The tools, by name. Each works out arithmetic."""


def calculate(ctx: Context, expression: Annotated[str, Field(max_length=EXPRESSION_CHARS)]) -> JsonObject:
    source = _prepared(expression)
    traps: list[type[decimal.DecimalException]] = [
        decimal.InvalidOperation,
        decimal.DivisionByZero,
        decimal.Overflow,
        decimal.Underflow,
    ]
    bounds = decimal.Context(DIGITS, Emin=-LARGEST_EXPONENT, Emax=LARGEST_EXPONENT, traps=traps)
    try:
        with decimal.localcontext(bounds) as context:
            value = _evaluate(ast.parse(source, mode="eval").body, source)
            # As text, since JSON's numbers are binary to most readers.
            return {
                "value": f"{value.normalize() or Decimal(0):f}",
                "exact": not context.flags[decimal.Inexact],
            }
    except SyntaxError:
        raise InvalidInput(f"{shorten(expression, 80)!r} is not an expression such as (2 + 3) * 4") from None
    except (RecursionError, MemoryError):
        raise TooLarge("the expression is nested too deeply") from None
    except ZeroDivisionError:
        raise InvalidInput("the expression divides by zero") from None
    except (decimal.Overflow, decimal.Underflow):
        raise TooLarge(f"a number is outside 1e-{LARGEST_EXPONENT} to 1e{LARGEST_EXPONENT}") from None
    except decimal.InvalidOperation:
        raise InvalidInput(f"the expression has no real value, or none within {DIGITS} digits") from None


def _prepared(expression: str) -> str:
    source = " ".join(expression.translate(_SIGNS).lower().split())
    if odd := _ALLOWED.sub("", source):
        raise InvalidInput(f"{odd[0]!r} has no meaning in an expression")
    if grouped := _THOUSANDS.search(source):
        raise InvalidInput(
            f"{grouped[0]!r} may be one number or two; drop the comma, or put a space after it"
        )
    if re.search(r"\d[a-df-z]|\de(?![-+]?\d)", source):
        raise InvalidInput("a number cannot have a unit or a letter after it; write 5000 for 5k")
    if any(added[1] != "1" for added in _ADDED_PERCENT.finditer(source)):
        raise InvalidInput("it is unclear what the percentage is of; for 200 plus 10%, write 200 * (1 + 10%)")
    return _PERCENT.sub(r"(\1/100)", source)


def _evaluate(node: ast.expr, source: str) -> Decimal:
    written = source[node.col_offset : node.end_col_offset]
    match node:
        case ast.Constant() if _NUMBER.fullmatch(written):
            return +Decimal(written)  # From the digits: the parser's own value is a binary float.
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(operand, source))
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            value = _OPERATORS[type(op)](_evaluate(left, source), _evaluate(right, source))
            if value.is_infinite():  # Zero to a negative power.
                raise ZeroDivisionError
            return value
        case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
            try:
                return _FUNCTIONS[name](*(_evaluate(argument, source) for argument in arguments))
            except TypeError:
                raise InvalidInput(f"{name} cannot take {len(arguments)} arguments") from None
    raise InvalidInput(
        f"{shorten(written, 80)!r} is not supported; use numbers, + - * / ^ and {', '.join(_FUNCTIONS)}"
    )


def load(place: Place, table: dict[str, Any], folder: Path) -> Toolkit:
    toolkit = Toolkit()
    for name, tool in place.parse(CalculatorSettings, table).tools.items():
        with (place / "tools" / name).registering():
            toolkit.read(name=name, **tool_options(tool, _DESCRIPTION))(calculate)
    return toolkit
