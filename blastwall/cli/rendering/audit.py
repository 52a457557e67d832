"""What the audit finds."""

from collections.abc import Sequence

from blastwall.cli.rendering.lines import dim, say, state, when
from blastwall.domain.audit import (
    ControlChange,
    ControlReport,
    Erasure,
    Findings,
    FoundFile,
    FoundRun,
    Hold,
    Verification,
)

_CONTROLS = {
    "unapproved": "Tier 3, or held for approval, and sent without it",
    "digest": "Sent with another digest than was approved",
    "cap": "Over a cap or a rate",
    "approver": "Approved by somebody whom the policy did not allow",
    "quorum": "Sent with too few approvals for a quorum",
}
_KEPT = {
    "legal_hold": "it is under a legal hold",
    "open": "it is still open",
    "in_use": "an open run continues it or undoes it",
    "unknown_outcome": "a write's outcome is unknown; resolve it first",
    "not_previewed": "the preview did not show it; erase again",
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


def print_findings(findings: Findings) -> None:
    for run in findings.runs:
        _print_run_with_writes(run)
    for file in findings.files:
        say(_name_of(file))
    counts = f"Runs: {len(findings.runs):,}. Files: {len(findings.files):,}."
    say(counts, f" Reasons for halts, holds and erasures: {findings.remarks:,}.")
    if findings.withheld:
        say(("Withheld: ", "bold yellow"), f"runs that a rule hides from you: {findings.withheld:,}.")
    for note in findings.notes:
        say(note)
    say(dim(f"Pseudonyms: {', '.join(findings.pseudonyms)}"))


def print_erasure(erasure: Erasure) -> None:
    say(
        ("Would erase" if erasure.dry_run else "Erased", "bold"),
        f". Contents: {erasure.contents:,}. Runs: {erasure.runs:,}. Credentials: {erasure.credentials:,}.",
        f" Threads with uploads: {erasure.uploads:,}.",
        dim("" if erasure.dry_run else f"  {erasure.id}"),
    )
    if erasure.pseudonyms:
        _print_erased_runs(erasure.erased)
    for file in erasure.erased_uploads:
        say(f"This file goes whole: {_name_of(file)}.")
    for staged in erasure.erased_staged:
        what = staged.name or "a file that is not ingested"
        say(f"The staged copy of {what} goes: {staged.size:,} bytes.", dim(f"  SHA-256 {staged.hash[:16]}"))
    for file in erasure.documents:
        advice = (
            "`blastwall ingest --remove` takes it out with its earlier versions; then ingest a changed one."
        )
        say(("Kept ", "bold yellow"), f"{_name_of(file)}: it is shared. {advice}")
    for kept in erasure.kept:
        say(("Kept ", "bold yellow"), f"{kept.run}: {_KEPT[kept.why]}.")
    if more := erasure.kept_count - len(erasure.kept):
        say(dim(f"and {more:,} more"))
    for note in erasure.notes:
        say(note)


def _print_erased_runs(runs: Sequence[FoundRun]) -> None:
    if whole := [run for run in runs if not run.in_passing]:
        say("Each of these runs goes whole, with all that it says about anybody else:")
    for run in whole:
        _print_run(run)
        for write in run.writes:
            whose = "on the subject" if write.on_subject else "on another record"
            what = f"{write.tool} on {write.target} ({whose})" if write.target else f"{write.tool} {whose}"
            lost = ("  its undo is lost" if write.undoable else "", "bold red")
            say(state(write.state), f"  {what}  ", dim(write.action), lost, indent=2)
    if in_part := [run for run in runs if run.in_passing]:
        say(
            "In each of these runs, a read only listed the subject among others. Its reads, plans and answer "
            "go, and its task and writes stay. To erase one whole, give its id as a subject:"
        )
    for run in in_part:
        _print_run_with_writes(run)
    say(f"Undos lost: {sum(write.undoable for run in whole for write in run.writes):,}.")


def print_holds(holds: Sequence[Hold]) -> None:
    for hold in holds:
        covers = hold.user or hold.run or "everything"
        say(dim(f"{when(hold.at)}  "), f"{hold.id}  on {covers}, by {hold.by}: {hold.reason}")
    if not holds:
        say("No legal hold is in force.")


def _print_run(run: FoundRun) -> None:
    say(dim(f"{when(run.created_at)}  "), f"{run.run}  for {run.user}  ", dim(", ".join(run.found_in)))


def _print_run_with_writes(run: FoundRun) -> None:
    _print_run(run)
    for write in run.writes:
        say(state(write.state), f"  {write.tool} on {write.target or '?'}  ", dim(write.action), indent=2)


def _name_of(file: FoundFile) -> str:
    if file.collection:
        return f"{file.name}, in the collection {file.collection}"
    return f"{file.name}, uploaded by {file.user} to the thread {file.thread}"


def print_changes(changes: Sequence[ControlChange]) -> None:
    for change in changes:
        say(dim(f"{when(change.at)}  "), change.text, dim(f"  {change.run}" if change.run else ""))
        if change.why:
            say(dim("why: "), change.why, indent=2)
        for sign, colour, lines in (("-", "red", change.removed), ("+", "green", change.added)):
            for line in lines:
                say((f"{sign} {line}", colour), indent=2)
    if not changes:
        say("No halt, promotion or change of the policy matches.")
