"""The retrieval planner: a router, and a loop around the model planner or the rules planner."""

import time
from collections.abc import Callable
from dataclasses import replace

from blastwall.documents.retrieval.conversation import Conversation
from blastwall.documents.retrieval.evidence import SEARCHES
from blastwall.documents.retrieval.judges import Judge
from blastwall.documents.retrieval.model_loop import ModelLoop
from blastwall.documents.retrieval.router import Router, route
from blastwall.documents.retrieval.state import Budget, Label, State
from blastwall.domain.memory import Pin
from blastwall.domain.planning import GIVEN, Briefing, Plan, Planner
from blastwall.infra.model.client import ModelClient
from blastwall.planners.rules.suggestions import taken_up
from blastwall.planners.settling import settled


class RetrievalPlanner:
    def __init__(
        self,
        inner: Planner,
        client: ModelClient | None,
        *,
        hops: int = 5,
        seconds: float = 20,
        router: Router = route,
        judge: Callable[[ModelClient], Judge] = lambda _: Judge(),
    ) -> None:
        """`client` is that of `inner`, or None around the rules planner."""
        self._inner, self._client, self._router = inner, client, router
        self._judge = judge
        self._budget = Budget(hops, seconds)

    async def plan(self, briefing: Briefing) -> Plan:
        if briefing.turns and GIVEN in briefing.turns[0].memo:
            briefing = replace(briefing, given=briefing.turns[:1], turns=briefing.turns[1:])
        accepted: list[Pin] = []
        if briefing.in_thread and self._client is None:
            if isinstance(taken := taken_up(briefing), Plan):
                return taken
            briefing, accepted = taken
        plan = await self._plan(briefing)
        if not briefing.in_thread:
            return replace(plan, pins=()) if plan.pins else plan
        return replace(plan, pins=[*(() if briefing.turns else accepted), *settled(briefing), *plan.pins])

    async def _plan(self, briefing: Briefing) -> Plan:
        # A run ends as it began, though its agent may gain or lose collections in between.
        state, began = State.last_of(briefing.turns), time.monotonic()
        if state is None:
            if briefing.turns or not any(card.builtin in (*SEARCHES, "query") for card in briefing.tools):
                return await self._inner.plan(briefing)
            state = State(route=self._router(briefing))
        if self._client is not None:
            judge = self._judge(self._client)
            plan = await ModelLoop(self._client, briefing, state, self._budget, judge).plan()
        elif state.route.label is Label.NONE:
            plan = await self._inner.plan(briefing)
        elif state.route.label is Label.OUT_OF_SCOPE:
            plan = Plan(answer=f"I cannot answer that from the documents and records: {state.route.why}.")
        else:
            plan = Conversation(briefing, state, self._budget).plan()
        return state.stamped(self._budget.timed(plan, briefing, state, time.monotonic() - began))
