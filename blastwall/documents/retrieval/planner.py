"""The retrieval planner: a router, and a loop around the model planner or the rules planner."""

from collections.abc import Callable
from dataclasses import replace

from blastwall.documents.retrieval.evidence import SEARCHES
from blastwall.documents.retrieval.judges import Judge
from blastwall.documents.retrieval.model_loop import ModelLoop
from blastwall.documents.retrieval.router import Router, route
from blastwall.documents.retrieval.rules_loop import RulesLoop
from blastwall.documents.retrieval.state import Budget, Label, State
from blastwall.domain.planning import GIVEN, Briefing, Plan, Planner
from blastwall.infra.model.client import ModelClient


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
        # A run ends as it began, though its agent may gain or lose collections in between.
        state = State.last_of(briefing.turns)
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
            plan = RulesLoop(briefing, state, self._budget).plan()
        return state.stamped(plan)
