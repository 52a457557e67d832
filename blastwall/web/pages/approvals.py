"""The inbox, the page of one write, and deciding."""

from collections import defaultdict

from starlette.responses import JSONResponse, Response

from blastwall.domain import limits
from blastwall.domain.requests import Approve, DecideAll, Edit, Paging, Reject
from blastwall.service.access import abilities
from blastwall.service.approvals import decisions, edits
from blastwall.service.runs import lookups
from blastwall.web.edit_form import Control, controls_of, payload_of
from blastwall.web.page_request import PageRequest
from blastwall.web.payloads import version_of
from blastwall.web.rendering import count, url
from blastwall.web.routing import Pages
from blastwall_client.errors import Forbidden, InvalidInput, Stale
from blastwall_client.states import ActionState
from blastwall_client.views import Action

pages = Pages()


@pages.get("/")
async def home(request: PageRequest) -> Response:
    return request.go("/approvals")


@pages.get("/approvals")
async def inbox(request: PageRequest) -> Response:
    found = await lookups.approvals(request.caller, request.parse(Paging, "cursor", limit=limits.PAGE_ITEMS))
    by_run: dict[str, list[Action]] = defaultdict(list)
    for action in found.items:
        by_run[action.run].append(action)
    tasks = await abilities.tasks_of(request.caller, by_run)
    return request.page("inbox", found=found, by_run=by_run, tasks=tasks)


@pages.get("/approvals/pulse")
async def pulse(request: PageRequest) -> Response:
    """For the script: how many writes wait, and a version that changes with them."""
    found = await lookups.approvals(request.caller, Paging(limit=limits.PAGE_ITEMS))
    return JSONResponse({"waiting": len(found.items), "version": version_of(found.items)})


@pages.get("/actions/{action_id}")
async def show(request: PageRequest, action_id: str) -> Response:
    action = await lookups.action(request.caller, action_id)
    can = await abilities.over_actions(request.caller, [action.id])
    tasks = await abilities.tasks_of(request.caller, [action.run])
    return request.page("action", action=action, can=can, tasks=tasks)


@pages.post("/actions/{action_id}/approve")
async def approve(request: PageRequest, action_id: str) -> Response:
    action = await decisions.approve(request.caller, action_id, request.parse(Approve, "digest", "note"))
    said = f"Approved: {_name_of(action)}."
    if action.state is ActionState.AWAITING:
        so_far = "; ".join(quorum.text for quorum in action.quorums)
        said = f"Your approval is counted, and {_name_of(action)} still waits. It has {so_far}."
    return request.go(request.back(url("/actions", action.id)), said)


@pages.post("/actions/{action_id}/reject")
async def reject(request: PageRequest, action_id: str) -> Response:
    action = await decisions.reject(request.caller, action_id, request.parse(Reject, "digest", "note"))
    return request.go(request.back(url("/actions", action.id)), f"Rejected: {_name_of(action)}.")


@pages.post("/runs/{run_id}/approve")
async def approve_batch(request: PageRequest, run_id: str) -> Response:
    """The rows that were removed from the table are rejected."""
    shown = _rows_of(request)
    kept = {action: digest for action, digest in shown.items() if f"keep:{action}" in request.form}
    if not kept:
        raise InvalidInput("no row is ticked, so nothing was decided; to send none, reject them all")
    run = await decisions.decide_all(request.caller, run_id, _decision(request, kept), approved=True)
    said = f"Approved {count(len(kept), 'write')}."
    if waiting := sum(action.id in kept and bool(action.quorums) for action in run.actions):
        said = f"Your approval of {count(len(kept), 'write')} is counted. Still needing others: {waiting:,}."
    if removed := {action: digest for action, digest in shown.items() if action not in kept}:
        try:
            await decisions.decide_all(request.caller, run_id, _decision(request, removed), approved=False)
            said += f" Rejected the {len(removed):,} that you removed."
        except (Stale, Forbidden) as error:
            said += f" Those that you removed were not rejected: {error.message}."
    return request.go(request.back(url("/runs", run_id)), said)


@pages.post("/runs/{run_id}/reject")
async def reject_batch(request: PageRequest, run_id: str) -> Response:
    shown = _rows_of(request)
    await decisions.decide_all(request.caller, run_id, _decision(request, shown), approved=False)
    return request.go(request.back(url("/runs", run_id)), f"Rejected {count(len(shown), 'write')}.")


@pages.get("/actions/{action_id}/edit")
async def show_edit(request: PageRequest, action_id: str) -> Response:
    action = await lookups.action(request.caller, action_id)
    if action.state is not ActionState.AWAITING:
        raise Stale(f"the write is {action.state}, so it can no longer be edited", code="already_decided")
    if not (await abilities.over_actions(request.caller, [action.id]))[action.id].decide:
        raise Forbidden(f"the policy does not let {request.user} edit this write")
    return request.page("edit", action=action, controls=_controls(request, action), error=None)


@pages.post("/actions/{action_id}/edit")
async def edit(request: PageRequest, action_id: str) -> Response:
    action = await lookups.action(request.caller, action_id)
    controls = _controls(request, action)
    asked = request.parse(Edit, "digest", "note", args=payload_of(controls, request.form))
    edited = await edits.edit(request.caller, action.id, asked)
    said = "Nothing was changed." if edited.digest == action.digest else "Saved. It still needs approving."
    return request.go(url("/actions", action.id, back=request.back("")), said)


def _controls(request: PageRequest, action: Action) -> list[Control]:
    card = request.caller.engine.catalog.cards.get(action.tool)
    return controls_of(action.args, card.schema if card else {})


def _rows_of(request: PageRequest) -> dict[str, str]:
    return {name[4:]: digest for name, digest in request.form.items() if name.startswith("row:")}


def _decision(request: PageRequest, digests: dict[str, str]) -> DecideAll:
    return request.parse(DecideAll, "note", digests=digests)


def _name_of(action: Action) -> str:
    return f"{action.tool} on {action.target}"
