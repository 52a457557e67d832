"""DOCX, as it reads with every tracked change accepted."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from blastwall.documents.files import limits
from blastwall.documents.files.draft import Draft
from blastwall.documents.files.office import Package
from blastwall.documents.files.packing import check_office_zip, parsing
from blastwall.documents.files.reading import Unreadable
from blastwall.documents.files.word_numbering import Numbering, W, setting

_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"  # Repeats a text box.
_UNSEEN = {W + "del", W + "moveFrom", W + "pPr", W + "rPr", _FALLBACK}
_CHARACTERS = {W + "tab": " ", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "-"}
_RENDERED_BREAK = W + "lastRenderedPageBreak"
_PAGE = "\f"  # XML cannot hold it, so it is free to mark a page break.
_BODY_TEXT = 9
_HEADING_CHARS = 150  # Contracts give whole clauses a heading's style.
_STYLE_DEPTH = 20
_OFF = ("0", "false", "off")
_LEFT_OUT = {
    "pic": "picture",
    "imagedata": "picture",
    "chart": "chart",
    "relIds": "diagram",
    "OLEObject": "embedded file",
    "altChunk": "embedded file",
    "oMath": "equation",
    "sym": "symbol",
    "commentReference": "comment",
}
_TRACKED = "it has tracked changes, and was read with all of them accepted"
_READ_AS_PLAIN = {
    **dict.fromkeys(("ins", "del", "moveFrom"), _TRACKED),
    **dict.fromkeys(("strike", "dstrike"), "it has text that is struck through, which was read as any other"),
    "vanish": "it has hidden text, which was read as any other",
}


def add_word(draft: Draft, data: bytes) -> None:
    check_office_zip(data, "DOCX")
    with parsing("DOCX"):
        package = Package(data)
        main = package.main()

        def roots(*kinds: str) -> list[Any]:
            """A damaged part other than the body is no reason to refuse the file."""
            found = []
            for part in package.linked(main, *kinds):
                try:
                    found.append(package.root(part))
                except SyntaxError:
                    draft.notes.append(f"its part {part} is damaged, and was left out")
            return found

        if (body := package.root(main).find(W + "body")) is None:
            raise ValueError("it has no body")
        walker = _Walker(draft, body, next(iter(roots("styles")), None), next(iter(roots("numbering")), None))
        walker.add(body)
        if not draft.length and package.linked(main, "image"):
            raise Unreadable("it holds pictures and no text; run OCR on it first", code="scan")
        margins = roots("footnotes", "endnotes", "header", "footer")
        for text in dict.fromkeys(map(walker.text_of, margins)):
            draft.add(text)
        for root in (body, *margins):
            _note_left_out(draft, root)
        # A comment need not be anchored in the text.
        comments = sum(len(root) for root in roots("comments"))
        draft.left_out["comment"] = max(draft.left_out["comment"], comments)
        for part in package.linked("", "core-properties"):
            with suppress(SyntaxError):
                draft.title = package.root(part).findtext("{*}title")


def _note_left_out(draft: Draft, root: Any) -> None:
    for element in root.iter(*(f"{{*}}{name}" for name in (*_LEFT_OUT, *_READ_AS_PLAIN))):
        name = element.tag.rpartition("}")[2]
        if element.get(W + "val") in _OFF or next(element.iterancestors(_FALLBACK), None) is not None:
            continue
        if name in _LEFT_OUT:
            draft.left_out[_LEFT_OUT[name]] += 1
        elif _READ_AS_PLAIN[name] not in draft.notes:
            draft.notes.append(_READ_AS_PLAIN[name])


class _Walker:
    def __init__(self, draft: Draft, body: Any, styles: Any, numbering: Any) -> None:
        self._draft = draft
        defined = [] if styles is None else styles.findall(W + "style")
        self._styles = {style.get(W + "styleId"): style for style in defined}
        self._row_above: list[str] = []
        self._numbering = Numbering(numbering)
        # Word notes where pages broke when it last saved. Other programs leave only the forced breaks.
        self._rendered = next(body.iter(_RENDERED_BREAK), None) is not None
        if self._rendered or any(map(self._breaks_page, body.iter(W + "br"))):
            draft.new_page()

    def add(self, parent: Any) -> None:
        for element in parent:
            if element.tag == W + "p":
                self._add_paragraph(element)
            elif element.tag == W + "tr":
                self._add_row(element)
            elif element.tag not in _UNSEEN:
                self.add(element)
                if element.tag == W + "tbl":
                    self._draft.end_rows()

    def text_of(self, element: Any) -> str:
        return "".join(self._pieces(element)).strip(" \n")

    def _add_row(self, row: Any) -> None:
        if setting(row, "trPr", "del") is not None:
            return
        cells = [""] * min(int(setting(row, "trPr", "gridBefore") or 0), limits.COLUMNS)
        for cell in (each for each in row if each.tag in (W + "tc", W + "sdt")):
            is_merged = setting(cell, "tcPr", "vMerge") in ("", "continue")
            above = self._row_above[len(cells) : len(cells) + 1] if is_merged else []
            width = min(int(setting(cell, "tcPr", "gridSpan") or 1), limits.COLUMNS)
            cells += [self.text_of(cell) or "".join(above), *[""] * (width - 1)]
        if any(_PAGE in cell for cell in cells):
            self._draft.new_page()
        self._row_above = [cell.replace(_PAGE, " ") for cell in cells]
        self._draft.add_row(cells)

    def _add_paragraph(self, paragraph: Any) -> None:
        level = self._outline_level(paragraph)
        for index, text in enumerate(self._paragraph(paragraph).split(_PAGE)):
            if index:
                self._draft.new_page()
            if level is not None and len(text) <= _HEADING_CHARS:
                self._draft.add_heading(text, level)
            else:
                self._draft.add(text)

    def _paragraph(self, paragraph: Any) -> str:
        text = "".join(self._pieces(paragraph))
        deleted = setting(paragraph, "pPr", "rPr", "del") is not None and not text.strip()
        if deleted or not (list_id := self._inherited(paragraph, "numPr", "numId")):
            return text
        depth = self._inherited(paragraph, "numPr", "ilvl")
        label = self._numbering.next_label(list_id, depth, setting(paragraph, "pPr", "pStyle"))
        words = text.lstrip(_PAGE)
        return f"{text[: len(text) - len(words)]}{label} {words}"

    def _pieces(self, parent: Any) -> Iterator[str]:
        for element in parent:
            if element.tag == W + "t":
                yield element.text or ""
            elif element.tag == W + "p":
                yield f"\n{self._paragraph(element)}\n"
            elif self._breaks_page(element):
                yield _PAGE
            elif element.tag in (W + "checkBox", W + "ddList"):
                yield _chosen(element)
            elif element.tag in _CHARACTERS:
                yield _CHARACTERS[element.tag]
            elif element.tag not in _UNSEEN:
                yield from self._pieces(element)

    def _breaks_page(self, element: Any) -> bool:
        if self._rendered:
            return bool(element.tag == _RENDERED_BREAK)
        return bool(element.tag == W + "br" and element.get(W + "type") == "page")

    def _outline_level(self, paragraph: Any) -> int | None:
        if setting(self._styles.get(setting(paragraph, "pPr", "pStyle")), "name") == "Title":
            return 0
        level = int(self._inherited(paragraph, "outlineLvl") or _BODY_TEXT)
        return level + 1 if level < _BODY_TEXT else None

    def _inherited(self, paragraph: Any, *path: str) -> str | None:
        """A paragraph's own setting, or else that of its style or of one that this is based on."""
        holder, parent = paragraph, setting(paragraph, "pPr", "pStyle")
        for _ in range(_STYLE_DEPTH):
            if (value := setting(holder, "pPr", *path)) is not None or parent is None:
                return value
            holder = self._styles.get(parent)
            parent = setting(holder, "basedOn")
        return None


def _chosen(field: Any) -> str:
    """What a tick box or a drop-down list of an older form shows."""
    if field.tag == W + "checkBox":
        state = setting(field, "checked")
        state = setting(field, "default") if state is None else state
        return "\u2610" if state is None or state in _OFF else "\u2612"
    at = int(setting(field, "result") or setting(field, "default") or 0)
    return "".join(entry.get(W + "val", "") for entry in field.findall(W + "listEntry")[at : at + 1])
