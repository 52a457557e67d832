"""The page of one write, and deciding or editing it."""

from starlette.responses import Response

from blastwall.domain.requests import Approve, Edit, Reject
from blastwall.domain.values import JsonObject
from blastwall.service.access import abilities
from blastwall.service.approvals import decisions, edits, versions
from blastwall.service.runs import lookups
from blastwall.web.edit_form import Control, carried_over, controls_of, payload_of
from blastwall.web.page_request import PageRequest
from blastwall.web.pages.attention import or_outline
from blastwall.web.rendering import url
from blastwall.web.routing import Pages
from blastwall_client.states import NEVER_HAPPENED, ActionState
from blastwall_client.views import Action, title_of

pages = Pages()


@pages.get("/actions/{action_id}")
@or_outline
async def show(request: PageRequest, action_id: str) -> Response:
    action = await lookups.action(request.caller, action_id)
    can = await abilities.over_actions(request.caller, [action.id])
    tasks = await abilities.tasks_of(request.caller, [action.run])
    return request.page("action", action=action, can=can, tasks=tasks)


@pages.post("/actions/{action_id}/approve")
async def approve(request: PageRequest, action_id: str) -> Response:
    action = await decisions.approve(request.caller, action_id, request.parse(Approve, "digest", "note"))
    said = f"Approved: {title_of(action)}. {action.held_up.message if action.held_up else ''}".strip()
    if action.state is ActionState.AWAITING:
        so_far = "; ".join(quorum.text for quorum in action.quorums)
        said = f"Your approval is counted, and {title_of(action)} still waits. It has {so_far}."
    elif action.state in NEVER_HAPPENED:
        said = f"You approved {title_of(action)} before. It was not done, and is now {action.state}."
    return request.go(request.back(url("/actions", action.id)), said)


@pages.post("/actions/{action_id}/reject")
async def reject(request: PageRequest, action_id: str) -> Response:
    action = await decisions.reject(request.caller, action_id, request.parse(Reject, "digest", "note"))
    return request.go(request.back(url("/actions", action.id)), f"Rejected: {title_of(action)}.")


@pages.get("/actions/{action_id}/edit")
async def show_edit(request: PageRequest, action_id: str) -> Response:
    action = await edits.editable(request.caller, action_id)
    controls = _controls(request, action, action.args)
    if draft := request.draft:
        seen = await versions.args_seen(request.caller, action.id, draft.fields.get("digest", ""))
        request.draft = carried_over(draft, _controls(request, action, seen or action.args), controls)
    return request.page("edit", action=action, controls=controls)


@pages.post("/actions/{action_id}/edit")
async def edit(request: PageRequest, action_id: str) -> Response:
    action = await lookups.action(request.caller, action_id)
    # The form is read against the payload that it showed, which may not be the present one.
    seen = await versions.args_seen(request.caller, action.id, request.form.get("digest", "")) or action.args
    args = payload_of(_controls(request, action, seen), request.form)
    edited = await edits.edit(
        request.caller, action.id, request.parse(Edit, "digest", "note", args=args, merge=True)
    )
    said = "Saved. It still needs approving."
    if args == seen or edited.args == seen:
        said = "Nothing was changed."
    elif action.args not in (seen, edited.args):
        said = "Saved, beside another edit that was made meanwhile. It still needs approving."
    return request.go(url("/actions", action.id, back=request.back("")), said)


def _controls(request: PageRequest, action: Action, args: JsonObject) -> list[Control]:
    card = request.caller.engine.catalog.cards.get(action.tool)
    return controls_of(args, card.schema if card else {})
