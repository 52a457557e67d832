"""What the audit finds."""

from collections.abc import Sequence

from blastwall.cli.rendering.lines import dim, say, when
from blastwall.domain.audit import ControlReport, Erasure, Hold, Verification

_CONTROLS = {
    "unapproved": "Tier 3, or held for approval, and sent without it",
    "digest": "Sent with another digest than was approved",
    "cap": "Over a cap or a rate",
    "approver": "Approved by somebody whom the policy did not allow",
}
_KEPT = {
    "legal_hold": "it is under a legal hold",
    "open": "it is still open",
    "in_use": "an open run continues it or undoes it",
    "unknown_outcome": "a write's outcome is unknown; resolve it first",
}


def print_verification(result: Verification) -> None:
    for flaw in result.flaws:
        say((f"{flaw.code.replace('_', ' ')}: ", "bold red"), flaw.message)
    if more := result.flaw_count - len(result.flaws):
        say(dim(f"and {more:,} more"))
    verdict = ("Intact", "bold green") if result.ok else ("FAILED", "bold red")
    say(verdict, f": {result.covers}.")
    counts = f"Chains: {result.chains:,}. Events: {result.events:,}. Erased contents: {result.erased:,}."
    say(counts, f" Checkpoints: {result.checkpoints:,}, of which you hold {result.matched:,}.")
    say(dim(f"Key: {result.key}"))
    for limit in result.unproven:
        say(("Not proven: ", "bold yellow"), limit)


def print_controls(report: ControlReport) -> None:
    for control, title in _CONTROLS.items():
        count = report.counts[control]
        say(f"{title}: ", (f"{count:,}", "bold red") if count else ("none", "green"))
        for breach in report.breaches:
            if breach.control == control:
                say(dim(f"{when(breach.at)}  "), f"{breach.tool}  {breach.message}", indent=2)
                say(dim(f"{breach.run}  {breach.action}"), indent=4)
    say(dim(f"Actions checked: {report.actions:,}."))
    if report.undecided:
        say(f"Approvals that cannot be judged, after an erasure or a restore: {report.undecided:,}.")


def print_erasure(erasure: Erasure) -> None:
    say(
        ("Would erase" if erasure.dry_run else "Erased", "bold"),
        f" {erasure.contents:,} contents. Runs: {erasure.runs:,}. Credentials: {erasure.credentials:,}.",
        f" Threads with uploads: {erasure.uploads:,}.",
        dim("" if erasure.dry_run else f"  {erasure.id}"),
    )
    for kept in erasure.kept:
        say(("Kept ", "bold yellow"), f"{kept.run}: {_KEPT[kept.why]}.")
    if more := erasure.kept_count - len(erasure.kept):
        say(dim(f"and {more:,} more"))
    for note in erasure.notes:
        say(note)


def print_holds(holds: Sequence[Hold]) -> None:
    for hold in holds:
        covers = hold.user or hold.run or "everything"
        say(dim(f"{when(hold.at)}  "), f"{hold.id}  on {covers}, by {hold.by}: {hold.reason}")
    if not holds:
        say("No legal hold is in force.")
