"""The directory of users, and their tokens."""

import hashlib
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, func, select
from sqlalchemy.dialects.postgresql import insert

from blastwall.domain.ids import new_id
from blastwall.domain.people import Person
from blastwall.domain.values import JsonObject
from blastwall.infra.statements import Prepared
from blastwall.ledger.chain import SYSTEM_CHAIN
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.rows import TokenKind
from blastwall.ledger.tables import events, tokens, users
from blastwall.ledger.transaction import Transaction
from blastwall_client.errors import Forbidden, InvalidInput

TOKEN_PREFIX = "bw_"  # noqa: S105 (no secret)
_PEOPLE = select(
    users.c.name,
    users.c.claims.concat(users.c.fields).label("fields"),
    users.c.roles,
    users.c.erased_fields.concat(users.c.erased_claims).label("erased"),
)
_IN_FORCE = tokens.c.revoked_at.is_(None) & (
    tokens.c.expires_at.is_(None) | (tokens.c.expires_at > func.now())
)
_TOKEN = tokens.c["id", "holder", "kind", "agent", "created_at", "expires_at"]
_HOLDER = Prepared(
    _PEOPLE.add_columns(*_TOKEN).join(tokens).where(tokens.c.hash == bindparam("hash"), _IN_FORCE)
)


@dataclass(frozen=True)
class TokenRow:
    id: str
    holder: str
    kind: TokenKind
    agent: str | None
    """The one agent that an agent's token acts as. If it names none, the one for outside programs."""
    created_at: datetime
    expires_at: datetime | None


def named(name: ColumnElement[str]) -> Select[Any]:
    return _PEOPLE.where(func.lower(users.c.name) == func.lower(name))


_PERSON = Prepared(named(bindparam("name")))
_EVERYBODY = Prepared(_PEOPLE.order_by(users.c.name))


def person(tx: Transaction, name: str) -> Person:
    """In the directory's spelling. Somebody who is not in it is a person with no fields."""
    return tx.row(Person, _PERSON, name=name) or Person(name=name)


def everybody(tx: Transaction) -> list[Person]:
    return tx.rows(Person, _EVERYBODY)


def publish_directory(locked: LockedControls, directory: Mapping[str, JsonObject]) -> None:
    """Users who have left the config keep their tokens and their fields' names, so no deny is lifted."""
    if locked.publish("directory", {"users": dict(directory)}):
        left = func.lower(users.c.name).not_in([func.lower(name) for name in directory])
        for row in locked.tx.connection.execute(select(users).where(left, users.c.fields != {})).all():
            lost = sorted({*row.erased_fields, *row.fields})
            theirs = users.update().where(users.c.name == row.name)
            locked.tx.connection.execute(theirs.values(fields={}, erased_fields=lost))
        for name, fields in directory.items():
            upsert = insert(users).values(name=person(locked.tx, name).name, fields=fields)
            locked.tx.connection.execute(
                upsert.on_conflict_do_update(
                    index_elements=["name"], set_={"fields": fields, "erased_fields": []}
                )
            )


def admit(
    locked: LockedControls,
    subject: str,
    name: str,
    claims: JsonObject,
    roles: Sequence[str],
    *,
    carried: bool,
) -> None:
    """Store a user whom the provider has signed in. A name belongs to the first account to use it.

    `carried`: some of this is taken from an earlier sign-in, and is no newer than that.
    """
    tx, name = locked.tx, person(locked.tx, name).name
    vouched = {"subject": subject, "claims": claims, "roles": sorted(roles), "erased_claims": []}
    theirs = users.c.subject.is_(None) | (users.c.subject == subject)
    upsert = insert(users).values(name=name, fields={}, **vouched)
    upsert = upsert.on_conflict_do_update(index_elements=["name"], set_=vouched, where=theirs)
    if not tx.connection.execute(upsert.returning(users.c.name)).first():
        raise Forbidden(f"the name {name} belongs to another account of the sign-in provider")
    said = {"claims": claims} if claims else None
    data: JsonObject = {"roles": vouched["roles"], "claimed": sorted(claims)}
    locked.record("signed_in", said, actor=name, **data | ({"carried": True} if carried else {}))


def erase_fields(tx: Transaction, name: str) -> None:
    theirs = users.c.name == name
    if row := tx.connection.execute(select(users).where(theirs)).first():
        names = {
            "erased_fields": sorted({*row.erased_fields, *row.fields}),
            "erased_claims": sorted({*row.erased_claims, *row.claims}),
        }
        tx.connection.execute(users.update().where(theirs).values(fields={}, claims={}, **names))


