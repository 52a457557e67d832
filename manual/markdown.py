"""The little Markdown that the three pages share."""

import re
import textwrap
from collections.abc import Iterable, Sequence

_NO_LIMIT = 2**31 - 1


class Undescribed(Exception):
    pass


def described(text: str | None, what: str) -> str:
    if not (text and text.strip()):
        raise Undescribed(f"{what} has no description. Give it `help=` or a docstring in the code.")
    return plain(text)


def plain(text: str) -> str:
    """On one line. Outside code, a character that Markdown would act on is escaped."""
    pieces = " ".join(text.split()).split("`")
    pieces[::2] = [re.sub(r"[*<]", r"\\\g<0>", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def paragraph(*sentences: str) -> str:
    return textwrap.fill(
        " ".join(filter(None, sentences)), 120, break_long_words=False, break_on_hyphens=False
    )


def blocks(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Without the columns that are empty, and nothing if there are no rows."""
    columns = [column for column in zip(heads, *rows, strict=True) if any(column[1:])]
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in zip(*columns, strict=True)]
    if not lines:
        return ""
    return "\n".join([f"| {lines[0]} |", "|---" * len(columns) + "|", *(f"| {line} |" for line in lines[1:])])


def listed(words: Iterable[str], last: str = "and") -> str:
    *others, final = words
    return f"{', '.join(others)} {last} {final}" if others else final


def link(text: str, heading: str) -> str:
    return f"[{text}](#{re.sub(r'[^a-z0-9_ -]', '', heading.lower()).replace(' ', '-')})"


def bounded(kind: str, least: float | None, most: float | None) -> str:
    """A kind of number with its range, if it has an upper limit that anybody could meet."""
    if most is None or most >= _NO_LIMIT:
        return kind
    return f"{kind} up to {most:,.0f}" if least is None else f"{kind} from {least:,.0f} to {most:,.0f}"
