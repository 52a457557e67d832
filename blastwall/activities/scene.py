"""What a step reads before it calls out, and the interruption of that call."""

import asyncio
from collections.abc import Coroutine
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar

from blastwall.activities.engine import Engine
from blastwall.activities.vault import Keyring
from blastwall.domain.people import Person
from blastwall.domain.states import StopReason
from blastwall.domain.verdicts import Proposal
from blastwall.ledger import people, runs
from blastwall.ledger.rows import RunRow
from blastwall.ledger.situation import situation
from blastwall.ledger.transaction import Transaction
from blastwall.policies.policy import Policy
from blastwall.tools import Context

_T = TypeVar("_T")


class Overtaken(Exception):
    """The step is done already, or no longer wanted. The run looks again for what comes next."""


@dataclass(frozen=True)
class Scene:
    run: RunRow
    user: Person
    policy: Policy
    now: datetime
    keyring: Keyring

    @classmethod
    def load(cls, engine: Engine, tx: Transaction, run_id: str, user: str | None = None) -> "Scene":
        """The user is the run's requester, unless another is named."""
        found = situation(tx, run_id)
        person = people.person(tx, user) if user else found.requester
        policy = engine.policy(tx, found.policy_version)
        return cls(found.run, person, policy, tx.now, Keyring(engine.vault, person))

    def context(self, key: str, proposal: Proposal | None = None, *, force: bool = False) -> Context:
        # Copies, so that a tool cannot change what is recorded.
        return Context(
            user=self.user.name,
            run_id=self.run.id,
            key=key,
            before=deepcopy(proposal.before) if proposal else None,
            after=deepcopy(proposal.after) if proposal else None,
            directory=deepcopy(self.user.fields),
            agent=self.run.agent,
            thread=self.run.thread,
            force=force,
            credential=self.keyring,
        )


def is_live(run: RunRow) -> bool:
    """Whether calls may still be made. A run that has its answer first finishes those that it has taken."""
    return run.status.is_open and run.ending in (None, StopReason.ANSWERED)


async def unless_overtaken(engine: Engine, scene: Scene, work: Coroutine[Any, Any, _T]) -> _T:
    """Await work that changes nothing, unless the run is cancelled, its clock fires or the worker stops."""
    if not is_live(scene.run):
        work.close()
        raise Overtaken
    task = asyncio.create_task(work)
    ending = asyncio.create_task(_until_ending(engine, scene.run.id))
    try:
        seconds = scene.run.seconds_left(scene.now)
        await asyncio.wait([task, ending], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            return task.result()
        if ending.done():
            ending.result()
        raise Overtaken
    finally:
        task.cancel()
        ending.cancel()


async def _until_ending(engine: Engine, run_id: str) -> None:
    with engine.ledger.watch.run(run_id) as news:
        while not engine.stopping:
            await news.changed()
            run = await engine.ledger.read(lambda tx: runs.run(tx, run_id))
            if run is None or not is_live(run):
                return
