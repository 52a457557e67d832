"""Which of its meanings each phrase has, and which field each value and bound belongs to."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from blastwall.documents.fields import TEXTS, FieldType
from blastwall.documents.queries import NAME, Mention
from blastwall.documents.questions.english import MONEY, SMALL, Kind
from blastwall.documents.questions.phrases import Phrase
from blastwall.documents.questions.schema import ORDERED, Place, Schema

_FEW_VALUES = 30
_DO = ("do", "did", "have", "am", "that")
_NOTHING = Phrase(0, 0, kind="filler", used=True)


def at(phrases: Sequence[Phrase], index: int) -> Phrase:
    return phrases[index] if 0 <= index < len(phrases) else _NOTHING


def place_of(mention: Mention) -> Place:
    return Place(mention.collection, mention.field)


def assign(phrases: list[Phrase], schema: Schema) -> list[Phrase]:
    """Gives the phrases that matter. The others become the `lead` of the next."""
    for index, phrase in enumerate(phrases):
        if phrase.kind == "unknown":
            phrase.kind = _first_kind(phrase, at(phrases, index - 1), at(phrases, index + 1))
        if phrase.sense and phrase.kind == phrase.sense.kind:
            phrase.op, phrase.about = phrase.sense.op, phrase.sense.about
    phrases = _bounds(_without_filler(phrases))
    for index in range(len(phrases)):
        _reconsider(phrases, index, schema)
    phrases = _joined(phrases)
    _mark_texts(phrases)
    for index, phrase in enumerate(phrases):
        if phrase.kind == "bound":
            _label_bound(phrases, index, schema)
        if phrase.kind in ("value", "text"):
            _label_value(phrases, index, schema)
    for index, phrase in enumerate(phrases):
        if phrase.kind == "value" and not _is_credible(phrases, index, schema):
            phrase.kind = "unknown"
    return _with_nouns(phrases)


def _with_nouns(phrases: list[Phrase]) -> list[Phrase]:
    """In "the most analysts" and "over 2 analysts", a value stands for the records that have it."""
    kept = []
    for index, phrase in enumerate(phrases):
        kept.append(phrase)
        before, after = at(phrases, index - 1), at(phrases, index + 1)
        counts = before.about == "many" or (before.kind == "bound" and not before.label)
        homes = {each.collection for each in phrase.mentions if each.field != NAME}
        alone = not phrase.lead and (after.lead or after.kind not in ("collection", "value", "field"))
        if counts and alone and phrase.kind == "value" and phrase.is_plural and len(homes) == 1:
            kept.append(Phrase(phrase.end, phrase.end, phrase.text, "collection", collection=homes.pop()))
    return kept


def _first_kind(phrase: Phrase, before: Phrase, after: Phrase) -> Kind:
    word, exact = phrase.text.lower(), any(each.whole and each.match == "exact" for each in phrase.mentions)
    if phrase.literals and (word != "one" or before.kind == "compare" or after.collection or after.places):
        return "value" if exact and phrase.literals[0].month else "bound"
    if exact and _is_stored_keyword(phrase, before, after):
        return "value"
    currency = phrase.mentions and phrase.sense and phrase.sense.about == MONEY
    if phrase.sense and not currency and not (exact and (phrase.proper or after.places)):
        return phrase.sense.kind
    if word in SMALL and not (phrase.proper and (phrase.mentions or phrase.text.isupper())):
        # Nothing says which stored value is the asker.
        mine = word in ("me", "us") and before.text.lower() in ("to", "by", "for")
        return "unknown" if mine or (word == "i" and before.text.lower() in _DO) else "filler"
    if phrase.collection:
        return "collection"
    if phrase.places:
        return "field"
    return "value" if phrase.mentions else "filler" if phrase.light and not phrase.proper else "unknown"


def _is_stored_keyword(phrase: Phrase, before: Phrase, after: Phrase) -> bool:
    """Such as the values in "grade a" and "whose status is unknown"."""
    if phrase.sense and phrase.sense.kind == "missing":
        return True
    labelled = any(place_of(each) in before.places for each in phrase.mentions)
    return labelled and phrase.text.lower() in SMALL and not (after.mentions or after.literals)


def _without_filler(phrases: list[Phrase]) -> list[Phrase]:
    kept: list[Phrase] = []
    lead: list[str] = []
    for phrase in phrases:
        asked = any(each.kind not in ("ask", "and") for each in kept)
        if phrase.kind == "filler" or (phrase.kind == "ask" and asked and not phrase.places):
            lead += phrase.words
        else:
            phrase.lead, lead = tuple(lead), []
            kept.append(phrase)
    if kept and lead[-1:] in (["to"], ["by"]):
        kept[-1].stranded = True
    return kept


def _bounds(phrases: list[Phrase]) -> list[Phrase]:
    """Each number or date with its comparison, as one phrase."""
    kept: list[Phrase] = []
    for phrase in phrases:
        last, earlier = at(kept, len(kept) - 1), at(kept, len(kept) - 2)
        if phrase.kind == "or_more" and (bound := last if last.kind == "bound" else earlier).kind == "bound":
            bound.op, bound.about = phrase.op or bound.op, phrase.about or bound.about
            continue
        if phrase.kind != "bound":
            kept.append(phrase)
        elif last.kind in ("compare", "between"):
            phrase.op, phrase.about, phrase.lead = last.op or "between", last.about, last.lead
            phrase.text, phrase.mentions = f"{last.text} {phrase.text}", []
            kept[-1] = phrase
            if last.op == "<=" and _is_open(earlier) and "from" in earlier.lead:
                _close(earlier, kept.pop())
        elif last.kind == "and" and earlier.op == "between" and len(earlier.literals) == 1:
            kept.pop()
            _close(earlier, phrase)
        elif _is_open(last) and (phrase.lead == ("to",) or phrase.start == last.end + 1) and not phrase.op:
            _close(last, phrase)
        else:
            phrase.op = ">=" if phrase.literals[0].or_more else ""
            kept.append(phrase)
    for phrase in kept:
        if phrase.kind == "bound" and not phrase.about and any(each.money for each in phrase.literals):
            phrase.about = MONEY
    return kept


def _is_open(phrase: Phrase) -> bool:
    return phrase.kind == "bound" and phrase.op in ("", "between") and len(phrase.literals) == 1


def _close(low: Phrase, high: Phrase) -> None:
    first, last = low.literals[0], high.literals[0]
    if first.month and last.period and len(last.period[0]) > 4:  # "Between March and June 2021".
        month = f"{int(last.period[0][:4]) - (first.month > int(last.period[0][5:7]))}-{first.month:02}"
        first = replace(first, month=None, period=(month, month))
    if first.number and last.number and first.scale == 1 and first.number * last.scale <= last.number:
        first = replace(first, number=first.number * last.scale)  # "Between 200 and 350 thousand".
    low.op, low.literals, low.mentions = "between", [first, last], []
    low.text, low.end = f"{low.text} … {high.text}", high.end


def _reconsider(phrases: list[Phrase], index: int, schema: Schema) -> None:
    """For a word that is a field's name and something else too, as "total" and "closed" may be."""
    phrase, before, after = phrases[index], at(phrases, index - 1), at(phrases, index + 1)
    labels = _fits(phrase, after, schema) or (not phrase.lead and _shares(phrase, before, schema))
    if phrase.kind == "field" and any(each.whole for each in phrase.mentions):
        if not labels and _is_value(phrases, index, schema):
            phrase.kind = "value"
    elif phrase.kind == "field" and phrase.is_plural and len(phrase.places) == 1 and not labels:
        ((place, rank),) = phrase.places.items()
        if rank == 1 and schema.words[place][-1] == "type" and not phrase.words[-1].startswith("type"):
            # With a field property_type, "properties" are the records and not their types.
            phrase.kind, phrase.collection, phrase.places = "collection", place.collection, {}
    elif phrase.kind == "collection" and phrase.places:
        if not phrase.by_name and (labels or before.kind == "bound" or min(phrase.places.values()) == 0):
            phrase.kind = "field"
    elif phrase.sense and phrase.kind == phrase.sense.kind and phrase.places:
        if _is_field(phrases, index, schema, labels=labels):
            phrase.kind, phrase.op, phrase.about = "field", "", ""
    elif phrase.kind == "bound" and phrase.mentions and not phrase.op:
        named = before.kind == "collection" and not phrase.lead
        phrase.mentions = [each for each in phrase.mentions if each.whole]
        if (named and phrase.mentions) or _shares(before, phrase, schema, kind="bound"):
            phrase.kind = "value"


