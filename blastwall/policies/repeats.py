"""How a write stands to the earlier ones of its run. The engine and replay share these rules."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from blastwall.domain.values import agree
from blastwall.domain.verdicts import Proposal
from blastwall_client.states import TOUCHED, UNSETTLED, ActionState

NOT_IN_RECEIVER = UNSETTLED | {ActionState.SIMULATED}
"""The states of writes that count, although a preview does not show them."""

_BINDS_LATER_RUNS = TOUCHED | UNSETTLED | {ActionState.REJECTED}


@dataclass(frozen=True)
class EarlierWrite:
    step: int
    turn: int
    state: ActionState
    proposal: Proposal
    same_run: bool = True
    """Otherwise it is of a run that this one continues, or shares its caps with."""

    @property
    def is_update(self) -> bool:
        return self.proposal.before is not None and self.proposal.after is not None


def repeated(same_payload: Sequence[EarlierWrite]) -> EarlierWrite | None:
    """The write whose outcome a call gets in place of being sent, of those with its payload, oldest first."""
    binding = [write for write in same_payload if write.same_run or write.state in _BINDS_LATER_RUNS]
    if binding and binding[-1].state is ActionState.FAILED:
        # It may be tried again, unless a late answer has shown that an earlier try was done.
        binding = [write for write in binding if write.state in TOUCHED]
    return binding[-1] if binding else None


def overwrites(later: EarlierWrite, original: EarlierWrite) -> bool:
    """Of two writes to one record: whether the later sets a field of the original to another value."""
    return (
        original.is_update
        and later.step > original.step
        and agree(later.proposal.after, original.proposal.after) is False
    )


def is_overridden(original: EarlierWrite, on_its_record: Iterable[EarlierWrite]) -> bool:
    """Whether a write that no preview shows yet will have changed the record by then, as in A, B, A."""
    return (original.state in NOT_IN_RECEIVER or original.state is ActionState.APPLIED) and any(
        later.state in NOT_IN_RECEIVER and overwrites(later, original) for later in on_its_record
    )


def on_top_of_earlier(
    proposal: Proposal, step: int, turn: int, on_its_record: Iterable[EarlierWrite]
) -> Proposal:
    """The receiver shows neither the turn's earlier writes to this record nor a dry run's."""
    for earlier in on_its_record:
        is_ahead = earlier.turn == turn and earlier.step < step and earlier.state in UNSETTLED
        if is_ahead or earlier.state is ActionState.SIMULATED:
            proposal = proposal.on_top_of(earlier.proposal)
    return proposal
