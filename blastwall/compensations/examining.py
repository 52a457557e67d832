"""What to do about one write, given its record as it is now: undo it whole, in part or not at all."""

from dataclasses import dataclass, field

from blastwall.compensations import checks
from blastwall.compensations.checks import Ending
from blastwall.domain.findings import Finding
from blastwall.domain.targets import names_a_record
from blastwall.domain.values import Json, JsonObject, overlay, pick, same_field
from blastwall.domain.verdicts import Proposal
from blastwall.ledger import runs
from blastwall.ledger.rows import ActionRow, UndoRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.merging import original_values, split_fields
from blastwall.tools.definitions import WriteTool
from blastwall_client.states import UndoOutcome
from blastwall_client.verdicts import Notice

_ALREADY_RIGHT = Notice(code="already_right", message="The record is right already, so nothing is sent.")
_NOT_YET_KNOWN = Notice(
    code="held_back",
    message="A newer write has added to this record. Preview this one again once that is undone.",
)


@dataclass
class OtherWrites:
    """What the ledger knows of the other writes to a record."""

    lost: list[str] = field(default_factory=list)
    """The ids of newer ones that stay, and that the whole undo would overwrite."""
    touched: set[str] = field(default_factory=set)
    """The fields that those have set, or that the undo of a newer write found changed."""
    foreseen: list[JsonObject | None] = field(default_factory=list)
    """In a preview: what the undos of newer writes would have put back by now. None for an addition."""
    original: JsonObject = field(default_factory=dict)
    """The write's `before`, once the older writes on the list are undone too."""

    @classmethod
    def load(cls, tx: Transaction, entry: UndoRow, action: ActionRow) -> "OtherWrites":
        others, before = cls(), runs.proposal_of(tx, action).before or {}
        if not (action.target and names_a_record(action.target)):
            return others
        for undo in runs.undos_of_newer_writes(tx, entry, action):
            finding = runs.finding_of(tx, undo)
            newer = runs.actions_by_id(tx, [undo.action_id])[undo.action_id]
            restored = finding.restored(runs.proposal_of(tx, newer).before)
            others.touched = (others.touched | set(finding.found or {})) - set(restored or {})
            if undo.outcome is not UndoOutcome.UNDONE:
                others.foreseen.append(restored)
        for newer in checks.written_over(tx, entry, action):
            others.lost.append(newer.id)
            others.touched |= checks.changed_fields(runs.proposal_of(tx, newer))
        older = [
            (proposal.before or {}, checks.as_written(proposal, tx.read_content(row.outcome)) or {})
            for row in (runs.older_on_undo_list(tx, entry, action) if before else [])
            for proposal in [runs.proposal_of(tx, row)]
        ]
        others.original = original_values(before, older)
        return others


@dataclass(frozen=True)
class Examination:
    tool: WriteTool
    entry: UndoRow
    proposal: Proposal
    outcome: JsonObject
    others: OtherWrites

    def unread(self) -> tuple[Finding, Ending | None]:
        """Where the record cannot be read, the ledger alone decides."""
        why_not = None if self.entry.force else self._newer_write()
        return Finding(over=self.others.lost), (UndoOutcome.CONFLICT, why_not) if why_not else None

    def of(self, now: Json, *, may_be_hidden: bool) -> tuple[Finding, Ending | None]:
        """With no ending, the undo is to be sent. `may_be_hidden`: a record that seems gone may not be."""
        before, written = self.proposal.before, checks.as_written(self.proposal, self.outcome)
        for restored in filter(None, self.others.foreseen):
            now = restored if now is None and not written else now or written
            now = overlay(now, restored) if isinstance(now, dict) else now
        found = checks.differences(self.proposal, self.outcome, now)
        if is_mergeable := bool(self.tool.options.mergeable and before and written and isinstance(now, dict)):
            found = pick(found, before or {})
        whole = Finding(found=found, gone=now is None and bool(written), over=self.others.lost)
        why_not = checks.conflict(self.proposal, self.outcome, now) or self._newer_write()
        if why_not is None:
            return whole, None
        if is_mergeable:
            split = split_fields(before or {}, written or {}, now, self.others.touched, self.others.original)
            part = Finding(found=found, restore=split.restore, keep=split.keep)
            if self.entry.merge or not split.keep:
                return part, None if split.restore else (UndoOutcome.UNDONE, remark(part))
        elif self._is_right(now) and not (now is None and may_be_hidden):
            return Finding(found=found, gone=whole.gone, restore=[]), (UndoOutcome.UNDONE, _ALREADY_RIGHT)
        if self.entry.force:
            return whole, None
        if None in self.others.foreseen and before is None and now is not None:
            return Finding(), (UndoOutcome.HELD_BACK, _NOT_YET_KNOWN)
        return whole, (UndoOutcome.CONFLICT, why_not)

    def _newer_write(self) -> Notice | None:
        """A field may have been changed and changed back, which the record does not show."""
        if self.others.lost:
            message = f"A newer write would be lost, and stays ({self.others.lost[0]})."
        elif names := sorted(self.others.touched & set(self.proposal.before or {})):
            message = f"Someone has set {', '.join(names[:10])} since a newer write. Their change stays."
        else:
            return None
        return Notice(code="conflict", message=message)

    def _is_right(self, now: Json) -> bool:
        """An undo that moves money, or leaves a mark of its own, does more than the record shows."""
        if self.entry.force or self.tool.options.amount or self.tool.has("find_undo"):
            return False
        before, written = self.proposal.before or {}, checks.as_written(self.proposal, self.outcome) or {}
        if checks.looks_undone(self.proposal, self.outcome, now):
            return True
        shown = pick(before, now) if isinstance(now, dict) else {}
        has_changed = any(not same_field(name, now, written) for name in shown)
        return (
            has_changed
            and all(same_field(name, now, self.others.original) for name in shown)
            and (self.others.original != before)
        )


def remark(finding: Finding) -> Notice | None:
    """What to say of an undo that is less than whole."""
    if finding.keep:
        return Notice(code="merged", message=f"The later change of {', '.join(finding.keep)} stays.")
    return _ALREADY_RIGHT if finding.is_already_right else None