def _is_value(phrases: list[Phrase], index: int, schema: Schema) -> bool:
    """Managers are a value in "how many managers", and a field in "the manager of Ana"."""
    phrase, before, after = phrases[index], at(phrases, index - 1), at(phrases, index + 1)
    types = {schema.type_of(place) for place, rank in phrase.places.items() if rank < 2}
    if FieldType.FLAG in types:
        return False
    if after.kind == "collection" and not after.lead:
        return True
    asked = after.lead[:1] == ("of",) or before.is_possessive or before.kind in ("each", "common", "sort")
    ranked = "extreme" in (before.kind, after.kind) and not after.lead and not types.isdisjoint(ORDERED)
    grouped = phrase.lead[-1:] == ("by",) or (after.about == "many" and at(phrases, index + 2).collection)
    lacking = before.text.lower() in ("no", "without") and not phrase.is_plural
    return not (asked or ranked or grouped or lacking or "missing" in (before.kind, after.kind))


def _is_field(phrases: list[Phrase], index: int, schema: Schema, *, labels: bool) -> bool:
    phrase, before, after = phrases[index], at(phrases, index - 1), at(phrases, index + 1)
    whole = min(phrase.places.values()) < 2
    if phrase.kind == "measure" and whole:
        following = [each for each in phrases[index + 1 : index + 4] if each.kind == "field" and each.places]
        numeric = any(
            schema.type_of(place) is FieldType.NUMBER for each in following for place in each.places
        )
        governed = any(each.kind in ("measure", "extreme", "sort") for each in phrases[:index])
        return labels or (governed and not numeric) or (before.is_possessive and after is _NOTHING)
    if phrase.kind == "period":
        nouns = {each.collection for each in phrases if each.kind == "collection"}
        own = not nouns or any(place.collection in nouns for place in phrase.places)
        return (whole and own) or (before.kind == "bound" and not phrase.lead)
    return index > 0 and (labels or before.kind == "each") and whole and phrase.kind != "not"


