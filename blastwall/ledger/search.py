"""Queries across runs. A page continues from the last id of the one before."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import accumulate
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    any_,
    bindparam,
    exists,
    func,
    or_,
    select,
    tuple_,
    union_all,
)
from sqlalchemy.dialects.postgresql import ARRAY

from blastwall.domain import limits
from blastwall.domain.requests import Between
from blastwall.domain.targets import canonical_name
from blastwall.ledger import stateless
from blastwall.ledger.chain import SYSTEM_CHAIN
from blastwall.ledger.rows import UNRESOLVED, ActionRow, EventRow, NotificationRow, RunRow, StepKind
from blastwall.ledger.tables import actions, contents, events, notifications, runs, steps, undos
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import TOUCHED, ActionState, RunKind, RunStatus


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Each field that is set narrows the search."""

    user: str | None = None
    agent: str | None = None
    tool: str | None = None
    target: str | None = None
    """`*` matches any run of characters."""
    system: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    run: str | None = None
    action: str | None = None
    in_runs: Collection[str] | None = None
    among: Collection[str] | None = None
    """For actions: the ids of their runs, and their own."""
    states: Collection[ActionState] | None = None
    status: RunStatus | None = None
    kind: RunKind | None = None
    thread: str | None = None
    settled: bool | None = None
    dry_run: bool | None = None
    ever_touched: bool = False
    """For actions: those that changed the outside system, or at some time may have."""
    previews: bool = True
    """For runs: also the previews of undos."""
    id: str | None = None
    """For runs: Blastwall's id, or the one that its requester gave it."""
    any_spelling: bool = False
    """Tool and target match whatever their letter case, and the target by its canonical name too."""
    min_amount: Decimal | None = None
    max_amount: Decimal | None = None
    unresolved: bool = False
    """For actions: only those that need attention."""
    by_sending: bool = False
    """For actions: the time span is about when they went out, not when they were proposed."""
    oldest_first: bool = False


def find_runs(tx: Transaction, chosen: Selection, cursor: str | None, limit: int) -> list[RunRow]:
    columns = runs.c
    query = select(runs).where(
        *_equal(
            (columns.requester, chosen.user),
            (columns.agent, chosen.agent),
            (columns.status, chosen.status),
            (columns.kind, chosen.kind),
            (columns.thread, chosen.thread),
            (columns.settled, chosen.settled),
            (columns.dry_run, chosen.dry_run),
        ),
        *_within(columns.created_at, chosen),
    )
    if not chosen.previews:
        query = query.where(~((columns.kind == RunKind.UNDO) & columns.dry_run))
    if chosen.id is not None:
        query = query.where((columns.id == chosen.id) | columns.client_id.in_(tx.with_pseudonyms(chosen.id)))
    if about_writes := _about_writes(chosen):
        found = [
            select(actions.c.run_id).where(*about_writes),
            select(undos.c.run_id).join(actions).where(*about_writes),
        ]
        if chosen.tool and chosen.target is None:
            found.append(select(steps.c.run_id).where(*_reads_with(chosen.tool)))
        query = query.where(columns.id.in_(union_all(*found)))
    return tx.rows(RunRow, _page(query, columns.id, cursor, limit))


def first_read_with(tx: Transaction, run_id: str, tool: str) -> int | None:
    """Its step."""
    query = select(func.min(steps.c.step)).where(steps.c.run_id == run_id, *_reads_with(tool))
    step: int | None = tx.connection.scalar(query)
    return step


def matching_writes(tx: Transaction, run: RunRow, chosen: Selection) -> list[ActionRow]:
    """Of the run's own writes, or of those on an undo's list."""
    listed = actions.c.id.in_(select(undos.c.action_id).where(undos.c.run_id == run.id))
    its_own = listed if run.kind is RunKind.UNDO else actions.c.run_id == run.id
    return tx.rows(ActionRow, select(actions).where(its_own, *_about_writes(chosen)))


