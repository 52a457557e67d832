"""The inbox, and deciding a table of writes."""

from collections import Counter
from collections.abc import Mapping

from starlette.responses import JSONResponse, Response

from blastwall.domain import limits
from blastwall.domain.requests import ApprovalFilter, Decide
from blastwall.domain.values import count
from blastwall.service.access import abilities
from blastwall.service.approvals import decisions, versions
from blastwall.service.runs import lookups
from blastwall.web.page_request import PageRequest, local
from blastwall.web.payloads import Batch, sections, version_of
from blastwall.web.routing import Pages
from blastwall_client.errors import InvalidInput
from blastwall_client.states import NEVER_HAPPENED, ActionState
from blastwall_client.views import Action, Page

pages = Pages()
_FILTERS = ("tool", "user", "min_amount", "max_amount")
_EVERYTHING = ApprovalFilter(limit=limits.PAGE_ITEMS)


@pages.get("/")
async def home(request: PageRequest) -> Response:
    return request.go("/approvals")


@pages.get("/approvals")
async def inbox(request: PageRequest) -> Response:
    found, everything = await _waiting(request)
    only = request.query.get("only", "").split()  # The script asks for those that it has yet to show.
    actions = [action for action in found.items if action.id in only or not only]
    return request.page(
        "inbox",
        sections=sections(actions, of_one_tool=bool(request.query.get("tool"))),
        next=found.next,
        everything=everything,
        tools=Counter(action.tool for action in everything),
        users=Counter(action.user for action in everything),
        asked={name: request.query.get(name, "") for name in _FILTERS},
        tasks=await abilities.tasks_of(request.caller, {action.run for action in actions}),
    )


@pages.get("/approvals/pulse")
async def pulse(request: PageRequest) -> Response:
    """For the script: how many writes wait, the version of each that the filter lets through, and halts."""
    found, everything = await _waiting(request)
    rows = {action.id: version_of(action) for action in found.items}
    return JSONResponse({"waiting": len(everything), "rows": rows, "halts": " ".join(request.halts)})


@pages.post("/approvals/decide")
async def decide(request: PageRequest) -> Response:
    """The ticked rows are approved. The others are rejected, unless they are to wait."""
    form, shown, approve = request.form, _rows_of(request.form), {}
    if form.get("all") != "reject":
        approve = {action: digest for action, digest in shown.items() if f"keep:{action}" in form}
        if not approve:
            raise InvalidInput("no row is ticked, so nothing was decided; to send none, reject them all")
    reject = {} if "rest" in form else {action: shown[action] for action in shown if action not in approve}
    asked = request.parse(Decide, "approve_note", "reject_note", approve=approve, reject=reject)
    decided = await decisions.decide_table(request.caller, asked)
    return request.go(request.back("/approvals"), _outcome(asked, decided, len(shown)))


@pages.get("/approvals/review")
async def review(request: PageRequest) -> Response:
    """A table that was refused: what has changed, and the same rows again. No new row joins them."""
    if not (draft := request.draft):
        return request.go("/approvals")
    compared = await versions.compare(request.caller, _rows_of(draft.fields))
    can = await abilities.over_actions(request.caller, [each.action.id for each in compared])
    waiting = [each.action for each in compared if each.can_be_decided and can[each.action.id].decide]
    rows = [action for action in waiting if not action.why_not_asked] or waiting
    kept = {action.id for action in rows}
    outdated = [each for each in compared if each.has_changed or each.action.id not in kept]
    if outdated and draft.status == 409:  # The page shows in full what the message lists.
        said = f"nothing was decided, because of {count(len(outdated), 'row')} of the {len(compared):,}"
        request.draft = draft.model_copy(update={"refusal": said})
    return request.page(
        "review",
        batch=Batch(rows) if rows else None,
        kept=kept,
        outdated=outdated,
        tasks=await abilities.tasks_of(request.caller, {action.run for action in rows}),
        back=local(draft.fields.get("back"), "/approvals"),
    )


async def _waiting(request: PageRequest) -> tuple[Page[Action], list[Action]]:
    """What the filter lets through, and all that waits."""
    chosen = request.parse(ApprovalFilter, *_FILTERS, "cursor", limit=limits.PAGE_ITEMS)
    found = await lookups.approvals(request.caller, chosen)
    everything = found if chosen == _EVERYTHING else await lookups.approvals(request.caller, _EVERYTHING)
    return found, everything.items


def _rows_of(form: Mapping[str, str]) -> dict[str, str]:
    return {name[4:]: digest for name, digest in form.items() if name.startswith("row:")}


def _outcome(asked: Decide, decided: list[Action], shown: int) -> str:
    approved, said = [action for action in decided if action.id in asked.approve], []
    if waiting := sum(action.state is ActionState.AWAITING for action in approved):
        said.append(
            f"Your approval of {count(len(approved), 'write')} is counted. Still needing others: {waiting:,}."
        )
    elif approved:
        said.append(f"Approved {count(len(approved), 'write')}.")
    if lost := sum(action.state in NEVER_HAPPENED for action in approved):
        said.append(f"Of those, not done: {lost:,}.")
    if queued := sum(bool(action.held_up and action.held_up.code == "queued") for action in approved):
        said.append(f"Of those, waiting for an earlier write to the same record: {queued:,}.")
    if asked.reject:
        said.append(f"Rejected {count(len(asked.reject), 'write')}.")
    if shown > len(decided):
        said.append(f"Left waiting: {shown - len(decided):,}.")
    for side, note, rows in (
        ("approved", asked.approve_note, approved),
        ("rejected", asked.reject_note, asked.reject),
    ):
        if note and not rows:
            said.append(f"No row was {side}, so your note for those was not used.")
    return " ".join(said)
