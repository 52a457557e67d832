"""What governs every run: the policy's version, the kill switch, standings. Their changes form one chain."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, case, func, select
from sqlalchemy.dialects.postgresql import insert

from blastwall.domain.people import SYSTEM
from blastwall.domain.values import JsonObject, fingerprint
from blastwall.infra.statements import Prepared
from blastwall.ledger import tables
from blastwall.ledger.chain import SYSTEM_CHAIN
from blastwall.ledger.rows import Content
from blastwall.ledger.transaction import Transaction
from blastwall_client.errors import ConfigError

ALL_TOOLS = "*"

# An advisory lock queues fairly. A shared row lock would let a stream of writes starve the kill switch.
_LOCK_KEY = 0xB1A58
_HOLD = Prepared(select(func.pg_advisory_xact_lock_shared(_LOCK_KEY)))
_LOCK = select(func.pg_advisory_xact_lock(_LOCK_KEY))
_CONTROLS = Prepared(select(tables.installation))
_first = insert(tables.standings).values(
    agent=bindparam("agent"), tool=bindparam("tool"), supervised=False, streak=bindparam("streak")
)
_streak = case((_first.excluded.streak > 0, tables.standings.c.streak + 1), else_=0)
_COUNT = Prepared(
    _first.on_conflict_do_update(index_elements=["agent", "tool"], set_={"streak": _streak}).returning(
        tables.standings
    )
)


@dataclass(frozen=True)
class Controls:
    id: str
    event_seq: int
    event_hash: str
    policy_version: int
    published: dict[str, str]
    """The fingerprint of what was last published, by subject."""
    halts: dict[str, Content]
    """By tool, or ALL_TOOLS."""
    halted_at: dict[str, str]
    """Likewise: when the last halt began, even if it has been lifted."""

    def is_halted(self, tool: str) -> bool:
        return ALL_TOOLS in self.halts or tool in self.halts

    def was_halted(self, tool: str, since: datetime | None) -> bool:
        """Now, or at any moment since then."""
        times = (datetime.fromisoformat(self.halted_at[key]) for key in {ALL_TOOLS, tool} & {*self.halted_at})
        return self.is_halted(tool) or (since is not None and any(time >= since for time in times))


@dataclass(frozen=True)
class Standing:
    agent: str
    tool: str
    supervised: bool = False
    streak: int = 0
    """Approvals in a row with no edit and no rejection."""
    corrections: dict[str, int] = field(default_factory=dict)
    """How often people have edited each argument."""


def read(tx: Transaction) -> Controls:
    (controls,) = tx.rows(Controls, _CONTROLS)
    return controls


def hold(tx: Transaction) -> None:
    """Keep the controls from changing until this transaction ends."""
    _HOLD.value(tx.connection)


def halt_on(tx: Transaction, controls: Controls, tool: str) -> str | None:
    """Who halted this tool and why, if anybody did."""
    halt = controls.halts.get(ALL_TOOLS) or controls.halts.get(tool)
    if halt is None:
        return None
    said = tx.read_content(halt)
    return f"{said.get('by', 'an admin')}: {said.get('reason') or 'no reason was given'}"


def policy_source(tx: Transaction, version: int) -> tuple[str, str | None]:
    """Its text, and the `env` that it was published for."""
    query = select(tables.policies.c.source).where(tables.policies.c.version == version)
    source = tx.read_content(tx.connection.execute(query).scalar())
    return source.get("policy", ""), source.get("env")


def check_env(tx: Transaction, env: str | None) -> None:
    """A ledger belongs to the environment that first published on it. This works on any release's schema."""
    if not tx.connection.scalar(select(func.to_regclass(tables.policies.name).is_not(None))):
        return
    version = tx.connection.scalar(select(func.max(tables.policies.c.version)))
    if version and (own := policy_source(tx, version)[1]) != env:
        theirs, ours = (f"the environment {name}" if name else "no environment" for name in (own, env))
        option = f" --env {env}" if env else ""
        raise ConfigError(
            f"this ledger belongs to {theirs}, and this process to {ours}. Give each environment a database "
            f"of its own. If this one is to take the ledger over for good: blastwall{option} migrate --adopt"
        )


def policy_at(tx: Transaction, when: datetime) -> tuple[int, datetime] | None:
    """The version that was in force, and since when."""
    columns = tables.policies.c
    query = select(columns.version, columns.published_at).where(columns.published_at <= when)
    found = tx.connection.execute(query.order_by(columns.version.desc()).limit(1)).first()
    return (found[0], found[1]) if found else None


