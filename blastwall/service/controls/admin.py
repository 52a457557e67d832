"""The tools, their standing, and the kill switch."""

from blastwall.domain.requests import SetStanding, Switch
from blastwall.domain.values import JsonObject
from blastwall.domain.verdicts import IRREVERSIBLE
from blastwall.infra.database import urgently
from blastwall.ledger import controls, search
from blastwall.ledger.chain import SYSTEM_CHAIN
from blastwall.ledger.controls import ALL_TOOLS, Controls, LockedControls
from blastwall.ledger.transaction import Transaction
from blastwall.policies.rights import may_administer
from blastwall.service.access.caller import Caller
from blastwall_client.errors import Forbidden, InvalidInput, Stale
from blastwall_client.views import Halt, Page, Standing, Tool

ELIGIBLE_STREAK = 300

_Standings = dict[tuple[str, str], controls.Standing]


async def tools(caller: Caller) -> Page[Tool]:
    reader = await caller.reader()

    def find(tx: Transaction) -> Page[Tool]:
        present, standings = controls.read(tx), controls.standings(tx)
        offered = caller.engine.documents.offered_tools(tx, reader)
        cards = caller.agent(None).tools if caller.bound_agent else caller.engine.catalog.cards
        names = [name for name, card in cards.items() if card.builtin in (None, *offered)]
        return Page(items=[_show_tool(caller, tx, present, standings, name) for name in names])

    return await caller.ledger.transact(find)


async def halts(caller: Caller) -> dict[str, Halt]:
    """By tool, or "*" for all writes. Anybody may know, as a denied write tells them anyway."""
    found = await caller.ledger.read(lambda tx: _show_halts(tx, controls.read(tx)))
    return {each.tool: each for each in found.items}


async def halt(caller: Caller, request: Switch) -> Page[Halt]:
    """Once this returns, no further intent is committed. A request that has left cannot be recalled."""
    tool = caller.write_tool(request.tool).name if request.tool and request.tool != ALL_TOOLS else None

    def work(tx: Transaction) -> Page[Halt]:
        locked = _lock_controls(caller, tx, tool, "halt")
        in_force = tx.read_content(locked.controls.halts.get(tool or ALL_TOOLS))
        if in_force != {"by": caller.user.name, "reason": request.reason}:
            locked.halt(tool or ALL_TOOLS, caller.user.name, request.reason)
        return _show_halts(tx, locked.controls)

    with urgently():
        return await caller.ledger.transact(work)


async def resume(caller: Caller, request: Switch) -> Page[Halt]:
    """Lift one halt, and return those that remain. Lifting that of all writes leaves each tool's own."""

    def work(tx: Transaction) -> Page[Halt]:
        locked = _lock_controls(caller, tx, request.tool, "resume")
        if request.tool and request.tool not in (*locked.controls.halts, ALL_TOOLS):
            caller.write_tool(request.tool)
        locked.resume(request.tool or ALL_TOOLS, caller.user.name, request.reason)
        return _show_halts(tx, locked.controls)

    return await caller.ledger.transact(work)


async def set_standing(caller: Caller, name: str, request: SetStanding, *, supervised: bool) -> Tool:
    tool, agent = caller.write_tool(name), caller.agent(request.agent)
    if name not in agent.tools:
        raise InvalidInput(f"the agent {agent.name} does not have the tool {name}")

    def work(tx: Transaction) -> Tool:
        locked = _lock_controls(caller, tx, name, "demote" if supervised else "promote")
        standing = controls.standings(tx).get((agent.name, name)) or controls.Standing(agent.name, name)
        last = search.last_event(tx, SYSTEM_CHAIN, ["supervised", "promoted"], agent=agent.name, tool=name)
        is_theirs = last and last.actor == caller.user.name and standing.supervised == supervised
        is_alike = (
            last and not standing.streak and tx.read_content(last.contents[0]) == {"reason": request.reason}
        )
        if is_theirs and (is_alike or not supervised):  # A second click.
            return _show_tool(caller, tx, locked.controls, controls.standings(tx), name)
        if not supervised:
            _check_promotion(standing, tool.options.tier, request.reason)
        locked.set_standing(
            agent.name, name, supervised=supervised, actor=caller.user.name, reason=request.reason
        )
        return _show_tool(caller, tx, locked.controls, controls.standings(tx), name)

    return await caller.ledger.transact(work)


def _check_promotion(standing: controls.Standing, tier: int, reason: str | None) -> None:
    if tier == IRREVERSIBLE:
        raise InvalidInput(
            f"{standing.tool} is tier 3: a person always confirms it, and no setting lifts that"
        )
    if not standing.supervised:
        raise Stale(f"{standing.tool} is not under supervision for the agent {standing.agent}")
    if standing.streak < ELIGIBLE_STREAK and not (reason or "").strip():
        streak = f"{standing.streak} of {ELIGIBLE_STREAK} unedited approvals in a row"
        raise InvalidInput(f"reason: {standing.tool} has {streak}, so promoting it now needs a reason")


def _lock_controls(caller: Caller, tx: Transaction, tool: str | None, deed: str) -> LockedControls:
    # Checked before the lock, so that those who may not cannot hold writes up by asking.
    if not may_administer(caller.engine.policy(tx), caller.user, tool):
        what = tool or "all writes"
        raise Forbidden(f"the policy does not let {caller.user.name} {deed} {what}; that takes `admin`")
    return LockedControls.lock(tx)


def _show_halts(tx: Transaction, present: Controls) -> Page[Halt]:
    halts = {tool: tx.read_content(content) for tool, content in sorted(present.halts.items())}
    return Page(items=[Halt(tool=tool, by=h.get("by"), reason=h.get("reason")) for tool, h in halts.items()])


def _show_tool(caller: Caller, tx: Transaction, present: Controls, standings: _Standings, name: str) -> Tool:
    engine = caller.engine
    card, agents = (
        engine.catalog.cards[name],
        [a.name for a in engine.agents.values() if name in a.tools and caller.bound_agent in (None, a.name)],
    )
    common: JsonObject = {
        "name": name,
        "description": card.description,
        "arguments": card.schema,
        "agents": agents,
    }
    common["phrasings"] = list(card.phrasings)
    if not card.writes:
        return Tool.model_validate(common | {"kind": "read", "cap": engine.catalog.reads[name].options.cap})
    tool = engine.catalog.writes[name]
    rows = [standings.get((agent, name)) or controls.Standing(agent, name) for agent in agents]
    may_rise = tool.options.tier != IRREVERSIBLE
    return Tool(
        **common,
        **tool.options.model_dump(include={"tier", "owner", "on_misfire", "batch_cap", "rate", "total_rate"}),
        kind="write",
        cap=tool.options.run_cap,
        undoable=tool.has("undo"),
        halted=controls.halt_on(tx, present, name),
        standings=[
            Standing(
                agent=row.agent,
                supervised=row.supervised,
                streak=row.streak,
                corrections=row.corrections,
                eligible=may_rise and row.supervised and row.streak >= ELIGIBLE_STREAK,
            )
            for row in rows
        ],
    )
