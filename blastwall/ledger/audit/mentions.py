"""Where the ledger names a data subject. It reads all content once, and keeps only what it has found."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from sqlalchemy import ColumnElement, Text, any_, func, literal, select
from sqlalchemy.dialects.postgresql import ARRAY

from blastwall.domain.audit import Place
from blastwall.domain.subjects import Subject
from blastwall.ledger.audit.erasing import HAS_CONTENT
from blastwall.ledger.audit.passing import is_in_passing
from blastwall.ledger.chain import SYSTEM_CHAIN
from blastwall.ledger.ledger import Ledger
from blastwall.ledger.rows import Content, EventRow
from blastwall.ledger.runs import runs_by_id
from blastwall.ledger.tables import actions, contents, events, notifications, runs, steps, undos, users
from blastwall.ledger.transaction import Transaction, text_of

_RUNS_AT_ONCE = 200
_BYTES_AT_ONCE = 8_000_000
_PLACES: dict[str, Place] = {
    "run_started": "task",
    "planned": "turn",
    "call_refused": "turn",
    "question_asked": "turn",
    "read": "read",
    "ingested": "read",
    "write_proposed": "write",
    "write_repeated": "write",
    "write_gated": "write",
    "write_gated_again": "write",
    "write_edited": "write",
    "write_applied": "write",
    "late_receipt": "write",
    "receipt_given": "write",
    "stopping": "answer",
    "run_closed": "answer",
}


@dataclass
class Mentions:
    runs: dict[str, set[Place]] = field(default_factory=lambda: defaultdict(set))
    in_passing: dict[str, int] = field(default_factory=dict)
    """Those of them that keep their task and writes, each with the length of its trace when it was read."""
    sealed: list[str] = field(default_factory=list)
    """Runs of release 0.1.0 whose first event has the name of their thread in its data, for good."""
    later: list[str] = field(default_factory=list)
    """Runs that do not name the subject, and come after one that does in its thread."""
    installation: list[EventRow] = field(default_factory=list)
    users: list[str] = field(default_factory=list)


async def search(ledger: Ledger, subject: Subject, sampling: Collection[str]) -> Mentions:
    """The `sampling` tools list values of fields."""
    found, cursor = Mentions(), ""
    while cursor := await ledger.transact(partial(_search_page, subject, sampling, found, cursor)):
        pass
    await ledger.transact(partial(_add_related, found))
    found.installation, found.users = await ledger.transact(partial(_in_installation, subject))
    found.sealed = sorted(set(found.sealed))
    return found


def _contents_naming(tx: Transaction, subject: Subject, chains: Collection[str]) -> dict[Content, str]:
    """With the chain of each. They are read a few megabytes at a time."""
    columns, named = contents.c, {}
    size_so_far = func.sum(func.octet_length(columns.body)).over(order_by=columns.hash)
    sized = select(columns.hash, size_so_far).where(_among(columns.chain, chains), columns.body.is_not(None))
    for _, batch in groupby(tx.connection.execute(sized).all(), lambda row: row[1] // _BYTES_AT_ONCE):
        chosen = _among(columns.hash, [row.hash for row in batch])
        for row in tx.connection.execute(select(contents).where(chosen)):
            if row.body and subject.is_in_json(text_of(row.body)):
                named[row.hash] = row.chain
    return named


def _search_page(
    subject: Subject, sampling: Collection[str], found: Mentions, cursor: str, tx: Transaction
) -> str:
    """The last run's id, or nothing at the end."""
    started = select(events.c.data["thread"].astext).where(events.c.chain == runs.c.id, events.c.seq == 1)
    query = select(*runs.c["id", "client_id", "thread", "event_seq"], started.label("sealed_thread")).where(
        runs.c.id > cursor
    )
    page = tx.connection.execute(query.order_by(runs.c.id).limit(_RUNS_AT_ONCE)).all()
    for run in page:
        if run.id in subject.names or (run.client_id and subject.is_in(run.client_id)):
            found.runs[run.id].add("id")
        if run.thread and subject.is_in(run.thread):
            found.runs[run.id].add("thread")
        if run.sealed_thread and subject.is_in(run.sealed_thread):
            found.sealed.append(run.id)
    run_ids = [row.id for row in page]
    targets = select(*actions.c["run_id", "target", "record", "receipt_record"])
    for run_id, *names in tx.connection.execute(targets.where(_among(actions.c.run_id, run_ids))):
        if subject.is_in(*names):
            found.runs[run_id].add("target")
    if named := _contents_naming(tx, subject, run_ids):
        for content, place in _places_of(tx, named):
            found.runs[named[content]].add(place)
        only_read = {row.id: row.event_seq for row in page if found.runs.get(row.id) == {"read"}}
        for each in runs_by_id(tx, only_read).values():
            own = [content for content, chain in named.items() if chain == each.id]
            if is_in_passing(tx, subject, each, own, sampling):
                found.in_passing[each.id] = only_read[each.id]
    return run_ids[-1] if run_ids else ""


