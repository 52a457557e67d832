"""Finding all that is held about one data subject, such as a customer, and exporting it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

from pydantic_core import to_jsonable_python

from blastwall.compensations.checks import obstacle
from blastwall.domain import limits
from blastwall.domain.audit import Find, Findings, FoundRun, FoundWrite
from blastwall.domain.subjects import Subject
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import EGRESS
from blastwall.engine.documents import FileMention
from blastwall.ledger import runs, search
from blastwall.ledger.audit import files, mentions
from blastwall.ledger.audit.mentions import Mentions
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.rows import ActionRow, EventRow, RunRow, StepKind
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.audit.rights import check_auditor
from blastwall.service.runs.showing import show_event, show_notification, show_run
from blastwall_client.states import UndoOutcome

_RUNS_AT_ONCE = 100
_PAGE_BYTES = 32_000_000
_MOST_NAMED = 20
_CONFIGURED = {
    "policy_published": "A version of the policy names the subject. Its text stays.",
    "tools_published": "A tool's declaration names the subject. Its text stays.",
    "directory_published": "A version of [users] names the subject. `audit erase --user` erases that.",
    "signed_in": "A user's sign-in claims name the subject. `audit erase --user` erases those.",
}
_CONFIGURED["directory_rewritten"] = _CONFIGURED["directory_published"]


@dataclass(frozen=True)
class Search:
    """What one search has found, whoever may see it."""

    subject: Subject
    ledger: Mentions
    files: list[FileMention]

    @classmethod
    async def make(cls, caller: Caller, subject: Subject) -> "Search":
        sampling = [name for name, card in caller.engine.catalog.cards.items() if card.builtin == "describe"]
        in_ledger = await mentions.search(caller.ledger, subject, sampling)
        in_files = await caller.ledger.transact(
            partial(caller.engine.documents.files_naming, subject=subject)
        )
        return cls(subject, in_ledger, in_files)

    @property
    def remarks(self) -> list[EventRow]:
        """What people have said in the installation's chain."""
        return [event for event in self.ledger.installation if event.kind not in _CONFIGURED]

    @property
    def notes(self) -> list[str]:
        """On what no erasure of the subject reaches."""
        found = self.ledger
        notes = [_CONFIGURED[event.kind] for event in found.installation if event.kind in _CONFIGURED]
        lists = {
            "These users' names or fields name the subject, and stay: {}.": found.users,
            "These runs of release 0.1.0 have the subject in their thread's name, which is sealed and stays "
            "in their first event: {}.": found.sealed,
            "These later runs of the same threads do not name the subject, and stay, though they may repeat "
            "an earlier answer: {}. Give a run's id as a subject to include it.": found.later,
        }
        return [*dict.fromkeys(notes), *(text.format(_some(names)) for text, names in lists.items() if names)]


async def find(caller: Caller, request: Find) -> Findings:
    return (await _find(caller, request, "subject_searched"))[0]


async def export(caller: Caller, request: Find) -> Iterator[bytes]:
    """Any refusal comes from this call. Taking the bytes blocks, so it belongs in a thread."""
    findings, found = await _find(caller, request, "subject_exported")
    lines = chain(
        [{"type": "findings", "subjects": request.subjects, **dict(findings)}],
        chain.from_iterable(_lines_of_run(caller, found.subject, each.run) for each in findings.runs),
        await caller.ledger.transact(partial(_other_lines, caller, found)),
    )
    return files.write_objects(map(to_jsonable_python, lines))


def trace_search(caller: Caller, subject: Subject, kind: str, tx: Transaction) -> list[str]:
    """A search tells whether a person is known, so it is on the record. Returns their pseudonyms."""
    pseudonyms = list(map(tx.pseudonym, subject.names))
    LockedControls.lock(tx).record(kind, actor=caller.user.name, subjects=pseudonyms)
    return pseudonyms


