"""The check of a model. It plays a run's turns, as a server may refuse only the second request."""

import asyncio
from contextlib import aclosing
from dataclasses import replace

from blastwall.cli.checkup.findings import Answer, Status
from blastwall.domain.planning import (
    GIVEN,
    PAYLOAD_TOOL,
    Briefing,
    Call,
    Exchange,
    Outcome,
    Plan,
    ToolCard,
    Turn,
)
from blastwall.domain.values import Json
from blastwall.infra.model.client import ModelClient
from blastwall.infra.model.settings import ModelSettings
from blastwall.planners import ModelPlanner
from blastwall_client.errors import PlannerError

PING = "Call the tool `ping` once, and then say in one word whether it answered."
_TOOL = ToolCard(
    name="ping",
    description="Use when asked to. It does nothing.",
    schema={"type": "object", "properties": {}},
    writes=False,
)
_PAYLOAD = Exchange(step=1, call=Call(tool=PAYLOAD_TOOL), outcome=Outcome(result={"event": "check"}))
_LONG_RESULT = "pong " * 7_000
"""Well over the 4,096 tokens that local servers often have by default."""


async def round_trip(settings: ModelSettings, *, triggered: bool) -> Answer:
    """With `triggered`, it begins as a trigger's run does, with a turn that the model did not write."""
    given = [Turn(memo={GIVEN: True}, exchanges=[_PAYLOAD])] if triggered else []
    briefing = Briefing(task=PING, user="doctor", tools=[_TOOL], given=given)
    # In a thread, or importing `openai` would stall the checks that run beside this one.
    client = await asyncio.to_thread(ModelClient, settings.model_copy(update={"retries": 0}))
    async with aclosing(client):
        planner = ModelPlanner(client)
        first = await planner.plan(briefing)
        if not any(call.error is None for call in first.calls):
            return Status.WARNING, f"it answers, but called no tool when it was asked to{_notice(first)}"
        try:
            last = await planner.plan(_after(briefing, first, "pong"))
        except PlannerError as error:
            return Status.FAILED, f"it calls a tool, but does not take the result: {error.message}"
        try:
            await planner.plan(_after(briefing, first, _LONG_RESULT))
        except PlannerError as error:
            return Status.WARNING, f"it takes a short result, but not a long one: {error.message}"
    if last.answer is None:
        return Status.WARNING, f"it calls a tool and takes the result, but then gave no answer{_notice(last)}"
    return f"it calls a tool, takes the result and answers, over the {client.api} API"


def _after(briefing: Briefing, plan: Plan, result: Json) -> Briefing:
    """The first call gets the result."""
    exchanges = [
        Exchange(step=2 + index, call=call, outcome=Outcome(result="pong" if index else result))
        for index, call in enumerate(plan.calls)
    ]
    return replace(briefing, turns=[Turn(text=plan.text, memo=plan.memo, exchanges=exchanges)])


def _notice(plan: Plan) -> str:
    return f'; a run would tell it: "{plan.memo["notice"]}"' if "notice" in plan.memo else ""
