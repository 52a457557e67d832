"""The routes of runs, actions and controls."""

from typing import Annotated

from fastapi import Path, Query

from blastwall.api.routing import PersonOrAgent, SignedIn, v1_router
from blastwall.domain import limits, requests
from blastwall.service.approvals import decisions, edits, resolving
from blastwall.service.controls import admin, explaining, holders, what_if
from blastwall.service.notifications import listing
from blastwall.service.recovery import follow_ups, undos
from blastwall.service.runs import external, lifecycle, lookups, tasks
from blastwall_client.views import (
    Action,
    CallOutcome,
    Change,
    Event,
    Explanation,
    Halt,
    Holders,
    Notification,
    Page,
    Run,
    Simulation,
    Tool,
    Unread,
)

router = v1_router()
_Wait = Annotated[float, Query(ge=0, le=limits.WAIT_SECONDS, description="The most seconds to wait.")]
_Accounts = Annotated[bool, Query(description="Also give the account of each write.")]


@router.post("/runs")
async def start_run(caller: PersonOrAgent, request: requests.Start) -> Run:
    """Start a run, which gives an agent a task."""
    return await lifecycle.start(caller, request)


@router.get("/runs")
async def list_runs(caller: SignedIn, chosen: Annotated[requests.RunFilter, Query()]) -> Page[Run]:
    """List the runs that you may see, newest first."""
    return await lookups.find_runs(caller, chosen)


@router.get("/runs/{run_id}")
async def get_run(caller: PersonOrAgent, run_id: str, wait: _Wait = 0, accounts: _Accounts = False) -> Run:
    """Get a run, as soon as it is not `running` or after `wait` seconds."""
    return await lookups.run(caller, run_id, wait, accounts=accounts)


@router.get("/runs/{run_id}/trace")
async def get_trace(
    caller: SignedIn, run_id: str, paging: Annotated[requests.TracePaging, Query()]
) -> Page[Event]:
    """List a run's events, oldest first: each plan, read, write, check, decision, receipt and undo."""
    return await lookups.trace(caller, run_id, paging)


@router.post("/runs/{run_id}/calls")
async def make_call(caller: PersonOrAgent, run_id: str, request: requests.MakeCall) -> CallOutcome:
    """Make one call of an `external` run. A repeated step gives its present outcome."""
    return await external.call(caller, run_id, request)


@router.get("/runs/{run_id}/calls/{step}")
async def get_outcome(
    caller: PersonOrAgent,
    run_id: str,
    step: Annotated[int, Path(ge=1, le=limits.STEPS_PER_RUN)],
    wait: _Wait = 0,
) -> CallOutcome:
    """Get a call's outcome, as soon as it is done or after `wait` seconds."""
    return await external.outcome(caller, run_id, step, wait)


@router.post("/tasks/calls")
async def call_for_task(caller: PersonOrAgent, request: requests.TaskCall) -> CallOutcome:
    """Make one call in the run of a task that you name. A repeated `id` gives its present outcome."""
    return await tasks.call(caller, request)


@router.post("/tasks/finish")
async def finish_task(caller: PersonOrAgent, request: requests.FinishTask) -> Page[Run]:
    """End a named task. The answer has its last run, or no run if it has made no call."""
    return await tasks.finish(caller, request)


@router.post("/runs/{run_id}/finish")
async def finish_run(caller: PersonOrAgent, run_id: str, request: requests.Finish) -> Run:
    """End an `external` run. This gives 409 while one of its writes waits."""
    return await external.finish(caller, run_id, request)


@router.post("/runs/{run_id}/cancel")
async def cancel_run(caller: SignedIn, run_id: str, request: requests.Finish) -> Run:
    """Stop a run and roll it back. This answers at once, and the run is `cancelled` when that is done."""
    return await lifecycle.cancel(caller, run_id, request)


@router.post("/runs/{run_id}/approve")
async def approve_all(caller: SignedIn, run_id: str, request: requests.DecideAll) -> Run:
    """Approve several writes of one run: all of them, or none."""
    return await decisions.decide_all(caller, run_id, request, approved=True)


@router.post("/runs/{run_id}/reject")
async def reject_all(caller: SignedIn, run_id: str, request: requests.DecideAll) -> Run:
    """Reject several writes of one run: all of them, or none."""
    return await decisions.decide_all(caller, run_id, request, approved=False)


@router.get("/approvals")
async def list_approvals(
    caller: SignedIn, chosen: Annotated[requests.ApprovalFilter, Query()]
) -> Page[Action]:
    """List the writes that wait for you, oldest first."""
    return await lookups.approvals(caller, chosen)


@router.post("/approvals/decide")
async def decide(caller: SignedIn, request: requests.Decide) -> Page[Action]:
    """Approve some writes and reject others, of any runs. If one has changed, nothing is decided."""
    return Page(items=await decisions.decide_table(caller, request))


