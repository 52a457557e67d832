"""Noticing when confirming has become a habit, and telling whoever can ask less."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from blastwall.domain.ids import new_id
from blastwall.domain.requests import Span
from blastwall.domain.values import canonical
from blastwall.ledger import figures, outbox, runs
from blastwall.ledger.figures import ConfirmationRow
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.rights import may_oversee
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall_client.views import ApproverLoad, Page, ToolDay

# Brisk reading is about 25 characters a second, so this is too fast even for skimming.
_GLANCE_SECONDS, _CHARS_PER_SECOND = 1, 100
_HASTY_IN_A_ROW = 5


def count(access: Access, actions: Sequence[ActionRow], *, approved: bool) -> None:
    """One confirmation. Each kind of alert goes out once a day for an approver."""
    caller, locked = access.caller, LockedRun.lock(access.tx, actions[0].run_id)
    name, earlier = caller.user.name, figures.last_day_of(locked.tx, caller.user.name)
    asked_at = max(action.asked_at or locked.now for action in actions)
    free_since = max(asked_at, earlier[0].at) if earlier else asked_at
    unedited = [action for action in actions if not action.edited]
    chars = sum(len(canonical(proposal.args)) for proposal in runs.proposals_of(locked.tx, unedited))
    too_fast = (locked.now - free_since).total_seconds() < _GLANCE_SECONDS + chars / _CHARS_PER_SECOND
    latest = ConfirmationRow(
        id=new_id("cnf"),
        approver=name,
        tool=actions[0].tool,
        at=locked.now,
        waited=(locked.now - asked_at).total_seconds(),
        hasty=approved and too_fast and bool(unedited),
    )
    day, alerted = [latest, *earlier], {row.alert for row in earlier}
    streak = day[:_HASTY_IN_A_ROW]
    if len(day) > caller.engine.settings.approvals.daily_limit and "load" not in alerted:
        _tell(caller, locked, actions[0], day, f"{name} has confirmed {len(day)} times in 24 hours")
        latest = replace(latest, alert="load")
    elif sum(row.hasty for row in streak) == _HASTY_IN_A_ROW and "haste" not in alerted:
        _tell(
            caller,
            locked,
            actions[0],
            streak,
            f"{name} has approved {len(streak)} times too fast for reading",
        )
        latest = replace(latest, alert="haste")
    elif (
        latest.hasty
        and len({action.run_id for action in unedited}) >= _HASTY_IN_A_ROW
        and "haste" not in alerted
    ):
        # Such a table stands for as many approvals in a row.
        subject = f"{name} has approved a table of {len(actions)} writes too fast for reading"
        _tell(caller, locked, actions[0], [latest] * len(actions), subject)
        latest = replace(latest, alert="haste")
    figures.add(locked.tx, latest)


async def approvers(caller: Caller, span: Span) -> Page[ApproverLoad]:
    """Everybody's load for an admin or an auditor, and otherwise the caller's own."""

    def find(tx: Transaction) -> Page[ApproverLoad]:
        everybody = may_oversee(caller.engine.policy(tx), caller.user)
        return Page(items=figures.loads(tx, span.days, None if everybody else caller.user.name))

    return await caller.ledger.transact(find)


async def tool_days(caller: Caller, tool: str, span: Span) -> Page[ToolDay]:
    name = caller.write_tool(tool).name
    return Page(items=await caller.ledger.transact(lambda tx: figures.days_of(tx, name, span.days)))


def _tell(
    caller: Caller, locked: LockedRun, action: ActionRow, rows: Sequence[ConfirmationRow], subject: str
) -> None:
    ((tool, times),) = Counter(row.tool for row in rows).most_common(1)
    known = caller.engine.catalog.writes.get(tool)
    text = (
        f"{tool} caused {times} of them. A confirmation that is a habit controls nothing: let the safe cases "
        f"run unasked, batch them, or add approvers. {caller.engine.settings.link('/tools')}"
    )
    outbox.post(locked, "approver_fatigue", [known.options.owner if known else action.owner], subject, text)
