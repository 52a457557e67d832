"""Threads: asking an agent, answering its questions, correcting its memory, files, and citations."""

from functools import partial

from pydantic import BaseModel
from starlette.responses import Response

from blastwall.documents.results import Ingested
from blastwall.documents.service import reading
from blastwall.documents.table_text import TableText
from blastwall.domain import limits
from blastwall.domain.ids import new_id
from blastwall.domain.requests import Answer, Forget, Name, Remember, RunFilter, Start, Target, TracePaging
from blastwall.domain.values import count, fingerprint, shorten
from blastwall.service.access import abilities
from blastwall.service.runs import lifecycle, lookups, memory, threads, uploads
from blastwall.web.page_request import PageRequest
from blastwall.web.rendering import url
from blastwall.web.routing import Pages
from blastwall.web.spelling import spell
from blastwall_client.errors import InvalidInput, TooLarge
from blastwall_client.verdicts import Notice

pages = Pages()
_RUNS_A_PAGE = 20
_NOTES_A_FILE = 20


class _Place(BaseModel):
    thread: Name | None = None


class _Origin(_Place):
    run: Name | None = None


class _Upload(BaseModel):
    thread: Name
    name: Target


@pages.get("/ask")
async def show(request: PageRequest) -> Response:
    caller, thread = request.caller, request.parse(_Place, "thread").thread or new_id("thr")
    chosen = request.parse(RunFilter, "cursor", thread=thread, user=request.user, limit=_RUNS_A_PAGE)
    found = await lookups.find_runs(caller, chosen, accounts=True)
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
        files=(await uploads.uploads(caller, thread)).items,
        memory=await memory.show(caller, thread),
        agents=list(caller.engine.agents),
        once=new_id("ask"),
    )


@pages.post("/ask", max_bytes=limits.UPLOAD_BYTES + limits.REQUEST_BYTES)
async def ask(request: PageRequest) -> Response:
    thread, task = request.parse(_Place, "thread").thread or new_id("thr"), request.form.get("task", "")
    page = url("/ask", thread=spell(thread))
    done = [await _upload(request, thread, name, data) for name, data in request.files]
    shown = request.as_draft().model_copy(update={"files": [], "uploaded": done})
    if failed := [file.name for file in done if file.cause]:
        unasked = ", so nothing was asked" if task.strip() else ""
        shown.status, shown.refusal = (
            422,
            f"{len(failed)} of {count(len(done), 'file')} could not be read{unasked}",
        )
        return request.go(f"{await request.keep(shown, page) or page}#refusal")
    run_id, _, step = request.form.get("answers", "").partition(":")
    if run_id and task.strip():
        asking = request.parse(_Origin, run=run_id)
        await threads.answer(request.caller, str(asking.run), request.parse(Answer, answer=task, step=step))
    elif task.strip() or not request.files:
        # The form's own id makes a double click start one run.
        once = request.form.get("once") and fingerprint(
            [request.form["once"], task, request.form.get("agent")]
        )
        asked = request.parse(Start, "agent", task=task, thread=thread, id=once or None)
        await lifecycle.start(request.caller, asked)
    return request.go(f"{(done and await request.keep(shown, page)) or page}#latest")


@pages.post("/ask/remember")
async def remember(request: PageRequest) -> Response:
    chosen = request.parse(Remember, "thread", "id", "name", "value")
    await memory.remember(request.caller, chosen)
    return request.go(url("/ask", thread=spell(chosen.thread)) + "#latest")


@pages.post("/ask/forget")
async def forget(request: PageRequest) -> Response:
    chosen = request.parse(Forget, "thread", "id")
    await memory.forget(request.caller, chosen)
    return request.go(url("/ask", thread=spell(chosen.thread)) + "#latest")


@pages.get("/files")
async def list_files(request: PageRequest) -> Response:
    wanted, caller = request.query.get("name", "").strip(), request.caller
    files = [
        file for file in (await uploads.uploads(caller)).items if wanted.casefold() in file.name.casefold()
    ]
    titles = {thread.id: thread.title for thread in (await threads.threads(caller)).items}
    return request.page("files", files=files[::-1], titles=titles, wanted=wanted)


@pages.post("/files/remove")
async def remove_file(request: PageRequest) -> Response:
    chosen = request.parse(_Upload, "thread", "name")
    await uploads.remove(request.caller, chosen.thread, chosen.name)
    return request.go(request.back("/files"), f"{chosen.name} has been removed.")


@pages.post("/runs/{run_id}/answer")
async def answer(request: PageRequest, run_id: str) -> Response:
    run = await threads.answer(request.caller, run_id, request.parse(Answer, "answer", "step"))
    return request.go(request.back(url("/runs", run.id)))


@pages.get("/passages/{passage_id}")
async def passage(request: PageRequest, passage_id: str) -> Response:
    origin = request.parse(_Origin, "thread", "run")
    found = await reading.passage(request.caller, passage_id, origin.thread, origin.run)
    return request.page("passage", found=found, thread=origin.thread, table_in=TableText.parse)


async def _upload(request: PageRequest, thread: str, name: str, data: bytes) -> Ingested:
    """A file that is refused does not stop the others."""
    try:
        upload = request.parse(_Upload, thread=thread, name=name)
        done = await reading.upload(request.caller, upload.thread, upload.name, partial(_within, data))
    except InvalidInput as error:
        return Ingested(
            name=shorten(name, 100), outcome="failed", cause=Notice(code=error.code, message=error.message)
        )
    return done.model_copy(update={"problems": done.problems[:_NOTES_A_FILE]})


async def _within(data: bytes, max_bytes: int) -> bytes:
    if len(data) > max_bytes:
        raise TooLarge(f"a file of {len(data):,} bytes is over the limit of {max_bytes:,}")
    return data
