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
    """Tells the planner when to use the tool. If not given, it is the docstring or the connector's own."""
    cap: _Count | None = None
    """The most calls in one run. Tiers 2 and 3 must have one. It is 10 at tier 1, and a read has none."""
    timeout: Annotated[Seconds, Field(le=limits.CALL_SECONDS)] = 30
    """The most time for one call. Too short a value turns slow writes into unknown ones."""
    phrasings: list[str] = []
    """Sentences with slots, such as "mark {customer} as {status}", for the rules planner."""
    links: dict[str, Link] = {}
    """For each slot that holds a name, how to find the record: `read`, `into`, `arg`, `label` and `key`."""
    trusted: list[str] = []
    """Fields of its result that nobody outside can write, so that they never count as prose. "*" for all."""
    untrusted: list[str] = []
    """Fields of its result that anybody can write, so that they count as prose however short."""


class ReadOptions(ToolOptions):
    egress: StrictBool = False
    """Its arguments leave the company, as in a web search."""


class WriteOptions(ToolOptions):
    tier: Literal[1, 2, 3]
    """1 can be undone without trace, and 2 with effort. 3 cannot, so a person confirms every call."""
    owner: _Text
    """The user or role that answers for the tool, and is told what it does."""
    on_misfire: _Text
    """What happens, and what to do, when the tool is used wrongly."""
    system: _Text | None = None
    """The outside system whose records its targets name. That of its toolkit, if not given."""
    batch_cap: _Count | None = None
    """A turn that asks for more than `cap` calls, but at most this many, becomes one confirmation."""
    rate: _RateText | None = None
    """The most calls for one user across runs, such as "60/hour". Tier 2 must have one."""
    total_rate: _RateText | None = None
    """The most calls across all users, such as "500/day"."""
    honours_key: StrictBool | Seconds = False
    """The receiver drops a repeat of the write's key: for ever if true, or else for this long."""
    settle: Literal[0] | Seconds | None = None
    """No request lands later than this after its attempt's deadline. Too short a value makes duplicates."""
    expire_after: Seconds | None = None
    """How long a request for approval stands. That of `[approvals]`, if not given."""
    supervised: StrictBool = False
    """It starts under supervision for each agent, so a person confirms every call until it is promoted."""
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
