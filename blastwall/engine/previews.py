"""Calling a tool's code that only reads: a read, a write's preview, and the state that it left."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from blastwall.domain.decimals import in_one_spelling
from blastwall.domain.redaction import holds_secret, redact_long
from blastwall.domain.targets import has_dot_segment
from blastwall.domain.value_types import types_of
from blastwall.domain.values import Json, JsonObject, as_json
from blastwall.domain.verdicts import Proposal
from blastwall.policies.resending import pause_after
from blastwall.tools import Context, Preview, Refused, RetryLater
from blastwall.tools.definitions import WriteTool
from blastwall.tools.running import Invocation, explain
from blastwall_client.verdicts import Notice

FAILED = "preview_failed"
"""The code of a preview that gave no answer, as against one that refused."""
_TRIES = 3
_LONGEST_PAUSE_SECONDS = 10.0


def longest_query(timeout: float) -> float:
    """The most seconds that `query` takes."""
    return _TRIES * timeout + (_TRIES - 1) * _LONGEST_PAUSE_SECONDS


async def query(call: Callable[[], Invocation], timeout: float, *, patient: bool = False) -> Any:
    """It is tried again after RetryLater, and if `patient` after any error."""
    for attempt in range(1, _TRIES):
        try:
            return await call().result(timeout)
        except Exception as error:
            if isinstance(error, Refused) or not (patient or isinstance(error, RetryLater)):
                raise
            await asyncio.sleep(min(pause_after(attempt, error), _LONGEST_PAUSE_SECONDS))
    return await call().result(timeout)


def unpreviewed(tool: WriteTool, payload: JsonObject) -> Proposal:
    plain = in_one_spelling(payload, tool.card.schema)
    draft = partial(Proposal, tool=tool.name, tier=tool.options.tier, types=tool.types_in(payload))
    return draft(args=payload, respelled=None if plain == payload else draft(args=plain).payload_id)


async def preview(
    tool: WriteTool, draft: Proposal, ctx: Context, *, patient: bool = False
) -> Proposal | Notice:
    """The draft with its preview, or why there is none."""
    try:
        seen = await query(
            partial(tool.call, "preview", draft.args, ctx), tool.options.timeout, patient=patient
        )
        if not isinstance(seen, Preview):
            raise TypeError(f"it returned {type(seen).__name__}, not a Preview")
        shown = seen.model_dump(exclude={"tier"})
        fields = as_json(shown, f"the preview of {tool.name}")
    except Refused as refusal:
        return Notice(code=refusal.code, message=explain(refusal))
    except Exception as error:  # noqa: BLE001 (nothing has been sent, so the write just fails)
        return Notice(code=FAILED, message=f"The preview of {tool.name} failed: {explain(error)}")
    if has_dot_segment(seen.target):
        return Notice(code="bad_target", message=f"The record's name {seen.target!r} has a . or .. in it.")
    if holds_secret([draft.args, fields]):
        message = "The write or its record holds a credential, which can be neither stored nor left out."
        return Notice(code="holds_credential", message=message)
    types = draft.types | {"attributes": types_of(shown["attributes"])}
    return draft.model_copy(update=fields | {"tier": max(draft.tier, seen.tier or 1), "types": types})


async def read_current(tool: WriteTool, payload: JsonObject, ctx: Context, receipt: JsonObject) -> Json:
    """The written state as it is now. Raises whatever the tool raises."""
    state = await query(
        lambda: tool.call("current", payload, ctx, dict(receipt)), tool.options.timeout, patient=True
    )
    return redact_long(as_json(state, f"the current state of {tool.name}"))
