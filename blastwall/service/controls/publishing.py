"""Putting this process's policy, users and tools into the ledger, where every process reads them."""

import asyncio
from contextlib import suppress
from functools import partial

import structlog

from blastwall.domain import limits
from blastwall.domain.people import SYSTEM
from blastwall.engine.engine import Engine
from blastwall.infra.settings import Settings
from blastwall.infra.text_files import read_text
from blastwall.ledger import controls, people, records
from blastwall.ledger.controls import LockedControls
from blastwall.ledger.transaction import Transaction
from blastwall.policies.lint import refusals
from blastwall.policies.policy_file import parse_policy, refuse_if_broken
from blastwall.tools.catalog import Catalog
from blastwall_client.errors import ConfigError, Unavailable

_POLL_SECONDS = 0.25
_log = structlog.get_logger()


def read_policy(settings: Settings, catalog: Catalog | None = None) -> str:
    """The file's text, or ConfigError if it is broken. With no catalog, it is not held against the tools."""
    text = read_text(settings.policy_file, limits.POLICY_BYTES)
    refuse_if_broken(
        refusals(text, catalog) if catalog else parse_policy(text).problems, str(settings.policy)
    )
    return text


async def publish(engine: Engine, settings: Settings, policy: str) -> str:
    """`policy` is the file as it was loaded. Returns the one that was published, which may be newer."""

    def work(tx: Transaction) -> str:
        locked, text = _lock(tx, settings.env), policy
        with suppress(ConfigError):
            # Afresh and under the lock, or a revocation made since the start would be undone for a moment.
            if read_text(settings.policy_file, limits.POLICY_BYTES) != policy:
                text = read_policy(settings, engine.catalog)
        locked.publish_policy(text, settings.env)
        directory = {person.name: person.fields for person in settings.people}
        people.publish_directory(locked, directory)
        writes = engine.catalog.writes.items()
        if locked.publish(
            "tools", {"tools": {name: {"version": t.version, **t.declaration} for name, t in writes}}
        ):
            for name, declared in writes:
                records.assign_system(tx, name, declared.system)
        agents = {
            a.name: {"instructions": a.instructions, "tools": list(a.tools)} for a in engine.agents.values()
        }
        locked.publish("agents", {"agents": agents})
        watched = {name for name, tool in writes if tool.options.supervised}
        chosen = controls.with_chosen_standing(tx) if watched else set()
        for agent in engine.agents.values():
            for tool in sorted(watched & agent.tools.keys()):
                if (agent.name, tool) not in chosen:
                    locked.set_standing(
                        agent.name, tool, supervised=True, actor=SYSTEM, reason="It starts so."
                    )
        return text

    return await engine.ledger.transact(work)


async def follow_policy(engine: Engine, settings: Settings, published: str) -> None:
    """Publish each change of the file, until cancelled. A broken file leaves the last policy in force."""
    handled, seen = None, _stamp(settings)
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        # Wait until the file stops changing: half of it can be a valid policy without its deny rules.
        before, seen = seen, _stamp(settings)
        if seen != before or seen == handled:
            continue
        try:
            text = await asyncio.to_thread(read_policy, settings, engine.catalog)
            change = partial(_publish_change, settings, text, seen)
            if text != published and await engine.ledger.transact(change):
                published = text
        except ConfigError as error:
            _log.error("policy_refused", cause=error.message)
        except Unavailable:
            continue
        handled = seen


def _publish_change(settings: Settings, text: str, stamp: tuple[int, ...], tx: Transaction) -> bool:
    """False if the file has changed again. Another process may have published that while this one waited."""
    locked = _lock(tx, settings.env)
    if is_present := _stamp(settings) == stamp:
        locked.publish_policy(text, settings.env)
    return is_present


def _lock(tx: Transaction, env: str | None) -> LockedControls:
    locked = LockedControls.lock(tx)
    controls.check_env(tx, env)  # Under the lock, as two environments may start at once.
    return locked


def _stamp(settings: Settings) -> tuple[int, ...]:
    with suppress(OSError):
        found = settings.policy_file.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return ()
