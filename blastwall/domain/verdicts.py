"""What goes into the gate."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from blastwall.domain.people import Person
from blastwall.domain.values import JsonObject, fingerprint, overlay
from blastwall_client.states import NEVER_HAPPENED, UNSENT, ActionState
from blastwall_client.verdicts import Notice, Origin

IRREVERSIBLE = 3
"""The tier that always waits for a person."""
EGRESS = 0
"""The tier of a read that sends a doubtful value out, and so waits like a write."""
AUTHORSHIP = ("origins", "co_requesters", "editors")
"""The fields of a proposal that say where its values came from. A new preview of it keeps them."""


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Proposal(_Value):
    """One write, as an approver sees it."""

    tool: str
    tier: int
    args: JsonObject
    respelled: str | None = None
    """The payload's id, where its decimals are not in the spelling by which repeats are compared."""
    target: str | None = None
    """None until the write has been previewed."""
    also_reaches: list[str] = []
    before: JsonObject | None = None
    after: JsonObject | None = None
    attributes: JsonObject = {}
    types: JsonObject = {}
    """Of the decimals and times in `args` and `attributes`."""
    origins: list[Origin] = []
    totals: dict[str, str] = {}
    """Of the tool's `amount`, with this write: by run, target and day, as decimals."""
    co_requesters: list[str] = []
    """Those whose edit raised its amount or sent it elsewhere. For approving, each counts as a requester."""
    editors: list[str] = []
    """All who have edited it."""
    receipt_target: str | None = Field(default=None, exclude=True)
    """The record that its receipt named, if that is another."""

    @property
    def doubtful_values(self) -> list[Origin]:
        """The values that a person must confirm. A read can leak by its URL, so unseen ones count too."""
        kinds = ("prose", "unseen") if self.tier == EGRESS else ("prose",)
        return [origin for origin in self.origins if origin.kind in kinds]

    @property
    def depends_on_record(self) -> bool:
        """Whether its preview or its totals go stale when another write reaches the same record."""
        return self.before is not None or bool(self.attributes) or bool(self.totals)

    @property
    def digest(self) -> str:
        """What an approval binds."""
        return fingerprint([self.tool, self.tier, self.args, self.target, self.before, self.after])

    @property
    def payload_id(self) -> str:
        """Equal for a write and its repeats."""
        return self.respelled or fingerprint([self.tool, self.args])

    def on_top_of(self, earlier: "Proposal") -> "Proposal":
        """This write as it will be previewed once `earlier`, to the same record, has been applied."""
        if self.before is None or earlier.before is None or earlier.after is None:
            return self
        changed = {"before": self.before, "attributes": self.attributes}
        return self.model_copy(update={name: overlay(old, earlier.after) for name, old in changed.items()})


class RateUse(_Value):
    code: Literal["rate", "total_rate"]
    text: str
    limit: int
    used: int


class PastCall(_Value):
    tool: str
    args: JsonObject
    types: JsonObject = {}
    target: str | None = None
    applied: bool = False

    @staticmethod
    def counts(state: ActionState, *, is_earlier: bool) -> bool:
        """A later write that has not gone out does not: its own check will count this one."""
        is_out = state not in UNSENT and state != ActionState.SIMULATED
        return state not in NEVER_HAPPENED and (is_earlier or is_out)

    @classmethod
    def of_write(cls, write: Proposal, state: ActionState) -> "PastCall":
        applied = state in (ActionState.APPLIED, ActionState.SIMULATED)
        return cls(tool=write.tool, args=write.args, types=write.types, target=write.target, applied=applied)


class History(_Value):
    """What a run has done besides the write that is being judged, oldest first."""

    reads: list[PastCall] = []
    """Those that gave a result."""
    writes: list[PastCall] = []
    """Those that have gone out or may have, and earlier ones that still may."""


class Facts(_Value):
    """All that the gate knows besides the proposal and the policy."""

    requester: Person
    agent: str
    halted: str | None = None
    """Who halted writes and why, while the kill switch covers this tool."""
    supervised: bool = False
    suspect: bool = False
    """A person has rejected a call of this run that had a doubtful value."""
    again: bool = False
    """A person proposes a write again that was not done."""
    in_doubt: tuple[str, ...] = ()
    """The ids of earlier writes to this record whose outcome, or whose undo's, is unknown."""
    cap: int
    held: int = 0
    """Slots of the cap that the run's other actions hold."""
    batch: bool = False
    """Part of a turn that is over the cap and within the batch cap; `cap` is then the batch cap."""
    rates: list[RateUse] = []
    now: datetime | None = None
    history: History | None = Field(default=None, exclude=True)
    """Only if a rule needs it. It is not stored, as the run's trace already holds it."""


def error_of(state: ActionState, reasons: Sequence[Notice]) -> Notice:
    """What a planner is told of a write that did not happen, or may not have."""
    code = reasons[0].code if reasons else state.value
    return Notice(code=code, message=" ".join(reason.message for reason in reasons))
