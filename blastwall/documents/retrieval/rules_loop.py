"""The loop with no model. Each turn works out anew, from the run's reads, what is still to be done."""

import re
from collections.abc import Callable

from blastwall.documents import questions
from blastwall.documents.queries import QueryResult, on_unread_sheets
from blastwall.documents.retrieval import hops, records, subjects
from blastwall.documents.retrieval.evidence import SEARCHES, Builtins, Source, exchanges_of, only, retrieved
from blastwall.documents.retrieval.follow_ups import narrowing
from blastwall.documents.retrieval.for_each import Template, template_for
from blastwall.documents.retrieval.inquiry import Inquiry
from blastwall.documents.retrieval.passages import answer_from, ledger_of
from blastwall.documents.retrieval.router import EACH, kind_of_look_up
from blastwall.documents.retrieval.state import Budget, Label, Route, State, SubQuestion, still_open
from blastwall.documents.retrieval.table_passages import without_wrong_tables
from blastwall.documents.retrieval.tasks import Task, read_task
from blastwall.domain.memory import Pin
from blastwall.domain.planning import Briefing, Call, Exchange, Plan
from blastwall.planners.rules.suggestions import suggestion
from blastwall.planners.rules.unsure import Unsure, quote
from blastwall.planners.rules.wording import decline
from blastwall_client.citations import Citation

_NOTHING = "I changed nothing."
_NO_LIST = "These passages may help, but they are no full list:"
_LISTS = re.compile(r"which|list|show|find", re.IGNORECASE)


