"""A pooler that cannot serve Blastwall is refused by name. test_topology.py runs through one that can."""

from uuid import uuid4

import pytest
from sqlalchemy import text

from blastwall.infra import database
from blastwall.ledger.ledger import open_ledger
from blastwall.local_stack.databases import create_database
from blastwall_client.errors import ConfigError, Unavailable
from tests.operations.pooler import PGBOUNCER, pooled
from tests.operations.support import doctor, invoke

pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="needs pgbouncer, as from Debian")


@pytest.fixture
def empty(servers, logs):
    return create_database(servers.database_url, f"pooled_{uuid4().hex}")


def test_transaction_mode_is_refused(empty, tmp_path):
    (tmp_path / "blastwall.toml").write_text("[knowledge]\nembeddings = false\n")
    (tmp_path / "policy.csv").write_text("")
    with pooled(empty, pool_mode="transaction") as url:
        with pytest.raises(ConfigError, match="pool_mode = session"):
            invoke(tmp_path, "migrate", BLASTWALL_DATABASE_URL=url)
        status, message = doctor(tmp_path, BLASTWALL_DATABASE_URL=url)["postgresql"]
    assert (status, "pool_mode = session" in message) == ("failed", True)


async def test_a_process_that_finds_no_room_is_refused_and_the_others_go_on(empty, monkeypatch):
    with pooled(empty, default_pool_size=17) as url:
        async with open_ledger(url, long_running=True) as first:
            with monkeypatch.context() as hurried:
                hurried.setattr(database, "_FROZEN_SECONDS", 1)
                with pytest.raises(Unavailable, match=r"Allow 10 connections .* default_pool_size"):
                    async with open_ledger(url, long_running=True):
                        pass
            assert await first.database.read(lambda connection: connection.scalar(text("SELECT 1"))) == 1
