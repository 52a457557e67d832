"""What people have forbidden since a backup. A restore must not lift it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, select

from blastwall.domain.people import SYSTEM
from blastwall.domain.values import JsonObject
from blastwall.ledger import controls, people, tables
from blastwall.ledger.audit import holds
from blastwall.ledger.audit import tables as audit_tables
from blastwall.ledger.chain import SYSTEM_CHAIN
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.transaction import Transaction
from blastwall_client.errors import InvalidInput

_REASON = "It was in force when a backup was restored."


@dataclass(frozen=True)
class Restrictions:
    revoked_tokens: frozenset[str]
    halted_tools: Sequence[str]
    supervised: Sequence[Row[*tuple[Any, ...]]]
    holds: Sequence[Row[*tuple[Any, ...]]]
    erasures: Sequence[JsonObject]
    """Since the backup, each with its `reason`, and its `user`, its `before` or its `subjects`."""


def read_restrictions(since: datetime, connection: Connection) -> Restrictions:
    """From the ledger that is being replaced. It names few columns, as another release may have made it."""
    tokens, standings, events = tables.tokens.c, tables.standings.c, tables.events.c
    erasures = select(events.data, events.contents).where(
        events.chain == SYSTEM_CHAIN, events.kind == "erasure_started", events.at >= since
    )
    return Restrictions(
        frozenset(connection.scalars(select(tokens.id).where(tokens.revoked_at.is_not(None)))),
        list(connection.scalar(select(tables.installation.c.halts)) or ()),
        connection.execute(select(standings.agent, standings.tool).where(standings.supervised)).all(),
        connection.execute(select(*audit_tables.holds.c["id", "person", "run_id"])).all(),
        [
            data | Transaction(connection).read_content(said[0])
            for data, said in connection.execute(erasures.order_by(events.seq)).all()
        ],
    )


def impose(restrictions: Restrictions, tx: Transaction) -> None:
    """Apply those restrictions that the restored ledger lacks."""
    locked, standings, held = (
        LockedControls.lock(tx),
        controls.standings(tx),
        {h.id for h in holds.in_force(tx)},
    )
    for token in people.tokens_in_use(tx):
        if token.id in restrictions.revoked_tokens:
            with suppress(InvalidInput):  # A session goes with the token that opened it.
                people.revoke_tokens(locked, token.id)
    for tool in restrictions.halted_tools:
        if tool not in locked.controls.halts:
            locked.halt(tool, SYSTEM, _REASON)
    for agent, tool in restrictions.supervised:
        if not ((standing := standings.get((agent, tool))) and standing.supervised):
            locked.set_standing(agent, tool, supervised=True, actor=SYSTEM, reason=_REASON)
    for hold_id, person, run_id in restrictions.holds:
        if hold_id not in held:
            holds.place(locked, SYSTEM, f"{_REASON} Its id was {hold_id}.", person, run_id)
