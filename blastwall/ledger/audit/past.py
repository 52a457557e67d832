"""What held at an earlier time, from the installation's chain, and what had been sent by then."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, or_, select, tuple_

from blastwall.domain.audit import Export
from blastwall.domain.people import SYSTEM, Person
from blastwall.domain.requests import Between
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import EGRESS
from blastwall.ledger import rates
from blastwall.ledger.chain import SYSTEM_CHAIN
from blastwall.ledger.rows import ActionRow, EventRow, UndoRow
from blastwall.ledger.tables import actions, events, runs, undos, users
from blastwall.ledger.transaction import Transaction
from blastwall_client.states import NEVER_HAPPENED, TOUCHED, UndoOutcome

_KINDS = ("directory_published", "directory_rewritten", "tools_published", "signed_in")
APPROVALS = ("approval_counted", "write_approved")
_VOID_APPROVALS = ("write_awaiting", "write_edited")
_Directory = dict[str, tuple[str, JsonObject]]
"""Each name with its fields, by the name in lower case."""
_action = actions.c
_WENT_OUT = (_action.sent_at.is_not(None), _action.state.not_in(sorted(NEVER_HAPPENED)))


class Past:
    """Read once, for many questions."""

    def __init__(self, tx: Transaction) -> None:
        query = select(events).where(events.c.chain == SYSTEM_CHAIN, events.c.kind.in_(_KINDS))
        self._events: dict[tuple[str, str | None], list[EventRow]] = defaultdict(list)
        for event in tx.rows(EventRow, query.order_by(events.c.seq)):
            self._events[event.kind, event.actor if event.kind == "signed_in" else None].append(event)
        self._rewritten = {event.data["of"]: event for event in self._events["directory_rewritten", None]}
        self._directories: dict[str | None, _Directory] = {}
        self._claims: dict[str, JsonObject] = dict(
            tx.connection.execute(select(*users.c["name", "claims"])).all()
        )

    def person(self, tx: Transaction, name: str, when: datetime) -> Person:
        _, listed = self._directory(tx, when).get(name.lower(), (name, {}))
        sign_in = self._last("signed_in", when, name)
        fields = (self._claims_at(tx, sign_in) if sign_in else {}) | listed
        roles = sign_in.data["roles"] if sign_in else ()
        lost = tuple(field for field in self._last_listed(tx, name, when) if field not in fields)
        return Person(name=name, fields=fields, roles=roles, erased=lost)

    def everybody(self, tx: Transaction, when: datetime) -> list[Person]:
        """Those who were in the config, or had signed in."""
        signed_in = [name for kind, name in self._events if name and self._last(kind, when, name)]
        listed = [name for name, _ in self._directory(tx, when).values()]
        names = {name.lower(): name for name in (*listed, *signed_in)}
        return [self.person(tx, name, when) for name in names.values()]

    def _last_listed(self, tx: Transaction, name: str, when: datetime) -> JsonObject:
        """Their fields in the last version of the directory that had them."""
        for version in reversed(self._events["directory_published", None]):
            if version.at <= when and (entry := self._directory(tx, version.at).get(name.lower())):
                return entry[1]
        return {}

    def _directory(self, tx: Transaction, when: datetime) -> _Directory:
        """Erasing one person writes a version again without them."""
        version = self._last("directory_published", when)
        content = self._rewritten.get(version.seq, version).contents[0] if version else None
        if content not in self._directories:
            listed = tx.read_content(content).get("users", {})
            self._directories[content] = {name.lower(): (name, fields) for name, fields in listed.items()}
        return self._directories[content]

    def _claims_at(self, tx: Transaction, sign_in: EventRow) -> JsonObject:
        if "claimed" not in sign_in.data:  # Release 0.1.0 took only the address, and kept no record of it.
            return {
                name: value for name, value in self._claims.get(sign_in.actor, {}).items() if name == "email"
            }
        return dict(tx.read_content(sign_in.contents[0]).get("claims", {}))

    def declaration(self, tx: Transaction, tool: str, when: datetime) -> JsonObject:
        version = self._last("tools_published", when)
        return dict(tx.read_content(version.contents[0] if version else None).get("tools", {}).get(tool, {}))

    def _last(self, kind: str, when: datetime, actor: str | None = None) -> EventRow | None:
        found = self._events.get((kind, actor), [])
        position = bisect_right(found, when, key=lambda event: event.at)
        return found[position - 1] if position else None


def sent_or_asked(tx: Transaction, period: Between, cursor: str | None, limit: int) -> list[ActionRow]:
    """Newest first, by when they went out, or else by when they were proposed."""
    query = select(actions).where(
        (_action.attempts > 0)
        | _action.state.in_(sorted(TOUCHED))
        | (func.cardinality(_action.approvals) > 0),
        *_within(period),
        *([_action.id < cursor] if cursor else []),
    )
    return tx.rows(ActionRow, query.order_by(_action.id.desc()).limit(limit))


def writes(tx: Transaction, chosen: Export, cursor: str, limit: int) -> list[ActionRow]:
    """Oldest first. The span is about when they went out, or else about when they were proposed."""
    query = select(actions).where(
        _action.tier != EGRESS,
        _action.id > cursor,
        *_within(chosen),
        *([_action.run_id == chosen.run] if chosen.run else []),
    )
    return tx.rows(ActionRow, query.order_by(_action.id).limit(limit))


def last_undos(tx: Transaction, rows: Sequence[ActionRow]) -> dict[str, UndoRow]:
    """By action: the undo that took it back, or else the last that was asked for. Dry runs are left out."""
    listed = select(undos).join(runs).where(undos.c.action_id.in_([row.id for row in rows]), ~runs.c.dry_run)
    in_order = listed.order_by(undos.c.outcome == UndoOutcome.UNDONE, undos.c.run_id)
    return {undo.action_id: undo for undo in tx.rows(UndoRow, in_order)}


def traces(tx: Transaction, rows: Sequence[ActionRow]) -> dict[str, list[EventRow]]:
    """By action."""
    ids = {(row.run_id, row.step): row.id for row in rows}
    query = select(events).where(
        events.c.chain.in_({row.run_id for row in rows}),
        tuple_(events.c.chain, events.c.step).in_(ids),
        events.c.data.has_key("action"),
    )
    found: dict[str, list[EventRow]] = {row.id: [] for row in rows}
    for event in tx.rows(EventRow, query.order_by(events.c.chain, events.c.seq)):
        found[ids[event.chain, event.step or 0]].append(event)
    return found


def standing_approvals(trace: Sequence[EventRow]) -> list[EventRow]:
    """Of one write, after these events. One that lists `approvers` voids all others, and cannot add any."""
    standing: list[EventRow] = []
    for event in trace:
        if event.kind in APPROVALS and event.actor != SYSTEM:
            standing.append(event)
        if event.kind in _VOID_APPROVALS or "approvers" in event.data:
            standing = [each for each in standing if each.actor in event.data.get("approvers", ())]
    return standing


def place_in_run(tx: Transaction, action: ActionRow) -> int:
    """Among the run's writes with its tool that went out, from 1."""
    up_to_it = tuple_(_action.sent_at, _action.step) <= (action.sent_at, action.step)
    same = (_action.run_id == action.run_id, _action.tool == action.tool)
    return tx.connection.execute(select(func.count()).where(*same, *_WENT_OUT, up_to_it)).scalar_one()


