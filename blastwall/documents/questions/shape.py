"""From the outline of a question to the measure, the groups and the order of its query."""

from typing import Any

from blastwall.documents.fields import TEXTS, FieldType
from blastwall.documents.questions.conditions import compared
from blastwall.documents.questions.english import MONEY, PLACES
from blastwall.documents.questions.outlines import Outline, taken
from blastwall.documents.questions.phrases import Doubt, Phrase
from blastwall.documents.questions.roles import at
from blastwall.documents.questions.schema import ORDERED, Ref
from blastwall.documents.questions.subject import Subject


def fill(parts: Outline, subject: Subject) -> dict[str, Any]:
    """The arguments of the query, but for its conditions."""
    head = parts.head
    own = head is None or (head.kind == "collection" and head.collection == subject.name)
    ranks_groups = parts.extreme and (
        parts.extreme.kind == "common"
        or (not own and (parts.measure or _is_summed(parts, subject) or (head and head.kind == "collection")))
    )
    if parts.having or ranks_groups:
        return _groups(parts, subject, own=own)
    query = _measure(parts, subject)
    if parts.group:
        query["group_by"] = _key(parts.group, subject)
        query.setdefault("measure", "count")
    if parts.extreme or parts.sort:
        query |= _order(parts, subject)
    if "field" not in query and (field := _asked_field(parts, subject, own=own)):
        query["field"] = field
        if parts.group and not parts.counts:
            if not (
                head
                and head.places
                and all(subject.schema.type_of(place) is FieldType.NUMBER for place in head.places)
            ):
                raise Doubt("Say what to work out for each {}: a total, an average or a count.", parts.group)
            query["measure"] = "sum"
    elif head and not own and head.kind != "collection" and not head.light:
        head.used = False
    return query


def _is_summed(parts: Outline, subject: Subject) -> bool:
    """True for "which sport has the most medals", and not for "the sport of the athlete with the most"."""
    assert parts.extreme is not None
    if parts.ranked and parts.ranked.kind == "collection":
        return parts.ranked.collection == subject.name
    named = any(each.kind == "collection" and each is not parts.head for each in subject.phrases)
    return parts.extreme.about == "many" and not named


def _measure(parts: Outline, subject: Subject) -> dict[str, Any]:
    measure = parts.measure
    if measure is None:
        return {"measure": "count"} if parts.counts else {}
    if parts.measured and parts.measured.kind == "field":
        ref = subject.field(parts.measured, FieldType.NUMBER)
    elif measure.op != "average" and measure.places and min(measure.places.values()) < 2:
        ref = subject.field(measure, FieldType.NUMBER)
    elif parts.counts:
        raise Doubt("I cannot take the {} of a count.", measure)
    else:
        noun = at(subject.phrases, subject.phrases.index(measure) + 1)
        if measure.op == "sum" and noun.kind in ("collection", "value") and not noun.lead:
            return {"measure": "count"}  # "Total tickets".
        ref = subject.implied(measure, MONEY, subject.schema.of_type(subject.name, FieldType.NUMBER))
    return {"measure": "average" if measure.op == "average" else "sum", "field": str(ref)}


def _key(phrase: Phrase, subject: Subject) -> str:
    if phrase.kind == "period":
        dates = [place for place in subject.ordered() if subject.schema.type_of(place) is FieldType.DATE]
        free = [each for each in subject.phrases if each.kind == "field" and not each.used]
        name = taken(next((each for each in free if not set(each.places).isdisjoint(dates)), None))
        ref = subject.field(name, FieldType.DATE) if name else subject.implied(phrase, "date", dates)
        return f"{ref}.{phrase.op}"
    own = {
        place: rank for place, rank in phrase.places.items() if place.collection == subject.name and rank < 2
    }
    if phrase.kind == "collection" and not own:
        return str(subject.names(phrase))
    return str(subject.choose(phrase, own) if own else subject.field(phrase))


def _groups(parts: Outline, subject: Subject, *, own: bool) -> dict[str, Any]:
    cause = parts.having or parts.extreme
    assert cause is not None
    if parts.head is None or own or parts.group:
        raise Doubt("I cannot tell which groups {} is about.", cause)
    query = {"measure": "count"} | _measure(parts, subject) | {"group_by": _key(parts.head, subject)}
    if parts.having:
        if parts.extreme:
            parts.extreme.used = False
        return query | {"having": dict(zip(("op", "value"), compared(parts.having), strict=True))}
    order = cause.op
    if (
        not parts.measure
        and cause.kind == "extreme"
        and not (parts.ranked and parts.ranked.kind == "collection")
    ):
        ref, order = _scale(parts, subject)
        numeric = ref.place and subject.schema.type_of(ref.place) is FieldType.NUMBER
        summed = numeric and (cause.about == "many" or parts.top)
        query |= {"measure": "sum" if summed else "max" if order == "desc" else "min", "field": str(ref)}
    return query | {"order": order, "top": _top(parts)}


