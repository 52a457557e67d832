"""Which reader a file goes to."""

from collections.abc import Callable

from blastwall.documents.files.decoding import Decoder
from blastwall.documents.files.delimited import delimited_rows
from blastwall.documents.files.draft import Draft
from blastwall.documents.files.html import add_html
from blastwall.documents.files.mail import add_mail
from blastwall.documents.files.packing import unpack
from blastwall.documents.files.pdf import add_pdf
from blastwall.documents.files.plain import add_markdown, add_text
from blastwall.documents.files.reading import Reading, Unreadable
from blastwall.documents.files.word import add_word
from blastwall.documents.files.workbook import Workbook
from blastwall.domain.values import shorten

_Reader = Callable[[Draft, bytes], None]

_PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")


def _add_delimited(draft: Draft, data: bytes) -> None:
    from blastwall.documents.sheets.document import add_sheets  # It imports this package.

    add_sheets(draft, {"": delimited_rows(draft.decoder.decode(data))})


def _add_workbook(draft: Draft, data: bytes) -> None:
    from blastwall.documents.sheets.document import add_sheets

    workbook = Workbook(data)
    add_sheets(draft, {name: workbook.rows(name) for name in workbook.sheets})
    draft.notes += workbook.notes(workbook.sheets)


_GRIDS: dict[str, _Reader] = {
    **dict.fromkeys((".csv", ".tsv"), _add_delimited),
    **dict.fromkeys((".xlsx", ".xlsm"), _add_workbook),
}
_READERS: dict[str, _Reader] = {
    ".pdf": add_pdf,
    ".docx": add_word,
    ".eml": lambda draft, data: add_mail(draft, data, _attachment),
    **dict.fromkeys((".html", ".htm", ".xhtml"), add_html),
    **dict.fromkeys((".md", ".markdown"), add_markdown),
    **dict.fromkeys((".txt", ".text", ".rst", ".log", ""), add_text),
    **_GRIDS,
}

SUFFIXES = frozenset(_READERS) - {""}
"""In lower case. Each may be followed by ".gz"."""


def read_document(name: str, data: bytes, encoding: str | None = None) -> Reading:
    """The file's text and outline, or Unreadable."""
    suffix, data = unpack(name, data)
    return _draft(Decoder(encoding), suffix, data).finish(numbered=suffix not in _GRIDS)


def _draft(decoder: Decoder, suffix: str, data: bytes) -> Draft:
    reader = add_pdf if data.startswith(b"%PDF-") else _READERS.get(suffix)
    if suffix in _PICTURES:
        raise Unreadable("it is a picture with no text; run OCR on it first", code="scan")
    if reader is None:
        raise Unreadable(
            f"{shorten(suffix, 20)!r} files are not read; "
            "save it as PDF, DOCX, HTML, EML, XLSX, CSV, Markdown or text",
            code="unsupported",
        )
    draft = Draft(decoder)
    reader(draft, data)
    return draft


def _attachment(decoder: Decoder, name: str, data: bytes) -> Draft:
    suffix, data = unpack(name, data)
    if suffix != ".eml":
        return _draft(decoder, suffix, data)
    draft = Draft(decoder)
    add_mail(draft, data, _too_deep)
    return draft


def _too_deep(decoder: Decoder, name: str, data: bytes) -> Draft:
    raise Unreadable("it is attached to an attached file", code="unsupported")
