"""HTML, as a stream of tags, so that no tree is built and depth costs nothing."""

import re
from collections.abc import Mapping
from typing import Any

from blastwall.documents.files.draft import Draft
from blastwall.documents.files.packing import parsing
from blastwall.documents.files.text import one_line

_HIDDEN = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_SPACE = re.compile(r"\s+")
_UNSEEN = {"script", "style", "template", "svg", "iframe", "select"}
_LEFT_OUT = {
    **dict.fromkeys(("img", "svg", "canvas"), "picture"),
    **dict.fromkeys(("iframe", "object", "embed", "video", "audio"), "embedded file"),
    "select": "form field",
}
_NO_ENTRY = ("hidden", "submit", "button", "reset", "image", "password")
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dt"),
    *("figcaption", "footer", "form", "header", "hr", "li", "main", "nav", "ol", "p", "pre", "section"),
    *("summary", "table", "ul", *_HEADINGS),
}


def add_html(draft: Draft, data: bytes) -> None:
    # chardet follows the page's own charset. lxml takes Latin-1 if there is none, and stops at a stray byte.
    add_markup(draft, draft.decoder.decode(data, is_page=True))


def add_markup(draft: Draft, markup: str) -> None:
    from lxml import etree

    with parsing("HTML"):
        page: Any = _Page(draft)  # The stubs demand methods that lxml does not.
        parser = etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True)
        parser.feed(markup.replace("\0", "").encode("utf-8", "replace") or b" ")
        parser.close()


class _Page:
    """Takes lxml's events, which come balanced however the page is written."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._words: list[str] = []
        self._unseen = 0
        self._hides = False
        """Within a hidden element in which no text has been seen yet."""
        self._preformatted = 0
        self._in_cell = 0
        self._lists: list[int | None] = []
        """For each open list, its next number; None for bullets."""
        self._label = ""

    def start(self, tag: str, attrib: Mapping[str, str]) -> None:
        if not self._unseen:
            self._hides = tag not in _UNSEEN
            self._count_left_out(tag, attrib)
        if self._unseen or tag in _UNSEEN or "hidden" in attrib or _HIDDEN.search(attrib.get("style", "")):
            self._unseen += 1
            return
        if tag in _BLOCKS or tag == "title":
            self._end_block(tag)
        if tag == "br":
            self._words.append("\n")
        elif tag in ("td", "th"):
            self._in_cell += 1
            self._label += "| " if any(word.strip() for word in self._words) else ""
        elif tag == "pre":
            self._preformatted += 1
        elif tag in ("ol", "ul"):
            first = attrib.get("start", "1")[:6]
            counted = tag == "ol" and first.isdecimal() and attrib.get("type", "1") == "1"
            self._lists.append(int(first) if counted else None)
        elif tag == "li" and self._lists and (number := self._lists[-1]) is not None:
            self._label, self._lists[-1] = f"{number}. ", number + 1

    def end(self, tag: str) -> None:
        if self._unseen:
            self._unseen -= 1
        elif tag == "title":
            self._draft.title = self._draft.title or one_line(self._take())
        elif tag in _HEADINGS:
            self._draft.add_heading(self._take(), _HEADINGS[tag])
        elif tag in ("td", "th"):
            self._in_cell -= 1
            self._words.append(" ")
        elif tag == "tr":
            self._label = ""
            self._draft.add(self._take(), end="\n")
        elif tag in _BLOCKS:
            self._end_block(tag)
            if tag == "table" and not self._in_cell:
                self._draft.end_rows()
            self._preformatted -= tag == "pre"
            if tag in ("ol", "ul"):
                self._lists.pop()

    def data(self, data: str) -> None:
        if self._unseen:
            if self._hides and data.strip():
                self._draft.left_out["hidden text"] += 1
                self._hides = False
            return
        if self._label and data.strip():
            self._words.append(self._label)
            self._label = ""
        self._words.append(data if self._preformatted else _SPACE.sub(" ", data))

    def comment(self, text: str) -> None:
        """Comments are not shown."""

    def close(self) -> None:
        self._draft.add(self._take())

    def _count_left_out(self, tag: str, attrib: Mapping[str, str]) -> None:
        if tag == "input" and attrib.get("type", "").lower() not in _NO_ENTRY:
            self._draft.left_out["form field"] += "value" in attrib or "checked" in attrib
        elif tag in _LEFT_OUT and not attrib.get("src", "").startswith("cid:"):  # A mail counts its own.
            self._draft.left_out[_LEFT_OUT[tag]] += 1

    def _end_block(self, tag: str) -> None:
        if self._in_cell and tag not in _HEADINGS:
            self._words.append("\n")
        else:
            self._draft.add(self._take())

    def _take(self) -> str:
        text, self._words = "".join(self._words), []
        if self._preformatted:
            return text
        lines = filter(None, (" ".join(line.split()) for line in text.split("\n")))
        return "\n".join(lines).replace("\n| ", " | ")
