"""The parts that every step works with. The wiring builds them from the config."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from blastwall.domain import limits
from blastwall.domain.people import Person
from blastwall.domain.planning import Planner, ToolCard
from blastwall.domain.readers import Reader
from blastwall.domain.targets import names_a_record
from blastwall.domain.values import JsonObject
from blastwall.engine.documents import Documents
from blastwall.engine.vault import Vault
from blastwall.infra.caches import SizedCache
from blastwall.infra.model.client import ModelClient
from blastwall.infra.rate_limits import RateLimits
from blastwall.infra.settings import Settings
from blastwall.ledger import controls
from blastwall.ledger.ledger import Ledger
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.policy import Policy
from blastwall.policies.provenance import Tracer
from blastwall.tools.catalog import Catalog
from blastwall.tools.definitions import WriteTool
from blastwall_client.states import PlannerKind

_T = TypeVar("_T")
_QUEUE_SECONDS = 2
_TRACED_CHARS = 30_000_000


@dataclass(frozen=True, kw_only=True)
class Agent:
    name: str
    instructions: str
    tools: Mapping[str, ToolCard]
    collections: Sequence[str] | None
    """None for all."""
    planners: Mapping[PlannerKind, Planner]
    planner_with: Callable[[ModelClient], Planner]
    """Its planner around another model than its own."""
    terms: JsonObject
    """Its budget and `on_failure`. A run keeps the terms that it began with."""


@dataclass(kw_only=True)
class Engine:
    ledger: Ledger
    documents: Documents
    catalog: Catalog
    agents: Mapping[str, Agent]
    settings: Settings
    vault: Vault
    rates: RateLimits
    fixed_now: datetime | None = None
    """For tests: the `now` of conditions. Expiry, rates and the trace keep the real time."""
    stopping: bool = False
    """The process is shutting down: steps start nothing new, and writes in flight are followed to the end."""
    tracers: SizedCache[tuple[int, Tracer]] = field(default_factory=lambda: SizedCache(_TRACED_CHARS))
    """Of the runs that this worker has lately gated, each with the last event that it covers."""
    _policy: tuple[int, Policy] | None = None
    _background: set[asyncio.Task[Any]] = field(default_factory=set)
    _turns: WeakValueDictionary[tuple[str, str], asyncio.Lock] = field(default_factory=WeakValueDictionary)

    @asynccontextmanager
    async def turn_at(self, action: ActionRow) -> AsyncIterator[bool]:
        """Queue this process's writes to one record, and say whether this one had to wait.

        The ledger keeps them apart in any case. The queue spares each the previews that the others spoil.
        """
        if not (action.record and action.exclusive and names_a_record(action.record)):
            yield False
            return
        lock = self._turns.setdefault((action.system, action.record), asyncio.Lock())
        waited = lock.locked()
        async with AsyncExitStack() as turn:
            with suppress(TimeoutError):
                async with asyncio.timeout(_QUEUE_SECONDS):
                    await turn.enter_async_context(lock)
            yield waited

    def tools_of(self, agent: str) -> Mapping[str, ToolCard]:
        """None at all if the agent has left the config since the run began."""
        return self.agents[agent].tools if agent in self.agents else {}

    def write_tool(self, agent: str, name: str) -> WriteTool | None:
        return self.catalog.writes.get(name) if name in self.tools_of(agent) else None

    def policy(self, tx: Transaction, version: int | None = None) -> Policy:
        """The ledger's present policy, so that every process decides alike. Give `version` if it is known."""
        version = version or controls.read(tx).policy_version
        cached = self._policy
        if cached is None or cached[0] != version:
            cached = self._policy = version, published_policy(tx, version)
        return cached[1].at(self.now(tx)) if "now" in cached[1].reads else cached[1]

    @property
    def escalates(self) -> bool:
        return bool(self.settings.approvals.escalate_to)

    def now(self, tx: Transaction) -> datetime:
        """For conditions."""
        return self.fixed_now or tx.now

    def reader(
        self, policy: Policy, user: Person, agent: str | None = None, thread: str | None = None
    ) -> Reader:
        """The user with their present roles; with an agent, within its collections."""
        collections = (
            None if agent is None else self.agents[agent].collections if agent in self.agents else ()
        )
        return Reader(user.name, policy.roles_of(user), thread and f"{user.name}/{thread}", collections)

    async def shielded(self, work: Coroutine[Any, Any, _T]) -> _T:
        """Await work that goes on even if the activity is cancelled: a write, and the record of it."""
        task = self.in_background(work)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            if not self.stopping:
                raise
            return await asyncio.wait_for(task, limits.CALL_SECONDS)  # The worker stays until it has ended.

    def in_background(self, work: Coroutine[Any, Any, _T]) -> asyncio.Task[_T]:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return task

    async def drain(self, seconds: float) -> None:
        """Wait for the background work. What is cut off is reconciled by the next worker."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._background:  # A step that was under way may add to it.
                    await asyncio.wait(self._background)
        for task in self._background:
            task.cancel()


def published_policy(tx: Transaction, version: int) -> Policy:
    text, env = controls.policy_source(tx, version)
    return Policy(text, published=True, env=env)
