"""Signing in to the web app. A session is a token of another kind, so it expires and is revoked like one."""

from contextlib import suppress

from blastwall.domain.people import ROLE_PREFIX, Person, check_user_name
from blastwall.engine.engine import Engine
from blastwall.ledger import people
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.rows import TokenKind
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall.service.access.claims import Identity
from blastwall_client.errors import Forbidden, InvalidInput


async def open_for(caller: Caller) -> str:
    """For somebody who has shown a token or a sign-in link."""
    name, seconds = caller.user.name, caller.engine.settings.web.session
    return await caller.ledger.transact(
        lambda tx: people.issue_token(
            LockedControls.lock(tx), name, TokenKind.SESSION, seconds, parent=caller.token
        )
    )


async def open_from_provider(engine: Engine, who: Identity) -> str:
    """For somebody whom the provider has signed in."""

    def work(tx: Transaction) -> str | Forbidden:
        locked, seconds = LockedControls.lock(tx), engine.settings.web.session
        return admit(engine, locked, who) or people.issue_token(locked, who.name, TokenKind.SESSION, seconds)

    if isinstance(session := await engine.ledger.transact(work), Forbidden):
        raise session
    return session


def admit(engine: Engine, locked: LockedControls, who: Identity) -> Forbidden | None:
    """Their groups and claims replace the earlier ones. Raise the refusal only after the commit."""
    try:
        name = check_user_name(who.name)
    except ValueError as error:
        return Forbidden(f"the sign-in provider gave a name that cannot be used: {error}")
    roles = {ROLE_PREFIX + group.lower().strip("/") for group in who.groups}
    tx, listed = locked.tx, {user.lower() for user in engine.settings.users}
    is_known = name.lower() in listed or engine.policy(tx).knows(Person(name=name, roles=tuple(roles)))
    before = people.person(tx, name)
    if is_known or before.roles or before.fields:  # What they no longer have must go in any case.
        people.admit(locked, who.subject, name, who.fields, list(roles), carried=bool(who.carried_until))
    if is_known:
        return None
    return Forbidden(
        f"neither the policy nor the config knows {name} or a group of theirs; ask an admin for access"
    )


async def close(engine: Engine, session: str) -> None:
    def work(tx: Transaction) -> None:
        found = people.holder_of(tx, session)
        if found and found[1].kind is TokenKind.SESSION:  # Any other text might be a user's name.
            people.revoke_tokens(LockedControls.lock(tx), session)

    with suppress(InvalidInput):
        await engine.ledger.transact(work)