class RulesLoop:
    """One turn. It brings `state` up to date as it goes."""

    def __init__(
        self,
        briefing: Briefing,
        state: State,
        budget: Budget,
        *,
        question: str | None = None,
        within: Callable[[Source], bool] | None = None,
    ) -> None:
        """`question` stands in for the task's. With `within`, only those of the passages found count."""
        self._briefing, self._state, self._within = briefing, state, within
        self._spent = budget.spent(briefing, state)
        self._tools = Builtins(briefing.tools)
        self._made = exchanges_of(briefing.turns)
        self._task = read_task(briefing.task, briefing.tools)
        question = question or self._task.question
        self._chain = narrowing(question, briefing.memory)
        self.pins: list[Pin] = []
        """The list that it has made, or the name that it suggests."""
        self._questions = Task(question).questions if question else []

    def plan(self) -> Plan:
        writing = {card.name for card in self._briefing.tools if card.writes}
        if writes := [made for made in self._made if made.call.tool in writing or made.outcome.state]:
            return self._report(writes)
        try:
            template = self._template()
        except Unsure as unsure:
            return Plan(answer=decline(unsure.message, [c for c in self._briefing.tools if c.writes]))
        if not self._briefing.turns:
            return self._begin()
        if template is not None:
            return self._for_each(template)
        return self._answer()

    def _template(self) -> Template | None:
        if not EACH.search(self._task.order):
            return None
        if not self._chain or not self._tools.has_records:
            raise Unsure("There is no list of records to do it for.")
        return template_for(self._task.order, " ".join(self._chain), self._briefing.tools)

    def _begin(self) -> Plan:
        asked = self._questions if len(self._questions) > 1 else self._chain
        self._state.ledger = [SubQuestion(question=question) for question in self._questions or asked[-1:]]
        if self._spent:
            return Plan(answer=still_open(asked, self._spent))
        calls = [records.describe(question, self._tools) for question in asked if self._tools.has_records]
        if self._state.route.label is not Label.AGGREGATION or not calls:
            calls += [
                call for question in self._questions for call in hops.first_searches(question, self._tools)
            ]
        return Plan(calls=calls)

    def _answer(self) -> Plan:
        self._state.ledger = []
        plans: list[Plan] = []
        for question in self._questions:
            chain = self._chain if len(self._questions) == 1 else [question]
            plans.append(self._one(question, chain, 1 + sum(len(plan.citations) for plan in plans)))
        if calls := [call for plan in plans for call in plan.calls]:
            return Plan(calls=calls)
        parts = [plan.answer or "" for plan in plans]
        if len(plans) > 1:
            parts = [f"{question}\n{part}" for question, part in zip(self._questions, parts, strict=True)]
        citations = [citation for plan in plans for citation in plan.citations]
        if (citations or self._spent) and (open_ := [e.question for e in self._state.ledger if e.is_open]):
            parts.append(still_open(open_, self._spent))
        if all(plan.value is None for plan in plans) and (unread := self._unread_sheets(citations)):
            parts.append(on_unread_sheets(unread))
        if self._task.order:
            parts.append(f"{_NOTHING} Give {quote(self._task.order)} as a task of its own.")
        elif not self._task.asks and not citations:
            parts.insert(0, f"{_NOTHING} The task matches no tool's phrasing.")
        if not citations and len(plans) == 1 and self._state.route.label is not Label.AGGREGATION:
            self._reroute(Label.OUT_OF_SCOPE, "nothing that was found bears on it")
        value = plans[0].value if len(plans) == 1 else None
        return Plan(answer="\n\n".join(parts), value=value, citations=citations)

    def _unread_sheets(self, citations: list[Citation]) -> list[str]:
        """Those that are quoted, or that may hold the answer where none was found."""
        described = (records.description_of(each, self._made, self._tools) for each in self._questions)
        names = dict.fromkeys(name for each in described if each for name in each.unread_sheets)
        return [name for name in names if not citations or name in {each.document for each in citations}]

    def _one(self, question: str, chain: list[str], first: int) -> Plan:
        reading = self._read(chain)
        if isinstance(reading, questions.Unsure) and reading.choices:
            return self._from_several(reading, question, first)
        if isinstance(reading, questions.Understood):
            self._reroute(Label.AGGREGATION, "fields of records express it")
            result = self._query(reading, question)
            if isinstance(result, Plan):
                return result
            answer = questions.conclude(reading, result)
            if answer.found or not reading.searchable:
                self._enter(question, answer)
                return records.concluded(answer, first=first)
            return self._instead(answer.text, question, first)
        if isinstance(reading, questions.Unsure):
            description = records.description_of(chain[-1], self._made, self._tools)
            # Passages cannot give a count, and citing some would look as if they did.
            if description and any(collection.has_text for collection in description.collections):
                if records.asks_for_a_stated_number(question, description):
                    self._reroute(kind_of_look_up(question)[0], "it counts no records")
                is_a_list = reading.searchable and bool(_LISTS.match(question))
                if is_a_list or self._state.route.label is not Label.AGGREGATION:
                    return self._instead(reading.message, question, first, is_a_list=is_a_list)
            self._state.ledger.append(SubQuestion(question=question))
            return Plan(answer=reading.message)
        if self._state.route.label is Label.AGGREGATION and len(self._questions) == 1:
            self._reroute(kind_of_look_up(question)[0], "no field expresses it")
        return self._from_passages(question, first)

    def _from_several(self, unsure: questions.Unsure, question: str, first: int) -> Plan:
        """The answer of the tables that fit, if they agree."""
        self._reroute(Label.AGGREGATION, "it fits several tables")
        entries = len(self._state.ledger)
        results = [self._query(choice, question) for choice in unsure.choices]
        self._state.ledger[entries:] = [SubQuestion(question=question)]
        if plans := [result for result in results if isinstance(result, Plan)]:
            return (
                Plan(calls=calls) if (calls := [call for plan in plans for call in plan.calls]) else plans[0]
            )
        answer, *others = (
            questions.conclude(choice, result)
            for choice, result in zip(unsure.choices, results, strict=True)
            if isinstance(result, QueryResult)
        )
        if not answer.found or any(other.value != answer.value for other in others):
            return Plan(answer=unsure.message)
        self._state.ledger.pop()
        self._enter(question, answer)
        same = "; ".join(choice.query.collection for choice in unsure.choices[1:])
        return records.concluded(answer, f"The answer is the same for {same}.", first=first)

    def _read(self, chain: list[str]) -> records.Reading:
        reading = questions.NotStructured() if self._within else records.read(chain, self._made, self._tools)
        return (
            records.as_meant(reading, self._briefing.memory)
            if isinstance(reading, questions.Understood)
            else reading
        )

    def _instead(self, why: str, question: str, first: int, *, is_a_list: bool = False) -> Plan:
        """Passages, where the records could not answer."""
        plan = self._from_passages(question, first)
        if plan.calls:
            return plan
        text = (
            f"{why}\n\n{_NO_LIST}\n{plan.answer}"
            if is_a_list
            else f"{plan.answer}\n\nFrom the records: {why}"
        )
        return Plan(answer=text if plan.citations else why, citations=plan.citations)

    def _query(self, understood: questions.Understood, question: str) -> QueryResult | Plan:
        """The result, or the plan that asks for it or says why there is none."""
        call = records.query(understood, self._tools)
        made = next((m for m in self._tools.among(self._made, "query") if m.call.args == call.args), None)
        if made and made.outcome.result is not None:
            result = QueryResult.model_validate(made.outcome.result)
            self._remember(result)
            return result
        self._state.ledger.append(SubQuestion(question=question))
        if made is None and not self._spent:
            return Plan(calls=[call])
        cause = made.outcome.error.message if made and made.outcome.error else self._spent
        return Plan(answer=f"I could not query the records: {cause or 'the result is too old to load'}")

    def _remember(self, result: QueryResult) -> None:
        if result.unmatched:
            self.pins = suggestion(result.unmatched[0].value, result.unmatched[0].suggestions, self._briefing)
        elif len(self._questions) <= 1:
            self.pins = [
                Pin(kind="list", name="list", value=" ".join(self._chain), texts=self._chain, sources=[])
            ]

    def _from_passages(self, question: str, first: int) -> Plan:
        searches = self._tools.among(self._made, *SEARCHES)
        fitting = without_wrong_tables(searches, question)
        inquiry = Inquiry(question, only(fitting, self._within) if self._within else fitting)
        if not self._within and kind_of_look_up(question)[0] is not Label.MULTI_HOP:
            inquiry = subjects.without_rivals(inquiry, fitting)
        is_multi_hop = self._state.route.label is Label.MULTI_HOP and len(self._questions) == 1
        is_multi_hop = is_multi_hop and not self._within
        self._state.ledger += ledger_of(inquiry, is_multi_hop=is_multi_hop)
        if not self._spent and (calls := self._next_hop(inquiry, searches, is_multi_hop=is_multi_hop)):
            return Plan(calls=calls)
        if not inquiry.sources and (errors := [m.outcome.error for m in searches if m.outcome.error]):
            return Plan(answer=f"I could not search: {errors[0].message}")
        if not inquiry.sources and retrieved(searches, self._tools):
            return Plan(answer="I could not find an answer. No table that I found has all that it asks for.")
        fetches = self._tools.among(self._made, "fetch")
        if hops.names_a_clause(inquiry) and fetches and (error := fetches[0].outcome.error):
            return Plan(answer=f"I could not find the clause: {error.message}")
        referred = retrieved(fetches, self._tools)
        found = answer_from(inquiry, list(referred.values()), is_multi_hop=is_multi_hop, first=first)
        return Plan(answer=found.text, citations=found.citations)

    def _next_hop(self, inquiry: Inquiry, searches: list[Exchange], *, is_multi_hop: bool) -> list[Call]:
        if not searches:
            return hops.first_searches(inquiry.question, self._tools)
        if self._within:
            return self._reference(inquiry)
        description = records.description_of(inquiry.question, self._made, self._tools)
        if calls := hops.new_searches(hops.for_misses(inquiry, description), searches, self._tools):
            return calls
        if not inquiry.has_a_start(is_multi_hop=is_multi_hop):
            return []
        if is_multi_hop or not (inquiry.is_settled or hops.names_a_clause(inquiry)):
            self._reroute(Label.MULTI_HOP, "no one passage has all that it asks")
            if hops.has_followed_enough(self._briefing.turns):
                return []
            return hops.new_searches(hops.for_leads(inquiry), searches, self._tools)
        return self._reference(inquiry)

    def _reference(self, inquiry: Inquiry) -> list[Call]:
        reference = hops.cross_reference(inquiry, self._tools)
        return [reference] if reference and not self._tools.among(self._made, "fetch") else []

    def _for_each(self, template: Template) -> Plan:
        self._state.ledger = []
        reading = self._read(self._chain)
        if not isinstance(reading, questions.Understood):
            self._state.ledger.append(SubQuestion(question=self._chain[-1]))
            vague = f"I cannot read {quote(self._chain[-1])} as conditions on the fields of a collection."
            return Plan(
                answer=f"{_NOTHING} {reading.message if isinstance(reading, questions.Unsure) else vague}"
            )
        result = self._query(reading, self._chain[-1])
        if isinstance(result, Plan):
            return result if result.calls else Plan(answer=f"{_NOTHING} {result.answer}")
        answer = questions.conclude(reading, result)
        self._enter(self._chain[-1], answer)
        try:
            shown = self._briefing.previous and self._briefing.previous.value
            if not self._task.question and answer.value != shown:
                raise Unsure(
                    "The list is no longer the one that you were shown. Ask again to act on this one."
                )
            return Plan(calls=records.writes_for(template, reading, result, self._briefing))
        except Unsure as unsure:
            return records.concluded(answer, f"{_NOTHING} {unsure.message}")

    def _report(self, writes: list[Exchange]) -> Plan:
        reading = self._read(self._chain)
        results = [m.outcome.result for m in self._tools.among(self._made, "query") if m.outcome.result]
        if not results or not isinstance(reading, questions.Understood):
            return Plan(answer=records.outcome_of(writes))
        self._remember(result := QueryResult.model_validate(results[-1]))
        answer = questions.conclude(reading, result)
        return records.concluded(answer, records.outcome_of(writes))

    def _enter(self, question: str, answer: questions.Answer) -> None:
        cited = [citation.id for citation in answer.citations[: hops.PASSAGES]]
        step = self._tools.among(self._made, "query")[-1].step if answer.found else None
        self._state.ledger.append(SubQuestion(question=question, cited=cited, counted=step))

    def _reroute(self, label: Label, why: str) -> None:
        if self._state.route.label is not label and len(self._questions) == 1:
            self._state.route = Route(label=label, why=why)
