"""The rows of a sheet as they are written, and what kind of thing each holds."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from blastwall.documents.files.text import clean
from blastwall.documents.sheets.dates import date_readings
from blastwall.documents.sheets.numbers import number_readings

Line = tuple[int, list[Any]]

FOOTNOTE = re.compile(r"[#*\u2020]|\(\w\) |\d\) |(?:source|notes?):", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")
_FENCE = re.compile(r"```\w*\s*")
_AS_TEXT = re.compile(r'="([^"]*)"|\'(\d+)')  # How exports keep Excel from dropping leading zeros.


def tidy(rows: Iterable[tuple[int, Sequence[Any]]]) -> list[Line]:
    return [
        (number, tidied) for number, cells in rows if (tidied := _tidy(cells)) and not is_fence(tidied[0])
    ]


def filled(cells: list[Any]) -> list[int]:
    return [index for index, cell in enumerate(cells) if cell != ""]


def is_fence(cell: Any) -> bool:
    """A table copied from a chat or a README comes between two of these."""
    return isinstance(cell, str) and _FENCE.fullmatch(cell) is not None


def is_value(cell: Any) -> bool:
    """A number or a date, other than a year, which may well head a column."""
    text = str(cell)
    return not _YEAR.fullmatch(text) and bool(number_readings(text) or date_readings(text))


def are_values(cells: list[Any]) -> bool:
    return all(is_value(cells[index]) for index in filled(cells))


def is_caption(cells: list[Any]) -> bool:
    """Whether a row may be a title or a remark: one text alone, or a label like "Source:" and a value."""
    first, *rest = (cells[at] for at in filled(cells))
    return isinstance(first, str) and (
        not is_value(first) if not rest else len(rest) == 1 and first[-1] == ":"
    )


def _tidy(cells: Sequence[Any]) -> list[Any]:
    tidied = [_unwrapped(clean(cell).strip()) if isinstance(cell, str) else cell for cell in cells]
    while tidied and tidied[-1] == "":
        tidied.pop()
    return tidied


def _unwrapped(text: str) -> str:
    match = _AS_TEXT.fullmatch(text)
    return text if match is None else match[1] or match[2] or ""
