"""A run with its requester, the controls and the time: what every step starts from, in one query."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import bindparam, func, select, true

from blastwall.domain.errors import NotFound
from blastwall.domain.people import Person
from blastwall.infra.statements import Prepared
from blastwall.ledger import people, tables
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction

_requester = people.named(tables.runs.c.requester).lateral()
_SITUATION = Prepared(
    select(tables.runs, _requester, tables.installation.c.policy_version, func.clock_timestamp().label("now"))
    .select_from(tables.runs.join(tables.installation, true()).outerjoin(_requester, true()))
    .where(tables.runs.c.id == bindparam("id"))
)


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
    listed = {name: row.pop(name) for name in _requester.c.keys()}  # noqa: SIM118 (not a dict)
    run = RunRow(**row)
    if not tx.locked:  # The lock's time and copy stand.
        tx.now = now
        tx.take_up(run)
    return Situation(run, Person(**listed) if listed["name"] else Person(name=run.requester), version)