def read_calls(
    tx: Transaction, tools: Collection[str], period: Between, after: EventRow | None, limit: int
) -> list[EventRow]:
    """The calls of these read tools, made or refused, from the newest run down. None is of a dry run."""
    event = events.c
    query = select(events).where(
        event.kind.in_(["read", "call_refused"]),
        event.data["tool"].astext.in_(tools),
        exists().where(runs.c.id == event.chain, ~runs.c.dry_run),
        *_within(event.at, Selection(since=period.since, until=period.until)),
        *([tuple_(event.chain, event.seq) < (after.chain, after.seq)] if after else []),
    )
    return tx.rows(EventRow, query.order_by(event.chain.desc(), event.seq.desc()).limit(limit))


def system_events(
    tx: Transaction,
    kinds: Collection[str],
    tools: Collection[str] | None,
    period: Between,
    before: int,
    limit: int,
) -> list[EventRow]:
    """Newest first, and older than the event `before` unless that is 0. `tools` are in lower case."""
    event = events.c
    query = select(events).where(
        event.chain == SYSTEM_CHAIN,
        event.kind.in_(kinds),
        *([func.lower(event.data["tool"].astext).in_(tools)] if tools else []),
        *_within(event.at, Selection(since=period.since, until=period.until)),
        *([event.seq < before] if before else []),
    )
    return tx.rows(EventRow, query.order_by(event.seq.desc()).limit(limit))


def earlier_in_thread(tx: Transaction, run: RunRow, most: int) -> list[RunRow]:
    """Newest first."""
    thread = Selection(user=run.requester, thread=run.thread, kind=RunKind.AGENT)
    return find_runs(tx, thread, run.id, most) if run.thread else []


def last_in_thread(tx: Transaction, user: str, thread: str) -> RunRow | None:
    return next(iter(find_runs(tx, Selection(user=user, thread=thread, kind=RunKind.AGENT), None, 1)), None)


def runs_behind(tx: Transaction, run: RunRow, most: int = limits.RUNS_RECALLED) -> list[RunRow]:
    """Those whose values can reach this one: its thread's latest, its memory's, and those it continues."""
    found = earlier_in_thread(tx, run, most)
    if others := [*run.lineage[1:], *(pin.partition(":")[0] for pin in run.memory.get("pins", []))]:
        found += tx.rows(RunRow, select(runs).where(runs.c.id.in_(others)).order_by(runs.c.id.desc()))
    return list({row.id: row for row in found}.values())


def has_other_agents(tx: Transaction, run: RunRow) -> bool:
    """Whether its thread has a run of another agent."""
    others = runs.c.requester == run.requester, runs.c.thread == run.thread, runs.c.agent != run.agent
    return bool(tx.connection.scalar(select(exists().where(*others))))


def find_actions(tx: Transaction, chosen: Selection, cursor: str | None, limit: int) -> list[ActionRow]:
    columns = actions.c
    query = select(actions).where(
        *_equal(
            (columns.requester, chosen.user),
            (columns.agent, chosen.agent),
            (columns.run_id, chosen.run),
            (columns.id, chosen.action),
        ),
        *_about_writes(chosen),
        *_within(columns.sent_at if chosen.by_sending else columns.created_at, chosen),
    )
    if chosen.min_amount is not None:
        query = query.where(columns.amount >= chosen.min_amount)
    if chosen.max_amount is not None:
        query = query.where(columns.amount <= chosen.max_amount)
    if chosen.unresolved:
        query = query.where(columns.state.in_(sorted(UNRESOLVED)) | columns.needs_attention)
    for column, ids in ((columns.run_id, chosen.in_runs), (columns.id, chosen.among)):
        if ids is not None:
            query = query.where(column == any_(bindparam(None, list(ids), type_=ARRAY(Text))))
    if of_run := _equal((runs.c.status, chosen.status), (runs.c.dry_run, chosen.dry_run)):
        query = query.where(exists().where(runs.c.id == columns.run_id, *of_run))
    if chosen.ever_touched:
        query = query.where(columns.state.in_(sorted(TOUCHED)) | columns.doubtful)
    if chosen.states is not None:
        query = query.where(columns.state.in_(sorted(chosen.states)))
    return tx.rows(ActionRow, _page(query, columns.id, cursor, limit, oldest_first=chosen.oldest_first))


