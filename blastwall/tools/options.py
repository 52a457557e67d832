"""What a tool declares about itself. Connectors extend these, so the config has the same keys as the code."""

from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    model_validator,
)

from blastwall.domain import limits
from blastwall.domain.durations import Rate, Seconds
from blastwall.domain.planning import Link

_TIER_1_CAP = 10

_Count = Annotated[int, Field(strict=True, ge=1)]
_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_RateText = Annotated[str, AfterValidator(lambda text: Rate.parse(text).text)]


class ToolOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    description: _Text | None = None
    """Tells the planner when to use the tool. The docstring, if not given."""
    cap: _Count | None = None
    """Calls per run."""
    timeout: Annotated[Seconds, Field(le=limits.CALL_SECONDS)] = 30
    """For each call of the tool's code. Too short a value turns slow writes into unknown ones."""
    phrasings: list[str] = []
    """Sentences with slots, for the rules planner."""
    links: dict[str, Link] = {}
    """For each slot that holds a name rather than a field's value: how to find the record."""
    trusted: list[str] = []
    """Fields of its result that nobody outside can write, so that they never count as prose. "*" for all."""
    untrusted: list[str] = []
    """Fields of its result that anybody can write, so that they count as prose however short."""


class ReadOptions(ToolOptions):
    egress: StrictBool = False
    """Its arguments leave the company, as in a web search."""


class WriteOptions(ToolOptions):
    tier: Literal[1, 2, 3]
    owner: _Text
    """The user or role that answers for the tool, and is told what it does."""
    on_misfire: _Text
    """What happens, and what to do, when the tool is used wrongly."""
    system: _Text | None = None
    """The outside system whose records its targets name. That of its toolkit, if not given."""
    batch_cap: _Count | None = None
    rate: _RateText | None = None
    """Per user, across runs."""
    total_rate: _RateText | None = None
    """Across all users."""
    honours_key: StrictBool | Seconds = False
    """The receiver drops a repeat of `ctx.key`: for ever, or for this long."""
    settle: Literal[0] | Seconds | None = None
    """No request lands later than this after its attempt's deadline. Too short a value makes duplicates."""
    expire_after: Seconds | None = None
    supervised: StrictBool = False
    """It starts under supervision, for each agent."""
    amount: str | None = None
    """The field that holds money, whose totals the policy's conditions then see."""
    negative_amounts: StrictBool = False
    """Its `amount` may be below zero. Otherwise such a call is refused, as it would pass any upper limit."""
    mergeable: StrictBool = False
    """Its `undo` sets exactly the fields in `ctx.before`, so an undo can restore some and keep the rest."""

    @property
    def run_cap(self) -> int:
        return self.cap or _TIER_1_CAP

    @model_validator(mode="after")
    def _check_tier(self) -> Self:
        needed = {1: [], 2: ["cap", "rate"], 3: ["cap"]}[self.tier]
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f"a tier-{self.tier} write must declare {' and '.join(missing)}")
        if self.batch_cap is not None and self.batch_cap <= self.run_cap:
            raise ValueError(f"batch_cap must be above cap ({self.run_cap})")
        return self
