"""Threads: asking an agent, answering its questions, uploading files, and opening a citation."""

from functools import partial

from pydantic import BaseModel
from starlette.responses import Response

from blastwall.documents.results import Ingested
from blastwall.documents.service import reading
from blastwall.documents.table_text import TableText
from blastwall.domain import limits
from blastwall.domain.ids import new_id
from blastwall.domain.requests import Answer, Name, RunFilter, Start, Target, TracePaging
from blastwall.domain.values import fingerprint
from blastwall.service.access import abilities
from blastwall.service.runs import lifecycle, lookups, threads
from blastwall.web.page_request import PageRequest
from blastwall.web.rendering import url
from blastwall.web.routing import Pages
from blastwall_client.errors import InvalidInput, TooLarge

pages = Pages()
_RUNS_A_PAGE = 20


class _Place(BaseModel):
    thread: Name | None = None


class _Origin(_Place):
    run: Name | None = None


class _Upload(BaseModel):
    thread: Name
    name: Target


@pages.get("/ask")
async def show(request: PageRequest) -> Response:
    return await _thread_page(request)


@pages.post("/ask", max_bytes=limits.UPLOAD_BYTES + limits.REQUEST_BYTES)
async def ask(request: PageRequest) -> Response:
    thread, task = request.parse(_Place, "thread").thread or new_id("thr"), request.form.get("task", "")
    done = [
        await _upload(request, request.parse(_Upload, thread=thread, name=name), data)
        for name, data in request.files
    ]
    if task.strip() or not request.files:
        # The form's own id makes a double click start one run.
        once = request.form.get("once") and fingerprint(
            [request.form["once"], task, request.form.get("agent")]
        )
        asked = request.parse(Start, "agent", task=task, thread=thread, id=once or None)
        await lifecycle.start(request.caller, asked)
    taken = ", ".join(f"{file.name} as {file.encoding}" for file in done if file.encoding)
    said = taken and f"Read {taken}. If the text comes out wrong, save it as UTF-8 and attach it again."
    return request.go(url("/ask", thread=thread) + "#latest", said)


@pages.post("/runs/{run_id}/answer")
async def answer(request: PageRequest, run_id: str) -> Response:
    run = await threads.answer(request.caller, run_id, request.parse(Answer, "answer", "step"))
    return request.go(request.back(url("/runs", run.id)))


@pages.get("/passages/{passage_id}")
async def passage(request: PageRequest, passage_id: str) -> Response:
    origin = request.parse(_Origin, "thread", "run")
    found = await reading.passage(request.caller, passage_id, origin.thread, origin.run)
    return request.page("passage", found=found, thread=origin.thread, table_in=TableText.parse)


async def _upload(request: PageRequest, upload: _Upload, data: bytes) -> Ingested:
    done = await reading.upload(request.caller, upload.thread, upload.name, partial(_within, data))
    if done.cause:
        raise InvalidInput(f"{upload.name} could not be read, so nothing was asked: {done.cause.message}")
    return done


async def _within(data: bytes, max_bytes: int) -> bytes:
    if len(data) > max_bytes:
        raise TooLarge(f"a file of {len(data):,} bytes is over the limit of {max_bytes:,}")
    return data


async def _thread_page(request: PageRequest) -> Response:
    caller, thread = request.caller, request.parse(_Place, "thread").thread or new_id("thr")
    chosen = request.parse(RunFilter, "cursor", thread=thread, user=request.user, limit=_RUNS_A_PAGE)
    found = await lookups.find_runs(caller, chosen)
    runs = found.items[::-1]
    followed = [run for run in runs if run.status.is_open or run is runs[-1]]
    return request.page(
        "ask",
        thread=thread,
        threads=(await threads.threads(caller)).items,
        runs=runs,
        earlier=found.next,
        steps={run.id: (await lookups.trace(caller, run.id, TracePaging())).items for run in followed},
        can=await abilities.over_actions(caller, [action.id for run in runs for action in run.actions]),
        files=await reading.uploads(caller, thread),
        agents=list(caller.engine.agents),
        once=new_id("ask"),
    )
