import secrets

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from blastwall.documents import tables as library
from blastwall.infra.database import Database
from blastwall.ledger import tables as ledger
from blastwall.local_stack.databases import create_database
from blastwall_client.errors import ConfigError


@pytest.fixture
def database(servers):
    opened = Database(create_database(servers.database_url, f"schema_{secrets.token_hex(6)}"))
    yield opened
    opened.close()


async def test_the_migrations_make_the_tables_that_the_code_uses(database):
    await database.migrate()
    await database.migrate()
    assert (
        await database.transact(
            lambda c: compare_metadata(MigrationContext.configure(c), [ledger.metadata, library.metadata])
        )
        == []
    )


async def test_a_database_from_a_later_release_is_left_alone(database):
    await database.migrate()
    await database.transact(lambda c: c.execute(text("UPDATE alembic_version SET version_num = '9999'")))
    with pytest.raises(ConfigError, match="later release"):
        await database.migrate()


async def test_somebody_elses_database_is_refused(database):
    await database.transact(lambda c: c.execute(text("CREATE TABLE events (id int)")))
    with pytest.raises(ConfigError, match="a database of its own"):
        await database.migrate()