def threads_of(tx: Transaction, user: str, limit: int) -> list[tuple[RunRow, datetime]]:
    """Each one's first run, and when its last one began. The most recent come first."""
    last = func.max(runs.c.created_at).label("last")
    ends = select(func.min(runs.c.id), last).where(runs.c.requester == user, runs.c.thread.is_not(None))
    ends = ends.where(~runs.c.terms.has_key(stateless.MARK))  # An MCP host's names are no conversations here.
    times = dict(tx.connection.execute(ends.group_by(runs.c.thread).order_by(last.desc()).limit(limit)).all())
    firsts = tx.rows(RunRow, select(runs).where(runs.c.id.in_(times)))
    return sorted(((run, times[run.id]) for run in firsts), key=lambda pair: pair[1], reverse=True)


def notifications_of(tx: Transaction, run_id: str) -> list[NotificationRow]:
    query = select(notifications).where(notifications.c.run_id == run_id)
    return tx.rows(NotificationRow, query.order_by(notifications.c.id))


def events_of(tx: Transaction, chain: str, after_seq: int, limit: int, max_bytes: int) -> list[EventRow]:
    """Fewer than `limit`, but never none, if their contents would be over `max_bytes`."""
    query = select(events).where(events.c.chain == chain, events.c.seq > after_seq)
    rows = tx.rows(EventRow, query.order_by(events.c.seq).limit(limit))
    hashes = bindparam("hashes", [content for row in rows for content in row.contents], type_=ARRAY(Text))
    sizing = select(contents.c.hash, func.octet_length(contents.c.body)).where(
        contents.c.hash == any_(hashes)
    )
    sizes = dict(tx.connection.execute(sizing).all())
    totals = accumulate(sum(sizes.get(content) or 0 for content in row.contents) for row in rows)
    return rows[: max(1, sum(total <= max_bytes for total in totals))]


def last_event(tx: Transaction, chain: str, kinds: Collection[str], **data: str) -> EventRow | None:
    query = select(events).where(
        events.c.chain == chain, events.c.kind.in_(kinds), events.c.data.contains(data)
    )
    return tx.row(EventRow, query.order_by(events.c.seq.desc()).limit(1))


def events_of_kinds(tx: Transaction, chain: str, kinds: Collection[str]) -> list[EventRow]:
    return tx.rows(EventRow, select(events).where(events.c.chain == chain, events.c.kind.in_(kinds)))


def events_about(tx: Transaction, action: ActionRow) -> list[EventRow]:
    query = select(events).where(events.c.chain == action.run_id, events.c.step == action.step)
    return tx.rows(EventRow, query.order_by(events.c.seq))


def _about_writes(chosen: Selection) -> list[ColumnElement[bool]]:
    columns, conditions = actions.c, _equal((actions.c.system, chosen.system))
    if chosen.tool is not None:
        is_alike = func.lower(columns.tool) == chosen.tool.lower()
        conditions.append(is_alike if chosen.any_spelling else columns.tool == chosen.tool)
    if chosen.target is not None:
        spellings = [_matches(columns.target, chosen.target)]
        if chosen.any_spelling:
            name = canonical_name(chosen.target)
            spellings += [_matches(columns.record, name), _matches(columns.receipt_record, name)]
        conditions.append(or_(*spellings))
    return conditions


def _matches(column: ColumnElement[str], pattern: str) -> ColumnElement[bool]:
    if "*" not in pattern:
        return column == pattern
    literal = pattern.replace("\\", "\\\\").replace("%", "\\%").replace("_", "\\_")
    return column.like(literal.replace("*", "%"))


def _reads_with(tool: str) -> list[ColumnElement[bool]]:
    return [steps.c.kind == StepKind.READ, func.lower(steps.c.tool) == tool.lower()]


def _equal(*pairs: tuple[ColumnElement[Any], object]) -> list[ColumnElement[bool]]:
    return [column == value for column, value in pairs if value is not None]


def _within(column: ColumnElement[Any], chosen: Selection) -> list[ColumnElement[bool]]:
    since = [column >= chosen.since] if chosen.since else []
    return since + ([column <= chosen.until] if chosen.until else [])


def _page(
    query: Select[Any], ids: ColumnElement[str], cursor: str | None, limit: int, *, oldest_first: bool = False
) -> Select[Any]:
    if oldest_first:
        return (query.where(ids > cursor) if cursor else query).order_by(ids).limit(limit)
    return (query.where(ids < cursor) if cursor else query).order_by(ids.desc()).limit(limit)
