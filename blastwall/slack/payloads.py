"""What Slack sends when somebody presses a button or submits a dialog."""

import re
from dataclasses import dataclass, field
from typing import Literal, cast, get_args

from blastwall.domain.values import Json, JsonObject
from blastwall_client.errors import InvalidInput

Verb = Literal["approve", "reject", "edit", "read", "again", "undo"]
VERBS = get_args(Verb)

_REFERENCE = re.compile(r"(msg_[0-9a-f]{1,64})(?: (run_[0-9a-f]{1,64}|[0-9a-f]{64}(?: [0-9a-f.]+)?))?")


@dataclass(frozen=True, kw_only=True)
class Click:
    verb: Verb
    user: str
    """Slack's id."""
    message_id: str
    shown: str
    """What they had before them: the version of the message's writes, or the id of an undo's preview."""
    trigger: str
    form: JsonObject | None = field(repr=False)
    """The dialog that was submitted. None for a button."""
    entered: dict[str, str] = field(repr=False)
    """Its inputs, by block id."""


def click_of(body: Json) -> Click:
    try:
        if body["type"] == "view_submission":
            view = body["view"]
            verb, reference = view["callback_id"], view["private_metadata"]
            inputs = view.get("state", {}).get("values", {})
            entered = {block: str(held["value"].get("value") or "") for block, held in inputs.items()}
        else:
            verb, reference = body["actions"][0]["action_id"], body["actions"][0]["value"]
            view, entered = None, {}
        user, named = body["user"]["id"], _REFERENCE.fullmatch(reference)
        if named and verb in VERBS and re.fullmatch(r"[A-Z0-9]{1,32}", user):
            return Click(
                verb=cast(Verb, verb),
                user=user,
                message_id=named[1],
                shown=named[2] or "",
                trigger=str(body.get("trigger_id", "")),
                form=view,
                entered=entered,
            )
    except (LookupError, TypeError, AttributeError):
        pass
    raise InvalidInput("payload: it is no click on a message of Blastwall's")
