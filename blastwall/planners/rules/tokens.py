"""Text as words, marks and quotations, folded for comparing but with the original spelling at hand."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blastwall.domain.letters import fold

QUOTATION = "<quotation>"
"""The key of a quoted span. No word has it, so nothing inside quotes is ever taken for fixed text."""

CLOSING_QUOTES = {'"': '"', "'": "'", "“": "”", "„": "“”", "«": "»", "\u2018": "\u2019", "`": "`"}
_QUOTE_ENDS = {opener: re.compile(rf"[{closers}](?!\w)") for opener, closers in CLOSING_QUOTES.items()}
_TOKEN = re.compile(r"(?P<word>[\w\u0300-\u036f]+)|[\n\r]|\S")
_JOINS_AFTER = re.compile(r"[-@./+]\w")
_JOINS_BEFORE = re.compile(r"(?<=\w[-@./+])")


class Token(NamedTuple):
    key: str
    """The folded text. "An" is "a", which a slot's value may turn it into."""
    start: int
    end: int
    joined_before: bool = False
    """A word that goes on from the one before it, as in "up-to-date" or an address."""
    joined_after: bool = False

    @property
    def word(self) -> str:
        """The key, unless the token is only a part of a longer word."""
        return "" if self.joined_before or self.joined_after else self.key


class Span(NamedTuple):
    """A run of at least one token of a text."""

    source: str
    tokens: Sequence[Token]

    @property
    def text(self) -> str:
        return self.source[self.tokens[0].start : self.tokens[-1].end]

    @property
    def is_quoted(self) -> bool:
        return len(self.tokens) == 1 and self.tokens[0].key == QUOTATION

    @property
    def value(self) -> str:
        """The text as it was spelled, without the quotes around it."""
        return self.text[1:-1] if self.is_quoted else self.text

    def part(self, start: int, end: int) -> "Span":
        return Span(self.source, self.tokens[start:end])


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def tokenize(text: str) -> list[Token]:
    return list(_scan(text))


def _scan(text: str) -> Iterator[Token]:
    closable = dict(_QUOTE_ENDS)
    position = 0
    while found := _TOKEN.search(text, position):
        start, position = found.span()
        mark = found.group()
        if found.lastgroup == "word":
            joins = bool(_JOINS_BEFORE.match(text, start)), bool(_JOINS_AFTER.match(text, position))
            word = fold(mark)
            yield Token("a" if word == "an" else word, start, position, *joins)
            continue
        if mark in closable and _may_open(text, start):
            if closing := closable[mark].search(text, position):
                position = closing.end()
                yield Token(QUOTATION, start, position)
                continue
            del closable[mark]  # Searching again for each later one would take quadratic time.
        yield Token(fold(mark), start, position)


def _may_open(text: str, start: int) -> bool:
    return start == 0 or text[start - 1].isspace() or text[start - 1] in ":=,;("