def last_sign_in(tx: Transaction, subject: str) -> Person | None:
    """With the claims and roles that it gave. None if a revocation or an erasure has since taken any."""
    known = select(users.c.name, users.c.claims.label("fields"), users.c.roles)
    if (found := tx.row(Person, known.where(users.c.subject == subject).limit(1))) is None:
        return None
    gave = tx.connection.scalar(_newest_sign_in(found.name, events.c.data))
    is_whole = gave and {*gave["roles"]} == {*found.roles} and {*gave.get("claimed", ())} <= {*found.fields}
    return found if is_whole else None


def last_vouched_for(tx: Transaction, name: str) -> datetime | None:
    """When the provider last said all that Blastwall reads about the person."""
    at: datetime | None = tx.connection.scalar(
        _newest_sign_in(name, events.c.at).where(~events.c.data.has_key("carried"))
    )
    return at


def _newest_sign_in(name: str, column: ColumnElement[Any]) -> Select[Any]:
    theirs = events.c.chain == SYSTEM_CHAIN, events.c.kind == "signed_in", events.c.actor == name
    return select(column).where(*theirs).order_by(events.c.seq.desc()).limit(1)


def issue_token(
    locked: LockedControls,
    name: str,
    kind: TokenKind = TokenKind.API,
    seconds: float | None = None,
    *,
    agent: str | None = None,
    parent: TokenRow | None = None,
) -> str:
    """Only the token's hash is stored. It is 256 random bits, so a slow hash would add nothing.

    A session ends with the `parent` that opened it, but outlasts a link, which is meant to expire soon.
    """
    token = f"{TOKEN_PREFIX}{secrets.token_urlsafe(32)}"
    ends = [locked.tx.now + timedelta(seconds=seconds)] if seconds else []
    if parent and parent.expires_at and parent.kind is not TokenKind.LINK:
        ends.append(parent.expires_at)
    _add_token(
        locked, name, token, kind, agent, expires_at=min(ends, default=None), parent=parent and parent.id
    )
    return token


def list_access_token(locked: LockedControls, name: str, key: str, agent: str, ends: datetime) -> None:
    """One that the sign-in provider has issued."""
    _add_token(locked, name, key, TokenKind.AGENT, agent, expires_at=ends)


def is_listed(tx: Transaction, token: str) -> bool:
    """Whether or not it is in force."""
    return tx.connection.scalar(select(tokens.c.id).where(tokens.c.hash == _hash(token))) is not None


def _add_token(
    locked: LockedControls, name: str, token: str, kind: TokenKind, agent: str | None, **bounds: object
) -> None:
    tx, token_id = locked.tx, new_id("tok")
    holder = person(tx, name).name
    tx.connection.execute(insert(users).values(name=holder, fields={}).on_conflict_do_nothing())
    row = {"id": token_id, "hash": _hash(token), "holder": holder, "created_at": tx.now, "kind": kind}
    tx.connection.execute(tokens.insert(), {**row, "agent": agent, **bounds})
    locked.record("token_issued", user=holder, token=token_id, token_kind=kind, agent=agent)


def revoke_tokens(locked: LockedControls, which: str) -> list[TokenRow]:
    """`which` is a token, a token's id, or a user, for all of theirs and the roles that a sign-in gave."""
    tx = locked.tx
    chosen = (
        (tokens.c.hash == _hash(which)) | (tokens.c.id == which) | (tokens.c.holder == person(tx, which).name)
    )
    chosen |= tokens.c.parent.in_(select(tokens.c.id).where(chosen).correlate(None))
    revoke = tokens.update().where(chosen, tokens.c.revoked_at.is_(None)).values(revoked_at=tx.now)
    revoked = tx.rows(TokenRow, revoke.returning(*_TOKEN))
    if not revoked:
        raise InvalidInput("no token in use has that value, id or user")
    tx.connection.execute(users.update().where(users.c.name == person(tx, which).name).values(roles=[]))
    for row in revoked:
        locked.record("token_revoked", user=row.holder, token=row.id)
    return revoked


def tokens_in_use(tx: Transaction) -> list[TokenRow]:
    return tx.rows(TokenRow, select(*_TOKEN).where(_IN_FORCE).order_by(tokens.c.id))


def is_in_force(tx: Transaction, token_id: str) -> bool:
    return tx.connection.scalar(select(tokens.c.id).where(tokens.c.id == token_id, _IN_FORCE)) is not None


def holder_of(tx: Transaction, token: str) -> tuple[Person, TokenRow] | None:
    row: JsonObject | None = tx.row(dict, _HOLDER, hash=_hash(token))
    if row is None:
        return None
    held = TokenRow(**{column.name: row.pop(column.name) for column in _TOKEN})
    return Person(**row), held


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
