"""From a question to a query."""

from pydantic import ValidationError

from blastwall.documents.fields import TEXTS
from blastwall.documents.queries import NAME, QUESTION_CHARS, Description, Query
from blastwall.documents.questions.conditions import read_conditions
from blastwall.documents.questions.english import is_link_verb, root
from blastwall.documents.questions.homes import collection_for
from blastwall.documents.questions.outcomes import NotStructured, Understood, Unsure
from blastwall.documents.questions.outlines import Outline, outline
from blastwall.documents.questions.phrases import LOOSE, Doubt, Phrase, cut, safe
from blastwall.documents.questions.roles import assign, at
from blastwall.documents.questions.schema import ORDERED, Place, Schema, families
from blastwall.documents.questions.shape import fill
from blastwall.documents.questions.subject import Subject
from blastwall.domain.values import shorten

_YES_NO = frozenset(["is", "are", "was", "were", "does", "do", "did", "has", "have"])
_AMOUNTS = frozenset(map(root, ("value", "amount", "worth", "cost")))
_MOST_FIELDS = 20


def read_collections(question: str, description: Description) -> Understood | Unsure | NotStructured:
    if len(question) > QUESTION_CHARS:
        return Unsure(message=f"A question has at most {QUESTION_CHARS:,} characters.")
    # Each family of collections reads the question alone, or one's values would pass for another's fields.
    readings = []
    for family in families(description):
        schema = Schema(family)
        everything = cut(question, family, schema)
        phrases = assign(everything, schema)
        misfit, vagueness = _misfit(phrases), _vagueness(phrases)
        reading = _read(everything, phrases, schema, family)
        readings.append(((misfit, not isinstance(reading, Understood), vagueness), reading))
    least = min((cost for cost, _ in readings), default=None)
    best = [reading for cost, reading in readings if cost == least and not isinstance(reading, NotStructured)]
    if len(best) > 1 and isinstance(best[0], Understood):
        names = " or ".join(each.query.collection for each in best if isinstance(each, Understood))
        return Unsure(message=f"The question could be about {names}. Name the collection.")
    return best[0] if best else NotStructured()


def _misfit(phrases: list[Phrase]) -> tuple[bool, int]:
    """Whether no collection is called by its name, and how many words mean nothing."""
    named = any(each.kind == "collection" and each.by_name and each.is_plural for each in phrases)
    return not named, sum(len(each.words) for each in phrases if each.kind == "unknown")


def _vagueness(phrases: list[Phrase]) -> int:
    """How many phrases fit only by a synonym or as part of a value."""
    return sum(
        (each.kind == "collection" and not each.by_name)
        or (each.kind == "field" and min(each.places.values(), default=0) >= LOOSE)
        or (each.kind == "value" and not any(mention.whole for mention in each.mentions))
        for each in phrases
    )


def _read(
    everything: list[Phrase], phrases: list[Phrase], schema: Schema, description: Description
) -> Understood | Unsure | NotStructured:
    if [each.kind for each in phrases] in (["ask", "value"], ["value"]) and _is_a_name(phrases[-1]):
        return NotStructured()
    parts = outline(phrases, schema)
    name = None
    try:
        name = collection_for(parts, phrases, schema)
        if name is None:
            return NotStructured()
        _refuse_unknown(phrases, schema)
        subject = Subject(schema, name, phrases)
        query = _query(parts, subject, description)
        _account_for(everything, subject, query)
        return _understood(parts, subject, query)
    except Doubt as doubt:
        if not _is_about_records(parts, phrases, schema):
            return NotStructured()
        if name is None:
            return Unsure(message=doubt.message)
        summary = schema.collections[name]
        fields = ", ".join(list(summary.fields)[:_MOST_FIELDS]) + ", …" * (len(summary.fields) > _MOST_FIELDS)
        known = f"The fields of {name} are: {fields}." if fields else f"{name} has no fields."
        return Unsure(message=f"{doubt.message} {known}", searchable=summary.has_text)


def _is_a_name(phrase: Phrase) -> bool:
    """In "who is Ana?", no field is asked for."""
    return (
        set(phrase.lead) <= {"is", "was", "the"}
        and not phrase.is_plural
        and any(each.field == NAME for each in phrase.mentions)
    )


def _query(parts: Outline, subject: Subject, description: Description) -> Query:
    arguments = fill(parts, subject)
    where = read_conditions(subject, description.today)
    for ref in subject.refs:
        if ref.many and ref.place and str(ref) in (arguments.get("group_by"), arguments.get("order_by")):
            raise Doubt(
                f"Each of {safe(subject.name)} has many {safe(ref.place.collection)}. Ask about those."
            )
    link, dot, _ = arguments.get("order_by", "").partition(".")
    linked = dot and link in subject.schema.collections[subject.name].fields
    # The query would rank only those linked records that the other conditions leave.
    if parts.extreme and linked and any(not each.field.startswith(link + dot) for each in where):
        raise Doubt("Ask first which one is the {}, and then name it.", parts.extreme)
    try:
        return Query(collection=subject.name, where=where, **arguments)
    except ValidationError:
        raise Doubt("The question has more conditions or values than a query takes.") from None


