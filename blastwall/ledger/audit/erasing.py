"""Erasing content. The hashes stay, and each chain that loses any gains an event which says so."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Select, exists, func, select, union

from blastwall.domain.audit import WhyKept
from blastwall.domain.subjects import Subject
from blastwall.domain.targets import canonical_name
from blastwall.ledger import chat, people, runs, search, triggers
from blastwall.ledger.audit import holds
from blastwall.ledger.audit.records import ERASED
from blastwall.ledger.chain import SYSTEM_CHAIN
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.pseudonyms import is_pseudonym
from blastwall.ledger.rows import Content, EventRow, RunRow
from blastwall.ledger.search import Selection
from blastwall.ledger.tables import actions, contents, credentials, events, notifications, undos
from blastwall.ledger.tables import runs as run_rows
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import ActionState, RunStatus, UndoOutcome

_OPEN = [status for status in RunStatus if status.is_open]
_REMARK_KEYS = {"reasons", "reason", "note", "answer", "by", "claims"}
"""Content with no other key is by or about one person. An edit's payload is the write's own."""
_ABOUT_ERASURE = ("erasure_started", "erasure_refused", "hold_placed", "hold_released")
_DIRECTORIES = ("directory_published", "directory_rewritten")
HAS_CONTENT = exists().where(contents.c.chain == run_rows.c.id, contents.c.body.is_not(None))
_run = run_rows.c


def idle_since(tx: Transaction, before: datetime, cursor: str, limit: int) -> Sequence[str]:
    return _page(tx, select(_run.id).where(_run.updated_at < before), cursor, limit)


def owned_by(tx: Transaction, name: str, cursor: str, limit: int) -> Sequence[str]:
    """Their runs, and the undos of their writes, whoever asked for those."""
    undoing = select(undos.c.run_id).join(actions).where(actions.c.requester == name)
    own = select(_run.id).where(_run.requester == name)
    return _page(tx, select(_run.id).where(_run.id.in_(union(own, undoing))), cursor, limit)


def touched_by(tx: Transaction, name: str) -> Sequence[str]:
    """Other people's runs in which they acted, or which took up a task of theirs. It reads every event."""
    acted = select(events.c.chain).where(events.c.actor == name, func.cardinality(events.c.contents) > 0)
    earlier = run_rows.alias()
    took_up = exists().where(earlier.c.requester == name, _run.terms["earlier"].has_key(earlier.c.id))
    is_sequel = _run.continues.is_not(None) | _run.terms.has_key("first_run")
    chosen = _run.id.in_(acted) | (is_sequel & took_up)
    query = select(_run.id).where(_run.requester != name, chosen, HAS_CONTENT)
    return tx.connection.scalars(query.order_by(_run.id)).all()


def why_kept(tx: Transaction, run: RunRow) -> WhyKept | None:
    if holds.on_run(tx, run.id):
        return "legal_hold"
    if run.status.is_open:
        return "open"
    if runs.actions_of(tx, run.id, [ActionState.UNKNOWN]):
        return "unknown_outcome"  # Whoever resolves it needs its payload.
    listed = select(undos.c.run_id).join(actions).where(actions.c.run_id == run.id)
    undoing = _run.id.in_(listed.where(undos.c.outcome == UndoOutcome.PENDING))
    needs_it = exists().where(_run.status.in_(_OPEN), undoing | _run.terms["earlier"].has_key(run.id))
    return "in_use" if tx.connection.scalar(select(needs_it)) else None


def why_uploads_kept(tx: Transaction, user: str, thread: str) -> WhyKept | None:
    """A thread's uploads stay while any of its runs does."""
    if holds.on_person(tx, user):
        return "legal_hold"
    its_runs = search.find_runs(tx, Selection(user=user, thread=thread), None, 2**31 - 1)
    reasons = [why for run in its_runs if (why := why_kept(tx, run))]
    return "legal_hold" if "legal_hold" in reasons else next(iter(reasons), None)


def all_of(tx: Transaction, run: RunRow) -> Sequence[Content]:
    return _present(tx, contents.c.chain == run.id)


def words_of(tx: Transaction, run: RunRow, name: str) -> Sequence[Content]:
    """What they wrote in somebody else's run."""
    theirs = tx.rows(EventRow, select(events).where(events.c.chain == run.id, events.c.actor == name))
    found = _remarks_in(tx, theirs)
    if any(event.kind == "stopping" for event in theirs):  # The run's summary quotes why it was cancelled.
        told = select(notifications.c.message).where(notifications.c.run_id == run.id)
        found += [*tx.connection.scalars(told.where(notifications.c.action_id.is_(None))), str(run.result)]
    if _author_of_task(tx, run) == name != run.requester:
        found.append(run.request)
    return _present(tx, contents.c.hash.in_(found))


