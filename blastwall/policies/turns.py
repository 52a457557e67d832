"""The rules for the calls of one turn, before and around the gate. The engine and replay share them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from decimal import Decimal

from blastwall.domain import limits
from blastwall.domain.people import Person
from blastwall.domain.planning import ASK, Call, ToolCard
from blastwall.domain.targets import canonical_name, read_target
from blastwall.domain.validation import suggest
from blastwall.domain.values import JsonObject, shorten
from blastwall.domain.verdicts import EGRESS, Facts, Proposal
from blastwall.tools.catalog import Catalog
from blastwall.tools.definitions import WriteTool
from blastwall_client.errors import InvalidInput
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Decision, Notice, Origin, Verdict


def objection(
    call: Call,
    catalog: Catalog,
    offered: Mapping[str, ToolCard],
    *,
    reads_made: Callable[[str], int],
    can_ask: bool,
    is_asking: bool,
) -> Notice | None:
    """Why a call is not even taken. `offered` has the agent's tools."""
    if (card := offered.get(call.tool)) is None:
        return unknown_tool(call.tool, offered)
    if card.builtin == ASK and (is_asking or not can_ask):
        why = "Ask one question at a time." if can_ask else "There is nobody to ask in this run."
        return Notice(code="cannot_ask", message=why)
    cap = None if card.writes else catalog.reads[call.tool].options.cap
    if cap is not None and reads_made(call.tool) >= cap:
        return Notice(code="cap", message=f"{call.tool} has reached its cap of {cap} for this run.")
    if card.builtin == ASK:  # A question is put at once, so its arguments are checked now.
        try:
            catalog.reads[call.tool].parse(call.args)
        except InvalidInput as error:
            return Notice(code=error.code, message=error.message)
    return None


def unknown_tool(name: str, offered: Collection[str]) -> Notice:
    message = f"There is no tool {shorten(name, limits.NAME_CHARS)!r}{suggest(name, offered)}."
    return Notice(code="unknown_tool", message=message)


def held_read(tool: str, args: JsonObject, origins: list[Origin]) -> Proposal | None:
    """A read that would send a doubtful value out waits for a person, like a write."""
    proposal = Proposal(tool=tool, tier=EGRESS, args=args, target=read_target(tool), origins=origins)
    return proposal if proposal.doubtful_values else None


def facts_of_read(requester: Person, agent: str) -> Facts:
    """No limit on writes applies to a held read."""
    return Facts(requester=requester, agent=agent, cap=1)


def batches(new_writes: Sequence[WriteTool], slots_held: Callable[[str], int]) -> set[str]:
    """The tools of which a turn asks for more than the cap, and no more than the batch cap."""
    counts, options = (
        Counter(tool.name for tool in new_writes),
        {tool.name: tool.options for tool in new_writes},
    )
    return {
        name
        for name, own in options.items()
        if own.batch_cap and own.run_cap < counts[name] <= own.batch_cap - slots_held(name)
    }


def cap_of(tool: WriteTool, *, batch: bool) -> int:
    return tool.options.batch_cap if batch and tool.options.batch_cap else tool.options.run_cap


def share_of_totals(amounts: Sequence[tuple[str, Decimal]], target: str) -> dict[str, Decimal]:
    """What a run's own writes, each given as target and amount, add to the totals of a write to `target`."""
    whole = sum((amount for _, amount in amounts), Decimal())
    on_target = (amount for other, amount in amounts if canonical_name(other) == canonical_name(target))
    return {"run": whole, "target": sum(on_target, Decimal()), "day": whole}


def with_totals(proposal: Proposal, amount: Decimal, spent: Mapping[str, Decimal]) -> Proposal:
    """`spent` is without this write: by run, target and day."""
    return proposal.model_copy(update={"totals": {key: f"{sum_ + amount:f}" for key, sum_ in spent.items()}})


def state_after_gate(verdict: Verdict, preview_failure: Notice | None, *, dry_run: bool) -> ActionState:
    """PROPOSED if the write may go on to be sent."""
    if preview_failure and not verdict.forbids:
        return ActionState.FAILED
    if verdict.decision is Decision.DENY:
        return ActionState.DENIED
    if dry_run:
        return ActionState.SIMULATED
    return ActionState.AWAITING if verdict.decision is Decision.CONFIRM else ActionState.PROPOSED


def makes_suspect(rejected: Iterable[Proposal]) -> bool:
    """After the rejection of a call that outside text may have steered, each later write is confirmed."""
    return any(proposal.doubtful_values for proposal in rejected)
