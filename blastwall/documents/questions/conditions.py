"""The conditions of a question, from the phrases that its shape left over."""

from datetime import date
from typing import Any

from blastwall.documents.fields import TEXTS, FieldType
from blastwall.documents.queries import NAME, Condition, Mention
from blastwall.documents.questions.clauses import Clause, Test, join, negate
from blastwall.documents.questions.english import DIRECTIONS
from blastwall.documents.questions.phrases import Doubt, Phrase, safe
from blastwall.documents.questions.roles import at, place_of, takes
from blastwall.documents.questions.schema import Place, Ref
from blastwall.documents.questions.subject import Subject

_TURNED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_MATCHES = ("exact", "form", "typo")
_HAVING = frozenset({"with", "have", "has", "having", "had", "a", "an", "any", "in", "won", "win"})


def read_conditions(subject: Subject, today: date | None) -> list[Condition]:
    groups = join(_Reader(subject, today).clauses(), subject)
    return [
        Condition.model_validate(
            {"field": f"{test.ref}{test.part}", "op": test.op, "value": test.value}
            | ({"either": number} if len(tests) > 1 else {})
        )
        for number, tests in enumerate(groups, 1)
        for test in tests
    ]


def compared(bound: Phrase) -> tuple[str, Any]:
    """The operator and the value of a bound on a number."""
    numbers = [each.number for each in bound.literals]
    if None in numbers or (bound.op == "between") != (len(numbers) == 2):
        raise Doubt("I cannot read {} as a bound on a number.", bound)
    return bound.op or "=", numbers if bound.op == "between" else numbers[0]


