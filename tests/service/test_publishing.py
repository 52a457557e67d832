"""A process that was held up does not publish an old policy over a newer one."""

import asyncio
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import MagicMock

from blastwall.service.controls import publishing


def test_a_policy_that_is_replaced_during_the_wait_for_the_lock_is_not_published(tmp_path, monkeypatch):
    (file := tmp_path / "policy.csv").write_text("loaded")
    edits, locked, engine = ["newer", "stale", "newest"], MagicMock(), MagicMock()
    settings = SimpleNamespace(policy_file=file, env=None, people=[])

    def lock(*_):
        if edits:
            file.write_text(edits.pop(0))
        return locked

    async def transact(work):
        result = work(MagicMock())
        if locked.publish_policy.call_count == 2:
            raise EOFError  # The follower has no other end.
        return result

    async def start_and_follow():
        published = await publishing.publish(engine, settings, "loaded")
        lock()
        with suppress(EOFError):
            await publishing.follow_policy(engine, settings, published)

    engine.ledger.transact = transact
    monkeypatch.setattr(publishing, "_POLL_SECONDS", 0)
    monkeypatch.setattr(publishing, "_lock", lock)
    monkeypatch.setattr(publishing, "people", MagicMock())
    monkeypatch.setattr(publishing, "read_policy", lambda *_: file.read_text())
    asyncio.run(start_and_follow())
    assert [call.args[0] for call in locked.publish_policy.call_args_list] == ["newer", "newest"]
