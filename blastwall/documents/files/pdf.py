"""PDF, through PDFium."""

import re
import threading
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from blastwall.documents.files import limits
from blastwall.documents.files.draft import Draft
from blastwall.documents.files.packing import parsing
from blastwall.documents.files.pdf_annotations import read_annotations
from blastwall.documents.files.reading import Unreadable
from blastwall.domain.values import shorten

# PDFium crashes if two threads are in it at once, even with different documents.
_PDFIUM = threading.Lock()
# How it marks a hyphen at the end of a line.
_BROKEN_WORD = re.compile(r"\b(\w{1,40})[\x02\ufffe](\w{1,40})")
_COMPOUND = re.compile(r"\b(?=(\w{1,40}-\w{1,40}))")
_STAMP_CHARS = 40  # A scanner's page number or date is no text layer.
_LISTED_CHARS = 100
_SCANNED = "these pages are pictures with no text, and need OCR"


@dataclass
class _Pages:
    texts: list[str] = field(default_factory=list)
    notes: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    """The numbers of the pages, by what is to be said of them."""


def add_pdf(draft: Draft, data: bytes) -> None:
    from pypdfium2.raw import FORMTYPE_XFA_FOREGROUND, FORMTYPE_XFA_FULL

    with _PDFIUM, parsing("PDF"), closing(_open(data)) as document:
        limits.check(len(document), limits.PAGES, "pages")
        draft.title = _title(document)
        draft.left_out["attached file"] = document.count_attachments()
        draft.left_out["XFA form"] += document.get_formtype() in (FORMTYPE_XFA_FULL, FORMTYPE_XFA_FOREGROUND)
        document.init_forms()
        read = _read_pages(document)
    pages = read.texts
    if _SCANNED in read.notes and all(len(text.strip()) < _STAMP_CHARS for text in pages):
        raise Unreadable("it is a scan with no text; run OCR on it first", code="scan")
    for note, numbers in read.notes.items():
        draft.notes.append(f"{note}: {shorten(', '.join(map(str, numbers)), _LISTED_CHARS)}")
    compounds = {word.lower() for text in pages for word in _COMPOUND.findall(text)}

    def mend(broken: re.Match[str]) -> str:
        compound = f"{broken[1]}-{broken[2]}"
        keep = compound.lower() in compounds or not (broken[1][-1].isalpha() and broken[2].islower())
        return compound if keep else broken[1] + broken[2]

    for text in pages:
        draft.new_page()
        draft.add(_BROKEN_WORD.sub(mend, text))


def _open(data: bytes) -> Any:
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Unreadable("it is locked with a password; save a copy without one", code="locked") from None
        raise


def _title(document: Any) -> str | None:
    try:
        return str(document.get_metadata_value("Title"))
    except UnicodeError:
        return None


def _read_pages(document: Any) -> _Pages:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_PATH

    read, chars = _Pages(), 0
    for index in range(len(document)):
        with closing(document[index]) as page, closing(page.get_textpage()) as layer:
            entries, left_out = read_annotations(document, page)
            chars += layer.count_chars() + sum(map(len, entries))
            limits.check(chars, limits.TEXT_CHARS, "characters of text")
            text = layer.get_text_range()
            read.texts.append("\n\n".join([text, *entries]))
            has_pictures = any(page.get_objects([FPDF_PAGEOBJ_IMAGE]))
            if has_pictures and len(text.strip()) < _STAMP_CHARS:
                read.notes[_SCANNED].append(index + 1)
            elif has_pictures:
                left_out.add("pictures")
            elif not text.strip() and any(page.get_objects([FPDF_PAGEOBJ_PATH])):
                left_out.add("drawings")
            for what in sorted(left_out):
                read.notes[f"{what} were left out on these pages"].append(index + 1)
    return read
