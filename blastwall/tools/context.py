"""What Blastwall tells a tool. None of it comes from the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from blastwall.domain.redaction import redact_long
from blastwall.domain.values import JsonObject, as_json, same_field
from blastwall.tools.signals import Conflict, Refused


@dataclass(frozen=True, kw_only=True)
class Credential:
    """A way to act as the person in one outside system."""

    kind: Literal["oauth", "token", "impersonate", "shared"]
    secret: str = field(repr=False)
    """Their own token. For `impersonate`, the key that may act as them; for `shared`, the account's."""
    subject: str | None = None
    """The person's id in that system, from the directory. For `impersonate` it is always set."""


def _no_credential(name: str) -> Credential:
    raise Refused(f"There is no credential {name!r} here.")


@dataclass(frozen=True, kw_only=True)
class Context:
    user: str
    """The person whom the call acts for: the requester, or in an undo whoever asked for it."""
    run_id: str
    key: str
    """The same for every attempt at one call, and for no other call. An undo has a key of its own."""
    before: JsonObject | None = None
    """From the preview that passed the gate."""
    after: JsonObject | None = None
    directory: JsonObject = field(default_factory=dict)
    """The user's directory fields, such as `email` and `team`."""
    roles: Sequence[str] = ()
    """In a read: the user's roles in the present policy, such as "role:legal"."""
    agent: str = "default"
    collections: Sequence[str] | None = None
    """In a read: the agent's collections of documents; None for all."""
    thread: str | None = None
    force: bool = False
    """In `undo`: a person has seen the conflict, and wants the old state back regardless."""
    seen: JsonObject | None = None
    """With `force`: what `current` has just shown, and may be overwritten. None if it could not be read."""
    credential: Callable[[str], Credential] = field(default=_no_credential, repr=False, compare=False)
    """The user's own, by its name in the config, or Refused with a link to connect. A refresh blocks."""

    def check_as_seen(self, record: JsonObject) -> None:
        """Raise Conflict if force would overwrite what nobody saw. `record` is in the form of `current`."""
        if self.seen is None:
            return
        now = redact_long(as_json(record, "the record"))
        names = now.keys() & self.seen.keys() if self.seen else now.keys()
        if changed := sorted(name for name in names if not same_field(name, now, self.seen)):
            raise Conflict(f"Someone has just changed {', '.join(changed[:10])}. Their change stays.")


class WatchedContext(Context):
    """For a read. What a tool returns after looking at who is asking may be for that person alone."""

    def __getattribute__(self, name: str) -> Any:
        if name in ("user", "roles", "directory", "thread"):
            object.__setattr__(self, "is_personal", True)
        return super().__getattribute__(name)

    is_personal = False
