"""What a step reads from the ledger before it calls out."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime

from blastwall.domain.people import Person
from blastwall.domain.verdicts import Proposal
from blastwall.engine.engine import Engine
from blastwall.engine.vault import Keyring
from blastwall.ledger import people
from blastwall.ledger.rows import RunRow
from blastwall.ledger.snapshots import snapshot
from blastwall.ledger.transaction import Transaction
from blastwall.policies.policy import Policy
from blastwall.tools import Context


class StepSuperseded(Exception):
    """The step is done already, or no longer wanted. The run asks the ledger what comes next."""


@dataclass(frozen=True)
class StepContext:
    run: RunRow
    user: Person
    policy: Policy
    now: datetime
    keyring: Keyring

    @classmethod
    def load(cls, engine: Engine, tx: Transaction, run_id: str, user: str | None = None) -> "StepContext":
        """The user is the run's requester, unless another is named."""
        found = snapshot(tx, run_id)
        person = people.person(tx, user) if user else found.requester
        policy = engine.policy(tx, found.policy_version)
        return cls(found.run, person, policy, tx.now, Keyring(engine.vault, person))

    def for_tool(self, key: str, proposal: Proposal | None = None) -> Context:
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
            credential=self.keyring,
        )

    @asynccontextmanager
    async def within_budget(self) -> AsyncIterator[None]:
        """For work that changes nothing outside. It ends when the run's time is up."""
        if not self.run.is_live:
            raise StepSuperseded
        try:
            async with asyncio.timeout(self.run.seconds_left(self.now)) as budget:
                yield
        except TimeoutError:
            if budget.expired():
                raise StepSuperseded from None
            raise
