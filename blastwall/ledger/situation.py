"""What every step starts from, and what the gate stands on, each in one query."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Select, bindparam, func, select, true

from blastwall.domain.errors import NotFound
from blastwall.domain.people import Person
from blastwall.infra.statements import Prepared
from blastwall.ledger import people, tables
from blastwall.ledger.controls import Controls
from blastwall.ledger.copies import Situation
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction


def _situation_of(chosen: Select[Any]) -> Prepared:
    run = chosen.subquery()
    requester = people.named(run.c.requester).lateral()
    # The time is read outside the subquery, so after any wait for a lock.
    columns = run, requester, tables.installation.c.policy_version, func.clock_timestamp().label("now")
    return Prepared(
        select(*columns).select_from(run.join(tables.installation, true()).outerjoin(requester, true()))
    )


_run = select(tables.runs).where(tables.runs.c.id == bindparam("id"))
_SITUATION, _LOCK = _situation_of(_run), _situation_of(_run.with_for_update(key_share=True))
_standings, _user = tables.standings.c, people.named(bindparam("user")).subquery()
_supervised = select(func.array_agg(_standings.tool)).where(
    _standings.agent == bindparam("agent"), _standings.supervised
)
_FOOTING = Prepared(
    select(tables.installation, _user, _supervised.scalar_subquery().label("supervised")).select_from(
        tables.installation.outerjoin(_user, true())
    )
)


@dataclass(frozen=True)
class Footing:
    controls: Controls
    user: Person
    agent: str
    supervised: frozenset[str]
    """Of the agent's tools."""


def situation(tx: Transaction, run_id: str) -> Situation:
    found = tx.resumed if tx.resumed and tx.resumed.run.id == run_id else _read(tx, _SITUATION, run_id)
    if not tx.locked:  # The lock's time and copy stand.
        tx.now = found.now
        tx.take_up(found.run)
    return found


def under_lock(tx: Transaction, run_id: str) -> Situation:
    """For `Book`. Its requester and policy may be from before the wait, so the gate reads its own footing."""
    return _read(tx, _LOCK, run_id)


def footing(tx: Transaction, user: str, agent: str) -> Footing:
    rows: list[dict[str, Any]] = tx.rows(dict, _FOOTING, user=user, agent=agent)
    (row,) = rows
    person, supervised = _take_person(row, user), frozenset(row.pop("supervised") or ())
    return Footing(Controls(**row), person, agent, supervised)


def _read(tx: Transaction, query: Prepared, run_id: str) -> Situation:
    row: dict[str, Any] | None = tx.row(dict, query, id=run_id)
    if row is None:
        raise NotFound(f"there is no run {run_id}")
    requester, version, now = _take_person(row, row["requester"]), row.pop("policy_version"), row.pop("now")
    return Situation(RunRow(**row), requester, version, now)


def _take_person(row: dict[str, Any], name: str) -> Person:
    listed = {column: row.pop(column) for column in _user.c.keys()}  # noqa: SIM118 (not a dict)
    return Person(**listed) if listed["name"] else Person(name=name)
