"""Acting on a chat message. It finds the writes that a button meant; their use cases do the rest."""

from collections.abc import Mapping, Sequence

from blastwall.domain.requests import Decide, Undo
from blastwall.domain.values import fingerprint
from blastwall.engine.engine import Engine
from blastwall.ledger import chat, runs
from blastwall.ledger.chat import MessageRow
from blastwall.ledger.locked_run import LockedRun
from blastwall.ledger.rows import ActionRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access import refusals
from blastwall.service.access.caller import Caller
from blastwall.service.access.checks import Access
from blastwall.service.approvals import decisions, versions
from blastwall.service.approvals.checks import decide
from blastwall.service.notifications.chat import actions_of
from blastwall.service.recovery import undos
from blastwall.service.runs.showing import show_actions
from blastwall_client.errors import BlastwallError, NotFound
from blastwall_client.states import ActionState, UndoOutcome
from blastwall_client.views import Action, Run

_NO_DIGEST = "none"
"""No write has it, so a decision is refused, with the cause that fits the caller and the write's state."""


def version_of(message: MessageRow, shown: Sequence[Action]) -> str:
    """Names the writes that a button stands under, and their digests, which it has no room for.

    One hash binds them all. A few characters for each of the message's writes say where to look.
    """
    digests = {action.id: action.digest for action in shown}
    hints = (_hint(digests[each]) if each in digests else "" for each in message.action_ids)
    return f"{fingerprint(digests)} {'.'.join(hints)}"


async def find(engine: Engine, message_id: str) -> MessageRow:
    message = await engine.ledger.transact(lambda tx: chat.message(tx, message_id))
    if message is None or not message.action_ids:
        raise NotFound("this installation of Blastwall did not send that message", code="unknown_message")
    return message


async def digests_in(engine: Engine, message: MessageRow, version: str) -> dict[str, str]:
    """What `version_of` was given, by action id."""
    whole, _, hints = version.partition(" ")

    def look(tx: Transaction) -> dict[str, str]:
        rows, pairs = (
            runs.actions_by_id(tx, message.action_ids),
            zip(message.action_ids, hints.split("."), strict=False),
        )
        return {each: _digest_with(tx, rows[each], hint) for each, hint in pairs if hint}

    found = await engine.ledger.transact(look)
    if found and fingerprint(found) == whole:
        return found
    return dict.fromkeys(found or message.action_ids[:1], _NO_DIGEST)


async def waiting(caller: Caller, verb: str, message: MessageRow) -> list[Action]:
    """The message's writes that wait, as they are now, if the caller may decide them. A refusal is traced."""

    def show(access: Access, locked: LockedRun, actions: list[ActionRow]) -> list[Action]:
        return show_actions(access, actions)

    rows = await caller.ledger.transact(lambda tx: actions_of(tx, message))
    digests: Mapping[str, str | None] = {row.id: None for row in rows if row.state is ActionState.AWAITING}
    return await decide(caller, verb, digests or {message.action_ids[0]: _NO_DIGEST}, show, wake=False)


async def answer(caller: Caller, message: MessageRow, digests: Mapping[str, str], *, approved: bool) -> None:
    """A write that has been asked again, as after a halt, is decided in its new message, which says why."""
    own = {row.id for row in await caller.ledger.transact(lambda tx: actions_of(tx, message))}
    asked = {each: digest if each in own else _NO_DIGEST for each, digest in digests.items()}
    await decisions.decide_table(caller, Decide(approve=asked) if approved else Decide(reject=asked))


async def preview_undo(caller: Caller, message: MessageRow) -> Run:
    """Of a merge, where a plain undo meets a conflict that one can settle.

    Updates of the message resume, however old it is, to show the outcome.
    """
    await caller.ledger.transact(lambda tx: chat.watch_again(tx, message))
    plain = await undos.undo(caller, Undo(actions=message.action_ids, dry_run=True))
    if any(item.mergeable and item.outcome is UndoOutcome.CONFLICT for item in plain.undo):
        return await undos.undo(caller, Undo(actions=message.action_ids, dry_run=True, merge=True))
    return plain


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


def _hint(digest: str) -> str:
    return fingerprint(digest)[:6]


def _digest_with(tx: Transaction, action: ActionRow, hint: str) -> str:
    def among(digests: list[str]) -> str | None:
        forms = (form for digest in digests for form in (digest, tx.keyed_digest(digest)))
        return next((form for form in forms if _hint(form) == hint), None)

    return (
        among([action.digest])
        or among([each.digest for each in versions.every_version(tx, action)])
        or _NO_DIGEST
    )
