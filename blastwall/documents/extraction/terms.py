"""When a contract's term ends: the date that it gives, or else its start plus its length."""

from datetime import date

import regex

from blastwall.documents.extraction.clauses import Clause, term_clauses
from blastwall.documents.extraction.mentions import Conventions
from blastwall.documents.extraction.periods import Period, periods
from blastwall.documents.extraction.result import Derivation, Span, Stated
from blastwall.documents.extraction.settings import ExtractedField
from blastwall.documents.extraction.starts import Dated, Dates, Undated
from blastwall.documents.sheets.conventions import Unclear
from blastwall.documents.squeezed import Squeezed

_END_NAMES = ("Expiration Date", "Expiry Date", "End Date")

_LASTS = regex.compile(
    r"(?i)\b(?:continu|bind|remain|effect|valid|force|run|last|term\b|duration|extend|endur|commenc|begin|start"
    r"|expir|end|terminat|conclud|(?:be|is) for\b)"
)
_ENDS = (
    r"(?:until|till|through|thru|up to|(?:expir|terminat|conclud)(?:es?|ing)|end(?:s|ing)?)"
    r"(?: automatically| and including| effective| no later than"
    r"|(?: at)? (?:midnight|the close of business|\d[\d:]* ?[ap]\.?m\.?)(?: [\w()]+){0,4}?)*"
    r"(?: on| upon| as of| at| after| in)?"
)
_EARLIER_OF = (
    r"(?: the (?:earli|first|sooner)\w* (?:to occur )?of:?(?:.{0,200}?\b(?:or|and))?(?: \(\w{1,3}\))?)?"
)
_BEFORE_DATE = regex.compile(
    rf"(?ir)(?:\b{_ENDS}{_EARLIER_OF}"
    r"|(?:\d{4}|date|hereof|extended|continues?) (?:to(?: and including)?|[-\u2013])"
    r"|\bbetween .{0,30}\d{4} and)(?: the)? $"
)
_BEFORE_PERIOD = regex.compile(
    r"(?ir)(?:^ ?[:|.]?|\b(?:for|(?:term|period|duration) of|(?P<is>be|is|means?):?"
    r"|lasts?|runs?|continues?|(?P<has>has|have)"
    rf"|{_ENDS}){_EARLIER_OF})"
    r"(?: (?:an?|the|initial|original|fixed|period|next|term|of|date|day|that is|which is|end|expiration))*"
    r"(?: day (?:immediately )?(?:before|prior to|preceding) the)? $"
)
_EVE = regex.compile(r"(?ir)\bday (?:immediately )?(?:before|prior to|preceding) the $")
_NOT_A_TERM = regex.compile(
    r"(?i)\W*(?:(?:advance|written) )*(?:notice|prior|before|in advance|each|periods|terms|and a half)\b"
)
_FROM = regex.compile(
    r"(?i)(?: (?:period|term|date))?[ ,]*"
    r"(?:(?P<same>there(?:after|from|of)|(?:from|after|of) (?:such|that|said) date)"
    r"|from(?: and (?:after|(?P<including>including)))?|after|following|subsequent to|as (?:of|from)"
    r"|(?<=anniversary(?: date)? )of|(?:which (?:shall|will) )?(?:commenc|beginn?|start)(?:e|es|s|ing)?"
    r"|(?:effective|with effect))\b(?! date)"
)
_BEGINS = regex.compile(
    r"(?i)\b(?:(?:commenc|beginn?|start)(?:e|es|s|ing)?\b(?! date)"
    r"|(?:takes?|comes? into|enters? into) (?:effect|force)"
    r"|(?:becomes?|be|is|made) effective(?! (?:for|until|through))"
    r"|(?:effect|force|valid|runs?|period|time) from)"
)
_LATER_OF = regex.compile(
    r"(?i)\b(?:later|latest|longer|last) (?:of|to occur)\b"
    r"|\bwhichever (?:is|occurs|comes) (?:later|longer|last)"
)
_A_TERM = regex.compile(r"(?i) (?:initial )?(?:term|duration)\b")
_FOR = regex.compile(r"(?i)\b(?:for|term|lasts?)\b")
_EXTENDED = regex.compile(r"(?i)\bextended\b")
_ENDLESS = regex.compile(
    r"(?i)^(?:(?!\b(?:thereafter|then|licen[cs]e|after)\b).){0,150}\b(?:perpetu|indefinite)"
)


class _Endless(Unclear):
    """A clause says that the document runs for good."""


def find(text: str, field: ExtractedField, conventions: Conventions) -> Stated | None:
    """None if no term is found. Unclear if it has no date for its end, or several."""
    return _Reader(text[: field.first], field, conventions).ending()


