"""Listing what needs a person, and settling many such things at once."""

import asyncio
from collections import defaultdict
from functools import partial

from blastwall.domain.requests import Paging, Reject, Remark, Resolve, Settle
from blastwall.ledger import runs, search
from blastwall.ledger.rows import ActionRow, RunRow
from blastwall.ledger.search import Selection
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access, scan
from blastwall.service.approvals import resolving
from blastwall.service.recovery import follow_ups, hand_offs
from blastwall.service.recovery.outlines import Outliner
from blastwall.service.runs.showing import show_actions, show_run
from blastwall_client.errors import BlastwallError
from blastwall_client.states import RunKind, RunStatus
from blastwall_client.verdicts import Notice
from blastwall_client.views import Attention, Settlement

_AT_ONCE = 8  # Each may wait for its receiver.


async def needed(caller: Caller) -> Attention:
    """The newest of each kind that the caller may see, or answers for."""

    def find(tx: Transaction) -> Attention:
        access = Access(caller, tx)
        outliner = Outliner(access)
        user = None if outliner.answers_for_anything else access.searched_user(None)
        stuck = Selection(user=user, unresolved=True)
        handed_off = Selection(
            user=user, status=RunStatus.HANDED_OFF, kind=RunKind.AGENT, settled=False, dry_run=False
        )
        writes, more = scan(
            Paging(),
            partial(search.find_actions, tx, stuck),
            lambda row: access.sees_action(row) or outliner.concerns(row),
        )
        stopped, more_runs = scan(
            Paging(),
            partial(search.find_runs, tx, handed_off),
            lambda row: access.sees_all_writes(row) or outliner.concerns(row),
        )
        actions, rows = (
            list(filter(access.sees_action, writes)),
            list(filter(access.sees_all_writes, stopped)),
        )
        every: list[ActionRow | RunRow] = [*writes, *stopped]
        seen = {row.id for row in actions} | {row.id for row in rows}
        return Attention(
            actions=show_actions(access, actions),
            runs=[show_run(access, row, accounts=True) for row in rows],
            others=[outliner.outline(row) for row in every if row.id not in seen],
            who_can={
                row.id: outliner.who_can(row)
                for row in every
                if row.id in seen and not outliner.may_settle(row)
            },
            more=bool(more or more_runs),
        )

    return await caller.ledger.transact(find)


async def settle(caller: Caller, request: Settle) -> Settlement:
    """Many at once, as after a restore. One that is refused keeps no other from being settled."""
    result, room = Settlement(done=[], refused={}), asyncio.Semaphore(_AT_ONCE)
    ids, remark = list(dict.fromkeys(request.ids)), Remark(note=request.note)

    async def settle_group(group: list[str]) -> None:
        async with room:
            try:
                if request.outcome == "proposed_again":
                    result.runs.append((await follow_ups.propose_again(caller, group, remark)).id)
                elif request.outcome != "dismissed":
                    await resolving.resolve(
                        caller, group[0], Resolve(outcome=request.outcome, note=request.note)
                    )
                elif group[0].startswith("run_"):
                    await hand_offs.dismiss_run(caller, group[0], remark)
                else:
                    await follow_ups.dismiss(caller, group[0], Reject(note=request.note))
            except BlastwallError as error:
                refusal = Notice(code=error.code, message=error.message)
            else:
                return
        if len(group) == 1:
            result.refused[group[0]] = refusal
        else:
            await asyncio.gather(*(settle_group([each]) for each in group))

    # A run's writes are proposed again together, so that they are one request.
    known = await caller.ledger.read(partial(runs.actions_by_id, ids=ids))
    groups = defaultdict(list)
    for each in ids:
        groups[known[each].run_id if each in known and request.outcome == "proposed_again" else each].append(
            each
        )
    await asyncio.gather(*map(settle_group, groups.values()))
    result.done = [each for each in ids if each not in result.refused]
    return result
