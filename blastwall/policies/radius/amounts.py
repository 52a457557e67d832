"""The amounts that a tool takes, by its schema, and their conversion to whole steps and back."""

import ast
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from math import inf
from typing import Any

from blastwall.domain.schemas import choices_of, listed_values
from blastwall.domain.values import JsonObject
from blastwall.policies.radius.boxes import ALL, Box, Boxes, Range, both, either
from blastwall.tools.definitions import WriteTool
from blastwall_client.radius import Bound

_EXACT = Context(prec=100)
_FINEST = Decimal("1e-30")
"""The step of an amount that may have any digits. A sum that is a few of them short is shown as "under"."""
_COUNTED = Decimal("1e-9")
"""The totals are rounded to this."""
_LARGEST = Decimal("1e30")
_KEYWORDS = {"minimum": ast.GtE, "exclusiveMinimum": ast.Gt, "maximum": ast.LtE, "exclusiveMaximum": ast.Lt}


def as_number(value: Any) -> Decimal | None:
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(str(value))
    return number if number.is_finite() and number.copy_abs() < _LARGEST else None


@dataclass(frozen=True)
class Scale:
    step: Decimal
    """Each amount is a multiple of it."""

    @classmethod
    def of(cls, tool: WriteTool) -> "Scale":
        kinds = _kinds(tool)
        if kinds and all(kind.get("type") == "integer" for kind in kinds):
            return cls(Decimal(1))
        # The schema has a decimal's places only as a regular expression.
        places = [
            constraint.decimal_places
            for name, field in tool.model.model_fields.items()
            if (field.alias or name) == tool.options.amount
            for constraint in field.metadata
            if getattr(constraint, "decimal_places", None) is not None
        ]
        return cls(Decimal(10) ** -places[-1] if places else _FINEST)

    def ranges(self, operator: type[ast.AST], number: Decimal) -> list[Range]:
        """The values that stand so to the number."""
        steps = _EXACT.divide(number, self.step)
        floor, ceiling = (int(steps.to_integral_value(way)) for way in (ROUND_FLOOR, ROUND_CEILING))
        below, above = Range(high=ceiling - 1), Range(low=floor + 1)
        ranges: dict[type[ast.AST], list[Range]] = {
            ast.Lt: [below],
            ast.LtE: [Range(high=floor)],
            ast.Gt: [above],
            ast.GtE: [Range(low=ceiling)],
            ast.Eq: [Range(ceiling, floor)],
            ast.NotEq: [below, above],
        }
        return ranges[operator]

    def counted(self, steps: float) -> float:
        """What an amount certainly adds to a total."""
        return steps if _EXACT.multiply(int(steps), self.step) >= _COUNTED else 0

    def bound(self, writes: float, steps: float) -> Bound:
        count = None if writes == inf else int(writes)
        if steps == inf:
            return Bound(writes=count, money=None)
        exact = _EXACT.multiply(int(steps), self.step)
        shown = exact.quantize(_COUNTED, ROUND_CEILING, _EXACT).normalize(_EXACT)
        return Bound(writes=count, money=Decimal(f"{shown:f}"), under=exact < shown)


def valid_amounts(tool: WriteTool, scale: Scale) -> Boxes:
    if tool.options.amount is None:
        return ALL
    signs = ALL if tool.options.negative_amounts else either([Box(amount=Range(low=0))])
    return both(signs, either(*(_within(kind, scale) for kind in _kinds(tool) or [{}])))


def _kinds(tool: WriteTool) -> list[JsonObject]:
    """A decimal may also be written as text, and the limits of its number hold for that too."""
    schema = tool.card.schema
    choices = choices_of(schema.get("properties", {}).get(tool.options.amount), schema)
    return [kind for kind in choices if kind.get("type") != "null" and kind.get("format") != "decimal"]


def _within(kind: JsonObject, scale: Scale) -> Boxes:
    def where(operator: type[ast.AST], number: Decimal | None) -> Boxes:
        return ALL if number is None else either(Box(amount=each) for each in scale.ranges(operator, number))

    values = listed_values([kind])
    boxes = ALL if values is None else either(*(where(ast.Eq, as_number(value)) for value in values))
    for keyword, operator in _KEYWORDS.items() if kind.get("type") in ("integer", "number") else ():
        boxes = both(boxes, where(operator, as_number(kind.get(keyword))))
    return boxes
