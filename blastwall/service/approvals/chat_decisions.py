"""Acting on a chat message. It finds the writes that a button meant; their use cases do the rest."""

from collections.abc import Mapping

from blastwall.domain.requests import DecideAll, Undo
from blastwall.domain.values import fingerprint
from blastwall.engine.engine import Engine
from blastwall.ledger import chat, people, runs
from blastwall.ledger.chat import MessageRow
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.access.visibility import Viewer
from blastwall.service.approvals import decisions
from blastwall.service.approvals.checks import decide
from blastwall.service.approvals.repeats import is_repeat
from blastwall.service.notifications.chat import actions_of
from blastwall.service.recovery import undos
from blastwall.service.runs.showing import show_actions
from blastwall_client.errors import BlastwallError, NotFound
from blastwall_client.states import ActionState
from blastwall_client.views import Action, Run


def version_of(digests: Mapping[str, str]) -> str:
    """One hash of the writes that a message shows, as a button has no room for all their digests."""
    return fingerprint(dict(digests))


async def find(engine: Engine, message_id: str) -> MessageRow:
    message = await engine.ledger.transact(lambda tx: chat.message(tx, message_id))
    if message is None or not message.action_ids:
        raise NotFound("this installation of Blastwall did not send that message")
    return message


async def shown(caller: Caller, verb: str, message: MessageRow, version: str) -> list[Action]:
    """The writes that the caller saw, if they wait unchanged or this is a repeat. A refusal is traced."""

    def waiting(tx: Transaction) -> dict[str, str]:
        reader = Viewer(caller.engine, people.person(tx, message.recipient), tx)
        rows = actions_of(tx, message)
        found = {row.id: reader.digest(row) for row in rows if row.state is ActionState.AWAITING}
        access = Access(caller, tx)
        repeated = found | {row.id: reader.digest(row) for row in rows if is_repeat(access, row, verb)}
        return repeated if version_of(repeated) == version else found

    digests = await caller.ledger.transact(waiting)
    if version_of(digests) != version or not digests:
        # No write has an empty digest, so this is refused, with the cause that fits the caller and the state.
        digests = {next(iter(digests), message.action_ids[0]): ""}

    def show(access: Access, locked: LockedRun, actions: list[ActionRow]) -> list[Action]:
        return show_actions(access, actions)

    return await decide(caller, verb, digests, show, wake=False)


async def answer(caller: Caller, message: MessageRow, version: str, *, approved: bool) -> None:
    actions = await shown(caller, "approve" if approved else "reject", message, version)
    request = DecideAll(digests={action.id: action.digest for action in actions})
    await decisions.decide_all(caller, message.run_id, request, approved=approved)


async def undo(caller: Caller, message: MessageRow, *, dry_run: bool) -> Run:
    """Start the undo. Updates of the message resume, however old it is, to show the outcome."""
    await caller.ledger.transact(lambda tx: chat.watch_again(tx, message))
    return await undos.undo(caller, Undo(action=message.action_ids[0], dry_run=dry_run))


async def refuse(engine: Engine, message: MessageRow, verb: str, actor: str, error: BlastwallError) -> None:
    """Trace a click by somebody who is no user."""
    await engine.ledger.transact(lambda tx: _trace(tx, message, verb, actor, error))


async def refuse_forged(
    engine: Engine, message_id: str, verb: str, actor: str, error: BlastwallError
) -> None:
    """Anybody can send these, so only the first for a message is traced."""

    def work(tx: Transaction) -> None:
        if message := chat.flag_forged(tx, message_id):
            _trace(tx, message, verb, actor, error)

    await engine.ledger.transact(work)


def _trace(tx: Transaction, message: MessageRow, verb: str, actor: str, error: BlastwallError) -> None:
    if message.action_ids and (action := runs.action(tx, message.action_ids[0])):
        refusals.note(LockedRun.lock(tx, message.run_id), action, actor, verb, error)
