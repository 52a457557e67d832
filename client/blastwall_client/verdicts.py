"""What the gate says about a call, and why."""

from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, computed_field


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Notice(_Value):
    """A reason, a warning or an error."""

    code: str
    message: str


class Origin(_Value):
    """Where one steering value of a call was found."""

    field: str
    value: str
    kind: Literal["request", "field", "prose", "model", "unseen"]
    """`prose`: only in text that somebody else wrote. `model`: nowhere, so the planner made it up.

    `unseen`: an address that is found nowhere, in a run that has read prose. It may be re-encoded from that.
    """
    step: int | None = None
    tool: str | None = None
    looked_up_in: int | None = None
    """The step of a read that the agent gave this value to. Its result is no evidence for the value."""
    looked_up_with: str | None = None


class Decision(StrEnum):
    ALLOW = "allow"
    CONFIRM = "confirm"
    DENY = "deny"


class Check(_Value):
    """One of a write's three checks, or one of a read's, with the rule that decided it."""

    name: Literal["tool", "object", "unasked", "rows", "mask"]
    passed: bool
    message: str
    line: int | None = None
    rule: str | None = None


class Quorum(_Value):
    """A write needs `count` different approvers who hold `role`, which may be "*" for any."""

    role: str
    count: int
    line: int
    reason: str | None = None

    @property
    def source(self) -> str:
        return "any approver" if self.role == "*" else self.role

    @property
    def need(self) -> str:
        approvals = "one approval" if self.count == 1 else f"{self.count} approvals"
        return approvals if self.role == "*" else f"{approvals} from {self.role}"


class Progress(Quorum):
    """A quorum, with those who count towards it so far."""

    approvers: list[str]

    @property
    def missing(self) -> int:
        return max(self.count - len(self.approvers), 0)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def text(self) -> str:
        """Such as "1 of 2 from role:finance: lee"."""
        so_far = f"{self.count - self.missing} of {self.count} from {self.source}"
        return f"{so_far}: {', '.join(self.approvers)}" if self.approvers else so_far


class Verdict(_Value):
    decision: Decision
    reasons: list[Notice]
    warnings: list[Notice] = []
    checks: list[Check]
    quorums: list[Quorum] = []
    roles: list[str]
    """The requester's roles at the time."""

    @property
    def forbids(self) -> bool:
        """Whether the policy refuses the tool or the object, as against a limit refusing the write."""
        return any(not check.passed and check.name != "unasked" for check in self.checks)

    @property
    def lacks_preview(self) -> bool:
        """Whether the write is denied only because it has no preview to judge."""
        return self.reasons[0].code == "not_previewed"
