"""The loop with a model. Code makes the first reads and escalates; the model and subagents do the rest."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from blastwall.documents.retrieval import gist, hops, records, rounds, subjects, verdicts
from blastwall.documents.retrieval.agents import Agent, Work
from blastwall.documents.retrieval.evidence import SEARCHES, Builtins, exchanges_of, retrieved
from blastwall.documents.retrieval.follow_ups import asks_for_gist, documents_meant, points_back
from blastwall.documents.retrieval.inquiry import Inquiry
from blastwall.documents.retrieval.judges import Judge
from blastwall.documents.retrieval.own_tools import MOST_SUB_QUESTIONS
from blastwall.documents.retrieval.repeats import key_of
from blastwall.documents.retrieval.rounds import MAIN
from blastwall.documents.retrieval.state import Budget, Label, Route, State, SubQuestion
from blastwall.documents.retrieval.tasks import read_task
from blastwall.documents.retrieval.words import terms, words
from blastwall.domain import limits
from blastwall.domain.memory import Pin
from blastwall.domain.planning import Briefing, Call, Exchange, Plan
from blastwall.infra.model.client import ModelClient
from blastwall.planners.model.planner import ModelPlanner
from blastwall_client.errors import PlannerError
from blastwall_client.states import StopReason

_TURNS_FOR_THE_MODEL = 3
"""Code takes no turn of its own unless this many remain: one to read, one to write and one to answer."""


class ModelLoop:
    """One turn. It brings `state` up to date as it goes."""

    def __init__(
        self, client: ModelClient, briefing: Briefing, state: State, budget: Budget, judge: Judge
    ) -> None:
        self._client, self._briefing, self._state, self._budget = client, briefing, state, budget
        self._judge = judge
        self._tools = Builtins(briefing.tools)
        self._made = exchanges_of(briefing.turns)
        self._sources = retrieved(self._made, self._tools)
        self._task = read_task(briefing.task, briefing.tools)
        self._late: str | None = None
        """Set if the seconds ran out within this turn."""

    async def plan(self) -> Plan:
        ends = asyncio.get_running_loop().time() + self._budget.left(self._briefing, self._state)
        self._reopen()
        if (work := self._by_code()).calls:
            return self._assembled([work], Plan())
        working = [place for place, entry in enumerate(self._state.ledger) if entry.working]
        works = list(await asyncio.gather(*map(self._subagent, working)))
        if any(work.calls for work in works):
            return self._assembled(works, Plan())
        spent = self._budget.spent(self._briefing, self._state) if self._state.ledger else None
        spent = spent or self._late
        agent = self._agent(MAIN, spent)
        agent.deadline = None if self._state.since is None else (ends, self._budget.out_of_time)
        main, spent = await agent.act(), agent.spent
        if not self._state.ledger and any(self._tools.kind_of(call.tool) for _, call in main.calls):
            self._state.ledger.append(SubQuestion(question=self._task.question or self._briefing.task[:500]))
        if main.stuck:
            why = spent or "the model kept repeating one query"
            plan = verdicts.from_findings(self._state, self._made, self._tools, why)
            plan = replace(plan, stop=StopReason.REPEAT)
        elif main.answer is not None:
            plan = await verdicts.final(
                Plan(answer=main.answer), self._state, self._made, self._tools, self._judge, spent
            )
        else:
            plan = Plan(text=main.replies[-1].text)
        return self._assembled([*works, main], replace(plan, pins=self._subjects_of(plan)))

    def _subjects_of(self, plan: Plan) -> list[Pin]:
        if not (plan.citations and self._briefing.in_thread) or isinstance(plan.value, list):
            return []
        cited = [self._sources[each.id] for each in plan.citations if each.id in self._sources]
        pins, known = subjects.settled_by(self._task.question, cited), subjects.current(self._briefing.memory)
        is_known = [pin.document for pin in pins] == [pin.document for pin in known if pin.kind == "subject"]
        return [] if is_known and all(pin.value == pin.document for pin in pins) else pins

    def _reopen(self) -> None:
        """A finding goes with any passage or count that it rests on."""
        readable = {None, *(made.step for made in self._made if made.outcome.result is not None)}
        for entry in self._state.ledger:
            if entry.counted not in readable or not all(pointer in self._sources for pointer in entry.cited):
                entry.cited, entry.finding, entry.counted = [], None, None

    def _by_code(self) -> Work:
        work, state, turns = Work(), self._state, self._briefing.turns
        if not state.route.cheap or self._budget.spent(
            self._briefing, state, turns_after=_TURNS_FOR_THE_MODEL
        ):
            return work
        if (self._briefing.turns_left or limits.STEPS_PER_RUN) <= _TURNS_FOR_THE_MODEL:
            return work
        if not turns:
            self._begin(work)
        elif len(turns) == 1 and (searches := self._searches()):
            inquiry = Inquiry(self._task.question, searches)
            if inquiry.missed or not inquiry.sources:
                state.route = Route(label=Label.MULTI_HOP, why="the first passages miss part of it")
                work.by_code(MAIN, hops.new_searches(hops.for_misses(inquiry, None), searches, self._tools))
        return work

    def _searches(self) -> list[Exchange]:
        return self._tools.among(rounds.own_reads(self._briefing.turns, MAIN), *SEARCHES)

    def _begin(self, work: Work) -> None:
        question, parts = self._task.question, self._task.questions
        if len(parts) > 1 and not any(map(points_back, parts)):
            self._delegate(parts, work)
            return
        self._state.ledger.append(SubQuestion(question=question))
        calls = hops.first_searches(question, self._tools)
        if self._state.route.label is Label.AGGREGATION and "describe" in self._tools:
            calls = [records.describe(question, self._tools)]
        elif asks_for_gist(question, memory := self._briefing.memory):
            calls = gist.fetches(documents_meant(question, memory), self._tools)
        elif not Inquiry(question, []).constraints:
            about = (
                subjects.searches_about(question, each, self._tools) for each in subjects.current(memory)
            )
            calls = [*(call for some in about for call in some), *calls]
        work.by_code(MAIN, calls)

    def _delegate(self, questions: Sequence[str], work: Work) -> list[int]:
        """Their places in the ledger. Each new one begins with a search that costs no model call."""
        ledger, places = self._state.ledger, []
        for question in questions:
            known = [(place, words(e.question)) for place, e in enumerate(ledger) if e.delegated]
            place = next((place for place, asked in known if asked == words(question)), len(ledger))
            if place == len(ledger):
                if len(known) >= MOST_SUB_QUESTIONS or not terms(question):
                    continue
                ledger.append(SubQuestion(question=question, delegated=True, working=True))
                work.by_code(place, hops.searches_for(question, "To begin on a sub-question.", self._tools))
            places.append(place)
        return places

    async def _subagent(self, place: int) -> Work:
        entry = self._state.ledger[place]
        turns_after = 1 + any(card.writes for card in self._briefing.tools)
        spent = self._budget.spent(self._briefing, self._state, turns_after=turns_after)
        agent = self._agent(place, spent)
        try:
            # Once the budget is spent, it is asked only for its finding.
            async with asyncio.timeout(None if spent else self._budget.left(self._briefing, self._state)):
                await agent.act()
        except TimeoutError:
            spent = self._late = self._budget.out_of_time
        except PlannerError as error:  # The others' findings are still worth an answer.
            entry.failure = error.message
        work = agent.work
        if work.answer is not None:
            own = rounds.own_reads(self._briefing.turns, place)
            cached = {asked.cached for asked in agent.asked()}
            seen = [*own, *(made for made in self._made if made.step in cached)]
            await verdicts.finding(entry, work.answer, seen, self._tools, self._judge)
        if spent:  # The turns that remain are the main agent's.
            work.calls, work.rounds = [], []
        entry.working = bool(work.calls)
        return work

    def _agent(self, place: int, spent: str | None) -> Agent:
        room = self._client.settings.context_chars
        return Agent(
            ModelPlanner(self._client),
            self._briefing,
            self._state,
            place,
            spent,
            room,
            self._delegate,
            self._judge,
        )

    def _assembled(self, works: Sequence[Work], plan: Plan) -> Plan:
        """One plan for all that the agents did. A read that several ask for is made once."""
        calls: list[Call] = []
        places: dict[str, int] = {}
        for asked, call in (pair for work in works for pair in work.calls):
            asked.made = len(calls)
            if call.error is None and self._tools.kind_of(call.tool):
                asked.made = places.setdefault(
                    f"{key_of(call, self._tools)} {call.args.get('limit')}", len(calls)
                )
            if asked.made == len(calls):
                calls.append(call)
        replies = [reply for work in works for reply in work.replies]
        kept = [done.model_dump(mode="json", exclude_defaults=True) for work in works for done in work.rounds]
        return replace(
            plan,
            calls=calls,
            memo={rounds.KEY: kept},
            model=replies[-1].model if replies else None,
            input_tokens=sum(reply.input_tokens for reply in replies) + self._judge.input_tokens,
            output_tokens=sum(reply.output_tokens for reply in replies) + self._judge.output_tokens,
        )
