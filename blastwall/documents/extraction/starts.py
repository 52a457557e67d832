"""The dates that a contract refers to: a defined one such as "the Effective Date", or its own."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import regex

from blastwall.documents.extraction.cues import SENTENCE_END
from blastwall.documents.extraction.periods import dates_in
from blastwall.documents.sheets.conventions import Readings, Unclear

_PREAMBLE_CHARS = 5_000
_CONTENTS_CHARS = 20_000  # A table of contents may stand before the preamble.
_NEAR = 250
_MOST_DEFINITIONS = 20
_USUAL_STARTS = ("Commencement Date", "Start Date", "Effective Date")

_QUOTE = "[\"“”'\u2018\u2019]"
_END = regex.compile(SENTENCE_END)
_LEAD = regex.compile(
    r"(?i)(?:\W|\b(?:on|upon|as|of|at|from|with|effect|effective(?! date)|and|including|the|this)\b)*+"
)
_NAME = regex.compile(
    r"(?:\p{Lu}[\w-]* ){1,4}(?:Date|DATE)\b|(?i:(?:effective|commencement|start(?:ing)?) date\b)"
)
_OWN_DATE = regex.compile(
    r"(?i)(?:day and year|date(?: and year)?) (?:hereof|of (?:this|the) (?:agreement|contract|lease)"
    r"|(?:(?:first|set|forth|out|written|stated|mentioned|shown|noted|specified|indicated|listed|as) )*"
    r"(?:(?:herein)?above|in the (?:preamble|first paragraph|introduct)|on the (?:first|cover) page))"
    r"|(?:agreement|contract) date|date of this \w+|immediately\b(?! (?:after|upon|following|on))"
)
_SIGNING = regex.compile(
    r"(?i)(?:(?P<last>last |latest )?(?:date|day) (?:of |on which |that |when |it is )?)?"
    r"(?:(?:its|the|(?P<last>last|later)|full|mutual|this agreement is|both parties|all parties) )*"
    r"(?:execut(?:ion|ed?)|sign(?:ing|ature|ed)?)\b(?! of (?:an?|the (?!agreement|contract|last)))"
)
_DATED = regex.compile(
    r"(?ir)\b(?:(?P<effective>effect\w*|commenc\w+|starts?|begins?)"
    r"|made|entered|into|dated?|executed|signed|as of)"
    r"(?: (?:in|at|by|between) .{0,200}? on)?"
    r"(?:\W|\b(?:on|as|of|at|from|the|this|date|is|and|\w{3,6}day)\b)*$"
)
_SALUTATION = regex.compile(r"\D.{0,300}?\b(?:Dear|Ladies and Gentlemen)\b")
_RECITALS = regex.compile(r"\b(?:WHEREAS|Whereas)\b")
_ANOTHER = regex.compile(
    r"(?i)\b(?:certain|(?<!this is )an?|amends?|to the|under the|pursuant to|original|prior|existing)\b"
    r"(?: [\w&,-]+){0,7}? (?:agreement|contract|lease)\b(?:(?!\bthis\b).){0,60}$"
)
_OTHER_DAY = regex.compile(r"(?i)\b(?:later|earlier|date|upon)\b|_")
_CHOICE = regex.compile(r"(?i)\b(?:later|latest|earlier|earliest) (?:of|to)")
_SIGNED = regex.compile(r"(?ir)\b(?<!(?:effective|start|end|due|\w+(?:ion|ment|y)) )dated?\W{0,4}$")
_SIGNATURES = regex.compile(r"(?i)\bin witness\b|/s/|\b(?:(?<!(?:prepared|drafted) )by|signed|signature):")


class Undated(Unclear):
    """The term runs from something whose date the rules do not find."""


class Dated(NamedTuple):
    """The words that give a date."""

    start: int
    end: int
    raw: str
    readings: Readings


class Dates:
    """Of one document, whose text has single spaces."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._named: dict[str, Dated | None] = {}

    def written(self, start: int, end: int) -> list[Dated]:
        start = max(start, 0)
        # The search goes past the end, so that a date is not cut short.
        window = self._text[start : end + 40]
        found = (Dated(start + a, start + b, window[a:b], readings) for a, b, readings in dates_in(window))
        return [one for one in found if one.start < end]

    def at(self, position: int) -> Dated:
        """The date that the words from here on give or refer to."""
        text, position = self._text, self._skip_lead(position)
        for one in self.written(position, position + 1):
            return one
        if name := _NAME.match(text, position):
            beside = self.written(name.end(), name.end() + 12)
            if beside and self._skip_lead(name.end()) >= beside[0].start:
                return beside[0]._replace(start=position)
            found = self.named(name[0])
        else:
            found = None
        if not found and _OWN_DATE.match(text, position):
            found = self._preamble(effective=False)
        elif not found and (signing := _SIGNING.match(text, position)):
            found = self._signed or (None if signing["last"] else self._preamble(effective=False))
        elif not found and name and name[0].title() in _USUAL_STARTS and not self._is_defined(name[0]):
            found = self._preamble(effective=True)
        if found is None:
            words = name[0] if name else " ".join(text[position : position + 60].split()[:6])
            raise Undated(f'the term runs from "{words}", for which the document gives no date')
        return found

    def _skip_lead(self, position: int) -> int:
        lead = _LEAD.match(self._text, position)
        return lead.end() if lead else position

    def usual_start(self) -> Dated:
        """For a term that does not say when it starts."""
        for name in _USUAL_STARTS:
            if found := self.named(name):
                return found
            if self._is_defined(name):
                raise Undated(f'the term runs from "{name}", for which the document gives no date')
        if found := self._preamble(effective=True) or self._signed:
            return found
        raise Undated("the document gives a term, and no date on which it starts")

    def named(self, name: str) -> Dated | None:
        """What the document defines this name as. Unclear if it does so twice, and differently."""
        key = name.casefold()
        if key not in self._named:
            self._named[key] = None  # A definition may lead back to itself.
            found = list(self._definitions(name))
            if differing := [one for one in found if one.readings != found[0].readings]:
                del self._named[key]
                raise Unclear(f'"{name}" is both {found[0].raw} and {differing[0].raw}')
            self._named[key] = found[0] if found else None
        return self._named[key]

    def _is_defined(self, name: str) -> bool:
        elsewhere = r" (?:shall have|has) the meaning"
        return bool(
            regex.search(rf"(?i){_QUOTE} ?{regex.escape(name)}\W?{_QUOTE}(?!{elsewhere})", self._text)
        )

    def _definitions(self, name: str) -> Iterator[Dated]:
        text, name = self._text, regex.escape(name)
        forms = (
            rf"(?P<before>\([^()]{{0,40}}?(?:{_QUOTE}|(?<=\(|\(the )) ?{name}\W{{0,3}}\)"
            rf"|(?<=\d,? |\([^()]{{0,80}})the {_QUOTE}{name}\W?{_QUOTE})"
            rf"|(?<!(?-i:\p{{Lu}}\p{{Ll}}+(?<!The|Agreement|Contract|Lease)) (?={name} ))\b{name}\b{_QUOTE}?"
            r"(?: (?:of|for) (?:this|the) (?:agreement|contract|lease)| hereof)?"
            r"(?: ?[:|\u2013-]| (?:shall |will )?(?:means?|be|is)\b|(?= (?:\d|\w+ \d\d?,)))"
        )
        for match in list(regex.finditer(forms, text, regex.I))[:_MOST_DEFINITIONS]:
            if match["before"]:
                yield from self._before(match)
                continue
            try:
                found = self.at(match.end())
            except Undated:
                continue
            yield found._replace(start=match.start()) if 0 <= found.start - match.end() < _NEAR else found

    def _before(self, name: regex.Match[str]) -> Iterator[Dated]:
        """As in: 1 May 2024 (the "Effective Date")."""
        text, start = self._text, max(name.start() - _NEAR, 0)
        start = max((stop.end() - 1 for stop in _END.finditer(text, start, name.start())), default=start)
        dates = self.written(start, name.start())
        after = dates[-1].end if dates else start
        if own := _OWN_DATE.search(text, after, name.start()) or _SIGNING.search(text, after, name.start()):
            with suppress(Undated):
                yield self.at(own.start())
        elif dates and not (
            _OTHER_DAY.search(text, after, name.start()) or _CHOICE.search(text, start, after)
        ):
            yield dates[-1]._replace(end=name.end())

    def _preamble(self, *, effective: bool) -> Dated | None:
        """The date that the document opens with. It may have one of signing and one of taking effect."""
        wanted = [one for one, is_effective in self._opening if is_effective == effective]
        return next(iter(wanted or [one for one, _ in self._opening]), None)

    @cached_property
    def _opening(self) -> list[tuple[Dated, bool]]:
        recitals = _RECITALS.search(self._text, 0, _CONTENTS_CHARS)
        found: list[tuple[Dated, bool]] = []
        end = recitals.start() if recitals else _PREAMBLE_CHARS
        signatures = _SIGNATURES.search(self._text, 0, end)
        for one in self.written(0, signatures.start() if signatures else end):
            start = max(one.start - _NEAR, 0)
            cue = _DATED.search(self._text, start, one.start)
            if found and one.start > found[0][0].end + _NEAR * 2:
                break
            if _SALUTATION.match(self._text, one.end):
                found.append((one, False))
            elif cue and not _ANOTHER.search(self._text, start, one.start):
                is_effective = "effect" in self._text[max(one.start - 30, 0) : one.start].lower()
                found.append((one._replace(start=cue.start()), is_effective or bool(cue["effective"])))
        return found

    @cached_property
    def _signed(self) -> Dated | None:
        """The last of the dates beside the signatures."""
        block = _SIGNATURES.search(self._text)
        dates = self.written(block.start(), block.start() + 1_500) if block else []
        signed = [
            one._replace(start=cue.start())
            for one in dates
            if (cue := _SIGNED.search(self._text, max(one.start - 30, 0), one.start))
        ]
        # With one date, the other party may have signed later.
        return max(signed, key=lambda one: max(one.readings.values())) if len(signed) > 1 else None
