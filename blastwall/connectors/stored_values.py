"""A receiver may store a value otherwise than it was sent. A merge must tell that from somebody's edit."""

from blastwall.domain.values import JsonObject, fingerprint

_KEY = "stored"


def note_stored(stored: JsonObject, sent: JsonObject) -> JsonObject:
    """For the receipt: a hash of each value that differs."""
    hashes = {name: fingerprint(value) for name, value in stored.items()}
    differing = {name: each for name, each in hashes.items() if each != fingerprint(sent.get(name))}
    return {_KEY: differing} if differing else {}


def is_as_stored(now: JsonObject, sent: JsonObject, receipt: JsonObject) -> bool:
    """Whether these fields are as the write left them."""
    hashes = receipt.get(_KEY, {})
    return all(fingerprint(now[name]) == hashes.get(name, fingerprint(sent.get(name))) for name in now)
