"""The loop with no model in a thread: a follow-up keeps its subject, or the person is asked which."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from blastwall.documents import questions
from blastwall.documents.queries import SHEET_NAME
from blastwall.documents.retrieval import gist, hops, records, subjects
from blastwall.documents.retrieval.evidence import SEARCHES, Builtins, Source, exchanges_of, retrieved
from blastwall.documents.retrieval.follow_ups import (
    asks_for_gist,
    documents_meant,
    is_plural,
    narrowing,
    points_back,
    with_subject,
)
from blastwall.documents.retrieval.inquiry import Inquiry
from blastwall.documents.retrieval.router import AGGREGATES, is_about_many, kind_of_look_up
from blastwall.documents.retrieval.rules_loop import RulesLoop
from blastwall.documents.retrieval.state import Budget, Label, State
from blastwall.documents.retrieval.tasks import read_task
from blastwall.documents.retrieval.words import terms
from blastwall.domain.memory import Pin
from blastwall.domain.planning import ASK, Briefing, Call, Plan
from blastwall.planners.rules.suggestions import FOR_A_SUBJECT
from blastwall.planners.rules.unsure import quote

_MOST_OPTIONS = 8
_THE_CONTRACT = re.compile(r"\bthe (?:contract|agreement|lease|invoice)\b", re.IGNORECASE)
_NUMBER = re.compile(r"\[(\d{1,4})\](?=[.;]|(?:\[\d{1,4}\])?$)", re.MULTILINE)


class Conversation:
    """One turn. It brings `state` up to date as it goes."""

    def __init__(self, briefing: Briefing, state: State, budget: Budget) -> None:
        self._briefing, self._state, self._budget = briefing, state, budget
        self._tools, self._made = Builtins(briefing.tools), exchanges_of(briefing.turns)
        self._task = read_task(briefing.task, briefing.tools)
        self._question = self._task.question
        self._searches = self._tools.among(self._made, *SEARCHES)
        self._inquiry = Inquiry(self._question, self._searches)
        self._sources = list(self._inquiry.sources.values())

    def plan(self) -> Plan:
        question, memory = self._question, self._briefing.memory
        if not self._task.order and asks_for_gist(question, memory):
            return self._gist(documents_meant(question, memory))
        if not question or is_about_many(self._task) or len(narrowing(question, memory)) > 1:
            return self._plain()
        current = subjects.current(memory)
        if not self._briefing.turns:
            plan = self._loop()
            more = [call for subject in current for call in self._reads_for(subject)] if plan.calls else []
            # A count begins with no search, so add one: those within the subject cover too little.
            more += hops.first_searches(question, self._tools) if more else []
            return replace(plan, calls=_once_each([*plan.calls, *more]))
        if chosen := self._chosen():
            return self._about_one(chosen)
        if not current or self._stands_alone(current):
            return self._unless_ambiguous(self._plain())
        return self._follow_up(current)

    def _loop(self, question: str | None = None, within: Callable[[Source], bool] | None = None) -> Plan:
        loop = RulesLoop(self._briefing, self._state, self._budget, question=question, within=within)
        plan = loop.plan()
        return replace(plan, pins=loop.pins) if plan.answer is not None else plan

    def _plain(self) -> Plan:
        plan = self._loop()
        if plan.answer is None or not self._briefing.in_thread:
            return plan
        cited = self._cited(plan)
        if plan.pins:  # The answer is from records. A single record, or a single sheet, is a subject too.
            is_one_sheet = len({each.document for each in cited}) == 1 and SHEET_NAME.search(
                cited[0].document[1]
            )
            settled = subjects.settled_by(self._question, cited) if len(cited) == 1 or is_one_sheet else []
        else:
            quoted = [each for number, each in enumerate(cited, 1) if f") [{number}]" in plan.answer]
            # A name that was not found still ends the talk of the last subject.
            is_news = quoted or subjects.current(self._briefing.memory)
            settled = subjects.settled_by(self._question, quoted) if is_news else []
        return replace(plan, pins=[*plan.pins, *settled])

    def _stands_alone(self, current: Sequence[Pin]) -> bool:
        """Whether the question says what it is about."""
        if points_back(self._question):
            return False
        if self._is_for_the_records():
            return True
        own = {document for subject in current for document in subjects.documents_of(subject, self._sources)}
        inside = [each for each in self._sources if each.document in own]
        known = frozenset[str]().union(*(each.terms for each in inside))
        headings = frozenset[str]().union(*(each.heading for each in inside))
        titled = frozenset[str]().union(*(each.heading for each in self._sources if each.document not in own))
        names = terms(" ".join(subjects.names_in(self._inquiry)))
        others = (self._inquiry.wanted - self._inquiry.kind - known) | (names - headings)
        return bool(names - known or others & titled)

    def _is_for_the_records(self) -> bool:
        """Whether it counts or filters them, and so is about no one subject."""
        reading = records.read([self._question], self._made, self._tools)
        if isinstance(reading, questions.Understood):
            query = reading.query
            is_of_one = reading.title is None and (
                reading.yes_no or (query.field and query.measure == "list")
            )
            return not is_of_one or any(
                isinstance(each.value, str) and each.op == "=" for each in query.where
            )
        description = records.description_of(self._question, self._made, self._tools)
        if not (isinstance(reading, questions.Unsure) and description and AGGREGATES.search(self._question)):
            return False
        return not (reading.choices or records.asks_for_a_stated_number(self._question, description))

    def _follow_up(self, current: Sequence[Pin]) -> Plan:
        plans = [(subject, self._about(subject)) for subject in current]
        if calls := [call for _, plan in plans for call in plan.calls]:
            return Plan(calls=_once_each(calls))
        answered = [(subject, plan) for subject, plan in plans if _answers(plan)]
        if len(answered) > 1:
            return (
                _joined(answered) if is_plural(self._question) else self._ask([each for each, _ in answered])
            )
        if answered and not (rival := self._better_than(*answered[0])):
            return self._about_one(answered[0][0])
        if answered and rival:
            return self._ask([answered[0][0], subjects.subject_of(rival)])
        return self._elsewhere(current, plans[0][1])

    def _about(self, subject: Pin) -> Plan:
        """The answer from the subject's fields, or else from its passages alone."""
        missing = [
            call for call in self._reads_for(subject) if not _is_among(call, [m.call for m in self._made])
        ]
        if missing and not self._budget.spent(self._briefing, self._state):
            return Plan(calls=missing)
        worded = self._worded(subject)
        is_of_fields = isinstance(records.read([worded], self._made, self._tools), questions.Understood)
        if is_of_fields and ((plan := self._loop(worded)).calls or plan.value is not None):
            return plan
        if points_back(self._question) and kind_of_look_up(self._question)[0] is Label.MULTI_HOP:
            return self._loop(with_subject(self._question, subject.value))
        own, name = subjects.documents_of(subject, self._sources), terms(subject.value)
        if not subjects.kinds_of(subject, self._sources):
            # A document may cover many things, and many documents one thing.
            plan = self._loop(within=lambda each: name <= each.terms)
            if plan.calls or _answers(plan):
                return plan
        return self._loop(within=lambda each: each.document in own)

    def _about_one(self, subject: Pin) -> Plan:
        plan = self._about(subject)
        if plan.answer is None:
            return plan
        is_known = subject.kind == "subject" and subjects.current(self._briefing.memory) == [subject]
        pins = [] if is_known else [*plan.pins, subjects.as_subject(subject)]
        return replace(plan, answer=f"About {subject.label}:\n{plan.answer}", pins=pins)

    def _better_than(self, subject: Pin, plan: Plan) -> Source | None:
        """A document of another kind that has the whole question, where the subject has only a part."""
        inquiry, own = self._inquiry, subjects.documents_of(subject, self._sources)
        settling = [each for each in inquiry.ranked if inquiry.settles(inquiry.held_by(each))]
        if plan.value is not None or points_back(self._question) or any(s.document in own for s in settling):
            return None
        return next((each for each in settling if not subjects.is_alike(subject, each, self._sources)), None)

    def _elsewhere(self, current: Sequence[Pin], declined: Plan) -> Plan:
        """The subject has no answer. The person may have changed the topic, but not the contract."""
        about = " or ".join(subject.label for subject in current)
        declined = replace(declined, answer=f"About {about}:\n{declined.answer}", pins=[])
        if points_back(self._question):
            return declined
        plan = self._plain()
        if plan.calls:
            return plan
        best = self._cited(plan)[:1]
        if not best or plan.value is not None:
            reading = records.read([self._question], self._made, self._tools)
            return (
                plan if isinstance(reading, questions.Unsure) and (reading.choices or not best) else declined
            )
        if any(subjects.is_alike(subject, best[0], self._sources) for subject in current):
            return replace(declined, answer=f"{declined.answer}\nIf you mean another document, name it.")
        plan = replace(plan, answer=f"I found nothing on that about {about}. From elsewhere:\n{plan.answer}")
        return self._unless_ambiguous(plan)

    def _unless_ambiguous(self, plan: Plan) -> Plan:
        best = [each for each in self._cited(plan)[:1] if each.id in self._inquiry.sources]
        is_one_question = self._task.asks and len(self._task.questions) == 1 and not is_plural(self._question)
        documents = {each.document: each for each in self._cited(plan)}
        if is_one_question and len(documents) > 1 and self._lists_all_for_one(plan):
            return self._ask(list(map(subjects.subject_of, documents.values())))
        if not (best and is_one_question) or plan.value is not None:
            return plan
        equals = subjects.equals_of(self._inquiry, best[0])
        options = sorted(map(subjects.subject_of, [*best, *equals]), key=lambda subject: subject.value)
        return (
            self._ask(options) if equals and kind_of_look_up(self._question)[0] is Label.SINGLE_HOP else plan
        )

    def _lists_all_for_one(self, plan: Plan) -> bool:
        """As for "when does the contract end?", where a field of every contract would come back."""
        reading = records.read([self._question], self._made, self._tools)
        if not (isinstance(reading, questions.Understood) and len(plan.citations) > 1):
            return False
        is_of_one = _THE_CONTRACT.search(self._question) or points_back(self._question)
        return bool(is_of_one and reading.single and reading.query.field and not reading.query.where)

    def _gist(self, documents: Sequence[Pin]) -> Plan:
        if len(documents) > 1 and not is_plural(self._question):
            if (chosen := self._chosen()) is None:
                return self._ask(documents)
            documents = [chosen] if chosen.key else []
        return gist.plan(documents, self._made, self._tools)

    def _ask(self, options: Sequence[Pin]) -> Plan:
        options = options[-_MOST_OPTIONS:]
        nouns = {option.name for option in options}
        noun, labels = nouns.pop() if len(nouns) == 1 else "one", [option.label for option in options]
        if ASK not in self._tools or self._briefing.turns_left == 1 or self._state.options:
            listed = " or ".join(map(quote, labels))
            return Plan(
                answer=f"I cannot tell which {noun} you mean, such as {listed}. Ask again, and name it."
            )
        self._state.options = [option.model_copy(update={"id": "", "current": False}) for option in options]
        args = {"question": f"Which {noun} do you mean?", "options": labels}
        return Plan(calls=[Call(tool=self._tools[ASK], args=args, reason=FOR_A_SUBJECT)])

    def _chosen(self) -> Pin | None:
        """The option that the person has picked, or else their own words."""
        replies = [
            made.outcome.result
            for made in self._made
            if ASK in self._tools and made.call.tool == self._tools[ASK]
        ]
        if not (self._state.options and replies and replies[-1]):
            return None
        answer, options = str(replies[-1].get("answer", "")), self._state.options
        picked = [each for each in options if each.label == answer] or [
            each for each in options if terms(answer) and terms(answer) <= terms(each.label)
        ]
        return (
            picked[0] if len(picked) == 1 else Pin(kind="subject", name=options[0].name, value=answer[:200])
        )

    def _reads_for(self, subject: Pin) -> list[Call]:
        calls = subjects.searches_about(self._question, subject, self._tools)
        if self._tools.has_records:
            return [*calls, records.describe(self._worded(subject), self._tools)]
        return calls

    def _worded(self, subject: Pin) -> str:
        if subject.document not in (None, subject.value) and SHEET_NAME.search(subject.document or ""):
            # It is some rows of the sheet, and the whole sheet's figure must not pass for theirs.
            return f"{with_subject(self._question, subject.value).rstrip('?. ')} in {subject.document}?"
        return with_subject(self._question, subject.document or subject.value)

    def _cited(self, plan: Plan) -> list[Source]:
        sources = retrieved(self._made, self._tools)
        return [sources[cited.id] for cited in plan.citations if cited.id in sources]


def _answers(plan: Plan) -> bool:
    return bool(plan.citations) or plan.value is not None


def _is_among(call: Call, calls: Sequence[Call]) -> bool:
    return any((call.tool, call.args) == (other.tool, other.args) for other in calls)


def _once_each(calls: Sequence[Call]) -> list[Call]:
    return [call for at, call in enumerate(calls) if not _is_among(call, calls[:at])]


def _joined(answered: Sequence[tuple[Pin, Plan]]) -> Plan:
    parts, before = [], 0
    for subject, plan in answered:
        parts.append(f"About {subject.label}:\n{_renumbered(plan.answer or '', before)}")
        before += len(plan.citations)
    return Plan(
        answer="\n\n".join(parts), citations=[cited for _, plan in answered for cited in plan.citations]
    )


def _renumbered(text: str, before: int) -> str:
    return _NUMBER.sub(lambda found: f"[{int(found[1]) + before}]", text)
