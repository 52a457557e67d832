"""Erasing a data subject. A run that names them goes whole, unless it does so only in passing."""

from contextlib import suppress
from functools import partial

from blastwall.domain.audit import Erasure, FoundFile, FoundRun, WhyKept
from blastwall.domain.subjects import Subject
from blastwall.ledger import controls
from blastwall.ledger.audit import erasing, holds, passing
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.audit.subjects import Search, show_found, trace_search
from blastwall_client.errors import NotFound


async def erase_subject(
    caller: Caller, subject: Subject, report: Erasure, previewed: list[str] | None
) -> None:
    """Fills the report in."""
    transact = caller.ledger.transact
    if report.dry_run:
        await transact(partial(trace_search, caller, subject, "subject_searched"))
    found = await Search.make(caller, subject)
    agreed = set(found.ledger.runs if previewed is None else previewed)
    for run_id in sorted(found.ledger.runs):
        match await caller.ledger.change(run_id, partial(_erase_run, caller, found, report, agreed)):
            case (FoundRun() as run, int() as contents):
                report.erased.append(run)
                report.runs, report.contents = report.runs + 1, report.contents + contents
            case str() as why:
                report.keep(run_id, why)
    await _erase_staged(caller, subject, report)  # First, as an upload takes its bytes with it unlisted.
    await _erase_uploads(caller, found, report)
    remarks, held = await transact(partial(_erase_remarks, caller, found, report))
    report.contents += remarks
    if held:
        report.notes.append(f"Reasons that name the subject, and that a legal hold keeps: {held:,}.")
    report.documents = [each.file for each in found.files if each.file.collection]
    report.notes += found.notes


def _erase_run(
    caller: Caller, found: Search, report: Erasure, agreed: set[str], locked: LockedRun
) -> tuple[FoundRun, int] | WhyKept:
    tx, run = locked.tx, locked.run
    controls.hold(tx)
    if why := erasing.why_kept(tx, run):
        return why
    # What a run has stored since the search may name the subject in earnest.
    if run.id not in agreed or found.ledger.in_passing.get(run.id, run.event_seq) != run.event_seq:
        return "not_previewed"
    shown = show_found(Access(caller, tx), found, run)
    hashes = passing.all_but_task_and_writes(tx, run) if shown.in_passing else erasing.all_of(tx, run)
    if not report.dry_run:
        erasing.erase(locked, hashes, whole=not shown.in_passing, actor=caller.user.name, erasure=report.id)
        erasing.hide_names(locked, found.subject)
    return shown, len(hashes)


async def _erase_uploads(caller: Caller, found: Search, report: Erasure) -> None:
    documents, threads = caller.engine.documents, set()

    def remove(file: FoundFile, tx: Transaction) -> WhyKept | None:
        user, thread = str(file.user), str(file.thread)
        controls.hold(tx)
        why = erasing.why_uploads_kept(tx, user, thread)
        if not (why or report.dry_run):
            documents.remove_upload(tx, user, thread, file.name)
        return why

    for file in (each.file for each in found.files if each.file.thread):
        with suppress(NotFound):  # It has expired meanwhile.
            if why := await caller.ledger.transact(partial(remove, file)):
                cause = "is under a legal hold" if why == "legal_hold" else "has a run that is still needed"
                report.notes.append(
                    f"An upload of {file.user} names the subject, and stays: its thread {cause}."
                )
            else:
                threads.add((file.user, file.thread))
                report.erased_uploads.append(file)
    report.uploads = len(threads)
    if threads and not report.dry_run:
        await documents.purge()  # Their vectors.


async def _erase_staged(caller: Caller, subject: Subject, report: Erasure) -> None:
    """Nothing records who sent a staged file, so any hold may cover it."""
    documents = caller.engine.documents
    staged = await caller.ledger.transact(partial(documents.staged_naming, subject=subject))

    def remove(tx: Transaction) -> bool:
        controls.hold(tx)
        if holds.in_force(tx):
            return False
        if not report.dry_run:
            documents.forget_staged(tx, [file.hash for file in staged])
        return True

    if not staged or await caller.ledger.transact(remove):
        report.erased_staged = staged
    else:
        report.notes.append(
            f"Staged files that name the subject, and that a legal hold may cover: {len(staged):,}. "
            "Each stays until it expires, within seven days, or goes with its upload."
        )


def _erase_remarks(caller: Caller, found: Search, report: Erasure, tx: Transaction) -> tuple[int, int]:
    """How many go, and how many stay: the reason of a hold in force, and the words of a person under one."""
    locked, reasons = LockedControls.lock(tx), {hold.reason for hold in holds.in_force(tx)}
    free = [
        event.contents[0]
        for event in found.remarks
        if event.contents[0] not in reasons and not holds.on_person(tx, event.actor)
    ]
    if not report.dry_run:
        erasing.erase_remarks(locked, free, actor=caller.user.name, erasure=report.id)
    return len(free), len(found.remarks) - len(free)
