"""Finding a field by its cues, its pattern or its choices."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import regex

from blastwall.documents.extraction.cues import GAP, SENTENCE_END, SLOT, compile_pattern, compile_phrase
from blastwall.documents.extraction.mentions import Mention, mentions
from blastwall.documents.extraction.result import Span
from blastwall.documents.extraction.settings import ExtractedField
from blastwall.documents.fields import TEXTS, FieldType
from blastwall.documents.sheets.conventions import Readings
from blastwall.documents.sheets.dates import date_readings
from blastwall.documents.sheets.numbers import number_readings, read_flag

SEARCH_SECONDS = 5.0
"""For one cue or pattern in one document. Only a pattern that backtracks comes near it."""

_MOST_MATCHES = 1_000
_VALUE_CHARS = 200
_SENTENCE_CHARS = 600
_END = regex.compile(SENTENCE_END)
_BOUNDARY = regex.compile(rf"{SENTENCE_END}|\n\n")
_FILLER = regex.compile(r"(?:[\W_]|\b(?:the|this)\b)*+", regex.IGNORECASE)
_LABELLED = regex.compile(
    rf"(?:(?<=:)| *[:|])[ |]*+(?P<value>[^\n|]{{1,{_VALUE_CHARS}}}?)(?=\.? *(?:[\n|]|$|  ))"
)


class Finding(NamedTuple):
    span: Span
    raw: str
    readings: Readings


def find(text: str, field: ExtractedField) -> Finding | None:
    """The first finding of the first rule that has one. May raise TimeoutError."""
    text = text[: field.first]
    return next((one for one in _findings(text, field) if not _is_excluded(text, one.span, field)), None)


def _findings(text: str, field: ExtractedField) -> Iterator[Finding]:
    for cue in field.cues:
        before, slot, after = (part.strip() for part in cue.partition(SLOT))
        anchor = (before or after).removeprefix(GAP).removesuffix(GAP)
        for match in _matches(compile_phrase(anchor, field.within), text):
            if field.type is FieldType.FLAG:
                yield _flag(text, match)
            elif before:
                yield from _following(text, match, field, not slot or before.endswith(GAP), after)
            else:
                yield from _preceding(text, match, field, after.startswith(GAP))
    if field.pattern:
        for match in _matches(compile_pattern(field.pattern), text):
            yield from _captured(match, field)
    elif field.choices and not field.cues and field.by == "rules":
        for one in mentions(text, field):
            yield Finding(Span(one.start, one.end), text[one.start : one.end], one.readings)


def _matches(expression: regex.Pattern[str], text: str) -> list[regex.Match[str]]:
    return list(islice(expression.finditer(text, timeout=SEARCH_SECONDS, concurrent=True), _MOST_MATCHES))


def _flag(text: str, cue: regex.Match[str]) -> Finding:
    """A cue says yes by being there, unless it labels an answer: "Auto-renewal: no"."""
    label = _LABELLED.match(text, cue.end())
    if label and (answer := read_flag(label["value"].partition(" ")[0].strip(".,;"))) is not None:
        return Finding(Span(cue.start(), label.end()), label["value"], {"text": answer})
    return Finding(Span(*cue.span()), cue[0], {"text": True})


def _following(
    text: str, cue: regex.Match[str], field: ExtractedField, apart: bool, after: str
) -> Iterator[Finding]:
    window = text[cue.end() : cue.end() + field.within + _VALUE_CHARS]
    found = mentions(window, field)
    is_free_text = field.type in TEXTS and not field.choices
    if is_free_text and not after and (label := _LABELLED.match(text, cue.end())):
        found = [Mention(label.start("value") - cue.end(), label.end() - cue.end(), {"text": label["value"]})]
    for one in found:
        if not _reaches(window, 0, one.start, field, apart):
            return
        end = cue.end() + one.end
        if after:
            lead = "" if after.startswith(GAP) else r"\W{0,10}?"
            tail = regex.compile(lead + compile_phrase(after, field.within).pattern, regex.I | regex.S)
            if (closing := tail.match(text, end, timeout=SEARCH_SECONDS)) is None:
                continue
            end = closing.end()
        yield Finding(Span(cue.start(), end), window[one.start : one.end], one.readings)


def _preceding(text: str, cue: regex.Match[str], field: ExtractedField, apart: bool) -> Iterator[Finding]:
    start = max(cue.start() - field.within - _VALUE_CHARS, 0)
    window = text[start : cue.end()]
    for one in mentions(text[start : cue.start()], field)[-1:]:
        if _reaches(window, one.end, cue.start() - start, field, apart):
            yield Finding(Span(start + one.start, cue.end()), window[one.start : one.end], one.readings)


def _reaches(window: str, start: int, end: int, field: ExtractedField, apart: bool) -> bool:
    """Whether what lies between a cue and a value lets them belong together."""
    stop = _END.search(window, start)
    if end - start > field.within or (stop and stop.start() < end):
        return False
    return apart or _FILLER.fullmatch(window[start:end]) is not None


def _captured(match: regex.Match[str], field: ExtractedField) -> Iterator[Finding]:
    raw = " ".join(next((group for group in match.groups() if group), match[0]).split())
    readings: Readings
    if field.type is FieldType.FLAG:
        readings = {"text": read_flag(raw, loosely=True) is not False}
    elif field.type is FieldType.DATE:
        readings = date_readings(raw, compact=True) or _first_in(raw, field)
    elif field.type is FieldType.NUMBER:
        readings = number_readings(raw) or _first_in(raw, field)
    else:
        readings = _first_in(raw, field) if field.choices else {"text": raw}
    # An unreadable date or number is reported; text that is none of the choices is just not a match.
    if raw and (readings or not field.choices):
        yield Finding(Span(*match.span()), raw, readings)


def _first_in(raw: str, field: ExtractedField) -> Readings:
    return next((one.readings for one in mentions(raw, field)), {})


def _is_excluded(text: str, span: Span, field: ExtractedField) -> bool:
    if not field.unless:
        return False
    start, end = max(span.start - _SENTENCE_CHARS, 0), span.end + _SENTENCE_CHARS
    for stop in _BOUNDARY.finditer(text, start, end):
        if stop.start() < span.start:
            start = stop.start()
        elif stop.start() >= span.end:
            end = stop.start()
            break
    return any(compile_phrase(phrase, field.within).search(text[start:end]) for phrase in field.unless)
