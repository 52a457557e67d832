"""Signing an MCP host in with an access token of the provider. It gets the rights of an agent's token."""

from datetime import UTC, datetime, timedelta
from functools import partial

from blastwall.domain.people import Person
from blastwall.domain.values import JsonObject
from blastwall.engine.engine import Engine
from blastwall.infra.access_tokens import AccessTokens, is_signed
from blastwall.ledger import people
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.people import TokenRow
from blastwall.ledger.transaction import Transaction
from blastwall.service.access import sessions
from blastwall.service.access.caller import Caller
from blastwall.service.access.claims import Identity, identity_of, lacking_in, subject_of
from blastwall.workflows.starter import WorkflowStarter
from blastwall_client.errors import Forbidden, Unauthenticated


async def sign_in(engine: Engine, starter: WorkflowStarter, checker: AccessTokens, token: str) -> Caller:
    """Each token is listed at its first use, so that an admin sees it and can revoke it."""
    claims = await checker.claims_of(token, engine.settings.link("/mcp"))
    # A signature has several spellings. No header can carry the line break, so the key opens no other route.
    key = "mcp\n" + (token.rpartition(".")[0] if is_signed(token) else token)
    if known := await engine.ledger.read(lambda tx: people.holder_of(tx, key)):
        return Caller(engine, starter, *known)
    found = await engine.ledger.transact(partial(_enter, engine, key, claims))
    if isinstance(found, Forbidden):
        raise found
    if found is None:
        raise Unauthenticated("the access token has expired or has been revoked")
    return Caller(engine, starter, *found)


def _enter(
    engine: Engine, key: str, claims: JsonObject, tx: Transaction
) -> tuple[Person, TokenRow] | Forbidden | None:
    """A refusal is returned, so that the loss of a person's groups is still stored."""
    locked = LockedControls.lock(tx)
    if not people.is_listed(tx, key):
        who = _identity(engine, tx, claims)
        if refusal := sessions.admit(engine, locked, who):
            return refusal
        ends = datetime.fromtimestamp(claims["exp"], UTC)
        ends = min(ends, who.carried_until or ends)
        people.list_access_token(locked, who.name, key, engine.settings.outside_agent, ends)
    return people.holder_of(tx, key)


def _identity(engine: Engine, tx: Transaction, claims: JsonObject) -> Identity:
    """An access token may say less than an ID token. The last sign-in then says the rest, for a time."""
    oidc = engine.settings.oidc
    assert oidc is not None
    lacking, last = lacking_in(claims, oidc), people.last_sign_in(tx, subject_of(claims))
    if last is None:
        if lacking:  # Without their groups or attributes, a person would escape each deny on those.
            raise _lacks(engine, lacking[0], "sign in")
        return identity_of(claims, oidc)
    told = identity_of(claims, oidc, last.name)
    until = None
    if carried := [name for name in lacking if name != oidc.name_claim]:
        vouched = people.last_vouched_for(tx, last.name)
        until = vouched + timedelta(seconds=oidc.mcp_claims_age) if vouched else tx.now
        if until <= tx.now:
            raise _lacks(engine, carried[0], "your last sign-in is too old to stand in, so sign in again")
    groups = [role.partition(":")[2] for role in last.roles] if oidc.groups_claim in lacking else told.groups
    return Identity(told.subject, told.name, last.fields | told.fields, groups, until)


def _lacks(engine: Engine, claim: str, advice: str) -> Forbidden:
    return Forbidden(
        f"the access token has no {claim}; {advice} at {engine.settings.link('/signin')}, "
        "or have the provider put that claim in access tokens"
    )
