"""CSV and its kin, as rows of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from blastwall.documents.files import limits
from blastwall.documents.files.reading import Unreadable

_SEPARATORS = "\t;|,"  # The comma is last, and loses a tie: values hold it far more often than the others.
_DECLARED = re.compile(r'"?sep=([^"\r\n])"?[\t;,]*(?:\r\n?|\n)', re.IGNORECASE)  # Excel's first line.
_DECIMAL_COMMA = re.compile(r"-?[\d.]+(?:,\d+)?")
_SAMPLE_CHARS = 500_000
_SAMPLE_ROWS = 200


def delimited_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with its number as a spreadsheet shows it."""
    text = text.rstrip("\x1a\0")
    # The limit is the process's, and its default of 131,072 would refuse a long clause.
    csv.field_size_limit(max(csv.field_size_limit(), limits.TEXT_CHARS))
    if declared := _DECLARED.match(text):
        text = text[declared.end() :]
    cells = 0
    for number, row in enumerate(_split(text, declared[1] if declared else _separator(text)), 1):
        cells += len(row) or 1
        limits.check(cells, limits.CELLS, "cells")
        if any(cell.strip() for cell in row):
            yield number, row


def _separator(text: str) -> str:
    """The one that gives most rows the same width. csv.Sniffer fails on title rows and decimal commas."""
    sample = text[:_SAMPLE_CHARS]
    first, *rest = sample.strip().splitlines()[:_SAMPLE_ROWS] or [""]
    if rest and not set(first) & set(_SEPARATORS) and all(map(_DECIMAL_COMMA.fullmatch, rest)):
        return ";"  # A single column of numbers.

    def regularity(separator: str) -> tuple[float, bool]:
        widths: list[int] = []
        with suppress(Unreadable):
            rows = (row for row in _split(sample, separator) if any(row))
            widths.extend(map(len, islice(rows, _SAMPLE_ROWS)))

        split = Counter(width for width in widths if width > 1)
        if not split or 2 * split.total() < len(widths) > _SAMPLE_ROWS // 10:
            return 0, False
        # Rows that end early, without their empty cells, still count for something.
        return max(split.values()) + split.total(), widths[0] > 1

    return max(_SEPARATORS, key=regularity)


def _split(text: str, separator: str) -> Iterator[list[str]]:
    lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in io.StringIO(text, newline=""):
            lines.append(line)
            yield line

    reader = csv.reader(remembered(), delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        lines.clear()
        try:
            yield next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                limits.check(len(text), limits.TEXT_CHARS, "characters in a cell")
            # A stray quote within one line is harmless. One that stays open would swallow the rows below.
            if len(lines) > 1 or "end of data" in str(error):
                line = reader.line_num - len(lines) + 1
                raise Unreadable(f"a quote in the row that starts on line {line} is never closed") from None
            yield next(csv.reader(lines, delimiter=separator, skipinitialspace=True), [])
