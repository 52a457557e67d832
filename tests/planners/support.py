"""Playing the engine's part: take turns, answer each call, and stop at the answer."""

import json
from dataclasses import dataclass, replace

from blastwall.domain.planning import Briefing, Exchange, Outcome, Plan, ToolCard, Turn
from blastwall.domain.values import as_json, check_json
from blastwall.planners import RulesPlanner
from blastwall.testing.model import RawReply
from blastwall.tools import Context
from blastwall_client.errors import BlastwallError
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Notice

DEFAULT_TURNS = 8


@dataclass
class Run:
    last: Plan
    turns: list[Turn]
    write_tools: frozenset[str]

    @property
    def answer(self):
        return self.last.answer

    @property
    def exchanges(self):
        return [exchange for turn in self.turns for exchange in turn.exchanges]

    @property
    def reads(self):
        return [(e.call.tool, e.call.args) for e in self.exchanges if e.call.tool not in self.write_tools]

    @property
    def writes(self):
        return [(e.call.tool, e.call.args) for e in self.exchanges if e.call.tool in self.write_tools]


async def drive(planner, task, cards, answer, *, turns=DEFAULT_TURNS, instructions=""):
    """`answer` gives the outcome of a call. Memos go through JSON, as they do in the ledger."""
    briefing = Briefing(task=task, user="ana", instructions=instructions, tools=cards)
    step = 0
    for _ in range(turns):
        plan = await planner.plan(briefing)
        check_json(
            [plan.answer, plan.text, plan.memo, [[c.tool, c.args, c.reason] for c in plan.calls]], "plan"
        )
        if plan.answer is not None:
            return Run(plan, list(briefing.turns), frozenset(card.name for card in cards if card.writes))
        exchanges = []
        for call in plan.calls:
            step += 1
            outcome = Outcome(error=call.error) if call.error else answer(call)
            exchanges.append(Exchange(step=step, call=call, outcome=outcome))
        turn = Turn(text=plan.text, memo=json.loads(json.dumps(plan.memo)), exchanges=exchanges)
        briefing = replace(briefing, turns=[*briefing.turns, turn])
    raise AssertionError(f"no answer to {task!r} in {turns} turns")


async def ask(toolkit, task, **outcomes):
    """Run the rules planner. Reads really run; a valid write counts as applied, unless `outcomes` differ."""

    def answer(call):
        try:
            if call.tool in toolkit.writes:
                toolkit.writes[call.tool].payload(call.args)
                return outcomes.get(call.tool, Outcome(state=ActionState.APPLIED))
            tool = toolkit.reads[call.tool]
            result = tool.function(Context(user="ana", run_id="run", key="key"), **tool.parse(call.args))
            return outcomes.get(call.tool, Outcome(result=as_json(result, "result")))
        except BlastwallError as error:
            return Outcome(error=Notice(code=error.code, message=error.message))

    cards = [tool.card for tool in [*toolkit.reads.values(), *toolkit.writes.values()]]
    return await drive(RulesPlanner(), task, cards, answer)


def card(name, *, writes=False):
    return ToolCard(name=name, description=f"Use to {name}.", schema={"type": "object"}, writes=writes)


TASK = "the task"
TOOLS = (card("look"), card("send", writes=True))
BRIEFING = Briefing(task=TASK, user="ana", tools=TOOLS)


def found(call):
    return Outcome(result="found")


def tool_messages(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def completion(message, finish_reason="stop", native=None, **envelope):
    choice = {"message": message, "finish_reason": finish_reason, "native_finish_reason": native}
    return RawReply(body={"choices": [choice], **envelope})