def _account_for(everything: list[Phrase], subject: Subject, query: Query) -> None:
    """No word that could be a condition is dropped in silence."""
    used = {step.link for ref in subject.refs for step in ref.route} | {ref.place for ref in subject.refs}
    unused = [each for each in subject.phrases if not (each.used or _repeats(each, used, subject.schema))]
    left = [each for each in unused if not each.light]
    # A number or a date that some rule claimed must have reached the query, too.
    for phrase in subject.phrases:
        ordered = all(subject.schema.type_of(place) in ORDERED for place in phrase.places)
        if phrase.kind == "field" and phrase.used and ordered and used.isdisjoint(phrase.places):
            left.append(phrase)
    skipped = [each for each in everything if each.kind == "filler" or each in unused]
    verbs = [each for each in skipped if is_link_verb(each.text.lower())]
    if not (query.where or query.group_by or query.order_by) and query.measure in ("list", "count"):
        left += verbs
    if not (query.field or query.order_by or any(each.kind == "bound" for each in subject.phrases)):
        left += [each for each in skipped if root(each.text.lower()) in _AMOUNTS and each not in left]
    if any(
        ref.many for ref in subject.refs
    ):  # A query can ask for some linked record, but not for every one.
        nouns = [each.start for each in subject.phrases if each.kind == "collection"]
        left += [e for e in skipped if e.text.lower() in ("all", "only") and e.start > min(nouns, default=0)]
    if left:
        raise Doubt(f"I did not understand {_slots(left)} in this question.", *left)
    subject.notes += [f'Took "{each.text}" to add no condition of its own.' for each in verbs]


def _understood(parts: Outline, subject: Subject, query: Query) -> Understood:
    head = parts.head
    plain = query.measure == "list" and not (query.field or query.group_by)
    named = any(each.field.endswith(NAME) for each in query.where)
    one = query.top == 1 or query.field is not None or (named and head is not None)
    several = head is not None and head.is_plural and parts.ask != "when"
    looked_up = query.field is not None and any(each.field == NAME for each in query.where)
    return Understood(
        query=query,
        single=looked_up or (one and not several),
        yes_no=plain and not parts.ask and _is_yes_no(parts, subject, query),
        counts_groups=parts.counts and query.having is not None,
        searchable=looked_up and subject.schema.collections[subject.name].has_text,
        notes=list(dict.fromkeys(subject.notes)),
    )


def _is_yes_no(parts: Outline, subject: Subject, query: Query) -> bool:
    asks = "".join(subject.phrases[0].lead[:1]) in _YES_NO
    if asks and parts.extreme:  # The top one of Ana alone is always Ana.
        raise Doubt("I cannot answer yes or no about {}. Ask which record it is.", parts.extreme)
    if asks and any("all" in each.lead for each in subject.phrases):
        raise Doubt("I cannot answer yes or no about all records. Ask for those that differ.")
    if (
        asks
        and any(each.kind == "and" for each in subject.phrases)
        and any(
            each.op == "=" and isinstance(each.value, list) and len(each.value) > 1 for each in query.where
        )
    ):
        raise Doubt("I cannot answer yes or no about several at once. Ask about each.")
    return asks


def _repeats(phrase: Phrase, used: set[Place | None], schema: Schema) -> bool:
    """Whether it names a link or a text field that the query has already, as "law" after "governed" does."""
    named = (place for place in phrase.places if phrase.kind == "field" and place in used)
    return any(schema.type_of(place) in TEXTS for place in named)


def _refuse_unknown(phrases: list[Phrase], schema: Schema) -> None:
    unknown = [
        (index, each)
        for index, each in enumerate(phrases)
        if each.kind == "unknown" and each.text.lower() not in ("true", "false", "yes")
        if not (
            at(phrases, index - 1).kind == "bound"
            and any(each.text.lower() in w for w in schema.words.values())
        )
    ]
    if not unknown:
        return
    index = unknown[0][0]
    hint = ""
    for place in (place for offset in (-1, 1) for place in at(phrases, index + offset).places):
        spec = schema.fields[place]
        if spec.values and not spec.key and len(spec.values) == spec.distinct:
            hint = f" The values of {place.field} are: {shorten(', '.join(spec.values), 300)}."
    words = [each for _, each in unknown]
    raise Doubt(
        f"I did not understand {_slots(words)}: no field or stored value matches.{safe(hint)}", *words
    )


def _slots(phrases: list[Phrase]) -> str:
    return " and ".join(["{}"] * len(phrases))


def _is_about_records(parts: Outline, phrases: list[Phrase], schema: Schema) -> bool:
    """Whether a question that was not understood is still for the records, and not for passages."""
    nouns = [each for each in phrases if each.kind == "collection"]
    adds_up = bool(parts.counts or parts.measure or parts.extreme or parts.group)
    for noun in nouns:
        if noun.is_plural or adds_up or not schema.collections[noun.collection or ""].has_text:
            return True
    fields = [
        each for each in phrases if each.kind == "field" and min(each.places.values(), default=LOOSE) < 2
    ]
    if not any(each.has_text for each in schema.collections.values()):
        return bool(fields) or any(each.kind == "value" for each in phrases)
    return bool(fields) and adds_up and sum(each.kind == "unknown" for each in phrases) <= 1
