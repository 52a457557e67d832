"""Short commands that need the database, with or without a stack."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from blastwall.local_stack import LocalStack, borrow_database, running_endpoints
from blastwall_client.errors import Unavailable
from tests.local_stack.support import other_process, server_processes, sql, wait_until_holding
from tests.world import eventually


def owner_pid(folder: Path) -> str:
    return (folder / "owner.lock").read_text()


def test_a_borrow_runs_postgres_alone_and_only_for_its_duration(folder: Path) -> None:
    with borrow_database(folder) as url:
        assert sql(url, "SELECT name FROM kept") == "Zoë"
        assert server_processes(folder, "temporal") == []
        assert running_endpoints(folder) is None
    assert server_processes(folder) == []


def test_two_borrowers_of_a_new_folder_share_one_server(new_folder: Path) -> None:
    both_inside = threading.Barrier(2, timeout=120)

    def borrow(_: int) -> object:
        with borrow_database(new_folder) as url:
            both_inside.wait()
            return sql(url, "SELECT pg_postmaster_start_time()")

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(borrow, range(2))
    assert first == second
    assert server_processes(new_folder) == []


def test_the_last_borrower_out_stops_the_server_whoever_started_it(folder: Path) -> None:
    with ExitStack() as later:
        with other_process("with borrow_database(folder): hold()", folder) as first:
            wait_until_holding(first)
            url = later.enter_context(borrow_database(folder))
        assert sql(url, "SELECT 1") == 1
    assert server_processes(folder) == []
    assert not (folder / "postgres" / "data" / "postmaster.pid").exists()  # The sign of a clean stop.


def test_a_stack_waits_for_a_borrow_to_end(folder: Path) -> None:
    with ExitStack() as later:
        with borrow_database(folder) as url:
            owner = later.enter_context(
                other_process("with LocalStack(folder, temporal=False): hold()", folder)
            )
            eventually(lambda: owner_pid(folder) == str(owner.pid))
            sql(url, "CREATE TABLE borrowed AS SELECT 7 AS number")
            assert running_endpoints(folder) is None
        wait_until_holding(owner)
        assert sql(running_endpoints(folder).database_url, "SELECT number FROM borrowed") == 7


def test_a_borrow_waits_for_a_stack_that_is_starting(folder: Path) -> None:
    with other_process("with LocalStack(folder): hold()", folder):
        eventually(lambda: server_processes(folder))
        with borrow_database(folder) as url:
            assert url == running_endpoints(folder).database_url


def test_a_killed_borrower_blocks_nobody(folder: Path) -> None:
    with other_process("with borrow_database(folder): die()", folder):
        pass
    with borrow_database(folder) as url:
        assert sql(url, "SELECT 1") == 1
    assert server_processes(folder) == []


def test_a_stack_without_postgres_has_none_to_lend(new_folder: Path) -> None:
    with (
        LocalStack(new_folder, postgres=False, temporal=False),
        pytest.raises(Unavailable, match="without PostgreSQL"),
        borrow_database(new_folder),
    ):
        pass