def _order(parts: Outline, subject: Subject) -> dict[str, Any]:
    extreme, ranked = parts.extreme, parts.ranked
    if extreme is None or parts.sort:
        assert parts.sort is not None
        if ranked is None:
            raise Doubt("{} needs a field to go by.", parts.sort)
        order = next((each.op for each in (parts.direction, extreme, parts.sort) if each and each.op), "asc")
        query = {"order_by": str(subject.field(ranked)), "order": order}
        return query | ({"top": _top(parts)} if parts.top else {})
    ref, order = _scale(parts, subject)
    noun = next(
        (each for each in subject.phrases if each.kind == "collection" and each is not parts.group), None
    )
    for_value = ranked and ranked.kind == "field" and parts.ask not in ("who", "when") and not parts.measure
    if (
        for_value
        and ranked
        and (parts.head is None or (parts.head is noun and _is_aside(parts.head, ranked, subject.phrases)))
    ):
        if not parts.top:
            return {"measure": "max" if order == "desc" else "min", "field": str(ref)}
        return {"field": str(ref), "order_by": str(ref), "order": order, "top": _top(parts)}
    if parts.group:
        raise Doubt("I cannot find the {} record of each group, only its value.", extreme)
    if ref.place and ref.route and parts.top:
        raise Doubt("I cannot take the {} few of a linked collection.", extreme)
    return {"order_by": str(ref), "order": order, "top": _top(parts)}


def _is_aside(noun: Phrase, ranked: Phrase, phrases: list[Phrase]) -> bool:
    """Whether the collection only says where to look: "the highest salary of all employees"."""
    if "by" in ranked.lead:
        return False
    if noun.start > ranked.start:
        return any(each.lead for each in phrases if ranked.start < each.start <= noun.start)
    return at(phrases, phrases.index(noun) - 1).kind == "extreme"


def _scale(parts: Outline, subject: Subject) -> tuple[Ref, str]:
    """What a superlative goes by, and in which order."""
    extreme, ranked, schema = parts.extreme, parts.ranked, subject.schema
    assert extreme is not None
    if ranked and ranked.kind == "collection":
        ref = Ref(subject.route_to(ranked))
        if not ref.route or ref.many != ref.route:
            raise Doubt("I cannot tell what has the {} {}.", extreme, ranked)
        subject.refs.append(ref)
        return ref, extreme.op
    aged = extreme.about.startswith("age")
    if ranked:
        ref = subject.field(ranked, *ORDERED)
    elif extreme.about == "many" or at(subject.phrases, subject.phrases.index(extreme) + 1).kind == "field":
        raise Doubt("{} needs a number or a date to go by.", extreme)
    else:
        about = extreme.about
        if aged and extreme.op == "desc" and not schema.about(about, schema.of_type(subject.name, *ORDERED)):
            about = "date"
        ref = subject.implied(extreme, about, subject.ordered())
    if aged and ref.place and (schema.type_of(ref.place) is FieldType.DATE or schema.is_year(ref.place)):
        return ref, "asc" if extreme.op == "desc" else "desc"
    return ref, extreme.op


def _top(parts: Outline) -> int:
    number = parts.top.literals[0].number if parts.top else 1
    if parts.top and not (isinstance(number, int) and 1 <= number <= 1000):
        raise Doubt("{} is no number of records from 1 to 1,000.", parts.top)
    return int(number or 1)


def _asked_field(parts: Outline, subject: Subject, *, own: bool) -> str | None:
    head, schema = parts.head, subject.schema
    if parts.ask in ("when", "where"):
        types = ORDERED if parts.ask == "when" else TEXTS
        free = [each for each in subject.phrases if each.kind == "field" and (each is head or not each.used)]
        for phrase in [*free, *filter(None, [parts.ranked])]:
            if any(schema.type_of(place) in types for place in phrase.places):
                phrase.used = True
                return str(subject.field(phrase, *types))
        fitting = [place for place in schema.fields if schema.type_of(place) in types]
        return str(subject.implied(subject.phrases[0], "date" if parts.ask == "when" else PLACES, fitting))
    return None if head is None or own else _key(head, subject)
