"""Signing in to the web app. A session is a token of another kind, so it expires and is revoked like one."""

from collections.abc import Sequence
from contextlib import suppress

from blastwall.domain.people import ROLE_PREFIX, Person, check_user_name
from blastwall.domain.values import JsonObject
from blastwall.engine.engine import Engine
from blastwall.ledger import people
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.rows import TokenKind
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall_client.errors import Forbidden, InvalidInput


async def open_for(caller: Caller) -> str:
    """For somebody who has shown a token or a sign-in link."""
    name, seconds = caller.user.name, caller.engine.settings.web.session
    return await caller.ledger.transact(
        lambda tx: people.issue_token(
            LockedControls.lock(tx), name, TokenKind.SESSION, seconds, parent=caller.token
        )
    )


async def open_from_provider(
    engine: Engine, subject: str, name: str, claims: JsonObject, groups: Sequence[str]
) -> str:
    """For somebody whom the provider has signed in. Their groups and claims replace the earlier ones."""
    try:
        check_user_name(name)
    except ValueError as error:
        raise Forbidden(f"the sign-in provider gave a name that cannot be used: {error}") from None
    roles = {ROLE_PREFIX + group.lower().strip("/") for group in groups}

    def work(tx: Transaction) -> str | None:
        locked, listed = LockedControls.lock(tx), {user.lower() for user in engine.settings.users}
        is_known = name.lower() in listed or engine.policy(tx).knows(Person(name=name, roles=tuple(roles)))
        before = people.person(tx, name)
        if is_known or before.roles or before.fields:  # What they no longer have must go in any case.
            people.admit(locked, subject, name, claims, list(roles))
        return (
            people.issue_token(locked, name, TokenKind.SESSION, engine.settings.web.session)
            if is_known
            else None
        )

    if session := await engine.ledger.transact(work):
        return session
    raise Forbidden(
        f"neither the policy nor the config knows {name} or a group of theirs; ask an admin for access"
    )


async def close(engine: Engine, session: str) -> None:
    def work(tx: Transaction) -> None:
        found = people.holder_of(tx, session)
        if found and found[1].kind is TokenKind.SESSION:  # Any other text might be a user's name.
            people.revoke_tokens(LockedControls.lock(tx), session)

    with suppress(InvalidInput):
        await engine.ledger.transact(work)
