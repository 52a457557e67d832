"""Turning a click into a use case, for the Blastwall user who made it."""

import asyncio
from contextlib import suppress

import structlog
from slack_bolt.async_app import AsyncAck

from blastwall.domain.requests import Edit
from blastwall.domain.values import JsonObject
from blastwall.infra.logs import fault
from blastwall.ledger.chat import MessageRow
from blastwall.service.access.caller import Caller
from blastwall.service.approvals import chat_decisions, edits
from blastwall.slack import blocks, forms
from blastwall.slack.directory import Directory
from blastwall.slack.payloads import Click, click_of
from blastwall.slack.workspace import SlackError, Workspace
from blastwall.wiring import Installation
from blastwall_client.errors import BlastwallError, Unauthenticated

# Slack wants its answer within three seconds and does not send a click again. So the work is committed
# before the answer where it can be, and goes on after it where it cannot.
_ANSWER_SECONDS = 2
_STOP_SECONDS = 5
_log = structlog.get_logger()


class Clicks:
    def __init__(self, installation: Installation, workspace: Workspace, directory: Directory) -> None:
        self._engine, self._driver = installation.engine, installation.starter
        self._workspace, self._directory = workspace, directory
        self._tasks: set[asyncio.Task[None]] = set()

    async def receive(self, body: JsonObject, ack: AsyncAck) -> None:
        click = click_of(body)
        refusal: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        if click.entered is None or click.verb != "edit":
            refusal.cancel()  # Only the edit form has a place to show one.
        task = asyncio.create_task(self._handle(click, refusal))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        await asyncio.wait([task], timeout=_ANSWER_SECONDS)
        refusal.cancel()
        if refusal.cancelled():
            await ack()
        else:  # The form stays open, with what was typed.
            await ack(response_action="errors", errors={forms.NOTE: blocks.escaped(refusal.result(), 500)})

    async def finish(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_STOP_SECONDS)
        for task in self._tasks:
            task.cancel()

    async def _handle(self, click: Click, refusal: asyncio.Future[str]) -> None:
        message = None
        try:
            message = await chat_decisions.find(self._engine, click.message_id)
            await self._act(await self._caller(click, message), click, message)
        except BlastwallError as error:
            _log.info("slack_click_refused", message=click.message_id, error=error.code)
            why = _sentence(error.message)
        except Exception as error:  # noqa: BLE001 (the person is told, and the log has the place)
            _log.error("request_failed", **fault(error))
            why = "Something went wrong in Blastwall. Open the request to see how it stands."
        else:
            return
        if not refusal.done():
            refusal.set_result(why)
            return
        with suppress(SlackError):
            channel = message and message.channel
            await self._workspace.whisper(
                channel or await self._workspace.direct_channel(click.user), click.user, why
            )

    async def _caller(self, click: Click, message: MessageRow) -> Caller:
        try:
            return Caller(self._engine, self._driver, await self._directory.user_of(click.user))
        except Unauthenticated as error:
            await chat_decisions.refuse(self._engine, message, click.verb, f"slack:{click.user}", error)
            raise

    async def _act(self, caller: Caller, click: Click, message: MessageRow) -> None:
        if click.verb == "edit":
            await self._edit(caller, click, message)
        elif click.verb != "undo":
            await chat_decisions.answer(caller, message, click.version, approved=click.verb == "approve")
        elif click.entered is None:
            await self._preview_undo(caller, click, message)
        else:
            await chat_decisions.undo(caller, message, dry_run=False)

    async def _edit(self, caller: Caller, click: Click, message: MessageRow) -> None:
        action = (await chat_decisions.shown(caller, "edit", message, click.version))[0]
        if click.entered is None:
            await self._workspace.open_dialog(click.trigger, forms.edit_form(action, click.reference))
            return
        args, note = forms.edited_args(action.args, click.entered), click.entered.get(forms.NOTE) or None
        await edits.edit(caller, action.id, Edit(digest=action.digest, args=args, note=note))

    async def _preview_undo(self, caller: Caller, click: Click, message: MessageRow) -> None:
        # A dialog must open within three seconds of the click, and the preview reads the outside system.
        view_id = await self._workspace.open_dialog(click.trigger, forms.undo_message("Checking the record…"))
        try:
            view = forms.undo_form(await chat_decisions.undo(caller, message, dry_run=True), click.reference)
        except BlastwallError as error:
            view = forms.undo_message(_sentence(error.message))
        with suppress(SlackError):  # They may have closed it.
            await self._workspace.replace_dialog(view_id, view)


def _sentence(message: str) -> str:
    return f"Refused: {message.rstrip('.')}."
