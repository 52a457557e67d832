"""Playing a task against a recording. That needs no workflow, and writes nothing to the ledger."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, nullcontext
from functools import lru_cache, partial
from itertools import groupby

import structlog

from blastwall.domain.people import Person
from blastwall.domain.planning import Briefing, Call, EarlierRun, Outcome, Plan, Planner, Writing
from blastwall.domain.values import JsonObject
from blastwall.engine.engine import Agent
from blastwall.evals.replay.comparing import divergences
from blastwall.evals.replay.live_calls import LiveCalls, live_calls
from blastwall.evals.replay.recording import recording_of
from blastwall.evals.replay.records import (
    BAD_VARIATION,
    RecordedContext,
    Replay,
    ReplayRequest,
    RunTrace,
    Tokens,
    Variation,
)
from blastwall.evals.replay.simulator import ReplayConfig, Simulator
from blastwall.evals.replay.turn_loop import TurnLoop
from blastwall.evals.replay.usage import add_turn, cost_of
from blastwall.infra.model.client import ModelClient
from blastwall.infra.model.settings import ModelSettings
from blastwall.infra.settings import Settings
from blastwall.ledger import people
from blastwall.ledger.transaction import Transaction
from blastwall.policies.policy import Policy
from blastwall.policies.rights import may_oversee
from blastwall.policies.stopping import Stop, stop_after_plan
from blastwall.service.access.caller import Caller
from blastwall.service.runs.lifecycle import planner_for
from blastwall_client.errors import ConfigError, Forbidden, InvalidInput, PlannerError
from blastwall_client.states import PlannerKind, StopReason

_STOPPED_BY_A_WRITE = (StopReason.NO_APPROVER, StopReason.BLOCKED, StopReason.EXPIRED, StopReason.UNKNOWN)
_log = structlog.get_logger()
_parse_policy = lru_cache(maxsize=2)(Policy)  # An evaluation sends the same one with every task.


async def replay(caller: Caller, run_id: str, variation: Variation) -> Replay:
    """Whoever may see all of a run may replay it: that shows nothing of it that its trace does not."""
    past = await recording_of(caller, run_id)
    request = ReplayRequest(assignment=past.assignment, surroundings=past.surroundings, variation=variation)
    now = await _simulate(caller, request, as_anybody=True)
    found = await asyncio.to_thread(divergences, caller.engine.catalog, past.course, now)
    return Replay(run=past.run, then=past.course, now=now, partings=found, notes=past.notes)


async def simulate(caller: Caller, request: ReplayRequest) -> RunTrace:
    return await _simulate(caller, request, as_anybody=False)


async def _simulate(caller: Caller, request: ReplayRequest, *, as_anybody: bool) -> RunTrace:
    asked, varied, context = request.assignment, request.variation, request.surroundings
    agent = caller.agent(varied.agent or asked.agent)
    name = None if request.live else asked.user
    policy, user, known = await caller.ledger.read(partial(_people, caller, name, as_anybody))
    if request.live:
        offered = partial(caller.engine.documents.offered_tools, reader=await caller.reader())
        context = RecordedContext(dry_run=True, builtins=list(await caller.ledger.transact(offered)))
    if varied.policy is not None:
        try:
            text = varied.policy.replace("\r\n", "\n")
            policy = (await asyncio.to_thread(_parse_policy, text, env=policy.env)).at(policy.now)
        except ConfigError as error:
            raise InvalidInput(error.message, code=BAD_VARIATION) from None
    config = ReplayConfig(
        engine=caller.engine, agent=agent, user=user, everybody=policy.everybody(known), policy=policy
    )
    briefing = Briefing(
        task=asked.task,
        user=user.name,
        instructions=agent.instructions if varied.instructions is None else varied.instructions,
        tools=[card for card in agent.tools.values() if card.builtin in (None, *context.builtins)],
        in_thread=context.in_thread,
        memory=context.memory,
        previous=EarlierRun(**dict(context.thread[-1])) if context.thread else None,
        note=context.note,
        writing=Writing() if context.in_thread else None,  # So that the request is the same.
    )
    simulator = await asyncio.to_thread(Simulator, config, asked.task, context)
    async with (
        _planner(caller.engine.settings, agent, request) as planner,
        live_calls(caller, asked.task, agent.name) if request.live else nullcontext() as live,
    ):
        # An outside agent's run has no budget of turns.
        terms = agent.terms | ({"turns": planner.turns} if isinstance(planner, _Playback) else {})
        trace = await _play(planner, briefing, simulator, terms, live)
    trace.cost = cost_of(trace, caller.engine.settings.prices)
    _log.info("replayed", user=caller.user.name, agent=agent.name, tokens=_tokens_of(trace))
    return trace


def _people(
    caller: Caller, name: str | None, as_anybody: bool, tx: Transaction
) -> tuple[Policy, Person, Sequence[Person]]:
    policy, user = caller.engine.policy(tx), people.person(tx, name) if name else caller.user
    if user.name != caller.user.name and not (as_anybody or may_oversee(policy, caller.user)):
        raise Forbidden(f"playing a task as {user.name} shows their rights, so it takes `audit` or `admin`")
    return policy.at(caller.engine.now(tx)), user, people.everybody(tx)


async def _play(
    planner: Planner, briefing: Briefing, simulator: Simulator, terms: JsonObject, live: LiveCalls | None
) -> RunTrace:
    async def make_calls(turn: int, calls: Sequence[Call]) -> tuple[list[Outcome], Stop | None]:
        if live:
            simulator.recorded.add(await live.record(calls))
        return await asyncio.to_thread(simulator.play, turn, calls)

    turns = simulator.given()
    trace = RunTrace(turns=len(turns), dry_run=live.run_id if live else None)
    loop = TurnLoop(planner, make_calls, terms, turns)
    try:
        stop = await loop.run(briefing)
    except PlannerError as error:
        stop = StopReason.ERROR, error.message
    except (LookupError, TypeError, ValueError, AttributeError) as error:  # Recordings can be edited.
        stop = StopReason.ERROR, f"A recorded result cannot be read: {type(error).__name__}."
    for plan in loop.plans:
        add_turn(
            trace, plan.memo, plan.model or "", Tokens(input=plan.input_tokens, output=plan.output_tokens)
        )
        trace.value = plan.value if stop_after_plan(plan) else None
    trace.steps, (trace.stop_reason, trace.answer) = simulator.steps, stop
    return trace


def _tokens_of(trace: RunTrace) -> int:
    return sum(used.input + used.output for used in trace.tokens.values())


@asynccontextmanager
async def _planner(settings: Settings, agent: Agent, request: ReplayRequest) -> AsyncIterator[Planner]:
    varied = request.variation
    kind = varied.planner or (PlannerKind.MODEL if varied.model else request.assignment.planner)
    if varied.model is None:
        kind = planner_for(agent, kind)
    if kind is not PlannerKind.MODEL and (varied.model or varied.instructions is not None):
        message = f"the {kind} planner uses no model and no instructions; choose the planner `model`"
        raise InvalidInput(message, code=BAD_VARIATION)
    if kind is PlannerKind.EXTERNAL:
        yield _Playback(request.surroundings)
    elif varied.model is None:
        yield agent.planners[planner_for(agent, kind)]
    else:
        client = await asyncio.to_thread(ModelClient, _model_named(settings, agent.name, varied.model))
        try:
            yield agent.planner_with(client)
        finally:
            await client.aclose()


def _model_named(settings: Settings, agent: str, name: str) -> ModelSettings:
    """The config alone says where a model is, and which ones the installation's key may be spent on."""
    own = settings.agents[agent].model
    known = {priced: own.model_copy(update={"name": priced}) for priced in settings.prices} if own else {}
    known |= {m.name: m for m in (*(each.model for each in settings.agents.values()), own) if m}
    if name not in known:
        message = f"model: the config has no {name!r}, for an agent or under [prices]"
        raise InvalidInput(f"{message}; it has {', '.join(sorted(known)) or 'none'}", code=BAD_VARIATION)
    return known[name]


class _Playback:
    """A planner that makes the recorded calls, whatever comes of them."""

    def __init__(self, context: RecordedContext) -> None:
        self._plans = [
            Plan(calls=[Call(tool=step.tool, args=step.args) for step in steps])
            for _, steps in groupby(context.steps, lambda step: step.turn)
        ]
        if (
            context.stop_reason in _STOPPED_BY_A_WRITE
        ):  # If it gets this far, that write no longer stops the run.
            self._plans.append(Plan(answer=""))
        else:
            self._plans.append(
                Plan(answer=context.answer or "", value=context.value, stop=context.stop_reason)
            )
        self.turns = len(self._plans)

    async def plan(self, briefing: Briefing) -> Plan:
        return self._plans[len(briefing.turns)]
