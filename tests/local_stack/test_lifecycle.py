"""Starting, stopping and reviving a stack."""

import json
import os
import re
import shutil
import signal
import socket
import stat
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from blastwall.local_stack import Endpoints, LocalStack, free_port, running_endpoints
from blastwall_client.errors import Unavailable
from tests.local_stack.support import (
    assert_data_is_there,
    is_gone,
    kill,
    other_process,
    server_processes,
    sql,
    wait_until_holding,
)


def test_a_restart_keeps_data_and_addresses_even_in_a_moved_project(folder: Path) -> None:
    with LocalStack(folder, mailpit=True) as first:
        processes = server_processes(folder)
    assert all(is_gone(process) for process in processes)
    assert running_endpoints(folder) is None

    moved = folder.parent.rename(folder.parent.with_name("moved")) / folder.name
    with LocalStack(moved, mailpit=True) as second:
        assert second == first
        assert_data_is_there(second)


def test_a_first_start_under_a_private_folder_leaves_it_private(new_folder: Path) -> None:
    with LocalStack(new_folder, temporal=False) as endpoints:
        assert endpoints == Endpoints(endpoints.database_url, None, None, None)
        assert sql(endpoints.database_url, "SELECT current_database()") == "blastwall"
    assert (new_folder / "postgres" / "data" / "PG_VERSION").exists()
    assert stat.S_IMODE(new_folder.parent.stat().st_mode) == 0o700


def test_revive_restarts_dead_servers_at_the_same_addresses(folder: Path) -> None:
    stack = LocalStack(folder, mailpit=True)
    with stack as endpoints:
        assert stack.revive() == []
        for name in ("postgres", "temporal", "mailpit"):
            kill(server_processes(folder, name)[0])
        assert sorted(stack.revive()) == ["mailpit", "postgres", "temporal"]
        assert_data_is_there(endpoints)
    assert stack.revive() == []
    assert server_processes(folder) == []


def test_revive_reports_a_taken_port_and_succeeds_once_it_is_free(new_folder: Path) -> None:
    stack = LocalStack(new_folder, postgres=False, temporal=False, mailpit=True)
    with stack as endpoints:
        kill(server_processes(new_folder)[0])
        with (
            socket.create_server(("127.0.0.1", endpoints.smtp_port)),
            pytest.raises(Unavailable, match="in use"),
        ):
            stack.revive()
        assert stack.revive() == ["mailpit"]


