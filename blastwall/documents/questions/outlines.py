"""The phrases that say what a question asks for: records, a field, a measure, groups or the top few."""

from dataclasses import dataclass
from itertools import takewhile

from blastwall.documents.fields import TEXTS, FieldType
from blastwall.documents.questions.conditions import counted
from blastwall.documents.questions.english import PEOPLE, Kind, is_link_verb
from blastwall.documents.questions.phrases import LOOSE, Phrase
from blastwall.documents.questions.roles import at
from blastwall.documents.questions.schema import ORDERED, Schema

_NOUNS = ("collection", "field", "period")


@dataclass
class Outline:
    """The phrases that have a part in the shape."""

    ask: str = ""
    head: Phrase | None = None
    """What the answer is to be, or to count: the "country" of "which country has the most athletes"."""
    measure: Phrase | None = None
    measured: Phrase | None = None
    extreme: Phrase | None = None
    ranked: Phrase | None = None
    """The field or the collection that `extreme` or `sort` goes by."""
    top: Phrase | None = None
    sort: Phrase | None = None
    direction: Phrase | None = None
    group: Phrase | None = None
    having: Phrase | None = None
    counts: bool = False


def outline(phrases: list[Phrase], schema: Schema) -> Outline:
    return _Outliner(phrases, schema).read()