def _places_of(tx: Transaction, named: dict[Content, str]) -> list[tuple[Content, Place]]:
    chains, execute = set(named.values()), tx.connection.execute
    calls = execute(select(steps.c.call).where(_among(steps.c.run_id, chains))).scalars()
    places: dict[Content, Place] = dict.fromkeys(calls, "turn")  # Unless an event says what became of it.
    traced = select(events.c.kind, events.c.contents).where(_among(events.c.chain, chains))
    for kind, of_event in execute(traced):
        places |= dict.fromkeys(of_event, _PLACES.get(kind, "note"))
    told = select(notifications.c.message).where(_among(notifications.c.run_id, chains))
    places |= dict.fromkeys(execute(told).scalars(), "notification")
    return [(content, places.get(content, "note")) for content in named]


def _add_related(found: Mentions, tx: Transaction) -> None:
    """A run that takes up another or its writes has its task. An undo may quote the record it puts back."""

    def whole() -> set[str]:
        return found.runs.keys() - found.in_passing.keys()

    def with_content(*conditions: ColumnElement[bool]) -> set[str]:
        return set(tx.connection.scalars(select(runs.c.id).where(*conditions, HAS_CONTENT))) - whole()

    def add(run_ids: set[str], place: Place) -> None:
        for run_id in run_ids:
            found.runs[run_id].add(place)
            found.in_passing.pop(run_id, None)

    new = whole()
    while new:
        successors = select(runs.c.terms["continued_as"].astext).where(_among(runs.c.id, new))
        again = select(actions.c.proposed_again).where(_among(actions.c.run_id, new))
        new = with_content(runs.c.id.in_(successors.correlate(None)) | runs.c.id.in_(again))
        add(new, "continues")
    undoing = select(undos.c.run_id).join(actions).where(_among(actions.c.run_id, whole()))
    add(with_content(runs.c.id.in_(undoing)), "undoes")
    earlier = runs.alias()
    same_thread = (earlier.c.requester == runs.c.requester) & (earlier.c.thread == runs.c.thread)
    after = select(earlier.c.id).where(
        _among(earlier.c.id, found.runs), same_thread, earlier.c.id < runs.c.id
    )
    found.later = sorted(with_content(runs.c.thread.is_not(None), after.exists()) - found.runs.keys())


def _in_installation(subject: Subject, tx: Transaction) -> tuple[list[EventRow], list[str]]:
    named = list(_contents_naming(tx, subject, [SYSTEM_CHAIN]))
    with_them = select(events).where(events.c.chain == SYSTEM_CHAIN, events.c.contents.overlap(named))
    people: Sequence[Sequence[str]] = tx.connection.execute(
        select(*users.c["name", "fields", "claims", "subject"])
    ).all()
    return (
        tx.rows(EventRow, with_them.order_by(events.c.seq)) if named else [],
        sorted(person[0] for person in people if subject.is_in(*person)),
    )


def _among(column: ColumnElement[str], values: Collection[str]) -> ColumnElement[bool]:
    """As one parameter, since a statement takes only so many."""
    return column == any_(literal(list(values), ARRAY(Text)))
