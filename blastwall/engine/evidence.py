"""Gathering what a run was told and has read, to trace a call's values to it."""

from collections.abc import Sequence

from blastwall.domain.memory import Pin
from blastwall.domain.planning import PAYLOAD_TOOL
from blastwall.domain.values import Json, JsonObject
from blastwall.engine.engine import Engine
from blastwall.ledger import memory, runs, search, transcript
from blastwall.ledger.rows import RunRow, StepKind, StepRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.provenance import MEMORY, Source, Tracer

_ADD_EVIDENCE = ["read", "write_applied", "question_answered"]


def tracer_for(engine: Engine, tx: Transaction, run: RunRow) -> Tracer:
    """Of the run and its thread, since an earlier answer can carry a value on.

    A worker remembers it, and adds only what is new. Otherwise a long run would take quadratic time.
    """
    behind = search.runs_behind(tx, run)
    key = (run.id, *((each.id, each.event_seq) for each in behind))
    if known := engine.tracers.get(key):
        seq, tracer = known
        tracer = _extended(
            engine, tx, tracer, runs.steps_since(tx, run.id, seq, run.event_seq, _ADD_EVIDENCE)
        )
    else:
        tracer = Tracer(*evidence_in(memory.given_to(tx, run)))
        tx.preload(each.request for each in (run, *behind))
        for each in (run, *behind):
            said = [str(tx.read_content(each.request).get(name) or "") for name in ("task", "note")]
            steps = runs.steps_since(tx, each.id, 0, each.event_seq, _ADD_EVIDENCE)
            tracer = _extended(engine, tx, tracer.extended(said, []), steps)
    if not known or known[0] < run.event_seq:
        engine.tracers.put(key, (run.event_seq, tracer), tracer.size)
    return tracer


def evidence_in(pins: Sequence[Pin]) -> tuple[list[str], list[Source]]:
    """What the person has put into the memory, and what prose has, however long ago that was read."""
    doubtful = [text for pin in pins if pin.doubtful for text in (pin.name, pin.value, pin.key or "")]
    prose = Source(step=0, tool=MEMORY, args={}, result=doubtful, untrusted=["*"])
    return [pin.value for pin in pins if pin.by_person], [prose] if doubtful else []


def with_doubts(tracer: Tracer, pins: Sequence[Pin]) -> list[Pin]:
    """The agent's question may repeat any part of what it has read, so any prose casts doubt on it."""

    def is_doubtful(pin: Pin) -> bool:
        if pin.kind == "answer":
            return tracer.has_prose
        # A document's key and name are the library's own.
        held = {} if pin.document or pin.kind != "subject" else {"name": pin.value, "id": pin.key}
        return any(origin.kind in ("prose", "unseen") for origin in tracer.origins(held, {}))

    return [pin.model_copy(update={"doubtful": pin.doubtful or is_doubtful(pin)}) for pin in pins]


def _extended(engine: Engine, tx: Transaction, tracer: Tracer, steps: Sequence[StepRow]) -> Tracer:
    actions = runs.actions_behind(tx, [step for step in steps if step.kind is StepKind.WRITE])
    contents = [content for step in steps for content in (step.call, step.outcome)]
    tx.preload([*contents, *(action.outcome for action in actions.values())])
    said, sources = [], []
    for step in steps:
        action = actions.get(step.action_id or "")
        outcome = tx.read_content(action.outcome if action else step.outcome)
        result = outcome.get("result", outcome.get("receipt", outcome.get("error", {}).get("message")))
        if step.kind is StepKind.QUESTION:
            said.append(outcome.get("result", {}).get("answer", ""))
        elif result is not None and step.kind is not StepKind.INVALID:
            sources.append(source_of(engine, step.step, step.tool, transcript.call_of(tx, step).args, result))
    return tracer.extended(said, sources)


def source_of(engine: Engine, step: int, name: str, args: JsonObject, result: Json) -> Source:
    """With the fields that its tool or its trigger marks today."""
    tool = engine.catalog.reads.get(name) or engine.catalog.writes.get(name)
    trusted, untrusted = (tool.options.trusted, tool.options.untrusted) if tool else ([], [])
    if is_payload := name == PAYLOAD_TOOL and not tool and isinstance(result, dict):
        trigger = engine.settings.triggers.get(str(result.get("trigger")), {})
        own = ["*"] if trigger.get("type") == "schedule" else []
        trusted, untrusted = trigger.get("trusted", own), trigger.get("untrusted", [])
    marks = {"trusted": trusted, "untrusted": untrusted}
    is_read = name not in engine.catalog.writes
    return Source(
        step=step, tool=name, args=args, result=result, from_outside=is_payload, is_read=is_read, **marks
    )
