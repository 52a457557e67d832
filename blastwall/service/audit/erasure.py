"""Erasing one user's content, a data subject's, or all that is past a retention period.

Each run is a transaction of its own, so an erasure that was cut short is finished by asking again.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from functools import partial

from blastwall.domain.audit import Erase, Erasure, WhyKept
from blastwall.domain.ids import new_id
from blastwall.domain.subjects import Subject
from blastwall.ledger import controls, credentials
from blastwall.ledger.audit import erasing, holds
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.audit.holds import known_name
from blastwall.service.audit.rights import check_admin
from blastwall.service.audit.subject_erasure import erase_subject
from blastwall_client.errors import InvalidInput, NotFound, Stale

_AT_ONCE = 500


async def erase(caller: Caller, request: Erase) -> Erasure:
    report = Erasure(id=new_id("era"), dry_run=request.dry_run)
    admitted = await caller.ledger.transact(partial(_admit, caller, request, report))
    if isinstance(admitted, Stale):  # Raised only now, so that its trace has committed.
        raise admitted
    if admitted.subjects:
        await erase_subject(caller, Subject(admitted.subjects), report, admitted.previewed)
    else:
        await _Eraser(caller, admitted, report).run()
    if not report.dry_run:
        await caller.ledger.transact(partial(_finish, caller, report))
    return report


def _admit(caller: Caller, request: Erase, report: Erasure, tx: Transaction) -> Erase | Stale:
    check_admin(caller, tx, "erase content")
    if request.before and request.before > tx.now:
        raise InvalidInput("before: that is in the future, and would erase every run")
    request = request.model_copy(update={"user": request.user and known_name(tx, request.user)})
    hold, reason = holds.on_person(tx, request.user), request.reason
    scope = request.model_dump(mode="json", include={"user", "before"}, exclude_none=True)
    if request.subjects:
        subject = Subject(request.subjects)
        hold = next(filter(None, (holds.on_person(tx, name) for name in subject.names)), None)
        scope["subjects"] = report.pseudonyms = list(map(tx.pseudonym, subject.names))
        reason = subject.replaced_in(reason, tx.pseudonym)
    if not request.dry_run:
        kind, said = "erasure_refused" if hold else "erasure_started", {"reason": reason}
        LockedControls.lock(tx).record(kind, said, actor=caller.user.name, erasure=report.id, **scope)
    if hold:
        covered = hold.person or "everything"
        return Stale(f"{covered} is under the legal hold {hold.id}, so nothing was erased", code="legal_hold")
    return request


def _finish(caller: Caller, report: Erasure, tx: Transaction) -> None:
    counts = report.model_dump(include={"runs", "contents", "credentials", "uploads", "kept_count"})
    LockedControls.lock(tx).record("erasure_finished", actor=caller.user.name, erasure=report.id, **counts)


class _Eraser:
    def __init__(self, caller: Caller, request: Erase, report: Erasure) -> None:
        self._caller, self._request, self._report = caller, request, report
        self._transact, self._documents = caller.ledger.transact, caller.engine.documents
        self._seen: set[str] = set()

    async def run(self) -> None:
        report, user = self._report, self._request.user
        async for run_id in self._chosen():
            await self._take(run_id, None)
        if user:
            for run_id in await self._transact(partial(erasing.touched_by, name=user)):
                if run_id not in self._seen:
                    await self._take(run_id, user)
            await self._take_uploads(user)
            contents, report.credentials = await self._transact(partial(self._erase_person, user))
            report.contents += contents
            if user.lower() in map(str.lower, self._caller.engine.settings.users):
                report.notes.append(f"Take [users.{user}] out of the config, or those fields will come back.")

    async def _chosen(self) -> AsyncIterator[str]:
        user, before, cursor = self._request.user, self._request.before, ""

        def page(tx: Transaction) -> Sequence[str]:
            if before:
                return erasing.idle_since(tx, before, cursor, _AT_ONCE)
            return erasing.owned_by(tx, str(user), cursor, _AT_ONCE)

        while run_ids := await self._transact(page):
            for cursor in run_ids:
                yield cursor

    async def _take(self, run_id: str, only_by: str | None) -> None:
        report = self._report
        self._seen.add(run_id)
        count, why = await self._caller.ledger.change(run_id, partial(self._erase_run, only_by))
        report.runs, report.contents = report.runs + bool(count), report.contents + count
        if why:
            report.keep(run_id, why)

    def _erase_run(self, only_by: str | None, locked: LockedRun) -> tuple[int, WhyKept | None]:
        tx, run, request = locked.tx, locked.run, self._request
        hashes = erasing.words_of(tx, run, only_by) if only_by else erasing.all_of(tx, run)
        if not hashes or (request.before and run.updated_at >= request.before):
            return 0, None
        controls.hold(tx)
        if why := "legal_hold" if holds.on_person(tx, request.user) else erasing.why_kept(tx, run):
            return 0, why
        if not request.dry_run:
            actor = self._caller.user.name
            erasing.erase(locked, hashes, whole=not only_by, actor=actor, erasure=self._report.id)
        return len(hashes), None

    async def _take_uploads(self, user: str) -> None:
        for thread in await self._transact(partial(self._documents.threads_with_uploads, user=user)):
            with suppress(NotFound):  # They have expired meanwhile.
                self._report.uploads += await self._transact(partial(self._remove, user, thread))
        if self._report.uploads and not self._report.dry_run:
            await self._documents.purge()  # Their vectors.

    def _remove(self, user: str, thread: str, tx: Transaction) -> bool:
        controls.hold(tx)
        if erasing.why_uploads_kept(tx, user, thread):
            return False
        if not self._request.dry_run:
            self._documents.remove_uploads(tx, user, thread)
        return True

    def _erase_person(self, user: str, tx: Transaction) -> tuple[int, int]:
        locked = LockedControls.lock(tx)
        if holds.on_person(tx, user):
            return 0, 0
        counts = len(erasing.in_installation(tx, user)[0]), len(credentials.held_by(tx, user))
        if not self._request.dry_run:
            erasing.erase_person(locked, user, actor=self._caller.user.name, erasure=self._report.id)
        return counts