def _joined(phrases: list[Phrase]) -> list[Phrase]:
    """Neighbours that name one field, and unknown words in a row, become one phrase."""
    kept = phrases[:1]
    for before, phrase in pairwise(phrases):
        last = kept[-1]
        shared = {p: min(rank, last.places[p]) for p, rank in phrase.places.items() if p in last.places}
        if last.kind == phrase.kind == "field" and shared and "by" not in phrase.lead:
            last.places, last.light = shared, last.light and phrase.light
            last.negated = last.negated != phrase.negated
        elif not (before.kind == phrase.kind == "unknown" and not phrase.lead):
            kept.append(phrase)
            continue
        last.text, last.end = " ".join([last.text, *phrase.lead, phrase.text]), phrase.end
    return kept


def _mark_texts(phrases: list[Phrase]) -> None:
    """What follows "contains" is looked for as it is, stored or not."""
    for index, phrase in enumerate(phrases):
        before, earlier = at(phrases, index - 1), at(phrases, index - 2)
        if phrase.kind not in ("unknown", "value", "text"):
            continue
        if before.kind == "contains":
            phrase.kind, phrase.op, before.used = "text", before.op, True
        elif before.kind == "or" and earlier.kind == "text" and earlier.op and not phrase.lead:
            phrase.kind, phrase.op = "text", earlier.op


def takes(bound: Phrase, place: Place, schema: Schema) -> bool:
    """Whether the field can be compared with the bound."""
    kind = schema.type_of(place)
    if kind is FieldType.DATE:
        return all(each.period or each.month or each.fault for each in bound.literals)
    if schema.is_year(place) and all(each.period and len(each.period[0]) == 4 for each in bound.literals):
        return True
    return kind is FieldType.NUMBER and all(each.number is not None for each in bound.literals)


def _fits(name: Phrase, other: Phrase, schema: Schema) -> bool:
    if other.kind == "bound":
        return any(takes(other, place, schema) for place in name.places)
    return _shares(name, other, schema) and other.lead[:1] != ("of",)


