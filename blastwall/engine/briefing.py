"""What a planner is shown. It is built anew for each turn, so a revoked right holds at once."""

from collections.abc import Sequence
from dataclasses import replace

from blastwall.domain.planning import ASK, REVOKED, Briefing, Exchange, Outcome, Turn
from blastwall.domain.readers import Reader
from blastwall.engine.context import StepContext
from blastwall.engine.engine import Engine
from blastwall.engine.memory import Recall, thread_of_uploads
from blastwall.engine.questions import can_ask
from blastwall.ledger import runs, transcript
from blastwall.ledger.transaction import Transaction
from blastwall.policies.reads import masked
from blastwall_client.verdicts import Notice

_REVOKED = Notice(code=REVOKED, message="Some of what this returned may no longer be read. Ask again.")


def brief(engine: Engine, tx: Transaction, context: StepContext) -> Briefing:
    run, agent = context.run, engine.agents.get(context.run.agent)
    reader = engine.reader(context.policy, context.user, run.agent, thread_of_uploads(tx, run))
    recall = Recall(engine, tx, context.policy, context.user, reader)
    offered = engine.documents.offered_tools(tx, reader) | ({ASK} if can_ask(run) else set())
    cards, turns = engine.tools_of(run.agent).values(), transcript.turns_of(tx, run)
    turns = _with_masked_receipts(context, turns) if context.policy.masks else turns
    builtins = {card.name for card in cards if card.builtin}
    # A document tool that the run has used stays on offer, even if the documents have gone since.
    used = {made.call.tool for turn in turns for made in turn.exchanges} - {ASK}
    seconds_left = run.seconds_left(context.now)
    return Briefing(
        task=runs.task_of(tx, run),
        user=run.requester,
        instructions=agent.instructions if agent else "",
        tools=[card for card in cards if card.builtin in (None, *offered) or card.name in used],
        turns=_still_readable(engine, tx, reader, turns, builtins) if used & builtins else turns,
        in_thread=run.thread is not None,
        memory=recall.given_to(run),
        previous=recall.before(run),
        note=tx.read_content(run.request).get("note"),
        turns_left=run.terms["turns"] - run.turns,
        seconds_spent=run.clock_spent if seconds_left is None else run.terms["seconds"] - seconds_left,
    )


def _with_masked_receipts(context: StepContext, turns: Sequence[Turn]) -> list[Turn]:
    """The ledger keeps a receipt whole, since an undo needs it."""

    def told(made: Exchange) -> Exchange:
        if made.outcome.state is None:
            return made
        receipt = masked(context.policy, context.user, context.run.agent, made.call.tool, made.outcome.result)
        return replace(made, outcome=replace(made.outcome, result=receipt))

    return [replace(turn, exchanges=[told(made) for made in turn.exchanges]) for turn in turns]


def _still_readable(
    engine: Engine, tx: Transaction, reader: Reader, turns: Sequence[Turn], builtins: set[str]
) -> list[Turn]:
    def ids_in(made: Exchange) -> set[str]:
        result = made.outcome.result if made.call.tool in builtins else None
        return {item["id"] for item in (result or {}).get("items", [])}

    ids = {each for turn in turns for made in turn.exchanges for each in ids_in(made)}
    lost = engine.documents.unreadable(tx, reader, ids)

    def checked(made: Exchange) -> Exchange:
        # A count names no document, so a lost role alone withholds it.
        is_stale = ids_in(made) & lost or set(made.outcome.roles) - set(reader.roles)
        return replace(made, outcome=Outcome(error=_REVOKED)) if is_stale else made

    return [replace(turn, exchanges=[checked(made) for made in turn.exchanges]) for turn in turns]


def sources_of(briefing: Briefing) -> list[str]:
    """The documents that an answer may draw on, cited or not, and the roles by which it read them."""
    builtins = {card.name for card in briefing.tools if card.builtin}
    results = (m.outcome.result for turn in briefing.turns for m in turn.exchanges if m.call.tool in builtins)
    ids = [item["id"] for result in results for item in (result or {}).get("items", [])]
    roles = {role for turn in briefing.turns for made in turn.exchanges for role in made.outcome.roles}
    remembered = {source for pin in briefing.memory for source in pin.sources or ()}
    if previous := briefing.previous:  # An answer can repeat the last one, which may repeat the one before.
        ids += [citation.id for citation in previous.citations]
        remembered.update(previous.sources)
    return sorted({each.partition(":")[0] for each in ids} | roles | remembered)