def derive(first: str, start: Span, period: Period, words: str, term: Span, field: ExtractedField) -> Stated:
    """`period` is placed in `words`. What those say of the last day stands above the config."""
    runs_from = _FROM.match(words, period.end)
    day_before = bool(
        _EVE.search(words, max(period.start - 80, 0), period.start)
        or (runs_from and runs_from["including"])
        or (not period.is_anniversary and field.term and field.term.last_day == "day_before")
    )
    last = period.after(date.fromisoformat(first), day_before=day_before)
    how = f"{period} from {first}{', less a day' * day_before}, not counting renewals"
    return Stated(last.isoformat(), term, Derivation(how, (start, term)))


class _Reader:
    def __init__(self, text: str, field: ExtractedField, conventions: Conventions) -> None:
        self._squeezed = Squeezed(text)
        self._text = self._squeezed.text
        self._field = field
        self._conventions = conventions
        self._dates = Dates(self._text)
        self._clauses = list(term_clauses(self._text, field.term.of if field.term else ()))

    def ending(self) -> Stated | None:
        named = [
            Stated(self._value(one), self._span(one.start, one.end))
            for one in map(self._dates.named, _END_NAMES)
            if one
        ]
        try:
            endings = self._endings(is_explicit=True) or self._endings(is_explicit=False)
        except Undated:
            if not named:
                raise
            endings = []
        endings += named
        best = min(endings, key=lambda one: one.derivation is not None, default=None)
        for other in endings:
            # A day apart is the same term, counted with its first day or without.
            if best and abs(date.fromisoformat(other.value) - date.fromisoformat(best.value)).days > 1:
                raise Unclear(f"one clause ends the term on {best.value}, and another on {other.value}")
        return best

    def _endings(self, *, is_explicit: bool) -> list[Stated]:
        """The first clause that gives a term must be clear. Later ones can only disagree with it."""
        endings: list[Stated] = []
        for clause in self._clauses:
            try:
                if clause.is_explicit == is_explicit and (found := self._read(clause)):
                    endings.append(found)
            except Unclear as unclear:
                if not endings or isinstance(unclear, _Endless):
                    raise
        return endings

    def _read(self, clause: Clause) -> Stated | None:
        if not (clause.is_of_term or _LASTS.search(clause.words)):
            return None
        dates, lengths = (
            self._dates.written(clause.at, clause.end),
            periods(self._text, clause.at, clause.end),
        )
        if (dates or lengths) and _LATER_OF.search(clause.words):
            raise Unclear("the term ends on the later of two things")
        for one in dates:
            if _BEFORE_DATE.search(clause.before(one.start)):
                return Stated(self._value(one), self._span(clause.start, one.end))
        period = next((one for one in lengths if self._is_term(clause, one)), None)
        if period is None:
            if _ENDLESS.match(clause.words):
                raise _Endless("the term has no end")
            return None
        if _EXTENDED.search(clause.words):
            raise Undated(f"the term is extended by {period}, from an end that the clause does not give")
        start = self._start(clause, period)
        term = self._span(clause.start, clause.end)
        return derive(
            self._value(start), self._span(start.start, start.end), period, self._text, term, self._field
        )

    def _is_term(self, clause: Clause, period: Period) -> bool:
        before = clause.before(period.start)
        lead = _BEFORE_PERIOD.search(before)
        if (
            not lead
            or clause.words[period.start - clause.at] == " "
            or _NOT_A_TERM.match(self._text, period.end)
        ):
            return False
        if lead["has"] and not before.endswith("of "):
            return bool(_A_TERM.match(self._text, period.end))
        if period.counts[0][1] == "day" and not clause.is_of_term and not _FOR.search(before):
            return False  # As in "ends 30 days after a breach".
        return clause.is_of_term or (not lead["is"] and bool(_LASTS.search(before)))

    def _start(self, clause: Clause, period: Period) -> Dated:
        runs_from = _FROM.match(clause.words, period.end - clause.at)
        if runs_from and not runs_from["same"]:
            return self._dates.at(clause.at + runs_from.end())
        if begins := _BEGINS.search(clause.words):
            return self._dates.at(clause.at + begins.end())
        # The start may have a sentence of its own, and the nearest one counts.
        for other in sorted(self._clauses, key=lambda other: abs(other.at - clause.at))[:4]:
            if abs(other.at - clause.at) < 600 and (begins := _BEGINS.search(other.words, 0, 60)):
                return self._dates.at(other.at + begins.end())
        return self._dates.usual_start()

    def _value(self, dated: Dated) -> str:
        return str(self._conventions.value(dated.raw, dated.readings, self._field))

    def _span(self, start: int, end: int) -> Span:
        return Span(*self._squeezed.original(start, end))
