"""One column: its type, and its values under the convention that they prove."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from blastwall.documents.fields import TEXTS, FieldType
from blastwall.documents.files.cells import Amount, Uncomputed
from blastwall.documents.sheets.conventions import DATE_ORDER, DECIMAL, Readings, Unclear, proof
from blastwall.documents.sheets.dates import date_readings, is_dotted, is_shaped_as_date, serial_readings
from blastwall.documents.sheets.numbers import is_code, number_readings, read_flag, unit_of
from blastwall.domain.values import Json, shorten

QUESTIONS = {FieldType.DATE: DATE_ORDER, FieldType.NUMBER: DECIMAL}

_NO_VALUE = {"-", "--", "\u2013", "\u2014", "n/a", "n.a.", "na", "#n/a", "nan", "nat", "null", "none", "\\n"}
_RECENT_DAYS = range(36_526, 51_136)  # The years 2000 to 2039, as spreadsheets count.
_VERSION = re.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")
_TIMED = re.compile(r"(?<![-+:\d])(?!0?0:00(?!:[1-5]|:0[1-9]))\d\d?:\d\d")
_SHORT_YEAR = re.compile(r"(?!.*\d{4})")
_INFERRED_FROM = 5_000


class Column:
    def __init__(self, name: str, cells: dict[int, Any], declared: FieldType | None) -> None:
        self.name = name
        self.cells = cells
        self._declared = declared
        # Each spelling is read once, however many rows have it.
        self._texts = Counter(cell for cell in cells.values() if isinstance(cell, str) and not is_blank(cell))
        self.type = declared or self._infer()
        currencies = {cell.currency for cell in cells.values() if isinstance(cell, Amount)}
        units = {*map(unit_of, self._texts), *(unit_of(f"1 {each}") or each for each in currencies)}
        self._units = sorted(filter(None, units)) if self.type is FieldType.NUMBER else []
        if len(self._units) > 1 and not declared:  # Any sum or comparison of such amounts would be wrong.
            self.type = FieldType.TEXT
        self._readings: dict[str, Readings] = {}
        if self.type is FieldType.DATE:
            self._readings = {text: date_readings(text, compact=True) for text in self._texts}
        elif self.type is FieldType.NUMBER:
            self._readings = {text: number_readings(text) for text in self._texts}
        self.votes = proof(self._readings.values())
        self._open = [text for text, one in self._readings.items() if len(set(one.values())) > 1]
        if self._open and not self.votes and self.type is FieldType.DATE and all(map(is_dotted, self._open)):
            self.votes["dmy"] = 1

    @property
    def is_ambiguous(self) -> bool:
        """Whether any value depends on the convention."""
        return bool(self._open)

    def read(self, cell: Any, convention: str | None) -> Json:
        """The cell's value, None if it says that there is none, or Unclear."""
        if isinstance(cell, Uncomputed):
            raise Unclear(
                f"{shorten(cell.formula, 60)!r} has no saved result; open the file and save it again"
            )
        if self.type in TEXTS:
            return spelling(cell)
        if self.type is FieldType.NUMBER and _is_number(cell):
            number = cell.value if isinstance(cell, Amount) else cell
            return int(number) if number == int(number) else number
        text = spelling(cell)
        if is_blank(text):
            return None
        if self.type is FieldType.FLAG:
            if (flag := read_flag(text, loosely=True)) is None:
                raise Unclear(f"{shorten(text, 60)!r} is not a flag; write yes or no, or make the field text")
            return flag
        readings = self._readings.get(text)
        if readings is None:
            readings = date_readings(text, compact=True) if self.type is FieldType.DATE else {}
        if not readings and self._declared is FieldType.DATE:
            readings = serial_readings(text)
        return QUESTIONS[self.type].read(text, readings, convention)

    def notes(self) -> Iterator[str]:
        read = [text for text, readings in self._readings.items() if readings]
        if self.type is FieldType.DATE:
            if any(map(_TIMED.search, read)):
                yield f"{self.name}: times of day are left out; make the field text to keep them"
            if any(map(_SHORT_YEAR.match, read)):
                yield f"{self.name}: two-digit years are read as 1969 to 2068"
        elif self.type is FieldType.NUMBER and not self._declared and self._may_count_days():
            yield f"{self.name}: if these are a spreadsheet's day numbers, make the field a date"
        elif len(self._units) > 1:
            outcome = "the amounts are not converted" if self._declared else "so it is text, and has no sum"
            yield f"{self.name}: mixes {', '.join(self._units)}; {outcome}"

    def _may_count_days(self) -> bool:
        spelt = map(spelling, self.cells.values())
        return all(len(text) == 5 and text.isdecimal() and int(text) in _RECENT_DAYS for text in spelt)

    def _infer(self) -> FieldType:
        """The type of most values. The others are then reported, and do not make the column text."""
        texts = self._texts
        flags = Counter(cell for cell in self.cells.values() if isinstance(cell, bool))
        numbers = sum(map(_is_number, self.cells.values()))
        if len(texts) > _INFERRED_FROM:  # An even sample, since a sorted column may start with its oddities.
            sample = Counter(dict(list(texts.items())[:: len(texts) // _INFERRED_FROM + 1]))
            numbers = numbers * sample.total() // texts.total()
            texts = sample
        total = texts.total() + flags.total() + numbers
        dates = 0
        for text, count in texts.items():
            if (flag := read_flag(text)) is not None:
                flags[flag] += count
            elif number_readings(text):
                numbers += count
            elif (date_readings(text) or is_shaped_as_date(text)) and not _VERSION.fullmatch(text):
                dates += count
        # A column of countries may be mostly NO, and one of sexes mostly F.
        if flags and (2 * flags.total() > total if len(flags) == 2 else flags.total() == total):
            return FieldType.FLAG
        if dates and 2 * dates >= total and (dates > 1 or any(map(date_readings, texts))):
            return FieldType.DATE
        typed = any(map(_is_number, self.cells.values()))
        if 2 * numbers + typed > total and not any(map(is_code, self._texts)):
            return FieldType.NUMBER
        return FieldType.TEXT


def spelling(cell: Any) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def is_blank(text: str) -> bool:
    return len(text) < 5 and text.lower() in _NO_VALUE


def _is_number(cell: Any) -> bool:
    return type(cell) in (int, float, Amount)