def _shares(name: Phrase, value: Phrase, schema: Schema, kind: Kind = "value") -> bool:
    return value.kind == kind and bool(_within(name, value, schema))


def _within(name: Phrase, value: Phrase, schema: Schema) -> list[Mention]:
    """The value's mentions in the named field, or else in the records that the field links to."""
    targets = {schema.target_of(place) for place in name.places} | {name.collection}
    return [
        each
        for each in value.mentions
        if place_of(each) in name.places or (each.collection in targets and each.field == NAME)
    ]


def _label_bound(phrases: list[Phrase], index: int, schema: Schema) -> None:
    bound, after = phrases[index], at(phrases, index + 1)
    before = at(phrases, index - 1 - (at(phrases, index - 1).kind == "not"))
    ranks = before.kind == "extreme" or (after.kind in ("extreme", "common") and not after.lead)
    if ranks and not bound.op and not bound.literals[0].period:  # "The top 3", "the 3 oldest".
        return
    follows = after.kind == "field" and set(after.lead) <= {"in", "of"}
    is_year = (
        not bound.op and bound.literals[0].period and bound.lead[-1:] in (("in",), ("for",), ("during",))
    )
    for name in [before, *([after] if follows else [])]:
        if is_year and not any(schema.type_of(p) is FieldType.DATE or schema.is_year(p) for p in name.places):
            continue  # "The fee in 2025" is no fee of 2,025.
        if name.kind == "field" and not name.used and _fits(name, bound, schema):
            bound.label, name.used = name, True
            return


def _label_value(phrases: list[Phrase], index: int, schema: Schema) -> None:
    value, after = phrases[index], at(phrases, index + 1)
    back = index - 1
    while at(phrases, back).kind in ("not", "contains", "either") or at(phrases, back).op == "=":
        back -= 1
    before = at(phrases, back)
    follows = (not after.lead or after.lead[0] == "as") and not (value.is_possessive or after.stranded)
    if value.kind == "text":
        value.label = at(phrases, index - 2).label if before.kind == "or" else None
        for name in [before, *([after] if follows or after.lead[0:1] == ("in",) else [])]:
            if name.kind == "field" and any(schema.type_of(place) in TEXTS for place in name.places):
                value.label, name.used = name, True
                return
        return
    # In "who is the manager of Ana", Ana is the record and not its manager.
    asked = all(each.kind in ("ask", "measure") for each in phrases[: max(back, 0)])
    asked = asked and not {"to", "by"}.intersection(value.lead)
    owners = {each.collection for each in value.mentions if each.field == NAME}
    if asked and any(place.collection in owners and not schema.is_key(place) for place in before.places):
        before = _NOTHING
    for name in [before, *([after] if follows else [])]:
        if name.kind == "field" and (within := _within(name, value, schema)):
            value.mentions, value.label, name.used = within, value.label or name, True
        elif name.kind == "collection" and not (after if name is after else value).lead:
            own = [each for each in value.mentions if each.collection == name.collection]
            own = [each for each in own if each.whole] or (own if name is after else [])
            within = _within(name, value, schema)
            if any(each.whole for each in (*own, *within)) or not any(each.whole for each in value.mentions):
                value.mentions = list({id(each): each for each in (*own, *within)}.values()) or value.mentions


def _is_credible(phrases: list[Phrase], index: int, schema: Schema) -> bool:
    """A word that is merely part of some long value is more likely a condition that no field has."""
    value = phrases[index]
    if value.label or any(each.whole for each in value.mentions):
        return True
    if value.start and not value.text.islower():
        return True
    after = at(phrases, index + 1)
    names = value.is_possessive or "".join(value.lead[-1:]) in (
        "of",
        "is",
        "was",
        "does",
        "did",
        "for",
        "to",
        "by",
    )
    value.mentions = [
        each
        for each in value.mentions
        if (each.field == NAME and each.count == 1 and each.match == "exact" and names)
        or (each.field != NAME and (schema.fields[place_of(each)].distinct or 0) <= _FEW_VALUES)
        or (each.match != "typo" and after.collection == each.collection and not after.lead)
    ]
    return bool(value.mentions)
