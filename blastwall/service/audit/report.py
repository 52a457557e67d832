"""One row for each write: who asked, who approved, under which rule, and what became of it."""

from collections.abc import Iterator
from datetime import UTC
from functools import partial

from blastwall.domain.audit import Report, ReportRow
from blastwall.domain.values import JsonObject
from blastwall.ledger import runs
from blastwall.ledger.audit import files, past
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.rows import ActionRow, EventRow, UndoRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.audit.rights import check_audits_anything
from blastwall.service.runs.accounts import accounts_of
from blastwall_client.views import AccountEntry

_AT_ONCE = 200


async def report(caller: Caller, request: Report) -> Iterator[bytes]:
    """Any refusal comes from this call. Taking the bytes blocks, so it belongs in a thread."""

    def admit(tx: Transaction) -> Report:
        check_audits_anything(caller, tx)
        chosen = request.model_copy(update={"run": request.run and Access(caller, tx).run(request.run).id})
        scope = chosen.model_dump(mode="json", exclude={"format"})
        LockedControls.lock(tx).record("reported", actor=caller.user.name, **scope)
        return chosen

    rows = _rows(caller, await caller.ledger.transact(admit))
    if request.format == "csv":
        return files.write_table(list(ReportRow.model_fields), rows)
    return files.write_objects(rows)


def _rows(caller: Caller, chosen: Report) -> Iterator[JsonObject]:
    cursor: str | None = ""
    while cursor is not None:
        page, cursor = caller.ledger.transact_blocking(partial(_page, caller, chosen, cursor))
        yield from (row.model_dump(mode="json") for row in page)


def _page(caller: Caller, chosen: Report, cursor: str, tx: Transaction) -> tuple[list[ReportRow], str | None]:
    access, writes = Access(caller, tx), past.writes(tx, chosen, cursor, _AT_ONCE)
    proposals = runs.proposals_of(tx, writes)
    shown = [row for row, each in zip(writes, proposals, strict=True) if access.rights(row).may_audit([each])]
    traces, undos = past.traces(tx, shown), past.last_undos(tx, shown)
    tx.preload(row.verdict for row in shown)
    accounts = accounts_of(access, shown)
    rows = [_row(tx, row, traces[row.id], undos.get(row.id), accounts[row.id]) for row in shown]
    return rows, writes[-1].id if len(writes) == _AT_ONCE else None


def _row(
    tx: Transaction,
    action: ActionRow,
    trace: list[EventRow],
    undo: UndoRow | None,
    account: list[AccountEntry],
) -> ReportRow:
    verdict, approvals = tx.read_content(action.verdict), past.standing_approvals(trace)
    rule = _deciding_check(verdict)
    of_undo = [event.at for event in trace if undo and event.data.get("undo_run") == undo.run_id]
    resolved = next((entry for entry in reversed(account) if entry.kind == "resolved"), None)
    return ReportRow(
        action=action.id,
        run=action.run_id,
        proposed_at=action.created_at,
        sent_at=action.sent_at,
        requester=action.requester,
        agent=action.agent,
        tool=action.tool,
        tier=action.tier,
        target=action.target,
        amount=action.amount,
        approvers=list(dict.fromkeys(event.actor for event in approvals)),
        approved_at=approvals[-1].at if approvals and action.approver else None,
        editors=list(dict.fromkeys(event.actor for event in trace if event.kind == "write_edited")),
        rejected_by=next((event.actor for event in trace if event.kind == "write_rejected"), None),
        rule=rule.get("rule"),
        rule_line=rule.get("line"),
        policy_version=verdict.get("versions", {}).get("policy"),
        reasons=[reason["code"] for reason in verdict.get("reasons", [])],
        outcome=action.state,
        undo=undo.outcome if undo else None,
        undo_run=undo.run_id if undo else None,
        undo_by=undo.undoer if undo else None,
        undo_at=max(of_undo, default=None),
        erased=not verdict,
        undo_forced=bool(undo and undo.force),
        resolved_by=resolved.by if resolved else None,
        resolved_at=resolved.at if resolved else None,
        account=" | ".join(map(_line, account)),
    )


def _line(entry: AccountEntry) -> str:
    said = f"{entry.at.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC {entry.text}"
    return f"{said} Why: {entry.why}" if entry.why else said


def _deciding_check(verdict: JsonObject) -> JsonObject:
    """The last check of `use` that the gate made. It stops at the first that fails."""
    return next(
        (check for check in reversed(verdict.get("checks", [])) if check["name"] in ("tool", "object")), {}
    )
