"""What needs a person, and settling it."""

from functools import wraps

from starlette.responses import Response

from blastwall.domain.requests import Reject, Remark, Resolve, Settle
from blastwall.domain.values import parse_json
from blastwall.service.access import abilities
from blastwall.service.approvals import resolving
from blastwall.service.recovery import attention, follow_ups, hand_offs, outlines
from blastwall.web.page_request import PageRequest
from blastwall.web.rendering import url
from blastwall.web.routing import Handler, Pages
from blastwall_client.errors import InvalidInput, NotFound, Stale
from blastwall_client.states import NEVER_HAPPENED, ActionState

pages = Pages()
_SETTLED = {
    "applied": "Recorded as done",
    "failed": "Recorded as not done",
    "undone": "Recorded as undone",
    "dismissed": "Marked as dealt with",
    "proposed_again": "Proposed again",
}


def or_outline(show: Handler) -> Handler:
    """For the page of a write or a run, which a notification may name to somebody who may not see it."""

    @wraps(show)
    async def answer(request: PageRequest, **named: str) -> Response:
        try:
            return await show(request, **named)
        except NotFound:
            if outline := await outlines.outline(request.caller, *named.values()):
                return request.page("outline", outline=outline)
            raise

    return answer


@pages.get("/attention")
async def show(request: PageRequest) -> Response:
    needed = await attention.needed(request.caller)
    return request.page(
        "attention",
        needed=needed,
        can=await abilities.over_actions(request.caller, [action.id for action in needed.actions]),
        to_settle=await abilities.runs_to_settle(request.caller, [run.id for run in needed.runs]),
        to_continue=await hand_offs.runs_to_continue(request.caller, [run.id for run in needed.runs]),
    )


@pages.post("/attention/settle")
async def settle(request: PageRequest) -> Response:
    """Settling all means the rows that the page showed."""
    if not (ids := request.ticked("row" if request.form.get("which") == "all" else "tick")):
        raise InvalidInput("no row is ticked, so nothing was settled")
    asked = request.parse(Settle, "outcome", "note", ids=ids)
    result = await attention.settle(request.caller, asked)
    if refusal := next(iter(result.refused.values()), None):
        counts = f"{len(result.done):,} of {len(ids):,} were settled"
        raise Stale(f"{counts}. The first of the others was refused: {refusal.message}")
    return request.go(request.back("/attention"), f"{_SETTLED[asked.outcome]}: {len(result.done):,}.")


@pages.post("/actions/{action_id}/propose-again")
async def propose_again(request: PageRequest, action_id: str) -> Response:
    run = await follow_ups.propose_again(request.caller, [action_id], request.parse(Remark, "note"))
    if new := next((action for action in run.actions if action.again_of == action_id), None):
        said = "It is proposed again, and waits for approval." if new.state is ActionState.AWAITING else None
        return request.go(url("/actions", new.id), said)
    return request.go(url("/actions", action_id), "It is proposed again.")


@pages.post("/actions/{action_id}/resolve")
async def resolve(request: PageRequest, action_id: str) -> Response:
    receipt = parse_json(request.form.get("receipt", "").strip() or "{}", "receipt")
    asked = request.parse(Resolve, "outcome", "digest", "note", receipt=receipt)
    action = await resolving.resolve(request.caller, action_id, asked)
    said = (
        "Recorded as done, with its receipt."
        if receipt and asked.outcome == "applied"
        else f"Recorded as {action.state}."
    )
    return request.go(request.back("/attention"), said)


@pages.post("/actions/{action_id}/dismiss")
async def dismiss_action(request: PageRequest, action_id: str) -> Response:
    action = await follow_ups.dismiss(request.caller, action_id, request.parse(Reject, "note"))
    said = "It will not be sent." if action.state in NEVER_HAPPENED else "The record stays as it is."
    return request.go(request.back("/attention"), said)


@pages.post("/runs/{run_id}/continue")
async def continue_run(request: PageRequest, run_id: str) -> Response:
    run = await hand_offs.continue_run(request.caller, run_id, request.parse(Remark, "note"))
    return request.go(url("/runs", run.id))


@pages.post("/runs/{run_id}/dismiss")
async def dismiss_run(request: PageRequest, run_id: str) -> Response:
    await hand_offs.dismiss_run(request.caller, run_id, request.parse(Remark, "note"))
    return request.go(request.back("/attention"), "Marked as dealt with.")
