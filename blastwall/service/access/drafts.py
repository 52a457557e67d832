"""Keeping what a person typed, from a form to the page that shows it again.

A draft may hold personal data that no erasure could find. So it is encrypted, and its key is not stored: only
the address to which the browser is sent has it.
"""

import hashlib
import secrets

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from blastwall.engine.engine import Engine
from blastwall.ledger import drafts
from blastwall.ledger.transaction import Transaction
from blastwall.service.access.caller import Caller

_NONCE = bytes(12)  # Each key encrypts one draft.


async def keep(engine: Engine, session_id: str, signed_in: str | None, body: bytes) -> str | None:
    """Return the key. None if there never was such a session, or somebody else is signed in now."""
    key = secrets.token_urlsafe(32)

    def work(tx: Transaction) -> str | None:
        holder = drafts.holder_of(tx, session_id)
        if holder is None or signed_in not in (None, holder):
            return None
        drafts.put(tx, _derive("id", key).hex(), holder, _cipher(key).encrypt(_NONCE, body, None))
        return key

    return await engine.ledger.transact(work)


async def fetch(caller: Caller, key: str) -> bytes | None:
    """None if it has expired, or is another person's."""
    sealed = await caller.ledger.read(lambda tx: drafts.get(tx, _derive("id", key).hex(), caller.user.name))
    return sealed and _cipher(key).decrypt(_NONCE, sealed, None)


async def discard(engine: Engine, key: str) -> None:
    await engine.ledger.transact(lambda tx: drafts.drop(tx, _derive("id", key).hex()))


def _cipher(key: str) -> AESGCM:
    return AESGCM(_derive("cipher", key))


def _derive(purpose: str, key: str) -> bytes:
    return hashlib.sha256(f"{purpose} {key}".encode(errors="replace")).digest()