def test_servers_that_lose_the_race_for_a_port_move(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """Each server's old port looks free, but is taken by the time that the server binds it."""
    old = [port for file in folder.glob("*/ports.json") for port in json.loads(file.read_text()).values()]
    rivals = []

    def free_only_when_first_asked(port: int) -> bool:
        if port not in old:
            return False
        old.remove(port)
        rivals.append(socket.create_server(("127.0.0.1", port)))
        return True

    monkeypatch.setattr("blastwall.local_stack.server.is_free", free_only_when_first_asked)
    try:
        with LocalStack(folder, mailpit=True) as endpoints:
            assert not old
            assert_data_is_there(endpoints)
    finally:
        for rival in rivals:
            rival.close()


def test_ctrl_c_reaches_only_the_owner_who_stops_everything(folder: Path) -> None:
    script = """
with LocalStack(folder, temporal=False, mailpit=True) as endpoints:
    signal.signal(signal.SIGINT, lambda *_: sys.exit())
    hold()
"""
    with other_process(script, folder) as owner:
        wait_until_holding(owner)
        assert owner.pid not in {os.getpgid(process.pid) for process in server_processes(folder)}
        os.killpg(owner.pid, signal.SIGINT)
        assert owner.wait() == 0
    assert server_processes(folder) == []
    assert not (folder / "postgres" / "data" / "postmaster.pid").exists()  # The sign of a clean stop.


def test_an_interrupted_start_stops_what_it_started(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    def interrupt(*_: object) -> bool:
        raise KeyboardInterrupt

    monkeypatch.setattr("blastwall.local_stack.temporal.Temporal._is_ready", interrupt)
    with pytest.raises(KeyboardInterrupt), LocalStack(folder, mailpit=True):
        pass
    assert server_processes(folder) == []


def test_a_server_that_cannot_start_is_reported_with_its_log(folder: Path) -> None:
    (folder / "postgres" / "data" / "postgresql.auto.conf").write_text("work_mem = 'plenty'\n")
    with (
        pytest.raises(Unavailable, match=r"(?s)server\.log.*plenty"),
        LocalStack(folder, temporal=False, mailpit=True),
    ):
        pass
    assert server_processes(folder) == []


def test_a_deleted_password_is_replaced_and_the_data_kept(folder: Path) -> None:
    old = (folder / "postgres" / "password").read_text()
    (folder / "postgres" / "password").unlink()
    with LocalStack(folder, temporal=False) as endpoints:
        assert urlsplit(endpoints.database_url).password != old
        assert sql(endpoints.database_url, "SELECT name FROM kept") == "Zoë"


def test_a_server_that_does_not_stop_is_killed(new_folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("blastwall.local_stack.mailpit.Mailpit.stop_seconds", 0.1)
    with LocalStack(new_folder, postgres=False, temporal=False, mailpit=True):
        [frozen] = server_processes(new_folder)
        frozen.suspend()
    assert is_gone(frozen)


def test_a_large_log_is_set_aside_at_the_next_start(folder: Path) -> None:
    log = folder / "postgres" / "server.log"
    os.truncate(log, 10_000_001)
    with LocalStack(folder, temporal=False):
        assert log.with_name("server.old.log").stat().st_size == 10_000_001
        assert log.stat().st_size < 100_000


@pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("setpriv"), reason="Needs root and setpriv.")
@pytest.mark.parametrize(
    ("capabilities", "outcome"),
    [
        ("+setuid,+setgid,+setpcap,+chown,+fowner,+kill,+dac_override", r"^blastwall$"),
        ("+chown,+fowner,+kill,+dac_override", "Run Blastwall as an ordinary user"),
    ],
    ids=["documented", "too few"],
)
def test_root_in_a_container_needs_the_documented_capabilities(
    new_folder: Path, capabilities: str, outcome: str
) -> None:
    script = """
from blastwall_client.errors import Unavailable
import psycopg
try:
    with borrow_database(folder) as url, psycopg.connect(url) as connection:
        print(connection.info.dbname)
except Unavailable as error:
    print(error.message)
"""
    launcher = ["setpriv", f"--bounding-set=-all,{capabilities}"]
    with other_process(script, new_folder, launcher) as process:
        assert re.search(outcome, process.stdout.read())
    assert server_processes(new_folder) == []


def test_a_folder_that_cannot_be_made_is_reported(tmp_path: Path) -> None:
    (tmp_path / "file").touch()
    with pytest.raises(Unavailable, match="file"), LocalStack(tmp_path / "file" / ".blastwall"):
        pass


def test_another_users_folder_is_refused(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(os, "geteuid", lambda: tmp_path.stat().st_uid + 1)
    with pytest.raises(Unavailable, match="another user"), LocalStack(tmp_path):
        pass
    assert list(tmp_path.iterdir()) == []


def test_windows_is_pointed_to_existing_servers(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(sys, "platform", "win32")
    assert running_endpoints(tmp_path) is None
    with pytest.raises(Unavailable, match="existing PostgreSQL and Temporal servers"), LocalStack(tmp_path):
        pass


def test_free_ports_differ_and_are_not_those_of_outgoing_connections() -> None:
    ports = {free_port() for _ in range(100)}
    assert len(ports) == 100
    ephemeral = Path("/proc/sys/net/ipv4/ip_local_port_range")
    low, high = map(int, ephemeral.read_text().split()) if ephemeral.exists() else (49152, 65535)
    assert not any(low <= port <= high for port in ports)
