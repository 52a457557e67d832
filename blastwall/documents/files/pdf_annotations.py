"""What lies over a PDF's page: the values of a form, typed text, and comments."""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any


def read_annotations(document: Any, page: Any) -> tuple[list[str], set[str]]:
    """A line for each filled field and typed text, and the kinds of things that were left out."""
    from pypdfium2 import raw

    lines, left_out = [], set()
    kinds = {
        raw.FPDF_ANNOT_STAMP: "stamps",
        raw.FPDF_ANNOT_INK: "pen marks",
        raw.FPDF_ANNOT_STRIKEOUT: "marks that strike text out",
        raw.FPDF_ANNOT_FILEATTACHMENT: "attached files",
    }
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        if not (annotation := raw.FPDFPage_GetAnnot(page, index)):
            continue
        try:
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            words = _text(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
            if kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT):
                line = _field(document.formenv, annotation) if kind == raw.FPDF_ANNOT_WIDGET else words
                is_hidden = raw.FPDFAnnot_GetFlags(annotation) & raw.FPDF_ANNOT_FLAG_HIDDEN
                if line is None or (line and is_hidden):
                    left_out.add("signature, password and hidden fields")
                elif line:
                    lines.append(line)
            elif kind in kinds:
                left_out.add(kinds[kind])
            elif words and kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP):
                left_out.add("comments")
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
    return lines, left_out


def _field(form: Any, widget: Any) -> str | None:
    """Such as "Company: Acme". Empty for a field that is not filled in, and None for one that is not read."""
    from pypdfium2 import raw

    def own(key: bytes) -> str:
        return _text(partial(raw.FPDFAnnot_GetStringValue, widget, key))

    def ask(function: Callable[..., int], *args: int) -> str:
        return _text(partial(function, form, widget, *args))

    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    if kind < 0:  # A program that copied the page has left the form's list of fields behind.
        return f"{own(b'TU') or own(b'T')}: {own(b'V')}" if own(b"V") else ""
    is_password = raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    if kind == raw.FPDF_FORMFIELD_SIGNATURE or (kind == raw.FPDF_FORMFIELD_TEXTFIELD and is_password):
        return None
    value = ask(raw.FPDFAnnot_GetFormFieldValue)
    if kind == raw.FPDF_FORMFIELD_CHECKBOX:
        value = "ticked" if raw.FPDFAnnot_IsChecked(form, widget) else "not ticked"
    elif kind == raw.FPDF_FORMFIELD_RADIOBUTTON:
        value = ask(raw.FPDFAnnot_GetFormFieldExportValue) * bool(raw.FPDFAnnot_IsChecked(form, widget))
    elif kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
        chosen = (at for at in options if raw.FPDFAnnot_IsOptionSelected(form, widget, at))
        value = ", ".join(ask(raw.FPDFAnnot_GetOptionLabel, at) for at in chosen) or value
    name = ask(raw.FPDFAnnot_GetFormFieldAlternateName) or ask(raw.FPDFAnnot_GetFormFieldName)
    return f"{name}: {value}" if value else ""


def _text(fill: Callable[[Any, int], int]) -> str:
    """PDFium is asked for the size first, and then writes UTF-16."""
    size = fill(None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    fill(buffer, size)
    return bytes(buffer).decode("utf-16-le", "replace").rstrip("\0").strip()