class _Reader:
    def __init__(self, subject: Subject, today: date | None) -> None:
        self._subject, self._schema, self._phrases = subject, subject.schema, subject.phrases
        self._today = today
        self._clauses: list[Clause] = []

    def clauses(self) -> list[Clause]:
        joint = negation = None
        for index, phrase in enumerate(self._phrases):
            if phrase.used:
                continue
            if phrase.kind in ("and", "or"):
                joint = phrase if joint is None or phrase.op != "," else joint
                negation = phrase if phrase.op == "nor" else negation
                phrase.used = phrase.kind == "and"
            elif phrase.kind == "not" and negation is None:
                negation = phrase
            elif tests := self._tests(index, negated=negation is not None):
                tests = negate(phrase, tests) if phrase.negated else tests
                self._clauses.append(Clause(phrase, tests, joint, negation))
                for each in filter(None, (phrase, negation, joint if len(self._clauses) > 1 else None)):
                    each.used = True
                joint = negation = None
        self._linked_collections()
        return self._clauses

    def _tests(self, index: int, *, negated: bool) -> list[Test]:
        phrase = self._phrases[index]
        if phrase.kind == "value":
            return self._value(phrase, index)
        if phrase.kind == "text":
            return self._text(phrase)
        if phrase.kind == "bound":
            return self._bound(phrase, index)
        if phrase.kind == "overdue" and self._today:
            dates = [p for p in self._schema.fields if self._schema.type_of(p) is FieldType.DATE]
            return [Test(self._subject.implied(phrase, phrase.about, dates), "<", str(self._today))]
        if phrase.kind == "field":
            return self._bare_field(phrase, index, negated=negated)
        if phrase.kind == "collection" and negated and phrase.collection != self._subject.name:
            ref = Ref(self._subject.route_to(phrase))
            if ref.many:
                self._subject.refs.append(ref)
                return [Test(Ref(ref.many), ">", 0)]
            if at(self._phrases, index + 1).kind not in ("value", "field"):
                return [Test(self._subject.names(phrase), "present")]
        return []

    def _value(self, phrase: Phrase, index: int) -> list[Test]:
        before = at(self._phrases, index - 1)
        if before.kind == "compare" and (before.op == "=" or (before.text == "under" and phrase.label)):
            before.used = True
        mentions = self._like_neighbours(phrase, index)
        best = min(map(_quality, mentions))
        found = {place_of(each): each for each in mentions if _quality(each) == best}
        ranks = phrase.label.places if phrase.label else {}
        refs = self._subject.nearest(phrase, {place: ranks.get(place, 0) for place in found})
        # A record's name is a copy of one of its fields.
        names = {ref.place for ref in refs if ref.place and ref.place.field == NAME}
        copies = {
            p for p in found.keys() - names if any(found[p].values == found[name].values for name in names)
        }
        refs = [ref for ref in refs if ref.place not in copies]
        directed = self._schema.about(DIRECTIONS.get("".join(phrase.lead[-1:]), ""), found.keys() - names)
        # Part of a name is the record's own, but "contracts with Acme" may have it in any field.
        own = names if best[0] and phrase.lead[-1:] != ("with",) else ()
        refs = [ref for ref in refs if ref.place in (directed or own)] or refs
        if len(refs) > 1 and not best[0]:
            raise Doubt(
                f"{{}} is a value of {safe(' and of '.join(map(str, refs[:6])))}. Name the field.", phrase
            )
        self._subject.refs += refs
        return [self._mentioned(ref, found[ref.place]) for ref in refs if ref.place]

    def _like_neighbours(self, phrase: Phrase, index: int) -> list[Mention]:
        """In "assigned to Ana or Bo" and "Texas or Ohio law", one label is for the whole list."""
        for step in (-2, 2):
            other = index + step
            while at(self._phrases, other).kind == "value" and not phrase.label:
                if at(self._phrases, other - step // 2).kind not in ("and", "or"):
                    break
                places = set(map(place_of, self._phrases[other].mentions))
                shared = [each for each in phrase.mentions if place_of(each) in places]
                if shared and self._phrases[other].label:
                    phrase.label, phrase.mentions = self._phrases[other].label, shared
                other += step
        return phrase.mentions

    def _mentioned(self, ref: Ref, mention: Mention) -> Test:
        if not mention.whole and mention.count > len(mention.values):
            return Test(ref, "contains", mention.text.removesuffix("'s"))
        if mention.match != "exact" or not mention.whole:
            how = "to be a typo for" if mention.match == "typo" else "to mean"
            stored = " or ".join(f'"{value}"' for value in mention.values)
            self._subject.notes.append(f'Took "{mention.text}" {how} {stored}.')
        return Test(ref, "=", mention.values[:1] if mention.whole else mention.values)

    def _text(self, phrase: Phrase) -> list[Test]:
        op = phrase.op or ("=" if phrase.label and not phrase.mentions else "contains")
        # "Printers" finds "printer" too.
        by_form = (
            op == "contains" and phrase.mentions and all(each.match == "form" for each in phrase.mentions)
        )
        text = phrase.text.removesuffix("s") if by_form else phrase.text
        if phrase.label:
            return [Test(self._subject.field(phrase.label, *TEXTS), op, text)]
        name = self._subject.name
        if self._schema.collections[name].has_text:
            raise Doubt("Only fields can be filtered, and the question names none for {}.", phrase)
        fields = self._schema.of_type(name, FieldType.TEXT) if op == "contains" else []
        found = [place for place in fields if place in map(place_of, phrase.mentions)] or [Place(name, NAME)]
        prose = self._schema.about("description body summary notes text", fields)
        return [Test(Ref((), place), op, text) for place in dict.fromkeys([*found, *prose])]

    def _bound(self, bound: Phrase, index: int) -> list[Test]:
        if fault := next((each.fault for each in bound.literals if each.fault), None):
            raise Doubt(f"{{}} {fault}.", bound)
        before = at(self._phrases, index - 1)
        if not bound.label and (noun := counted(self._phrases, index)):
            ref = Ref(self._subject.route_to(noun))
            if not ref.route or ref.many != ref.route:
                raise Doubt("I cannot tell what is to have {} {}.", bound, noun)
            noun.used = True
            self._subject.refs.append(ref)
            return [Test(ref, *compared(bound))]
        if before.kind == "collection" and bound.text.isdigit() and not (bound.label or bound.lead):
            return [self._numbered(before, bound)]
        ref = self._bounded(bound, index)
        assert ref.place is not None
        unit = at(self._phrases, index + 1)
        if unit.kind in ("field", "unknown", "period") and not unit.lead:
            words = self._schema.words[ref.place]
            unit.used = unit.used or ref.place in unit.places or unit.text.lower() in words
        if self._schema.type_of(ref.place) is FieldType.DATE or bound.literals[0].number is None:
            return [_on_date(ref, bound)]
        if bound.about.startswith("age") and self._schema.is_year(ref.place):
            raise Doubt("I cannot work out an age for {}.", bound)
        if bound.text.endswith("m") and self._schema.about("cm mm km m height length distance", [ref.place]):
            raise Doubt("I convert no units. Write {} as a bare number.", bound)
        return [Test(ref, *compared(bound))]

    def _numbered(self, noun: Phrase, number: Phrase) -> Test:
        """Such as "ticket 1042"."""
        name = noun.collection or ""
        keys = [p for p in self._schema.fields if p.collection == name and self._schema.is_key(p)]
        own = [place for place in keys if not self._schema.target_of(place)]
        ref = self._subject.choose(number, {own[0] if own else Place(name, NAME): 0})
        return Test(ref, "=", number.text)

    def _bounded(self, bound: Phrase, index: int) -> Ref:
        fitting = [place for place in self._subject.ordered() if takes(bound, place, self._schema)]
        if bound.label:
            bound.label.places = {p: rank for p, rank in bound.label.places.items() if p in fitting}
            return self._subject.field(bound.label)
        last = self._clauses[-1].tests[0].ref if self._clauses else Ref(())
        joined = any(at(self._phrases, index - back).kind in ("and", "or") for back in (1, 2))
        if joined and last.place in fitting and bound.about in ("", "date", self._clauses[-1].phrase.about):
            return last
        for earlier in reversed(self._phrases[:index]):
            if earlier.kind == "field" and not earlier.used and not set(earlier.places).isdisjoint(fitting):
                earlier.used, bound.label = True, earlier
                return self._bounded(bound, index)
        is_time = all(each.period or each.month for each in bound.literals)
        is_time = is_time and (bound.op not in ("<", ">") or bound.literals[0].number is None)
        before = at(self._phrases, index - 1)
        if is_time and before.kind in ("field", "value") and _is_past(before):
            raise Doubt("No field says when a record was {}, for {}.", before, bound)
        if not (is_time or bound.op or bound.about):
            raise Doubt("I cannot tell which field {} is about.", bound)
        return self._subject.implied(
            bound, "date" if bound.literals[0].ago else bound.about or ("date" if is_time else ""), fitting
        )

    def _bare_field(self, phrase: Phrase, index: int, *, negated: bool) -> list[Test]:
        """A field with no value: a flag, or one that is asked to be there or not."""
        before, after = at(self._phrases, index - 1), at(self._phrases, index + 1)
        if any(self._schema.type_of(place) is FieldType.FLAG for place in phrase.places):
            ref, said = self._subject.field(phrase, FieldType.FLAG), after.text.lower()
            if said in ("true", "false", "yes", "no") and at(self._phrases, index + 2).kind != "field":
                after.used = True
                return [Test(ref, "=", said in ("true", "yes"))]
            return [Test(ref, "=", True)]
        if gap := next((each for each in (before, after) if each.kind == "missing" and not each.used), None):
            gap.used = True
            return [Test(self._subject.field(phrase), "missing")]
        if phrase.light or (
            after.kind in ("value", "bound", "unknown", "compare") and not phrase.negated and not negated
        ):
            return []
        dated = any(self._schema.type_of(place) is FieldType.DATE for place in phrase.places)
        if _is_past(phrase):
            if dated and self._today:
                return [Test(self._subject.field(phrase, FieldType.DATE), "<=", str(self._today))]
        elif not (negated or phrase.negated or _HAVING.intersection(phrase.lead)):
            return []
        ref = self._subject.field(phrase)
        numeric = ref.place and self._schema.type_of(ref.place) is FieldType.NUMBER
        return [Test(ref, ">", 0) if numeric else Test(ref, "present")]

    def _linked_collections(self) -> None:
        """In "customers with orders", naming the orders is the condition."""
        for phrase in self._phrases:
            if phrase.used or phrase.kind != "collection":
                continue
            refs = self._subject.refs
            reached = {self._subject.name, *(step.target for ref in refs for step in ref.route)}
            reached |= {self._schema.target_of(ref.place) or "" for ref in refs if ref.place}
            phrase.used = True
            if phrase.collection not in reached and not any(ref.place in phrase.places for ref in refs):
                ref = self._subject.names(phrase)
                self._clauses.append(Clause(phrase, [Test(ref, "present")]))


def counted(phrases: list[Phrase], index: int) -> Phrase | None:
    """The collection in "more than 3 open tickets"."""
    bound = phrases[index]
    if bound.about or bound.literals[0].number is None or (bound.literals[0].period and not bound.op):
        return None
    for phrase in phrases[index + 1 : index + 5]:
        if phrase.lead or phrase.kind not in ("collection", "value", "field"):
            break
        if phrase.kind == "collection":
            return phrase
    return None


def _is_past(phrase: Phrase) -> bool:
    return phrase.text.lower().endswith(("ed", "paid", "sent", "sold", "won", "lost")) and not phrase.proper


def _quality(mention: Mention) -> tuple[bool, int]:
    return not mention.whole, _MATCHES.index(mention.match)


def _on_date(ref: Ref, bound: Phrase) -> Test:
    op = bound.op or ("<=" if bound.lead[-1:] == ("by",) else "=")
    if bound.about.startswith("age") or (bound.literals[0].ago and bound.about != "date"):
        op = _TURNED.get(op, op)
    if bound.literals[0].ago and not bound.op and "day" not in bound.text:
        raise Doubt('{} is no exact day. Say "more than" or "less than".', bound)
    periods = [each.period for each in bound.literals if each.period]
    if not periods and op == "=":
        return Test(ref, op, [bound.literals[0].month], ".month")
    if len(periods) != (2 if op == "between" else 1):
        raise Doubt("{} needs a year, or its other end.", bound)
    first, last = periods[0][0], periods[-1][1]
    if op == "between" or (op == "=" and first != last):
        return Test(ref, "between", [first, last])
    return Test(ref, op, [first] if op == "=" else first if op in ("<", ">=") else last)
