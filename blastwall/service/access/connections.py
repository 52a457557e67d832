"""Connecting a person's own account in an outside system."""

import asyncio

from blastwall.domain.requests import PersonalToken
from blastwall.domain.values import JsonObject
from blastwall.infra import oauth
from blastwall.infra.settings import CredentialSettings, OAuthSettings, PersonalTokenSettings
from blastwall.ledger import credentials
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller
from blastwall_client.errors import InvalidInput, NotFound
from blastwall_client.views import Connection, Page


async def connections(caller: Caller) -> Page[Connection]:
    held = await caller.ledger.transact(lambda tx: credentials.held_by(tx, caller.user.name))
    ids = caller.user.fields.get("ids", {})
    return Page(
        items=[
            Connection(
                name=name,
                kind=config.type,
                connected={"shared": True, "impersonate": name in ids}.get(config.type, name in held),
                hint=getattr(config, "hint", "") or getattr(config, "account", ""),
            )
            for name, config in caller.engine.settings.credentials.items()
        ]
    )


async def set_token(caller: Caller, name: str, request: PersonalToken) -> Page[Connection]:
    if not isinstance(_config(caller, name), PersonalTokenSettings):
        raise InvalidInput(f"{name} takes no personal token")
    return await _change(caller, name, {"access_token": request.token})


def begin_oauth(caller: Caller, name: str, state: str, verifier: str) -> str:
    """Where to send the browser. The caller keeps `state` and `verifier`, bound to the person's session."""
    return oauth.authorization_url(_oauth(caller, name), _callback(caller, name), state, verifier)


async def finish_oauth(caller: Caller, name: str, code: str, verifier: str) -> Page[Connection]:
    grant = {"code": code, "code_verifier": verifier, "redirect_uri": _callback(caller, name)}
    tokens = await asyncio.to_thread(
        oauth.exchange, _oauth(caller, name), grant_type="authorization_code", **grant
    )
    return await _change(caller, name, tokens)


async def disconnect(caller: Caller, name: str) -> Page[Connection]:
    _config(caller, name)
    return await _change(caller, name, None)


async def _change(caller: Caller, name: str, tokens: JsonObject | None) -> Page[Connection]:
    def work(tx: Transaction) -> None:
        user = caller.user.name
        LockedControls.lock(tx).record("connected" if tokens else "disconnected", actor=user, credential=name)
        if tokens:
            caller.engine.vault.store(tx, user, name, tokens)
        else:
            credentials.drop(tx, user, name)

    await caller.ledger.transact(work)
    return await connections(caller)


def _config(caller: Caller, name: str) -> CredentialSettings:
    if name not in caller.engine.settings.credentials:
        raise NotFound(f"there is no credential {name!r}")
    return caller.engine.settings.credentials[name]


def _oauth(caller: Caller, name: str) -> OAuthSettings:
    if not isinstance(config := _config(caller, name), OAuthSettings):
        raise InvalidInput(f"{name} is not connected through OAuth")
    return config


def _callback(caller: Caller, name: str) -> str:
    return caller.engine.settings.link(f"/connect/{name}/callback")
