"""How every step of the rules planner declines to guess."""

from collections.abc import Sequence

from blastwall.domain.memory import Pin
from blastwall.domain.values import shorten
from blastwall_client.errors import BlastwallError


class Unsure(BlastwallError):
    """The task has no single safe reading. The message is a sentence for the person who asked."""

    code = "unsure"
    pins: Sequence[Pin] = ()
    """What it suggests, for the next request to accept."""


def quote(text: str) -> str:
    return f"“{shorten(' '.join(text[:500].split()), 120)}”"
