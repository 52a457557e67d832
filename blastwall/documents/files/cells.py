"""What a cell of a workbook shows, by its value and its number format."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, time
from functools import lru_cache
from typing import Any, TypeAlias

_PADDED = re.compile(r"0{2,20}")
_QUOTED = re.compile(r'"[^"]*"|\\.')
_CURRENCY = re.compile(r"\[\$([^\]-]*)[^\]]*\]|\b(USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD)\b|([$€£¥₹₩])")


@dataclass(frozen=True)
class Uncomputed:
    """A formula that was saved without its result, as libraries write them."""

    formula: str

    def __str__(self) -> str:
        return self.formula


@dataclass(frozen=True, slots=True)
class Amount:
    """A number that is shown with a currency, or in a cell that covers several rows."""

    value: int | float
    currency: str = ""
    merged_at: int | None = None
    """The first of those rows."""
    is_repeat: bool = False
    """This is one of the others."""

    def __str__(self) -> str:
        if len(self.currency) == 1:
            return f"{'-' * (self.value < 0)}{self.currency}{abs(self.value)}"
        return f"{self.value} {self.currency}".strip()


Cell: TypeAlias = str | int | float | bool | Amount | Uncomputed
"""A date is ISO text, and an empty cell is empty text."""


def shown(written: Any, computed: Any) -> Cell:
    value = computed.value
    if value is None:
        pending = written.data_type == "f" and computed.data_type not in ("s", "str")
        return Uncomputed(str(getattr(written.value, "text", written.value))) if pending else ""
    if isinstance(value, str | bool):
        return value
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    if not isinstance(value, int | float) or not math.isfinite(value):
        return str(value)
    form = computed.number_format or ""
    if _PADDED.fullmatch(form) and isinstance(value, int):
        return f"{value:0{len(form)}}"
    if "%" in _QUOTED.sub("", form):
        percent = f"{value * 100:.15g}"
        # With three decimals it could be taken for thousands.
        return f"{percent}0%" if percent[-4:-3] == "." else f"{percent}%"
    # Excel shows 15 digits, so that 0.1 + 0.2 is 0.3.
    rounded = float(f"{value:.15g}") if isinstance(value, float) else value
    number = int(rounded) if isinstance(rounded, float) and rounded.is_integer() else rounded
    return Amount(number, currency) if (currency := _currency_in(form)) else number


@lru_cache(maxsize=256)
def _currency_in(form: str) -> str:
    """Of a number format. "[$-409]" names only a language."""
    signs = ("".join(found).strip() for found in _CURRENCY.findall(form))
    return next(filter(None, signs), "")
