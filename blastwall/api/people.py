"""The routes of what concerns a person: threads, hand-offs, their load and their connections."""

from typing import Annotated

from fastapi import Header, Query
from sse_starlette import EventSourceResponse
from starlette.responses import Response

from blastwall.api.events import event_stream
from blastwall.api.routing import FileName, PersonOrAgent, SignedIn, ThreadName, v1_router
from blastwall.domain import requests
from blastwall.service.access import connections
from blastwall.service.approvals import fatigue
from blastwall.service.recovery import attention, hand_offs
from blastwall.service.runs import memory, threads, uploads
from blastwall_client.views import (
    ApproverLoad,
    Attention,
    Connection,
    Memory,
    Page,
    Run,
    Settlement,
    Thread,
    ToolDay,
    Upload,
)

router = v1_router()
_InThread = Annotated[requests.Name | None, Query(description="One of your threads. All, if not given.")]
_Span = Annotated[requests.Span, Query()]


_EVENT = {"type": "object", "properties": {name: {"type": "string"} for name in ("event", "id", "data")}}
_STREAM = {"content": {"text/event-stream": {"schema": _EVENT}}}


@router.get("/runs/{run_id}/events", response_class=Response, responses={200: _STREAM})
async def follow_run(
    caller: PersonOrAgent,
    run_id: str,
    after: Annotated[int, Query(ge=0, lt=2**31, description="Begin after the event with this `seq`.")] = 0,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31, description="The same as `after`.")] = 0,
    partial: Annotated[bool, Query(description="Also send `partial` events.")] = False,
) -> EventSourceResponse:
    """Follow a run as server-sent events: `trace` for each event of the trace, and `status`.

    The stream ends with the run or after five minutes, and can be resumed. A comment every 15 seconds keeps
    proxies from closing it.

    With `partial`, the requester also gets `partial` events: the unchecked text that the model is writing.
    """
    return await event_stream(caller, run_id, max(after, last_event_id), partial=partial)


@router.post("/runs/{run_id}/answer")
async def answer_question(caller: SignedIn, run_id: str, request: requests.Answer) -> Run:
    """Answer the question that the agent has asked."""
    return await threads.answer(caller, run_id, request)


@router.post("/runs/{run_id}/continue")
async def continue_run(caller: SignedIn, run_id: str, request: requests.Remark) -> Run:
    """Take a handed-off run up in a linked one, which repeats none of its writes."""
    return await hand_offs.continue_run(caller, run_id, request)


@router.post("/runs/{run_id}/dismiss")
async def dismiss_run(caller: SignedIn, run_id: str, request: requests.Remark) -> Run:
    """Say that a hand-off has been dealt with."""
    return await hand_offs.dismiss_run(caller, run_id, request)


@router.get("/attention")
async def get_attention(caller: SignedIn) -> Attention:
    """List what needs a person, such as unknown outcomes, stuck undos and hand-offs."""
    return await attention.needed(caller)


@router.post("/attention/settle")
async def settle(caller: SignedIn, request: requests.Settle) -> Settlement:
    """Resolve, dismiss or propose again many at once."""
    return await attention.settle(caller, request)


@router.get("/threads")
async def list_threads(caller: SignedIn) -> Page[Thread]:
    """List your threads."""
    return await threads.threads(caller)


@router.get("/memory")
async def get_memory(caller: SignedIn, thread: ThreadName) -> Memory:
    """Show what one of your threads remembers."""
    return await memory.show(caller, thread)


@router.post("/memory")
async def remember(caller: SignedIn, request: requests.Remember) -> Memory:
    """Correct an entry of a thread's memory, or set a subject."""
    return await memory.remember(caller, request)


@router.delete("/memory")
async def forget(caller: SignedIn, request: Annotated[requests.Forget, Query()]) -> Memory:
    """Forget one entry of a thread's memory, or with no `id` all of them and the last exchange."""
    return await memory.forget(caller, request)


@router.get("/uploads")
async def list_uploads(caller: SignedIn, thread: _InThread = None) -> Page[Upload]:
    """List the files that you have attached, with their expiry."""
    return await uploads.uploads(caller, thread)


@router.delete("/uploads")
async def remove_upload(caller: SignedIn, thread: ThreadName, name: FileName) -> Page[Upload]:
    """Remove a file that you have attached. The answer has those that are left in the thread."""
    return await uploads.remove(caller, thread, name)


@router.get("/approvers")
async def list_approvers(caller: SignedIn, span: _Span) -> Page[ApproverLoad]:
    """List each approver's confirmations a day and time to decide."""
    return await fatigue.approvers(caller, span)


@router.get("/tools/{name}/days")
async def list_tool_days(caller: SignedIn, name: str, span: _Span) -> Page[ToolDay]:
    """Count a tool's writes by day, and what has become of them."""
    return await fatigue.tool_days(caller, name, span)


@router.get("/connections")
async def list_connections(caller: SignedIn) -> Page[Connection]:
    """List your accounts in outside systems, and whether each is connected."""
    return await connections.connections(caller)


@router.post("/connections/{name}")
async def connect(caller: SignedIn, name: str, request: requests.PersonalToken) -> Page[Connection]:
    """Store your personal token for an outside system. OAuth needs a browser, at `/connect`."""
    return await connections.set_token(caller, name, request)


@router.delete("/connections/{name}")
async def disconnect(caller: SignedIn, name: str) -> Page[Connection]:
    """Delete your stored credential for an outside system."""
    return await connections.disconnect(caller, name)
