"""Taking a click, finding the Blastwall user who made it, and seeing that they hear what came of it."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

import structlog
from slack_bolt.async_app import AsyncAck

from blastwall.domain.people import Person
from blastwall.domain.values import JsonObject
from blastwall.infra.logs import fault
from blastwall.ledger.chat import MessageRow
from blastwall.service.access.caller import Caller
from blastwall.service.approvals import chat_decisions
from blastwall.slack import forms, wording
from blastwall.slack.actions import Reply, act
from blastwall.slack.directory import Directory
from blastwall.slack.payloads import Click, click_of
from blastwall.slack.workspace import SlackError, Workspace, patiently
from blastwall.wiring import Installation
from blastwall_client.errors import BlastwallError, Unauthenticated

# Slack wants its answer within three seconds and does not send a click again. So the work is committed
# before the answer where it can be, and goes on after it where it cannot.
_ANSWER_SECONDS = 2
_ARRIVAL_SECONDS = 1  # For that answer to reach Slack, or it would replace the later outcome.
_STOP_SECONDS = 5
_ACTING_SECONDS, _TELLING_SECONDS = 120, 900  # How long a click outlasts a rate limit or an outage.
_SLOW_DIALOGS = {"undo": ("Undo", "Checking the record…"), "read": ("Request", "Fetching the request…")}
_KEPT = "Slack is not saying who you are just now. Your click is kept, and tried for up to two minutes."
_log = structlog.get_logger()
_T = TypeVar("_T")


class Clicks:
    def __init__(self, installation: Installation, workspace: Workspace, directory: Directory) -> None:
        self._engine, self._starter = installation.engine, installation.starter
        self._workspace, self._directory = workspace, directory
        self._tasks: set[asyncio.Task[Any]] = set()

    async def receive(self, body: JsonObject, ack: AsyncAck) -> None:
        click = click_of(body)
        if click.form is None:
            await asyncio.wait([self._start(self._press(click))], timeout=_ANSWER_SECONDS)
            await ack()
            return
        work = self._start(self._reply_to(click))
        await asyncio.wait([work], timeout=_ANSWER_SECONDS)
        if not work.done():  # The form stays open, so that what was typed outlives a late refusal.
            self._start(self._reply_late(click, click.form, work))
            await ack(
                response_action="update", view=forms.with_typed(click.form, click.entered, "Working on it…")
            )
        elif (reply := work.result()).errors:
            await ack(response_action="errors", errors=reply.errors)
        elif dialog := _dialog_after(click, click.form, reply):
            await ack(response_action="update", view=dialog)
        else:
            await ack()

    async def finish(self) -> None:
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_STOP_SECONDS)
        for task in self._tasks:
            task.cancel()

    def _start(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _press(self, click: Click) -> None:
        try:
            if waiting := _SLOW_DIALOGS.get(click.verb):  # A dialog must open within three seconds.
                view_id = await self._workspace.open_dialog(click.trigger, forms.message(*waiting))
                reply = await self._reply_to(click)
                await self._replace(view_id, reply.dialog or forms.message(waiting[0], reply.text))
            elif (reply := await self._reply_to(click)).dialog:
                await self._workspace.open_dialog(click.trigger, reply.dialog)
            elif reply.text:
                await self._whisper(click, reply.text)
        except SlackError as error:
            _log.warning("slack_dialog_not_shown", message=click.message_id, error=error.code)
            await self._whisper(click, "Slack did not show the dialog. Press the button again, or use Open.")

    async def _reply_late(self, click: Click, form: JsonObject, work: asyncio.Task[Reply]) -> None:
        await asyncio.sleep(_ARRIVAL_SECONDS)
        reply = await work
        done = forms.message(form["title"]["text"], "Approved." if click.verb == "approve" else "Saved.")
        with suppress(SlackError):
            if await self._replace(form["id"], _dialog_after(click, form, reply) or done):
                return
        typed = forms.typed_in(form, click.entered) if reply.is_refusal else []
        if reply.text:
            await self._whisper(click, "\n\n".join([reply.text, *["Your form held:"] * bool(typed), *typed]))

    async def _reply_to(self, click: Click) -> Reply:
        try:
            message = await chat_decisions.find(self._engine, click.message_id)
            caller = Caller(self._engine, self._starter, await self._user(click, message))
            return await act(caller, click, message)
        except SlackError as error:
            _log.warning("slack_click_dropped", message=click.message_id, error=error.code)
            why = (
                f"Nothing was done, as Slack did not say who you are ({error.code}). Try again, or use Open."
            )
        except BlastwallError as error:
            _log.info("slack_click_refused", message=click.message_id, error=error.code)
            why = wording.refusal_of(error)
        except Exception as error:  # noqa: BLE001 (the person is told, and the log has the place)
            _log.error("request_failed", **fault(error))
            why = "Something went wrong in Blastwall. Open the request to see how it stands."
        return Reply(why, is_refusal=True)

    async def _user(self, click: Click, message: MessageRow) -> Person:
        def say_it_is_kept() -> None:
            if click.form is None and click.verb in ("approve", "reject", "again"):
                self._start(self._whisper(click, _KEPT, seconds=0))

        try:
            return await patiently(
                lambda: self._directory.user_of(click.user), _ACTING_SECONDS, say_it_is_kept
            )
        except Unauthenticated as error:
            await chat_decisions.refuse(self._engine, message, click.verb, f"slack:{click.user}", error)
            raise

    async def _replace(self, view_id: str, dialog: JsonObject) -> bool:
        """False if they have closed it."""
        return await patiently(lambda: self._workspace.replace_dialog(view_id, dialog), _ACTING_SECONDS)

    async def _whisper(self, click: Click, text: str, seconds: float = _TELLING_SECONDS) -> None:
        """Beside the message, or directly if that cannot be done."""

        async def tell() -> None:
            try:
                if channel := (await chat_decisions.find(self._engine, click.message_id)).channel:
                    await self._workspace.whisper(channel, click.user, text)
                    return
            except BlastwallError as error:
                if isinstance(error, SlackError) and error.may_pass:
                    raise
            await self._workspace.whisper(await self._workspace.direct_channel(click.user), click.user, text)

        try:
            await patiently(tell, seconds)
        except SlackError as error:
            _log.warning("slack_reply_lost", message=click.message_id, error=error.code)


def _dialog_after(click: Click, form: JsonObject, reply: Reply) -> JsonObject | None:
    """None if the form has done its work, and can close."""
    return reply.dialog or (forms.with_typed(form, click.entered, reply.text) if reply.is_refusal else None)
