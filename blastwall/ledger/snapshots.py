"""Loading a step's run, or the gate's inputs, in one query each."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, func, select, true

from blastwall.domain.people import Person
from blastwall.infra.statements import Prepared
from blastwall.ledger import people, tables
from blastwall.ledger.controls import Controls
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction
from blastwall_client.errors import NotFound

_run = select(tables.runs).where(tables.runs.c.id == bindparam("id"))
_NOW = func.clock_timestamp().label("now")
# The time is read outside the subquery, so after any wait for the lock.
_LOCK = Prepared(select(_run.with_for_update(key_share=True).subquery(), _NOW))
_found = _run.subquery()
_requester = people.named(_found.c.requester).lateral()
_SNAPSHOT = Prepared(
    select(_found, _requester, tables.installation.c.policy_version, _NOW).select_from(
        _found.join(tables.installation, true()).outerjoin(_requester, true())
    )
)
_standings, _user = tables.standings.c, people.named(bindparam("user")).subquery()
_supervised = select(func.array_agg(_standings.tool)).where(
    _standings.agent == bindparam("agent"), _standings.supervised
)
_GATE_INPUTS = Prepared(
    select(tables.installation, _user, _supervised.scalar_subquery().label("supervised")).select_from(
        tables.installation.outerjoin(_user, true())
    )
)


@dataclass(frozen=True)
class RunSnapshot:
    run: RunRow
    requester: Person
    policy_version: int


@dataclass(frozen=True)
class GateInputs:
    controls: Controls
    user: Person
    agent: str
    supervised: frozenset[str]
    """Of the agent's tools."""


def snapshot(tx: Transaction, run_id: str) -> RunSnapshot:
    row = _read(tx, _SNAPSHOT, run_id)
    requester, version, now = _take_person(row, row["requester"]), row.pop("policy_version"), row.pop("now")
    if not tx.locked:  # A transaction with a lock keeps the time at which it got that.
        tx.now = now
    return RunSnapshot(RunRow(**row), requester, version)


def lock_run(tx: Transaction, run_id: str) -> tuple[RunRow, datetime]:
    row = _read(tx, _LOCK, run_id)
    now = row.pop("now")
    return RunRow(**row), now


def gate_inputs(tx: Transaction, user: str, agent: str) -> GateInputs:
    rows: list[dict[str, Any]] = tx.rows(dict, _GATE_INPUTS, user=user, agent=agent)
    (row,) = rows
    person, supervised = _take_person(row, user), frozenset(row.pop("supervised") or ())
    return GateInputs(Controls(**row), person, agent, supervised)


def _read(tx: Transaction, query: Prepared, run_id: str) -> dict[str, Any]:
    row: dict[str, Any] | None = tx.row(dict, query, id=run_id)
    if row is None:
        raise NotFound(f"there is no run {run_id}")
    return row


def _take_person(row: dict[str, Any], name: str) -> Person:
    listed = {column: row.pop(column) for column in _user.c.keys()}  # noqa: SIM118 (not a dict)
    return Person(**listed) if listed["name"] else Person(name=name)
