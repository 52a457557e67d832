"""What every step starts from, and what the gate stands on, each in one query."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, func, select, true

from blastwall.domain.errors import NotFound
from blastwall.domain.people import Person
from blastwall.infra.statements import Prepared
from blastwall.ledger import people, tables
from blastwall.ledger.controls import Controls
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction

_requester = people.named(tables.runs.c.requester).lateral()
_SITUATION = Prepared(
    select(tables.runs, _requester, tables.installation.c.policy_version, func.clock_timestamp().label("now"))
    .select_from(tables.runs.join(tables.installation, true()).outerjoin(_requester, true()))
    .where(tables.runs.c.id == bindparam("id"))
)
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


@dataclass(frozen=True)
class Situation:
    run: RunRow
    requester: Person
    policy_version: int


def situation(tx: Transaction, run_id: str) -> Situation:
    row: dict[str, Any] | None = tx.row(dict, _SITUATION, id=run_id)
    if row is None:
        raise NotFound(f"there is no run {run_id}")
    now, version = row.pop("now"), row.pop("policy_version")
    requester = _take_person(row, row["requester"])
    run = RunRow(**row)
    if not tx.locked:  # The lock's time and copy stand.
        tx.now = now
        tx.take_up(run)
    return Situation(run, requester, version)


def footing(tx: Transaction, user: str, agent: str) -> Footing:
    rows: list[dict[str, Any]] = tx.rows(dict, _FOOTING, user=user, agent=agent)
    (row,) = rows
    person, supervised = _take_person(row, user), frozenset(row.pop("supervised") or ())
    return Footing(Controls(**row), person, agent, supervised)


def _take_person(row: dict[str, Any], name: str) -> Person:
    listed = {column: row.pop(column) for column in _user.c.keys()}  # noqa: SIM118 (not a dict)
    return Person(**listed) if listed["name"] else Person(name=name)
