"""What Slack sends when somebody presses a button or submits a dialog."""

import re
from dataclasses import dataclass, field
from typing import Literal, cast, get_args

from blastwall.domain.values import Json
from blastwall_client.errors import InvalidInput

Verb = Literal["approve", "reject", "edit", "undo"]
VERBS = get_args(Verb)

_REFERENCE = re.compile(r"(msg_[0-9a-f]{1,64})(?: ([0-9a-f]{64}))?")


@dataclass(frozen=True, kw_only=True)
class Click:
    verb: Verb
    user: str
    """Slack's id."""
    reference: str
    """The button's value, which a dialog carries on."""
    message_id: str
    version: str
    trigger: str
    entered: dict[str, str] | None = field(repr=False)
    """A submitted dialog's inputs, by block id. None for a button."""


def click_of(body: Json) -> Click:
    try:
        if body["type"] == "view_submission":
            view = body["view"]
            verb, reference = view["callback_id"], view["private_metadata"]
            inputs = view.get("state", {}).get("values", {})
            entered = {block: str(held["value"].get("value") or "") for block, held in inputs.items()}
        else:
            verb, reference, entered = body["actions"][0]["action_id"], body["actions"][0]["value"], None
        user, named = body["user"]["id"], _REFERENCE.fullmatch(reference)
        if named and verb in VERBS and re.fullmatch(r"[A-Z0-9]{1,32}", user):
            return Click(
                verb=cast(Verb, verb),
                user=user,
                reference=reference,
                message_id=named[1],
                version=named[2] or "",
                trigger=str(body.get("trigger_id", "")),
                entered=entered,
            )
    except (LookupError, TypeError, AttributeError):
        pass
    raise InvalidInput("payload: it is no click on a message of Blastwall's")