def place_in_window(tx: Transaction, action: ActionRow, seconds: float, *, all_users: bool) -> int:
    assert action.sent_at is not None
    window = (
        _action.sent_at > action.sent_at - timedelta(seconds=seconds),
        _action.sent_at <= action.sent_at,
    )
    whose = [] if all_users else [_action.requester == action.requester]
    query = select(func.count()).where(_action.tool == action.tool, *whose, *_WENT_OUT, *window)
    return tx.connection.execute(query).scalar_one()


def totals_with(tx: Transaction, action: ActionRow, lineage: list[str], target: str | None) -> dict[str, str]:
    """Of the tool's amount, by what had gone out up to this write."""
    assert action.sent_at is not None
    today = (_action.requester == action.requester) & (_action.sent_at > action.sent_at - timedelta(days=1))
    on_target = rates.is_on(tx, target)
    groups = {"run": _action.run_id.in_(lineage), "target": on_target, "day": today}
    sums = (func.sum(_action.amount).filter(group).label(name) for name, group in groups.items())
    so_far = _action.tool == action.tool, _action.sent_at <= action.sent_at, or_(*groups.values())
    found = tx.connection.execute(select(*sums).where(*so_far, *_WENT_OUT)).mappings().one()
    return {name: f"{total:f}" for name, total in found.items()}


def _within(period: Between) -> list[ColumnElement[bool]]:
    when = func.coalesce(_action.sent_at, _action.created_at)
    since = [when >= period.since] if period.since else []
    return since + ([when <= period.until] if period.until else [])
