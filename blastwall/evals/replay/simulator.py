"""Answers a turn's calls from a recording. No tool code runs, except to validate arguments.

Every rule comes from `policies/`, as in the engine. This file supplies the facts that the engine gets from
the ledger and the receivers. tests/evals/test_same_verdicts.py compares the two.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from blastwall.domain.people import Person
from blastwall.domain.planning import ASK, GIVEN, Call, Exchange, Outcome, Turn
from blastwall.domain.verdicts import Facts, History, PastCall, Proposal, error_of
from blastwall.engine.engine import Agent, Engine
from blastwall.engine.evidence import evidence_in, source_of
from blastwall.engine.previews import unpreviewed
from blastwall.evals.replay.recorded_calls import RecordedCalls, key_of
from blastwall.evals.replay.records import NOT_RECORDED, RecordedContext, Step
from blastwall.policies import repeats, turns
from blastwall.policies.gate import gate
from blastwall.policies.policy import Policy
from blastwall.policies.provenance import Source, Tracer
from blastwall.policies.quorums import Tally
from blastwall.policies.reads import ReadFilter, masked
from blastwall.policies.repeats import EarlierWrite
from blastwall.policies.rights import Rights
from blastwall.policies.stopping import Stop, outweighs, stop_after_denial
from blastwall.tools.definitions import WriteTool
from blastwall_client.errors import InvalidInput
from blastwall_client.states import NEVER_HAPPENED, UNSENT, ActionState, StopReason
from blastwall_client.verdicts import Notice

_MISSING = Notice(code=NOT_RECORDED, message="No result is available for these arguments.")
_STOPS = {ActionState.UNKNOWN: StopReason.UNKNOWN, ActionState.EXPIRED: StopReason.EXPIRED}


@dataclass(frozen=True, kw_only=True)
class ReplayConfig:
    """The agent, the people and the policy of one replay."""

    engine: Engine
    agent: Agent
    user: Person
    everybody: Sequence[Person]
    policy: Policy


@dataclass
class _Action:
    step: Step
    proposal: Proposal
    recorded: Step | None
    keys: set[str]
    """Of the payload as proposed, and as edited."""
    system: str = ""

    @property
    def write(self) -> EarlierWrite:
        state = self.step.state or ActionState.APPLIED  # A held read that was let out has no state.
        return EarlierWrite(self.step.step, self.step.turn, state, self.proposal)


class Simulator:
    def __init__(self, config: ReplayConfig, task: str, context: RecordedContext) -> None:
        self._config, self._context, self._catalog = config, context, config.engine.catalog
        self.recorded = RecordedCalls(self._catalog, context.steps)
        self._said = [task, context.note or "", *context.thread_tasks, *(run.task for run in context.thread)]
        self._actions: list[_Action] = []
        self._originals: dict[int, Step] = {}
        """By the step that repeats each."""
        self._reads = Counter(context.carried)
        self._stop: Stop | None = None
        self.steps: list[Step] = []

    def given(self) -> list[Turn]:
        """The turn before the planner's first, if a trigger began the run."""
        if (step := self._context.payload) is None:
            return []
        self.steps.append(step)
        exchange = Exchange(
            step=step.step, call=Call(tool=step.tool, args=step.args), outcome=self._told(step)
        )
        return [Turn(memo={GIVEN: True}, exchanges=[exchange])]

    def play(self, turn: int, calls: Sequence[Call]) -> tuple[list[Outcome], Stop | None]:
        """In the engine's order: the reads, then the writes at the gate together, then their outcomes."""
        steps: list[Step] = []
        for number, call in enumerate(calls, len(self.steps) + 1):
            steps.append(self._take(call, number, turn, is_asking=any(s.kind == "question" for s in steps)))
        for step in steps:
            self._validate(step)
        self._read([step for step in steps if step.kind in ("read", "question")])
        self.steps += steps
        if writes := [step for step in steps if step.kind == "write"]:
            self._gate(writes)
        self._settle([action for action in self._actions if action.step.state in UNSENT])
        return [self._told(step) for step in steps], self._stop

    def _take(self, call: Call, number: int, turn: int, *, is_asking: bool) -> Step:
        step = Step(step=number, turn=turn, kind="invalid", tool=call.tool, args=call.args)
        step.error = call.error or turns.objection(
            call,
            self._catalog,
            self._config.agent.tools,
            reads_made=self._reads.__getitem__,
            can_ask=ASK in self._context.builtins,
            is_asking=is_asking,
        )
        if step.error is None:
            card = self._catalog.cards[call.tool]
            step.kind = "question" if card.builtin == ASK else "write" if card.writes else "read"
            self._reads[call.tool] += step.kind == "read"
        return step

    def _validate(self, step: Step) -> None:
        try:
            if step.kind == "write":
                step.args = self._catalog.writes[step.tool].payload(step.args)
            elif step.kind == "read":
                step.error = self._read_filter(step).refusal(step.args)
        except InvalidInput as error:
            step.error = Notice(code=error.code, message=error.message)
        if step.error:
            self._reads[step.tool] -= step.kind == "read"
            step.kind = "invalid"

    def _read_filter(self, step: Step) -> ReadFilter:
        config, tool = self._config, self._catalog.reads[step.tool]
        return ReadFilter.of(config.policy, config.user, config.agent.name, tool.card, tool.fields(step.args))

    def _answer(self, read: Step, recorded: Step | None) -> None:
        """What the recording's own rules left out is gone, whatever the rules are now."""
        if not (recorded and recorded.state in (None, ActionState.APPLIED)):
            read.error = _MISSING
            return
        outcome = Outcome(result=recorded.result, error=recorded.error, left_out=recorded.left_out)
        if read.kind == "read":
            rules = self._read_filter(read).without(recorded.filtered_by)
            outcome, read.filtered_by = rules.apply(outcome), [*recorded.filtered_by, *rules.rules]
        read.result, read.error, read.left_out = outcome.result, outcome.error, outcome.left_out

    def _read(self, steps: Sequence[Step]) -> None:
        outgoing = {step.step for step in steps if self._catalog.reads[step.tool].options.egress}
        tracer = self._tracer() if outgoing else None
        for step in steps:
            key, held = self._key(step), None
            if tracer and step.step in outgoing:
                origins = tracer.origins(step.args, self._catalog.cards[step.tool].schema)
                held = turns.held_read(step.tool, step.args, origins)
            original = self._original(key) if held else None
            recorded = self.recorded.take(key)
            if original:
                self._repeat(step, original.step)
            elif held:
                facts = turns.facts_of_read(self._config.user, self._config.agent.name)
                self._judge(_Action(step, held, recorded, {key}), facts)
            else:
                self._answer(step, recorded)

    def _gate(self, steps: Sequence[Step]) -> None:
        tools, tracer = self._catalog.writes, self._tracer()
        by_key = {self._key(step): tools[step.tool] for step in steps}
        new = [tool for key, tool in by_key.items() if self._original(key) is None]
        batches = turns.batches(new, self._slots_held)
        for step in steps:
            tool, key = tools[step.tool], self._key(step)
            original, recorded = self._original(key), self.recorded.take(key)
            if original:
                self._repeat(step, original.step)
            elif recorded and recorded.repeat:  # Of a write of the run that this one continues.
                self._repeat(step, recorded)
            else:
                step.seen = recorded.seen if recorded else None
                action = _Action(step, self._proposal(tool, step, tracer), recorded, {key}, tool.system)
                self._judge(action, self._facts(tool, step, batch=step.tool in batches))

    def _proposal(self, tool: WriteTool, step: Step, tracer: Tracer) -> Proposal:
        origins, seen = tracer.origins(step.args, tool.card.schema), step.seen
        proposal = unpreviewed(tool, step.args).model_copy(update={"origins": origins})
        if seen is None:
            return proposal
        previewed = seen.model_dump(
            include={"target", "also_reaches", "before", "after", "attributes", "types"}
        )
        proposal = proposal.model_copy(update=previewed | {"tier": max(proposal.tier, seen.tier)})
        earlier = self._on_record(tool.system, seen.target)
        proposal = repeats.on_top_of_earlier(proposal, step.step, step.turn, earlier)
        if (amount := tool.amount_of(step.args)) is None:
            return proposal
        own = (action.proposal for action in self._holding_slots(tool.name))
        amounts = [(each.target or "", tool.amount_of(each.args) or Decimal()) for each in own]
        spent = turns.share_of_totals(amounts, seen.target)
        for key, by_others in seen.spent.items():
            spent[key] += by_others
        return turns.with_totals(proposal, amount, spent)

    def _facts(self, tool: WriteTool, step: Step, *, batch: bool) -> Facts:
        recorded = {"halted", "supervised", "in_doubt", "rates", "now"}
        rejected = (action.proposal for action in self._actions if action.step.state is ActionState.REJECTED)
        return Facts(
            requester=self._config.user,
            agent=self._config.agent.name,
            cap=turns.cap_of(tool, batch=batch),
            held=self._slots_held(tool.name),
            batch=batch,
            suspect=turns.makes_suspect(rejected),
            history=self._history(),
            **(step.seen.model_dump(include=recorded) if step.seen else {}),
        )

    def _history(self) -> History:
        reads = (step for step in self.steps if step.kind == "read" and step.error is None)
        writes = (action.write for action in self._actions if action.step.kind == "write")
        return History(
            reads=[PastCall(tool=step.tool, args=step.args) for step in reads],
            writes=[
                PastCall.of_write(w.proposal, w.state)
                for w in writes
                if PastCall.counts(w.state, is_earlier=True)
            ],
        )

    def _judge(self, action: _Action, facts: Facts) -> None:
        config, step, recorded = self._config, action.step, action.recorded
        verdict = gate(config.policy, action.proposal, facts)
        failure = recorded.error if recorded and recorded.decision is None else None
        self._actions.append(action)
        step.target, step.warnings = action.proposal.target, verdict.warnings
        step.state = turns.state_after_gate(verdict, failure, dry_run=self._context.dry_run)
        if step.state is ActionState.FAILED:
            step.error = failure
            return
        if verdict.lacks_preview:  # The recording has a gap here.
            step.state = ActionState.SIMULATED
            return
        step.decision, step.reasons, step.quorums = verdict.decision, verdict.reasons, verdict.quorums
        rights = Rights(
            config.policy.at(facts.now or config.policy.now), config.user, config.user, config.agent.name
        )
        if step.state is ActionState.DENIED:
            step.error = error_of(step.state, verdict.reasons)
            if stop := stop_after_denial(verdict, triggered=self._context.payload is not None):
                self._end(*stop)
        elif step.state is ActionState.AWAITING:
            tally = Tally(rights, action.proposal, verdict.quorums)
            if nobody := tally.out_of_reach(config.everybody, escalates=config.engine.escalates):
                step.state, step.error = ActionState.CANCELLED, nobody
                self._end(StopReason.NO_APPROVER, nobody.message)

    def _settle(self, actions: Sequence[_Action]) -> None:
        """People and receivers do as they did, if the same question is put to them. All else is simulated."""
        for action in [] if self._stop else actions:
            step, recorded = action.step, action.recorded
            if recorded and recorded.state and _has_same_outcome(recorded, step):
                step.state, step.result, step.error = recorded.state, recorded.result, recorded.error
                step.target, step.edited, step.approvers = (
                    recorded.target,
                    recorded.edited,
                    recorded.approvers,
                )
                if step.edited is not None:
                    action.keys.add(key_of(self._catalog, step.tool, step.edited))
                if step.state in _STOPS:
                    self._end(_STOPS[step.state], step.error.message if step.error else "")
        for action in (each for each in actions if each.step.state in UNSENT):
            if self._stop:
                action.step.state = ActionState.CANCELLED
            elif action.step.kind == "read":
                action.step.state = None
                self._answer(action.step, action.recorded)
            else:
                action.step.state = ActionState.SIMULATED

    def _end(self, reason: StopReason, why: str) -> None:
        if outweighs(reason, self._stop[0] if self._stop else None):
            self._stop = reason, why

    def _key(self, step: Step) -> str:
        return key_of(self._catalog, step.tool, step.args)

    def _repeat(self, step: Step, original: Step) -> None:
        step.repeat, self._originals[step.step] = True, original

    def _original(self, key: str) -> _Action | None:
        """The action that the next call with this key repeats."""
        same = {action.step.step: action for action in self._actions if key in action.keys}
        if (write := repeats.repeated([action.write for action in same.values()])) is None:
            return None
        original = same[write.step]
        others = self._on_record(original.system, write.proposal.target)
        # The engine asks the receiver whether the record has changed. Here the recording and the run tell.
        has_changed = (write.state is ActionState.APPLIED and write.is_update) and (
            self.recorded.next_was_new(key)
            or any(each.state is ActionState.APPLIED and repeats.overwrites(each, write) for each in others)
        )
        has_changed |= write.state is ActionState.DENIED and self.recorded.next_was_new(key)
        return None if has_changed or repeats.is_overridden(write, others) else original

    def _on_record(self, system: str, target: str | None) -> list[EarlierWrite]:
        return [a.write for a in self._actions if (a.system, a.proposal.target) == (system, target)]

    def _slots_held(self, tool: str) -> int:
        return len(self._holding_slots(tool)) + self._context.carried.get(tool, 0)

    def _holding_slots(self, tool: str) -> list[_Action]:
        return [a for a in self._actions if a.step.tool == tool and a.step.state not in NEVER_HAPPENED]

    def _told(self, step: Step) -> Outcome:
        told = self._originals.get(step.step, step)
        if step.kind != "write" and told.state in (None, ActionState.APPLIED):
            return Outcome(result=told.result, error=told.error, left_out=told.left_out)
        fields = {name: getattr(told, name) for name in ("result", "error", "state", "target", "edited")}
        config = self._config
        fields["result"] = masked(config.policy, config.user, config.agent.name, step.tool, told.result)
        return Outcome(**fields, approvers=told.approvers, repeat=step.repeat)

    def _tracer(self) -> Tracer:
        said, sources = evidence_in(self._context.memory)
        said += self._said
        for step in (*self.steps, *self._context.thread_steps):
            if step.kind == "question":
                said.append(str(step.result.get("answer", "")) if isinstance(step.result, dict) else "")
            elif step.kind != "invalid" and (source := self._source(step)):
                sources.append(source)
        return Tracer(said, sources)

    def _source(self, step: Step) -> Source | None:
        result = step.error.message if step.error and step.kind == "read" and not step.state else step.result
        engine = self._config.engine
        return None if result is None else source_of(engine, step.step, step.tool, step.args, result)


def _has_same_outcome(recorded: Step, now: Step) -> bool:
    """Whether the recorded outcome holds now too. A cancellation came from the run's end, so it does not."""
    if recorded.state in (ActionState.CANCELLED, ActionState.SIMULATED):
        return False
    return recorded.decision is now.decision or (
        recorded.state is ActionState.APPLIED and not recorded.edited
    )
