"""What holds of a stack while it runs. These tests share one, and change nothing in it."""

import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest

from blastwall.local_stack import Endpoints, LocalStack, borrow_database, running_endpoints
from blastwall_client.errors import Unavailable
from tests.local_stack.support import assert_data_is_there, server_processes, sql


@pytest.fixture(scope="module")
def state(used_folder: Path, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    folder = shutil.copytree(used_folder, tmp_path_factory.mktemp("running") / ".blastwall")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def endpoints(state: Path) -> Iterator[Endpoints]:
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MP_UI_AUTH", "someone:else")
        patch.setenv("PGDATESTYLE", "German")
        with LocalStack(state, mailpit=True) as running:
            patch.undo()
            yield running


def test_servers_ignore_settings_in_the_owners_environment(endpoints: Endpoints) -> None:
    assert_data_is_there(endpoints)
    assert sql(endpoints.database_url, "SHOW datestyle").startswith("ISO")


def test_servers_listen_on_loopback_only(state: Path, endpoints: Endpoints) -> None:
    for name in ("temporal", "mailpit"):
        sockets = server_processes(state, name)[0].net_connections()
        assert {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert sql(endpoints.database_url, "SHOW listen_addresses") == "127.0.0.1"
    assert sql(endpoints.database_url, "SHOW unix_socket_directories") == ""


@pytest.mark.parametrize("user", ["blastwall", "postgres"])
def test_a_wrong_password_is_refused(endpoints: Endpoints, user: str) -> None:
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(endpoints.database_url, user=user, password="wrong")


def test_the_password_is_only_in_private_files(state: Path, endpoints: Endpoints) -> None:
    password = urlsplit(endpoints.database_url).password
    holders = [path for path in state.rglob("*") if path.is_file() and password.encode() in path.read_bytes()]
    assert {path.name: stat.S_IMODE(path.stat().st_mode) for path in holders} == {
        "password": 0o600,
        "endpoints.json": 0o600,
    }
    assert not any(password in " ".join(process.cmdline()) for process in server_processes(state))
    assert password not in repr(endpoints)


def test_the_role_may_create_databases_but_is_no_superuser(endpoints: Endpoints) -> None:
    sql(endpoints.database_url, "CREATE DATABASE scratch")
    sql(endpoints.database_url, "DROP DATABASE scratch WITH (FORCE)")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        sql(endpoints.database_url, "SELECT pg_read_file('PG_VERSION')")


def test_the_database_is_durable_and_knows_unicode(endpoints: Endpoints) -> None:
    assert sql(endpoints.database_url, "SHOW fsync") == "on"
    assert sql(endpoints.database_url, "SELECT upper('zoë')") == "ZOË"


@pytest.mark.usefixtures("endpoints")
def test_a_second_owner_is_refused_and_told_the_first(state: Path) -> None:
    before = server_processes(state, "temporal")
    with pytest.raises(Unavailable, match=f"process {os.getpid()}"), LocalStack(state):
        pass
    assert server_processes(state, "temporal") == before


def test_other_commands_find_and_use_the_running_stack(state: Path, endpoints: Endpoints) -> None:
    with borrow_database(state) as url:
        assert url == endpoints.database_url
    assert running_endpoints(state) == endpoints
    assert sql(url, "SELECT 1") == 1


@pytest.mark.usefixtures("endpoints")
def test_state_is_hidden_from_git_and_from_other_users(state: Path) -> None:
    assert (state / ".gitignore").read_text() == "*\n"
    assert {stat.S_IMODE(path.stat().st_mode) for path in state.iterdir() if path.is_dir()} == {0o700}


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root changes user.")
@pytest.mark.usefixtures("endpoints")
def test_under_root_postgres_keeps_one_capability_and_no_more(state: Path) -> None:
    server = server_processes(state, "postgres")[0]
    status = dict(line.split(":", 1) for line in Path(f"/proc/{server.pid}/status").read_text().splitlines())
    assert 0 not in (*server.uids(), *server.gids())
    assert int(status["CapPrm"], 16).bit_count() == 1
    assert int(status["NoNewPrivs"]) == 1
