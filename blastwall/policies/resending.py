"""When a write or an undo may be sent again. Nothing is sent again blindly."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from blastwall.domain.attempts import Attempts
from blastwall.tools import RetryLater
from blastwall.tools.options import WriteOptions

MOST_ATTEMPTS = 5
_MOST_SETBACKS = 5
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_DEFERRAL_SECONDS = 300
_DEFERRAL_GROWTH = 1.25
_SAFE_SHARE = 0.9
"""Of the time for which a receiver remembers keys. The rest is a margin for its clock and ours."""


@dataclass(frozen=True, kw_only=True)
class Miss:
    """A look for the request in its receiver that did not find it."""

    at: datetime
    """When the look began."""
    possible: bool
    """The tool has some way to look."""
    conclusive: bool
    """That way finds whatever has landed."""
    failure: str | None = None
    """Why the look gave no answer."""
    objection: str | None = None
    """Why the request must not be sent again, even with its key."""


@dataclass(frozen=True)
class SendAgain:
    pass


@dataclass(frozen=True)
class LookAgain:
    at: datetime
    is_setback: bool = False


@dataclass(frozen=True)
class GiveUp:
    why: str


def after_miss(
    sent: Attempts, options: WriteOptions, miss: Miss, now: datetime
) -> SendAgain | LookAgain | GiveUp:
    """For a request that may have been done, and has no attempt under way."""
    may_send = sent.attempts < MOST_ATTEMPTS and not sent.refused and not miss.objection
    if may_send and key_is_remembered(options, sent.sent_at, now):
        return SendAgain()
    if miss.failure and sent.setbacks + 1 < _MOST_SETBACKS:
        return LookAgain(now + timedelta(seconds=pause_after(sent.setbacks + 1)), is_setback=True)
    if miss.failure:
        return GiveUp(f"Looking for it failed: {miss.failure}")
    if miss.objection:
        return GiveUp(miss.objection)
    if not miss.possible or options.settle is None:
        return GiveUp("It was not found, but may yet land." if miss.possible else "It cannot be looked up.")
    if sent.lands_by and miss.at < sent.lands_by:
        return LookAgain(next_look(sent, miss, sent.lands_by, now))
    if not miss.conclusive:
        return GiveUp("The record does not show it, which does not prove that it was not done.")
    return SendAgain() if may_send else GiveUp("It was not found, and sending it again did not help.")


def next_look(sent: Attempts, miss: Miss, until: datetime, now: datetime) -> datetime:
    """Wait for `until`, looking meanwhile if the tool can, less often as time goes by."""
    pause = max(timedelta(seconds=1), (now - (sent.sent_at or until)) / 4)
    return min(until, now + pause) if miss.possible else until


def key_is_remembered(options: WriteOptions, first_sent: datetime | None, now: datetime) -> bool:
    """Whether a request that starts now will land while the receiver still knows the first one's key."""
    if isinstance(options.honours_key, bool) or first_sent is None:
        return options.honours_key is True
    lands_after = (now - first_sent).total_seconds() + options.timeout + (options.settle or 0)
    return lands_after < options.honours_key * _SAFE_SHARE


def next_try(deferrals: int, asked_for: float | None, now: datetime, expiry: datetime) -> datetime | None:
    """For an approved write that was certainly not taken. None if the receiver asks to wait past its expiry.

    The pause grows slowly, so that the write goes out soon after an outage ends.
    """
    asked_for = asked_for if asked_for and asked_for > 0 else 0
    if asked_for and asked_for >= (expiry - now).total_seconds():
        return None
    own = min(_FIRST_PAUSE_SECONDS * _DEFERRAL_GROWTH ** min(deferrals, 100), _LONGEST_DEFERRAL_SECONDS)
    return now + timedelta(seconds=max(own, asked_for))


def pause_after(attempts: int, error: BaseException | None = None) -> float:
    """Seconds: what the receiver asked for, or else twice as long each time."""
    if isinstance(error, RetryLater) and error.seconds is not None and error.seconds >= 0:
        return error.seconds
    return _FIRST_PAUSE_SECONDS * 2.0 ** (attempts - 1)
