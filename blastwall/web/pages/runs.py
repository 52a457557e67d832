"""Finding runs, one run's timeline, and one record's history."""

from starlette.responses import Response

from blastwall.api.events import event_stream
from blastwall.domain.audit import ChangeFilter
from blastwall.domain.ids import is_action_id
from blastwall.domain.requests import Finish, HistoryFilter, RunFilter, TracePaging
from blastwall.service.access import abilities
from blastwall.service.audit import changes
from blastwall.service.recovery import hand_offs
from blastwall.service.runs import lifecycle, lookups
from blastwall.web.page_request import PageRequest
from blastwall.web.pages.attention import or_outline
from blastwall.web.rendering import url
from blastwall.web.routing import Pages
from blastwall.web.timeline import entries_of
from blastwall_client.errors import NotFound
from blastwall_client.states import RunKind, RunStatus

pages = Pages()
_FILTERS = ("id", "user", "tool", "target", "status", "since", "until")
_CHANGE_FILTERS = ("about", "tool", "since", "until")
_RUNS_A_PAGE, _EVENTS_A_PAGE = 50, 500


@pages.get("/runs")
async def search(request: PageRequest) -> Response:
    if wanted := request.query.get("id", "").strip():
        if not wanted.isprintable():
            raise NotFound("no run has an id with a control character in it")
        if is_action_id(wanted):
            return request.go(url("/actions", wanted))
        found = await lookups.find_runs(request.caller, request.parse(RunFilter, "id", limit=_RUNS_A_PAGE))
        if not found.items:
            raise NotFound(f"there is no run {wanted} that you may see")
        if len(found.items) == 1:  # Several people can give their runs the same id.
            return request.go(url("/runs", found.items[0].id))
    previews = request.query.get("kind") == "all"
    names = _FILTERS if previews else (*_FILTERS, "kind")
    chosen = request.parse(RunFilter, *names, "cursor", previews=previews, limit=_RUNS_A_PAGE)
    found = await lookups.find_runs(request.caller, chosen)
    writes = [action for run in found.items if run.kind is RunKind.AGENT for action in run.actions]
    can = await abilities.over_actions(request.caller, [action.id for action in writes])
    return request.page(
        "runs",
        found=found,
        to_undo={action.run for action in writes if action.id in can and can[action.id].undo},
        asked={name: request.query.get(name, "") for name in (*_FILTERS, "kind")},
        oversees=await abilities.oversees(request.caller),
        undoes=await abilities.undoes_anything(request.caller),
        tools=sorted(request.caller.engine.catalog.cards),
        statuses=list(RunStatus),
    )


@pages.get("/runs/{run_id}")
@or_outline
async def show(request: PageRequest, run_id: str) -> Response:
    run = await lookups.run(request.caller, run_id, accounts=True)
    paging = request.parse(TracePaging, "cursor", limit=_EVENTS_A_PAGE)
    trace = await lookups.trace(request.caller, run.id, paging)
    return request.page(
        "run",
        run=run,
        trace=trace,
        entries=entries_of(trace.items),
        writes={action.id: action for action in run.actions},
        accounted={
            told.seq: told for action in run.actions if action.run == run.id for told in action.account or ()
        },
        can=await abilities.over_actions(request.caller, [action.id for action in run.actions]),
        may_settle=bool(await abilities.runs_to_settle(request.caller, [run.id])),
        may_continue=run.status is RunStatus.HANDED_OFF
        and bool(await hand_offs.runs_to_continue(request.caller, [run.id])),
    )


@pages.get("/runs/{run_id}/events")
async def follow(request: PageRequest, run_id: str) -> Response:
    after = request.http.headers.get("last-event-id") or request.query.get("after") or 0
    cursor = request.parse(TracePaging, cursor=after).cursor
    return await event_stream(request.caller, run_id, cursor, partial="partial" in request.query)


@pages.get("/runs/{run_id}/trace")
async def show_event(request: PageRequest, run_id: str) -> Response:
    """The event after `cursor`, whole. The timeline cuts a long result short."""
    trace = await lookups.trace(request.caller, run_id, request.parse(TracePaging, "cursor", limit=1))
    if not trace.items:
        raise NotFound("the run has no such event")
    return request.page("event", run_id=run_id, event=trace.items[0])


@pages.post("/runs/{run_id}/cancel")
async def cancel(request: PageRequest, run_id: str) -> Response:
    run = await lifecycle.cancel(request.caller, run_id, Finish())
    return request.go(request.back(url("/runs", run.id)), "The run is being cancelled and rolled back.")


@pages.get("/history")
async def history(request: PageRequest) -> Response:
    chosen = request.parse(HistoryFilter, "target", "cursor", limit=_RUNS_A_PAGE)
    found = await lookups.history(request.caller, chosen)
    can = await abilities.over_actions(request.caller, [change.action.id for change in found.items])
    writes = {change.action.id: change.action for change in found.items}.values()
    tasks = await abilities.tasks_of(request.caller, {action.run for action in writes})
    return request.page(
        "history", target=chosen.target, writes=writes, older=found.next, can=can, tasks=tasks
    )


@pages.get("/changes")
async def list_changes(request: PageRequest) -> Response:
    chosen = request.parse(ChangeFilter, *_CHANGE_FILTERS, "cursor", limit=_RUNS_A_PAGE)
    return request.page(
        "changes",
        found=await changes.changes(request.caller, chosen),
        asked={name: request.query.get(name, "") for name in _CHANGE_FILTERS},
        tools=sorted(request.caller.engine.catalog.writes),
    )
