"""The text of an answer that is still arriving. Nothing is parsed until somebody asks for it."""

from collections.abc import Callable

from blastwall.domain.values import Json
from blastwall.infra.model.answers import load


class TextSoFar:
    def __init__(self, body: bytearray, text_in: Callable[[Json], str]) -> None:
        """`body` grows as server-sent events arrive, and `text_in` gives what one of them adds."""
        self._body, self._text_in = body, text_in
        self._text, self._read = "", 0

    def __call__(self) -> str:
        end = self._body.rfind(b"\n", self._read) + 1 or self._read
        lines, self._read = self._body[self._read : end].splitlines(), end
        events = (load(line[5:].decode(errors="replace")) for line in lines if line.startswith(b"data:"))
        self._text += "".join(map(self._text_in, events))
        # The halves of a surrogate pair may come in two events.
        return self._text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