def show_found(access: Access, found: Search, run: RunRow) -> FoundRun:
    tx, subject = access.tx, found.subject
    writes = [row for row in runs.actions_of(tx, run.id) if row.tier != EGRESS]
    tx.preload(row.proposal for row in writes)

    def show(row: ActionRow) -> FoundWrite:
        in_the_way = obstacle(tx, access.engine.catalog.writes.get(row.tool), row, force=True)
        return FoundWrite(
            action=row.id,
            tool=row.tool,
            target=row.target if access.sees_action(row) else None,
            state=row.state,
            on_subject=subject.is_in(row.target, row.record, row.receipt_record),
            undoable=in_the_way is None or in_the_way[0] is not UndoOutcome.STAYS,
        )

    return FoundRun(
        run=run.id,
        kind=run.kind,
        user=run.requester,
        status=run.status,
        created_at=run.created_at,
        found_in=sorted(found.ledger.runs[run.id]),
        in_passing=run.id in found.ledger.in_passing,
        writes=list(map(show, writes)),
    )


async def _find(caller: Caller, request: Find, traced_as: str) -> tuple[Findings, Search]:
    subject, transact = Subject(request.subjects), caller.ledger.transact

    def admit(tx: Transaction) -> list[str]:
        check_auditor(caller, tx, "searching every run")
        return trace_search(caller, subject, traced_as, tx)

    def visible(run_ids: list[str], tx: Transaction) -> list[FoundRun]:
        access = Access(caller, tx)
        rows = [run for run in map(partial(runs.run, tx), run_ids) if run and access.sees_everything(run)]
        return [show_found(access, found, run) for run in rows]

    pseudonyms, found = await transact(admit), await Search.make(caller, subject)
    run_ids, shown = sorted(found.ledger.runs), []
    for start in range(0, len(run_ids), _RUNS_AT_ONCE):
        shown += await transact(partial(visible, run_ids[start : start + _RUNS_AT_ONCE]))
    findings = Findings(
        pseudonyms=pseudonyms,
        runs=shown,
        withheld=len(run_ids) - len(shown),
        files=[each.file for each in found.files],
        remarks=len(found.remarks),
        notes=found.notes,
    )
    return findings, found


def _lines_of_run(caller: Caller, subject: Subject, run_id: str) -> Iterator[JsonObject]:
    def line(kind: str, fields: JsonObject) -> JsonObject:
        fields = to_jsonable_python(fields)
        return {"type": kind, "run": run_id, "names_subject": subject.is_in(fields), **fields}

    def opening(tx: Transaction) -> list[JsonObject]:
        access = Access(caller, tx)
        run, told = access.run(run_id), search.notifications_of(tx, run_id)
        untraced = [step for step in runs.steps_of(tx, run_id) if not step.done or step.kind is StepKind.FILE]
        tx.preload([*(row.message for row in told), *(step.call for step in untraced)])
        return [
            line("run", {"client_id": run.client_id, **dict(show_run(access, run))}),
            *(line("notification", dict(show_notification(tx, row, caller.engine.settings))) for row in told),
            *(line("call", {"step": step.step, "data": tx.read_content(step.call)}) for step in untraced),
        ]

    def events(after: int, tx: Transaction) -> list[JsonObject]:
        rows = search.events_of(tx, run_id, after, limits.PAGE_ITEMS, _PAGE_BYTES)
        tx.preload(content for row in rows for content in row.contents)
        return [line("event", dict(show_event(tx, row))) for row in rows]

    yield from caller.ledger.transact_blocking(opening)
    after = 0
    while page := caller.ledger.transact_blocking(partial(events, after)):
        yield from page
        after = page[-1]["seq"]


def _other_lines(caller: Caller, found: Search, tx: Transaction) -> list[JsonObject]:
    """A shared document is quoted only to one of its readers."""
    own = set(caller.engine.reader(caller.engine.policy(tx), caller.user).subjects)

    def of_file(each: FileMention) -> JsonObject:
        may_read = each.file.thread is not None or not own.isdisjoint(each.readers)
        return {"type": "file", **dict(each.file), "passages": each.passages if may_read else None}

    remarks = [{"type": "remark", **dict(show_event(tx, event))} for event in found.remarks]
    return [*map(of_file, found.files), *remarks]


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
