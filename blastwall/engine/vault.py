"""Handing a tool the person's own credential. It never falls back to anybody else's."""

import json
import secrets
import time
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from blastwall.domain.people import Person
from blastwall.domain.redaction import remember
from blastwall.domain.values import JsonObject
from blastwall.infra import oauth
from blastwall.infra.keys import derive_key
from blastwall.infra.settings import (
    ImpersonationSettings,
    OAuthSettings,
    Settings,
    SharedAccountSettings,
    secret,
)
from blastwall.ledger import credentials
from blastwall.ledger.credentials import CredentialRow
from blastwall.ledger.ledger import Ledger
from blastwall.ledger.transaction import Transaction
from blastwall.tools import Credential, Refused, RetryLater
from blastwall_client.errors import Forbidden, Unavailable
from blastwall_client.places import CONFIG_FILE

_NONCE_BYTES = 12
_LEASE = timedelta(seconds=3 * oauth.TIMEOUT_SECONDS)
_MARGIN_SECONDS = 60
_ASSUMED_SECONDS = 900  # Where the provider does not say, as Salesforce, whose shortest session this is.
_POLL_SECONDS = 0.05


def check_secrets(settings: Settings) -> None:
    for name, credential in settings.credentials.items():
        for key in {"secret_env", "client_secret_env"} & type(credential).model_fields.keys():
            remember(secret(getattr(credential, key), f"{CONFIG_FILE}: credentials.{name}.{key}"))
        if isinstance(credential, OAuthSettings):
            oauth.check_application(credential, f"{CONFIG_FILE}: credentials.{name}")


class Vault:
    """It blocks, since a tool may be a plain function."""

    def __init__(self, ledger: Ledger, settings: Settings) -> None:
        self._ledger, self.settings = ledger, settings

    def credential(self, user: Person, name: str) -> Credential:
        config = self.settings.credentials.get(name)
        if config is None:
            raise Refused(f"{CONFIG_FILE} has no [credentials.{name}].")
        subject = str(user.fields.get("ids", {}).get(name, "")).strip() or None
        if isinstance(config, ImpersonationSettings) and subject is None:
            # Some systems take a blank name to mean the key's owner.
            raise Refused(
                f"{user.name} has no id in {name}: an admin sets users.{user.name}.ids.{name}. "
                f"See {self.settings.link(f'/connect/{name}')}",
                code="no_credential",
            )
        if isinstance(config, ImpersonationSettings | SharedAccountSettings):
            token = secret(config.secret_env, f"credentials.{name}")
        else:
            token = self._own_token(user.name, name)
        remember(token)
        return Credential(kind=config.type, secret=token, subject=subject)

    def store(self, tx: Transaction, holder: str, name: str, tokens: JsonObject) -> None:
        """Bound to its holder and name, so that rows cannot be swapped in the database."""
        nonce, kept = (
            secrets.token_bytes(_NONCE_BYTES),
            {k: tokens.get(k) for k in ("access_token", "refresh_token")},
        )
        sealed = nonce + self._cipher.encrypt(nonce, json.dumps(kept).encode(), f"{name}/{holder}".encode())
        lasts = float(tokens.get("expires_in") or (_ASSUMED_SECONDS if kept["refresh_token"] else 0))
        stale_at = tx.now + timedelta(seconds=max(lasts - _MARGIN_SECONDS, lasts / 2)) if lasts else None
        credentials.put(tx, CredentialRow(holder=holder, name=name, sealed=sealed, expires_at=stale_at))

    def _own_token(self, holder: str, name: str) -> str:
        try:
            while (claim := self._ledger.transact_blocking(partial(self._claim, holder, name))) is None:
                time.sleep(_POLL_SECONDS)
            tokens = self._open(claim)
            return str((self._refresh(claim, tokens) if claim.refreshing_until else tokens)["access_token"])
        except Unavailable as error:  # Nothing has been sent to the receiver.
            raise RetryLater(f"The credential for {name} cannot be had now: {error.message}") from None

    def _claim(self, holder: str, name: str, tx: Transaction) -> CredentialRow | None:
        """With a lease if the caller is to refresh it. None while somebody else does."""
        row = credentials.lock(tx, holder, name)
        if row is None:
            raise self._missing(holder, name, "has not connected")
        if row.expires_at is None or tx.now < row.expires_at:
            return row
        if row.refreshing_until and tx.now < row.refreshing_until:
            return None
        self._open(row)
        credentials.put(tx, row := replace(row, refreshing_until=tx.now + _LEASE))
        return row

    def _refresh(self, row: CredentialRow, old: JsonObject) -> JsonObject:
        config, tokens, lapsed = self.settings.credentials[row.name], None, True
        try:
            if isinstance(config, OAuthSettings) and old["refresh_token"]:
                tokens = old | oauth.exchange(
                    config, grant_type="refresh_token", refresh_token=old["refresh_token"]
                )
        except Forbidden:
            pass
        except Unavailable:
            lapsed = False
        # The old refresh token may be spent, so the new one must be stored, through a short outage too.
        for _ in range(int(_LEASE.total_seconds())):
            with suppress(Unavailable):
                self._ledger.transact_blocking(partial(self._settle, row, tokens, lapsed))
                break
            time.sleep(1)
        if tokens:
            return tokens
        if lapsed:
            raise self._missing(row.holder, row.name, "has to reconnect")
        raise Unavailable("its token server is away")

    def _settle(self, row: CredentialRow, tokens: JsonObject | None, lapsed: bool, tx: Transaction) -> None:
        present = credentials.lock(tx, row.holder, row.name)
        if present is None or present.sealed != row.sealed:  # Disconnected, or connected anew, meanwhile.
            return
        if tokens:
            self.store(tx, row.holder, row.name, tokens)
        elif lapsed:
            credentials.drop(tx, row.holder, row.name)
        else:
            credentials.put(tx, replace(row, refreshing_until=None))

    def _open(self, row: CredentialRow) -> JsonObject:
        nonce, body = row.sealed[:_NONCE_BYTES], row.sealed[_NONCE_BYTES:]
        try:
            return dict(json.loads(self._cipher.decrypt(nonce, body, f"{row.name}/{row.holder}".encode())))
        except InvalidTag:
            raise self._missing(
                row.holder, row.name, "connected under another secret key, and has to reconnect"
            ) from None

    def _missing(self, holder: str, name: str, state: str) -> Refused:
        return Refused(
            f"{holder} {state} {name}: {self.settings.link(f'/connect/{name}')}", code="no_credential"
        )

    @cached_property
    def _cipher(self) -> AESGCM:
        return AESGCM(derive_key(self.settings.state_folder, "credentials"))


class Keyring:
    """`ctx.credential` for one person. It notes whose account was used, for the trace."""

    def __init__(self, vault: Vault, user: Person) -> None:
        self._vault, self._user = vault, user
        self._accounts: dict[str, str] = {}

    def __call__(self, name: str) -> Credential:
        credential, config = self._vault.credential(self._user, name), self._vault.settings.credentials[name]
        shared = isinstance(config, SharedAccountSettings) and f"the shared account {config.account}"
        self._accounts[name] = shared or f"{credential.subject or self._user.name} ({credential.kind})"
        return credential

    def used(self) -> JsonObject:
        return {"acted_as": dict(self._accounts)} if self._accounts else {}
