"""People, as the gate sees them."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

from blastwall.domain import limits
from blastwall.domain.values import JsonObject

ROLE_PREFIX = "role:"
SYSTEM = "blastwall"
"""The actor of events that no person caused."""


class Person(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    fields: JsonObject = {}
    """From the directory: email, team, manager, ids. A field that is not set is absent."""
    roles: tuple[str, ...] = ()
    """Those that the sign-in provider gave. The policy's `g` lines add to them."""
    erased: tuple[str, ...] = ()
    """The names of fields lost to an erasure, or by leaving [users]. No condition on those is decided."""


def is_role(name: str) -> bool:
    return name.lower().startswith(ROLE_PREFIX)


def check_user_name(name: str) -> str:
    if is_role(name):
        raise ValueError(f"a user's name cannot begin with {ROLE_PREFIX!r}")
    if name.lower() == SYSTEM:
        raise ValueError(f"the name {SYSTEM!r} stands for Blastwall itself in the trace")
    if (
        not 0 < len(name) <= limits.NAME_CHARS
        or name != name.strip()
        or not name.isprintable()
        or "*" in name
    ):
        raise ValueError(
            f"a user's name has 1 to {limits.NAME_CHARS} printable characters, no '*' and no outer spaces"
        )
    return name


UserName = Annotated[str, AfterValidator(check_user_name)]