@router.get("/actions")
async def list_actions(caller: SignedIn, chosen: Annotated[requests.ActionFilter, Query()]) -> Page[Action]:
    """List the writes that you may see, newest first."""
    return await lookups.find_actions(caller, chosen)


@router.get("/actions/{action_id}")
async def get_action(caller: PersonOrAgent, action_id: str, wait: _Wait = 0) -> Action:
    """Get a write with its account, as soon as it is settled or after `wait` seconds."""
    return await lookups.action(caller, action_id, wait)


@router.post("/actions/{action_id}/approve")
async def approve(caller: SignedIn, action_id: str, request: requests.Approve) -> Action:
    """Approve a write as you saw it. It stays `awaiting` if a quorum needs other people too."""
    return await decisions.approve(caller, action_id, request)


@router.post("/actions/{action_id}/reject")
async def reject(caller: SignedIn, action_id: str, request: requests.Reject) -> Action:
    """Reject a write. The agent is told your note, and goes on."""
    return await decisions.reject(caller, action_id, request)


@router.post("/actions/{action_id}/edit")
async def edit(caller: SignedIn, action_id: str, request: requests.Edit) -> Action:
    """Change the payload of a write that waits. It still needs approving, with its new digest."""
    return await edits.edit(caller, action_id, request)


@router.post("/actions/{action_id}/resolve")
async def resolve(caller: SignedIn, action_id: str, request: requests.Resolve) -> Action:
    """Say what became of an `unknown` write."""
    return await resolving.resolve(caller, action_id, request)


@router.post("/actions/{action_id}/dismiss")
async def dismiss(caller: SignedIn, action_id: str, request: requests.Reject) -> Action:
    """Leave a write as it is that needs attention: not done, or not undone."""
    return await follow_ups.dismiss(caller, action_id, request)


@router.post("/actions/{action_id}/propose-again")
async def propose_again(caller: SignedIn, action_id: str, request: requests.Remark) -> Run:
    """Propose a write that was not done again, in a linked run. A repeat gives the same run."""
    return await follow_ups.propose_again(caller, [action_id], request)


@router.post("/undo")
async def undo(caller: SignedIn, request: requests.Undo) -> Run:
    """Take back the writes that the body selects, or preview that. The answer is the undo's own run."""
    return await undos.undo(caller, request)


@router.get("/history")
async def get_history(caller: SignedIn, chosen: Annotated[requests.HistoryFilter, Query()]) -> Page[Change]:
    """List a record's changes and undos, newest first."""
    return await lookups.history(caller, chosen)


@router.get("/notifications")
async def list_notifications(
    caller: SignedIn, chosen: Annotated[requests.NotificationFilter, Query()]
) -> Page[Notification]:
    """List your notifications and those of your roles, newest first."""
    return await listing.notifications(caller, chosen)


@router.post("/notifications/read")
async def mark_read(caller: SignedIn, request: requests.MarkRead) -> Unread:
    """Mark notifications as read. The answer counts those that are still unread."""
    return await listing.mark_read(caller, request)


@router.get("/tools")
async def list_tools(caller: PersonOrAgent) -> Page[Tool]:
    """List the tools, each with its arguments, its limits and its standing."""
    return await admin.tools(caller)


@router.post("/tools/{name}/promote")
async def promote(caller: SignedIn, name: str, request: requests.SetStanding) -> Tool:
    """End a tool's supervision for one agent."""
    return await admin.set_standing(caller, name, request, supervised=False)


@router.post("/tools/{name}/demote")
async def demote(caller: SignedIn, name: str, request: requests.SetStanding) -> Tool:
    """Put a tool under supervision for one agent, so that a person confirms every call."""
    return await admin.set_standing(caller, name, request, supervised=True)


@router.post("/halt")
async def halt(caller: SignedIn, request: requests.Switch) -> Page[Halt]:
    """Stop all writes, or those of one tool. The answer has every halt in force."""
    return await admin.halt(caller, request)


@router.post("/resume")
async def resume(caller: SignedIn, request: requests.Switch) -> Page[Halt]:
    """Lift a halt. The answer has every halt that is still in force."""
    return await admin.resume(caller, request)


@router.post("/policy/explain")
async def explain(caller: SignedIn, request: requests.Explain) -> Explanation:
    """Say why a call is allowed, asked or refused, and by which line. Nothing is written."""
    return await explaining.explain(caller, request)


@router.post("/policy/simulate")
async def simulate(caller: SignedIn, request: requests.Simulate) -> Simulation:
    """Show what a new policy would have made of past writes and reads. Nothing is published."""
    return await what_if.simulate(caller, request)


@router.get("/policy/who-can")
async def who_can(caller: SignedIn, request: Annotated[requests.WhoCan, Query()]) -> Holders:
    """List who could use, approve and undo a tool on a record."""
    return await holders.who_can(caller, request)
