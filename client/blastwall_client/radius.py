"""The blast radius: the most that an agent could do with nobody asked."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel


class Bound(BaseModel):
    writes: int | None
    """None if nothing bounds them."""
    money: Decimal | None
    """None if nothing bounds it."""
    under: bool = False
    """The money stays below that sum, as with `args.amount < 100`."""

    @classmethod
    def sum_of(cls, bounds: Sequence["Bound"]) -> "Bound":
        writes = [each.writes for each in bounds if each.writes is not None]
        money = [each.money for each in bounds if each.money is not None]
        is_bounded = len(money) == len(bounds)
        return cls(
            writes=sum(writes) if len(writes) == len(bounds) else None,
            money=sum(money, Decimal()) if is_bounded else None,
            under=is_bounded and any(each.under for each in bounds),
        )

    @property
    def money_in_words(self) -> str:
        if self.money is None:
            return "unbounded money"
        return f"{'under ' if self.under else ''}{self.money:,f} in money"

    def __str__(self) -> str:
        count = "unbounded" if self.writes is None else f"{self.writes:,}"
        writes = f"{count} write{'' if self.writes == 1 else 's'}"
        return writes if self.money == 0 else f"{writes} and {self.money_in_words}"


class Caveat(BaseModel):
    """What a line says that the bound leaves out, in the agent's favour."""

    line: int
    text: str
    """Such as "if owner == user", "unless from_prose" or "except order/vip*"."""


class Records(BaseModel):
    patterns: list[str]
    """A record's name matches all of them."""
    lines: list[int]
    """The allows that open them."""
    each: Bound
    """For one write."""
    caveats: list[Caveat]

    def __str__(self) -> str:
        names = "any record" if self.patterns == ["*"] else " that is also ".join(self.patterns)
        each = [] if self.each.money == 0 else [f"{self.each.money_in_words} a write"]
        return ", ".join([names, *each, *(caveat.text for caveat in self.caveats)])


class Unbounded(BaseModel):
    """With what would bound it. The figure in that is only an example."""

    what: Literal["writes", "money"]
    line: str | None = None
    """To add to the policy."""
    option: str | None = None
    """To add to the tool's declaration."""


class ToolRadius(BaseModel):
    tool: str
    supervised: bool
    """It starts under supervision. An admin can lift that, so the bounds do not count on it."""
    records: list[Records]
    run: Bound
    day: Bound
    unbounded: list[Unbounded]

    def __str__(self) -> str:
        return f"{self.run} in a run; {self.day} in a day"


class Radius(BaseModel):
    user: str
    """A name, or a role, which stands for somebody who has just that role from signing in."""
    agent: str
    run: Bound
    day: Bound
    tools: list[ToolRadius]
    """Those that may write unasked."""


class RadiusChange(BaseModel):
    users: list[str]
    agent: str
    tool: str
    now: ToolRadius | None
    """None if it makes no write unasked."""
    then: ToolRadius | None