class _Outliner:
    def __init__(self, phrases: list[Phrase], schema: Schema) -> None:
        self._phrases, self._schema, self._parts = phrases, schema, Outline()

    def read(self) -> Outline:
        parts = self._parts
        asking = None
        while ask := self._take("ask"):
            parts.ask, asking = ask.op, ask
        self._count()
        self._order()
        self._measure()
        self._group()
        parts.head = taken(self._head())
        if (
            asking
            and parts.ask == "who"
            and not parts.head
            and parts.ranked
            and parts.ranked.kind == "collection"
        ):
            fields = [place for place in self._schema.fields if place.collection == parts.ranked.collection]
            if people := self._schema.about(PEOPLE, fields):  # "Who has the most tickets?"
                asking.kind, asking.places, parts.head = "field", dict.fromkeys(people, LOOSE), asking
        self._having()
        return parts

    def _take(self, kind: Kind, op: str | None = None) -> Phrase | None:
        free = (each for each in self._phrases if each.kind == kind and not each.used)
        return taken(next((each for each in free if op in (None, each.op)), None))

    def _beside(self, phrase: Phrase, offset: int) -> Phrase:
        return at(self._phrases, self._phrases.index(phrase) + offset)

    def _has(self, phrase: Phrase | None, *types: FieldType) -> bool:
        places = phrase.places if phrase and phrase.kind == "field" else {}
        return any(self._schema.type_of(place) in types for place in places)

    def _next(self, phrase: Phrase, *types: FieldType) -> Phrase | None:
        """The field of such a type that follows: "average salary", "highest invoice total"."""
        for each in self._phrases[self._phrases.index(phrase) + 1 :][:4]:
            if each.lead and not set(each.lead) <= {"of", "the", "all", "total"}:
                break
            if self._has(each, *types) and not each.used:
                return each
            if each.kind == "collection" and (each.is_plural or self._beside(each, 1).lead):
                break
            if each.kind not in ("collection", "value", "measure") and each.op != "count":
                break
        return None

    def _free(self, *types: FieldType) -> Phrase | None:
        return next((each for each in self._phrases if self._has(each, *types) and not each.used), None)

    def _count(self) -> None:
        parts = self._parts
        while count := self._take("measure", "count"):
            noun = self._next(count, FieldType.NUMBER)
            noun = noun if noun and not self._schema.is_year(min(noun.places)) else None
            if noun and (count.lead[:1] == ("by",) or self._beside(count, -1).kind == "each"):
                noun.lead = ("by",)  # "By number of rooms" names a field.
            elif (parts.counts or parts.measure) and self._beside(count, -1).op != "count":
                count.used = False
                return
            elif noun:  # "How many medals" adds them up.
                parts.counts, parts.measure, parts.measured = False, count, taken(noun)
            else:
                parts.counts = True

    def _measure(self) -> None:
        parts = self._parts
        measure = (
            self._take("measure", "average") or self._take("measure", "sum") or self._take("measure", "much")
        )
        if measure is None:
            return
        self._take("measure", "much")
        following = self._next(measure, *ORDERED, *TEXTS)
        bounds = [each for each in self._phrases if each.kind == "bound" and each.label and each.op]
        # "An average salary above 50,000", and "earn above 50,000 on average".
        near = [self._beside(measure, offset) for offset in (2, -1, -2)]
        having = next(
            (each for each in bounds if each in near and self._has(each.label, FieldType.NUMBER)), None
        )
        if following:
            parts.measured = taken(following)
        elif having and measure.op != "much":
            parts.measured, parts.having = having.label, taken(having)
        elif parts.measured is None:
            parts.measured = parts.ranked if parts.extreme else taken(self._free(FieldType.NUMBER))
        if parts.measured and parts.measured.kind == "collection" and measure.op == "sum":
            parts.measured = None  # "The most tickets in total".
        elif (
            parts.measured
            or measure.op != "sum"
            or not (parts.counts or measure.words[0] in ("in", "altogether"))
        ):
            parts.measure = measure

    def _order(self) -> None:
        parts = self._parts
        parts.sort, parts.direction = self._take("sort"), self._take("direction")
        parts.extreme = extreme = self._take("common") or self._take("extreme")
        if extreme:
            beside = (self._beside(extreme, 1), self._beside(extreme, -1), self._beside(extreme, -2))
            whole = (each for each in beside if each.kind == "bound" and not each.op and not each.label)
            parts.top = taken(next((each for each in whole if not each.literals[0].period), None))
            if extreme.text.lower() == "top" and (other := self._take("common") or self._take("extreme")):
                parts.extreme = extreme = other
        keys = [
            each
            for each in self._phrases
            if each.kind in _NOUNS and each.lead[:1] == ("by",) and not each.used
        ]
        if parts.sort:
            after = self._beside(parts.sort, 1)
            parts.ranked = taken(keys[-1] if keys else after if after.kind == "field" else None)
        elif extreme and extreme.kind == "extreme":
            parts.ranked = taken(self._ranked(extreme))

    def _ranked(self, extreme: Phrase) -> Phrase | None:
        later = self._phrases[self._phrases.index(extreme) + 1 :]
        for each in later:
            if each.lead[:1] == ("by",) and not each.used and self._has(each, *ORDERED):
                return each
            if each.lead[:1] == ("by",) and each.kind == "measure":
                noun = self._beside(each, 1)
                self._parts.counts = False
                return noun if noun.kind in _NOUNS else None
        types = [FieldType.DATE] if extreme.about == "date" else ORDERED
        start = self._parts.top if self._parts.top in later else extreme
        if found := self._next(start or extreme, *types):
            return found
        if extreme.about == "many":
            for each in takewhile(lambda each: not each.lead, later[:4]):
                if each.kind == "collection":
                    return each
        # "Which contract expires last", and "the first contract to expire".
        before = [] if "of" in extreme.lead else [self._beside(extreme, -1)]
        verbs = [each for each in later[1:2] if each.lead in ((), ("to",))]
        return next((each for each in (*before, *verbs) if self._has(each, *types) and not each.used), None)

    def _group(self) -> None:
        parts = self._parts
        parts.counts = bool(self._take("each", "breakdown")) or parts.counts
        each = self._take("each")
        free = [phrase for phrase in self._phrases if phrase.kind in _NOUNS and not phrase.used]
        keys = [phrase for phrase in free if phrase.lead[:1] == ("by",) or self._beside(phrase, -1) is each]
        if each and not (parts.counts or parts.measure or parts.extreme) and keys[:1] == free[:1]:
            return  # "Every ticket" is all of them.
        # "Won by athletes from Norway" names who did it, and no groups.
        keys = [
            key
            for key in keys
            if each or not (key.is_plural and key.kind == "collection" and self._is_agent(key))
        ]
        if keys:
            key = keys[0]
            after = self._beside(key, 1)
            if key.kind == "collection" and after.kind == "field" and not after.lead and not after.used:
                key = after if any(place.collection == key.collection for place in after.places) else key
            if each or after.lead or after.kind not in ("value", "bound", "field") or key is after:
                parts.group = taken(key)
        elif each:
            each.used = False

    def _is_agent(self, noun: Phrase) -> bool:
        return noun is not self._phrases[-1] or self._has(self._beside(noun, -1), *TEXTS)

    def _head(self) -> Phrase | None:
        nouns = [each for each in self._phrases if each.kind in _NOUNS and not (each.used or each.negated)]
        heads = [each for each in nouns if each.kind == "collection" or self._may_be_asked(each)]
        while len(heads) > 1 and self._yields(heads[0], heads[1]):
            heads[0].used = heads[0].kind == "field"
            del heads[0]
        return heads[0] if heads else None

    def _yields(self, phrase: Phrase, other: Phrase) -> bool:
        """Whether it only leads to the other: "the names of the customers", "the ticket's status"."""
        after = self._beside(phrase, 1)
        if phrase.kind != "collection":
            return phrase.words in (["name"], ["names"]) and after.lead[:1] == ("of",)
        if other.kind != "field" or phrase.is_plural:
            return False
        one = after.kind in ("value", "bound") and not (after.lead or after.op)
        compound = after is other and not after.lead and not other.text.lower().endswith("ed")
        return phrase.is_possessive or other.stranded or one or (compound and self._has(other, *TEXTS))

    def _may_be_asked(self, phrase: Phrase) -> bool:
        parts, before, after = self._parts, self._beside(phrase, -1), self._beside(phrase, 1)
        if phrase.kind == "period":
            return parts.ask == "which"
        if (
            self._has(phrase, FieldType.FLAG)
            or before.kind == "not"
            or "missing" in (before.kind, after.kind)
        ):
            return False
        if parts.ask == "who":
            return self._has(phrase, *TEXTS) and (after.kind in ("value", "collection") or not phrase.light)
        if after.kind == "collection" and not after.lead and phrase.text.lower().endswith("ed"):
            return False
        verb = phrase.light and is_link_verb(phrase.words[0])
        return not verb or parts.ask != "which" or before.kind == "ask" or self._has(phrase, FieldType.NUMBER)

    def _having(self) -> None:
        """In "which sports have over 3 athletes", the bound is on groups."""
        parts = self._parts
        if parts.head and parts.head.kind != "collection" and not parts.having:
            for index, phrase in enumerate(self._phrases):
                if (
                    phrase.kind == "bound"
                    and phrase.op
                    and not phrase.label
                    and (noun := counted(self._phrases, index))
                ):
                    parts.having, parts.ranked = taken(phrase), taken(noun)
                    return


def taken(phrase: Phrase | None) -> Phrase | None:
    if phrase:
        phrase.used = True
    return phrase