def erase(locked: LockedRun, hashes: Sequence[Content], *, whole: bool, actor: str, erasure: str) -> None:
    tx, idle_since = locked.tx, locked.run.updated_at
    _blank(tx, contents.c.chain == locked.run.id if whole else contents.c.hash.in_(hashes))
    waiting = notifications.update().where(notifications.c.due_at.is_not(None))
    gone = notifications.c.run_id == locked.run.id if whole else notifications.c.message.in_(hashes)
    tx.connection.execute(waiting.where(gone).values(due_at=None))
    if whole:
        _hide_digests(locked)
    which = {} if whole else {"hashes": sorted(hashes)}
    locked.record(ERASED, None, step=None, actor=actor, erasure=erasure, **which)
    locked.set(updated_at=idle_since)  # Or erasing one remark would start the run's retention period again.


def hide_names(locked: LockedRun, subject: Subject) -> None:
    """Put pseudonyms in the run's columns that name the subject, and have its chat messages drawn anew."""
    tx, run = locked.tx, locked.run

    def hidden(**columns: str | None) -> dict[str, str]:
        return {name: tx.pseudonym(text) for name, text in columns.items() if text and subject.is_in(text)}

    locked.set(**hidden(thread=run.thread, client_id=run.client_id))
    for action in runs.actions_of(tx, run.id):
        changes = hidden(record=action.record, receipt_record=action.receipt_record)
        if action.target and subject.is_in(action.target, name := canonical_name(action.target)):
            # The kind of record stays, so that rules and searches on "customer/*" still cover the write.
            kind, slash, _ = name.partition("/")
            stays = slash and kind.isidentifier() and not subject.is_in(kind)
            changes["target"] = (f"{kind}/" if stays else "") + tx.pseudonym(name)
        locked.update_action(action, **changes)
    chat.forget_shown(tx, run.id, redraw=True)


def erase_remarks(locked: LockedControls, hashes: Sequence[Content], *, actor: str, erasure: str) -> None:
    """Those in the installation's chain."""
    if hashes:
        _blank(locked.tx, contents.c.hash.in_(hashes))
        locked.record(ERASED, actor=actor, erasure=erasure, hashes=sorted(hashes))


def in_installation(tx: Transaction, name: str) -> tuple[Sequence[Content], list[EventRow]]:
    """Their remarks in the installation's chain, and the versions of the directory that have them."""
    own = select(events).where(events.c.chain == SYSTEM_CHAIN).order_by(events.c.seq)
    theirs = tx.rows(EventRow, own.where(events.c.actor == name, events.c.kind.not_in(_ABOUT_ERASURE)))
    versions = tx.rows(EventRow, own.where(events.c.kind.in_(_DIRECTORIES)))
    listing = [row for row in versions if name.lower() in map(str.lower, _directory_of(tx, row))]
    return _remarks_in(tx, theirs) + [row.contents[0] for row in listing], listing


def erase_person(locked: LockedControls, name: str, *, actor: str, erasure: str) -> None:
    """Their name, their roles, their tokens and the names of their fields stay, so no deny is lifted."""
    tx = locked.tx
    hashes, versions = in_installation(tx, name)
    for version in versions:  # A version is one content, so the other people's fields are written again.
        rest = {
            key: value for key, value in _directory_of(tx, version).items() if key.lower() != name.lower()
        }
        locked.record("directory_rewritten", {"users": rest}, of=version.data.get("of", version.seq))
    erase_remarks(locked, hashes, actor=actor, erasure=erasure)
    people.erase_fields(tx, name)
    tx.connection.execute(credentials.delete().where(credentials.c.holder == name))


def _author_of_task(tx: Transaction, run: RunRow) -> str:
    """A run that continues another, or proposes its writes again, has a copy of its task."""
    while (source := run.continues or run.terms.get("first_run")) and (found := runs.run(tx, source)):
        run = found
    return run.requester


def _hide_digests(locked: LockedRun) -> None:
    """A hash with no salt confirms a guess at what it was made from. Repeats are known by its pseudonym."""
    tx, run = locked.tx, locked.run

    def hidden(digest: str) -> str:
        return digest if is_pseudonym(digest) else tx.pseudonym(digest)

    for action in runs.actions_of(tx, run.id):
        locked.update_action(
            action, digest=hidden(action.digest), payload_ids=list(map(hidden, action.payload_ids))
        )
    if "trigger" in run.terms:
        triggers.erase_delivery(tx, run)
    chat.forget_shown(tx, run.id, redraw=False)


def _page(tx: Transaction, query: Select[str], cursor: str, limit: int) -> Sequence[str]:
    return tx.connection.scalars(
        query.where(_run.id > cursor, HAS_CONTENT).order_by(_run.id).limit(limit)
    ).all()


def _remarks_in(tx: Transaction, rows: Collection[EventRow]) -> list[Content]:
    named = [content for row in rows for content in row.contents]
    tx.preload(named)
    return [
        content for content in named if (said := tx.read_content(content)) and said.keys() <= _REMARK_KEYS
    ]


def _directory_of(tx: Transaction, version: EventRow) -> dict[str, object]:
    return dict(tx.read_content(version.contents[0]).get("users", {}))


def _present(tx: Transaction, which: ColumnElement[bool]) -> Sequence[Content]:
    return tx.connection.scalars(select(contents.c.hash).where(which, contents.c.body.is_not(None))).all()


def _blank(tx: Transaction, which: ColumnElement[bool]) -> None:
    tx.connection.execute(contents.update().where(which, contents.c.body.is_not(None)).values(body=None))
