"""A text with one space for each run of white space, and the way back to its offsets."""

import re
from bisect import bisect_right

_GAP = re.compile(r"\s{2,}")
_SPACE = re.compile(r"\s")


class Squeezed:
    def __init__(self, text: str) -> None:
        self.text = _SPACE.sub(" ", _GAP.sub(" ", text))
        self._places, self._lost = [0], [0]
        for gap in _GAP.finditer(text):
            self._lost.append(self._lost[-1] + len(gap[0]) - 1)
            self._places.append(gap.end() - self._lost[-1])

    def find(self, quote: str) -> list[int] | None:
        start = self.text.find(quote)
        return None if start < 0 else list(self.original(start, start + len(quote)))

    def original(self, start: int, end: int) -> tuple[int, int]:
        return self._original(start), self._original(end - 1) + 1

    def _original(self, offset: int) -> int:
        return offset + self._lost[bisect_right(self._places, offset) - 1]
