"""The commands as people run them: each a process of its own."""

import json
import os
import pty
import re
import shutil
import signal
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import httpx
import pytest

from blastwall import Client
from blastwall.cli.starting import own_servers
from blastwall.infra.settings import load_settings
from blastwall_client.errors import InvalidInput
from tests import readme
from tests.local_stack.support import server_processes
from tests.world import eventually

pytestmark = pytest.mark.server

ROOT = Path(__file__).parents[2]
BLASTWALL = [sys.executable, "-m", "blastwall"]
ENVIRONMENT = {
    k: v for k, v in os.environ.items() if not k.startswith("BLASTWALL_") or k == "BLASTWALL_CACHE"
}


def command(folder, *arguments, token=""):
    environment = ENVIRONMENT | {"BLASTWALL_TOKEN": token}
    done = subprocess.run(
        [*BLASTWALL, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stdout.strip()


def declined_at_a_terminal(folder, *arguments, token):
    """With all its output in a pipe, as under `2>&1 | less`."""
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal, "rb"):  # noqa: PTH123 (descriptors)
        keys.write(b"n\n")
        streams = {"stdin": terminal, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        environment = ENVIRONMENT | {"BLASTWALL_TOKEN": token}
        return (
            subprocess.run([*BLASTWALL, *arguments], cwd=folder, env=environment, **streams).returncode == 1
        )


@contextmanager
def up(folder, *options):
    with (
        (folder / "up.log").open("a") as log,
        subprocess.Popen(
            [*BLASTWALL, "up", "--port", "0", *options],
            cwd=folder,
            env=ENVIRONMENT,
            stdout=subprocess.PIPE,
            stderr=log,
        ) as process,
    ):
        try:
            assert b"ready" in process.stdout.readline(), (folder / "up.log").read_text()
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def found_in_temporal_ui(url, query):
    answer = httpx.get(f"{url}/api/v1/namespaces/default/workflows", params={"query": query})
    return [each["execution"]["workflowId"] for each in answer.json().get("executions", [])]


def customers(folder):
    with closing(sqlite3.connect(folder / "sample_crm.db")) as crm:
        return dict(crm.execute("SELECT name, status FROM customers"))


def test_a_new_project_survives_kill_9_and_stops_whole_on_ctrl_c(tmp_path):
    command(tmp_path, "init")
    with up(tmp_path) as process:
        ana, lee = command(tmp_path, "token", "ana"), command(tmp_path, "token", "lee")
        command(tmp_path, "token", "ben", "--for-agent", "--expires", "30d")
        assert re.search(
            r"api +lee\n.* agent +ben as default  until \d", command(tmp_path, "token", "--list")
        )
        run = command(tmp_path, "run", "mark Acme as active and delete Initech", "--json", token=ana)
        assert (run["status"], customers(tmp_path)["Acme"]) == ("waiting", "active")
        process.kill()
    ports = json.loads((tmp_path / ".blastwall/temporal/ports.json").read_text())
    with up(tmp_path, "--temporal-ui") as process:
        ui = re.search(r"interface is at (http://127\.0\.0\.1:\d+)", process.stdout.readline().decode())[1]
        assert json.loads((tmp_path / ".blastwall/temporal/ports.json").read_text()).items() > ports.items()
        for query in (f'WorkflowId="{run["id"]}"', 'BlastwallStatus="waiting" AND BlastwallAgent="default"'):
            assert eventually(partial(found_in_temporal_ui, ui, query)) == [run["id"]]
        assert declined_at_a_terminal(tmp_path, "approve", run["id"], token=lee)
        command(tmp_path, "approve", run["id"], "--digest", run["actions"][-1]["digest"], token=lee)
        eventually(lambda: "Initech" not in customers(tmp_path))
        assert len(server_processes(tmp_path / ".blastwall", "temporal")) == 1
    assert (process.returncode, server_processes(tmp_path / ".blastwall")) == (0, [])
    assert "Traceback" not in (tmp_path / "up.log").read_text()


def test_the_temporal_ui_of_an_existing_server_is_not_ours_to_serve(tmp_path):
    (tmp_path / "blastwall.toml").write_text('[temporal]\naddress = "temporal.example.com:7233"\n')
    with pytest.raises(InvalidInput, match="open that server's own"):
        own_servers(load_settings(tmp_path), temporal_ui=True).__enter__()


def test_a_second_signal_leaves_the_write_in_flight_and_still_stops_the_servers(tmp_path):
    command(tmp_path, "init")
    with (tmp_path / "my_tools.py").open("a") as tools:
        tools.write(
            "\nimport time\nSetStatus.apply = lambda *_: (Path('sending').touch(), time.sleep(600))\n"
        )
    with up(tmp_path) as process:
        with Client((tmp_path / ".blastwall/url").read_text(), command(tmp_path, "token", "ana")) as ana:
            ana.start("mark Acme as active")
        eventually((tmp_path / "sending").exists)
        eventually(lambda: (process.terminate(), process.poll())[1] is not None)
    assert (process.returncode, server_processes(tmp_path / ".blastwall")) == (128 + signal.SIGTERM, [])


def test_the_demo_tells_its_story(tmp_path):
    """It checks each claim in the company's own systems, and fails if one is untrue."""
    told = command(tmp_path, *readme.commands()["blastwall"], "--yes")
    for line in (
        "Tickets in the ticket system: 1",
        "Tickets about contracts: 2",
        "/signin?link=",
        "Tickets about the invoice: 1",
        "Initech in the CRM: paused",
    ):
        assert line in told
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(not shutil.which("uv"), reason="uv builds the wheel")
def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    subprocess.run(["uv", "build", "--wheel", "--quiet", "--out-dir", tmp_path], cwd=ROOT, check=True)
    files = (path for path in (ROOT / "blastwall").rglob("*") if path.is_file() and path.suffix != ".pyc")
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {path.relative_to(ROOT).as_posix() for path in files} <= set(wheel.namelist())
