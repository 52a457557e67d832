"""What the caller may do, so that a page offers only that. Each use case still checks for itself."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from blastwall.engine.receipts import STANDING
from blastwall.ledger import runs
from blastwall.ledger.transaction import Transaction
from blastwall.policies.rights import may_administer, may_oversee
from blastwall.policies.rules import Verb
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall_client.states import UNDO_STUCK, ActionState


@dataclass(frozen=True)
class Ability:
    """What the caller may do with one write in its present state."""

    state: ActionState
    decide: bool
    undo: bool


async def over_actions(caller: Caller, action_ids: Sequence[str]) -> dict[str, Ability]:
    """The caller's abilities, for each of these writes that they may see."""

    def find(tx: Transaction) -> dict[str, Ability]:
        access, writes = Access(caller, tx), caller.engine.catalog.writes
        rows = runs.actions_by_id(tx, list(action_ids)).values()
        tx.preload(row.proposal for row in rows)
        return {
            row.id: Ability(
                row.state,
                decide=(row.state is ActionState.AWAITING and access.may_approve(row))
                or (row.state is ActionState.UNKNOWN and access.may_resolve(row)),
                undo=row.state in STANDING
                and (row.state in UNDO_STUCK or (row.tool in writes and writes[row.tool].has("undo")))
                and access.may_undo(row),
            )
            for row in rows
            if access.sees_action(row)
        }

    return await caller.ledger.transact(find)


async def runs_to_settle(caller: Caller, run_ids: Collection[str]) -> set[str]:
    """Those that the caller may cancel, undo, continue or dismiss."""

    def find(tx: Transaction) -> set[str]:
        access = Access(caller, tx)
        return {run.id for run in map(access.run, run_ids) if access.may_undo_run(run)}

    return await caller.ledger.transact(find)


async def tasks_of(caller: Caller, run_ids: Collection[str]) -> dict[str, str]:
    """What was asked, in those runs that the caller may see."""

    def find(tx: Transaction) -> dict[str, str]:
        access, rows = Access(caller, tx), (runs.run(tx, run_id) for run_id in run_ids)
        return {run.id: runs.task_of(tx, run) for run in rows if run and access.sees_run(run)}

    return await caller.ledger.transact(find)


async def administered(caller: Caller) -> set[str | None]:
    """The tools that the caller may halt, resume and promote. None stands for all writes."""

    def find(tx: Transaction) -> set[str | None]:
        policy, tools = caller.engine.policy(tx), [None, *caller.engine.catalog.writes]
        return {tool for tool in tools if may_administer(policy, caller.user, tool)}

    return await caller.ledger.transact(find)


async def oversees(caller: Caller) -> bool:
    """Whether the caller may see what concerns everybody."""
    return await caller.ledger.transact(lambda tx: may_oversee(caller.engine.policy(tx), caller.user))


async def undoes_anything(caller: Caller) -> bool:
    """Whether the caller may undo other people's writes, or make writes of their own."""

    def find(tx: Transaction) -> bool:
        policy = caller.engine.policy(tx)
        return any(policy.may_ever(caller.user, verb) for verb in (Verb.UNDO, Verb.USE))

    return await caller.ledger.transact(find)
