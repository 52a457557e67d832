"""Turning a click into a use case, and its outcome into a reply."""

from dataclasses import dataclass, field

from blastwall.domain.requests import Edit, Remark, Undo
from blastwall.domain.validation import BadFields
from blastwall.domain.values import JsonObject
from blastwall.ledger.chat import MessageRow
from blastwall.service.access.caller import Caller
from blastwall.service.approvals import chat_decisions, edits, versions
from blastwall.service.recovery import follow_ups, undos
from blastwall.service.runs import lookups
from blastwall.slack import forms, wording
from blastwall.slack.cards import reference_to
from blastwall.slack.payloads import Click
from blastwall_client.errors import Stale
from blastwall_client.states import StopReason, UndoOutcome

_OUTDATED = ("already_decided", "stale_digest", "expired", "halted")
_UNDO_SECONDS = 60


@dataclass(frozen=True)
class Reply:
    text: str = ""
    """Empty if the message or the dialog says it all."""
    is_refusal: bool = False
    dialog: JsonObject | None = None
    """To show in place of the one that is open."""
    errors: dict[str, str] = field(default_factory=dict)
    """The refusal again, by the block id of each input that caused it."""


async def act(caller: Caller, click: Click, message: MessageRow) -> Reply:
    if click.verb == "undo":
        if click.form and click.shown:
            return await _undo(caller, click, message)
        return Reply(dialog=await _preview(caller, message))
    digests = await chat_decisions.digests_in(caller.engine, message, click.shown)
    try:
        return await _decide(caller, click, message, digests)
    except Stale as error:
        if error.code not in _OUTDATED or click.verb == "again":
            raise
        return Reply(wording.differences_in(await versions.compare(caller, digests)), is_refusal=True)


async def _decide(caller: Caller, click: Click, message: MessageRow, digests: dict[str, str]) -> Reply:
    if click.verb == "again":
        run = await follow_ups.propose_again(caller, list(digests), Remark())
        lines = (f"{wording.title_of(action)}: {wording.outcome_of(action)}" for action in run.actions)
        return Reply("\n".join(["Proposed again.", *lines]))
    if click.verb == "read":
        waiting = await chat_decisions.waiting(caller, "read", message)
        url = caller.engine.settings.link(f"/runs/{message.run_id}")
        return Reply(dialog=forms.reading_form(waiting, reference_to(message, waiting), url))
    if click.verb == "edit" and click.form:
        return await _edit(caller, click, message, *next(iter(digests.items())))
    if click.verb == "edit":
        action = (await chat_decisions.waiting(caller, "edit", message))[0]
        return Reply(dialog=forms.edit_form(action, reference_to(message, [action])))
    await chat_decisions.answer(caller, message, digests, approved=click.verb == "approve")
    return Reply()


async def _edit(caller: Caller, click: Click, message: MessageRow, action_id: str, digest: str) -> Reply:
    if (seen := await versions.args_seen(caller, action_id, digest)) is None:
        raise Stale("the write has changed since you saw it", code="stale_digest")
    try:
        args, note = forms.edited_args(seen, click.entered), click.entered.get(forms.NOTE) or None
        await edits.edit(caller, action_id, Edit(digest=digest, args=args, note=note, merge=True))
    except BadFields as error:
        errors = forms.errors_by_input(seen, error.fields)
        return Reply(wording.refusal_of(error), is_refusal=True, errors=errors)
    except Stale as error:
        if error.code != "edit_clash":
            raise
        # The form moves on to the present payload, or saving it could never succeed.
        action = (await versions.compare(caller, {action_id: digest}))[0].action
        form, text = forms.edit_form(action, reference_to(message, [action])), wording.refusal_of(error)
        typed = forms.carried_over(seen, action.args, click.entered)
        dialog = forms.with_typed(form, typed, f"{text} Save again to put yours in its place.")
        return Reply(text, is_refusal=True, dialog=dialog)
    return Reply()


async def _preview(caller: Caller, message: MessageRow) -> JsonObject:
    preview = await chat_decisions.preview_undo(caller, message)
    url = caller.engine.settings.link(f"/undo/{preview.id}")
    return forms.undo_form(preview, f"{message.id} {preview.id}", url)


async def _undo(caller: Caller, click: Click, message: MessageRow) -> Reply:
    started = await undos.undo(
        caller, Undo(preview=click.shown, reason=click.entered.get(forms.NOTE) or None)
    )
    run = await lookups.run(caller, started.id, _UNDO_SECONDS)
    if run.stop_reason is StopReason.STALE_PREVIEW:
        differing = (wording.undo_of(item) for item in run.undo if item.outcome is UndoOutcome.HELD_BACK)
        text = "\n".join(["Nothing was undone, as something has changed since the preview.", *differing])
        dialog = forms.with_typed(
            await _preview(caller, message), click.entered, f"{text}\n\nAs it stands now:"
        )
        return Reply(text, is_refusal=True, dialog=dialog)
    if run.status.is_open:
        text = "The undo is still going on. The message will show how it ends."
    else:
        missed = (wording.undo_of(item) for item in run.undo if item.outcome is not UndoOutcome.UNDONE)
        text = "\n".join([run.answer or "", *missed]).strip()
    return Reply(text, dialog=forms.message("Undo", text, caller.engine.settings.link(f"/runs/{run.id}")))