def standings(tx: Transaction) -> dict[tuple[str, str], Standing]:
    return {(row.agent, row.tool): row for row in tx.rows(Standing, select(tables.standings))}


def with_chosen_standing(tx: Transaction) -> set[tuple[str, str]]:
    """The agents and tools whose standing was set on purpose. A first approval also adds a row."""
    event = tables.events.c
    query = select(event.data["agent"].astext, event.data["tool"].astext)
    query = query.where(event.chain == SYSTEM_CHAIN, event.kind.in_(["supervised", "promoted"]))
    return {(agent, tool) for agent, tool in tx.connection.execute(query)}


def count_decision(
    tx: Transaction, agent: str, tool: str, *, clean: bool, corrected: Sequence[str] = ()
) -> None:
    """A clean approval lengthens the streak; an edit or a rejection ends it."""
    (standing,) = tx.rows(Standing, _COUNT, agent=agent, tool=tool, streak=int(clean))
    if corrected:
        tx.update(tables.standings, standing, corrections=Counter(standing.corrections) + Counter(corrected))


class LockedControls:
    """The controls, locked for change. Taking the lock waits for every intent that is being committed."""

    def __init__(self, tx: Transaction) -> None:
        tx.connection.execute(_LOCK)
        self.tx = tx
        self.controls = read(tx)
        tx.locked[SYSTEM_CHAIN] = self

    @classmethod
    def lock(cls, tx: Transaction) -> "LockedControls":
        return locked if isinstance(locked := tx.locked.get(SYSTEM_CHAIN), cls) else cls(tx)

    def record(
        self, kind: str, said: JsonObject | None = None, *, actor: str = SYSTEM, **data: Any
    ) -> Content:
        content = self.tx.store_content(SYSTEM_CHAIN, said or {})
        head = self.controls.event_seq, self.controls.event_hash
        seq, digest = self.tx.append(
            SYSTEM_CHAIN, head, kind=kind, step=None, actor=actor, data=data, contents=[content]
        )
        self._set(event_seq=seq, event_hash=digest)
        return content

    def publish(self, subject: str, value: JsonObject, **data: Any) -> Content | None:
        """Record the present state of a subject, such as the tools. None if it has not changed."""
        version = fingerprint(value)
        if self.controls.published.get(subject) == version:
            return None
        self._set(published=self.controls.published | {subject: version})
        return self.record(f"{subject}_published", value, **data)

    def publish_policy(self, text: str, env: str | None) -> None:
        version = self.controls.policy_version + 1
        if source := self.publish(
            "policy", {"policy": text} | ({"env": env} if env else {}), version=version
        ):
            row = {"version": version, "source": source, "published_at": self.tx.now}
            self.tx.connection.execute(tables.policies.insert(), row)
            self._set(policy_version=version)

    def adopt(self, env: str | None) -> None:
        """Give the ledger to another environment."""
        if self.controls.policy_version:
            self.publish_policy(policy_source(self.tx, self.controls.policy_version)[0], env)

    def halt(self, tool: str, actor: str, reason: str | None) -> None:
        halt = self.record("halted", {"by": actor, "reason": reason}, actor=actor, tool=tool)
        began = {tool: self.tx.now.isoformat()}
        self._set(halts=self.controls.halts | {tool: halt}, halted_at=self.controls.halted_at | began)

    def resume(self, tool: str, actor: str, reason: str | None) -> None:
        if tool in self.controls.halts:
            self.record("resumed", {"reason": reason}, actor=actor, tool=tool)
            self._set(halts={name: halt for name, halt in self.controls.halts.items() if name != tool})

    def set_standing(
        self, agent: str, tool: str, *, supervised: bool, actor: str, reason: str | None
    ) -> None:
        """Either way the streak starts again."""
        standing = {"supervised": supervised, "streak": 0}
        upsert = insert(tables.standings).values(agent=agent, tool=tool, **standing)
        self.tx.connection.execute(
            upsert.on_conflict_do_update(index_elements=["agent", "tool"], set_=standing)
        )
        kind = "supervised" if supervised else "promoted"
        self.record(kind, {"reason": reason}, actor=actor, agent=agent, tool=tool)

    def _set(self, **changes: Any) -> None:
        self.controls = self.tx.update(tables.installation, self.controls, **changes)
