"""Undoing writes, runs or a selection, and settling conflicts. An undo confirms a preview."""

from starlette.responses import Response

from blastwall.domain.requests import Settle, Undo
from blastwall.domain.values import count
from blastwall.service.access import abilities
from blastwall.service.recovery import attention, undos
from blastwall.service.runs import lookups
from blastwall.web.page_request import PageRequest
from blastwall.web.rendering import url
from blastwall.web.routing import Pages
from blastwall_client.errors import Forbidden, InvalidInput, Stale
from blastwall_client.states import RunStatus

pages = Pages()
_SELECTION = ("run", "action", "tool", "user", "agent", "status", "target", "system", "since", "until")
_SHORT_LIST, _SHORT_WAIT_SECONDS = 20, 20  # A longer preview shows its progress instead of being awaited.


@pages.get("/undo")
async def choose(request: PageRequest) -> Response:
    if not await abilities.undoes_anything(request.caller):
        raise Forbidden(f"the policy does not let {request.user} undo any write")
    writes = request.caller.engine.catalog.writes
    return request.page(
        "undo",
        asked={name: request.query.get(name, "") for name in (*_SELECTION, "runs")},
        tools=sorted(writes),
        systems=sorted({tool.system for tool in writes.values()}),
        statuses=list(RunStatus),
    )


@pages.post("/undo/preview")
async def preview(request: PageRequest) -> Response:
    runs = [*request.form.get("runs", "").replace(",", " ").split(), *request.ticked("run")]
    if "choose_runs" in request.form and not runs:
        raise InvalidInput("tick the runs that you want to undo")
    how = {name: name in request.form for name in ("force", "merge")}
    chosen = {"runs": runs, "actions": request.form.get("actions", "").split()}
    asked = request.parse(
        Undo, *_SELECTION, "reason", dry_run=True, wait=0, leave_out=request.ticked("out"), **chosen, **how
    )
    run = await undos.undo(request.caller, asked)
    if len(run.undo) <= _SHORT_LIST:
        await lookups.run(request.caller, run.id, _SHORT_WAIT_SECONDS)
    back = request.back("")
    # The way back leads to the selection as it was typed.
    if request.form.get("page", "").partition("?")[0] == "/undo":
        back = url("/undo", **{name: request.form.get(name) for name in (*_SELECTION, "runs", "zone")})
    return request.go(url("/undo", run.id, back=back))


@pages.get("/undo/{run_id}")
async def show_preview(request: PageRequest, run_id: str) -> Response:
    run = await lookups.run(request.caller, run_id)
    if not (run.undo_info and run.dry_run):
        return request.go(url("/runs", run.id))
    return request.page("undo_preview", run=run)


@pages.post("/undo")
async def confirm(request: PageRequest) -> Response:
    left_out = request.ticked("out")
    asked = request.parse(Undo, "reason", preview=request.form.get("run"), leave_out=left_out)
    run = await undos.undo(request.caller, asked)
    is_other = not {item.action for item in run.undo}.isdisjoint(left_out)
    said = "That preview had been confirmed already, with other rows. This is the undo that followed."
    return request.go(url("/runs", run.id), said if is_other else None)


@pages.post("/undo/dismiss")
async def dismiss(request: PageRequest) -> Response:
    left_out = set(request.ticked("out"))
    ids = [each for each in request.form.get("stuck", "").split() if each not in left_out]
    if not ids:
        raise InvalidInput("every conflict is left out, so there is nothing to let stay")
    note = request.form.get("reason", "").strip() or None
    result = await attention.settle(
        request.caller, request.parse(Settle, ids=ids, outcome="dismissed", note=note)
    )
    said = f"{count(len(result.done), 'write')} will stay."
    if refusal := next(iter(result.refused.values()), None):
        raise Stale(f"{said} The first of the other {len(result.refused):,} was refused: {refusal.message}")
    return request.go(request.back("/attention"), said)
