import gc
import inspect
import os
import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest
import structlog
from sqlalchemy import make_url

from blastwall.cli.starting import collect_garbage_rarely
from blastwall.testing import LocalStack, Rig, ScriptedModel
from tests.receiver import Receiver, toolkit_for
from tests.world import POLICY, World, check_chains

MEMORY = Path("/dev/shm")
LONGEST = {"campaign", "examples", "operations", "outside", "processes"}
# A test that uses one of these, however indirectly, gets the marker `server`.
SERVER_FIXTURES = {
    *("servers", "blastwall_servers", "used_folder", "new_folder", "store"),  # The local stack.
    *("mysql_server", "redmine", "gitea"),
    *("_listening", "provider", "tunnel", "tunnel_to"),  # Stand-ins for hosted services, and proxies.
}


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects.
def pytest_collection_modifyitems(items):
    for item in items:
        if SERVER_FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.server)
    # The files with long tests go first and the quick ones last, so that no core is idle at the end.
    slow = {item.path for item in items if item.get_closest_marker("server")}
    items.sort(key=lambda item: (item.path not in slow, item.path.parent.name not in LONGEST))


@pytest.hookimpl(tryfirst=True)
def pytest_fixture_setup(fixturedef, request):
    """Catches a test that asks for a server only while it runs, and so needs the marker by hand."""
    if fixturedef.argname in SERVER_FIXTURES and request.config.option.markexpr == "not server":
        pytest.fail(f"this test uses `{fixturedef.argname}`, so mark it with `server`")


def pytest_xdist_auto_num_workers(config):
    """The whole suite runs in parallel, as most tests wait on servers. A chosen few run in one process."""
    return min((os.cpu_count() or 1) + 2, 6) if config.args == config.getini("testpaths") else 0


@pytest.fixture(scope="session")
def servers():
    """Real PostgreSQL, Temporal and Mailpit, shared by the whole test session.

    Their files are in memory where there is room, as each of hundreds of tests copies a database.
    """
    has_room = MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > 12e9
    with (
        TemporaryDirectory(dir=MEMORY if has_room else None) as folder,
        LocalStack(Path(folder, "servers"), mailpit=True) as endpoints,
    ):
        yield endpoints


@pytest.fixture(scope="session")
def blastwall_servers(servers):
    """In place of the plugin's, which would be a second set."""
    return servers


@pytest.fixture(scope="module", autouse=True)
def _spare_the_collector():
    """Otherwise it searches all that any test has imported, again and again."""
    gc.collect()
    collect_garbage_rarely()


@pytest.fixture(scope="session", autouse=True)
def _read_the_tools_once():
    """Each world defines the receiver's tools anew, and Python before 3.13 parses their file for each one."""
    read, sources = inspect.getsource, {}

    def getsource(thing):
        if getattr(thing, "__module__", None) != Receiver.__module__:
            return read(thing)
        if thing.__qualname__ not in sources:
            sources[thing.__qualname__] = read(thing)
        return sources[thing.__qualname__]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(inspect, "getsource", getsource)
        yield


def drop_database(server_url, url):
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {make_url(url).database} WITH (FORCE)")


@pytest.fixture
def logs():
    captured = structlog.testing.LogCapture()
    structlog.configure(processors=[structlog.contextvars.merge_contextvars, captured])
    yield captured.entries
    structlog.reset_defaults()


@pytest.fixture
def make_world(servers, tmp_path_factory, logs):
    """Starts a whole Blastwall. Keyword arguments change the tool of that name; see `toolkit_for`."""

    def make(config="", policy=POLICY, worker=True, toolkits=(), now=None, **tools):
        folder, receiver = tmp_path_factory.mktemp("project"), Receiver()
        model = cleanup.enter_context(ScriptedModel())
        (folder / "policy.csv").write_text(policy)
        model_table = f'[model]\nbase_url = "{model.base_url}"\nname = "scripted"\nretries = 0\n'
        keywords = "" if "[knowledge" in config else "[knowledge]\nembeddings = false\n"
        (folder / "blastwall.toml").write_text(f"{config}\n{model_table}{keywords}")
        rig = Rig(folder, servers, toolkit_for(receiver, tools), *toolkits, worker=worker, now=now)
        cleanup.callback(drop_database, servers.database_url, rig.database_url)
        cleanup.callback(check_chains, rig.database_url)
        cleanup.enter_context(rig)
        cleanup.callback(receiver.release_all)
        return World(rig, receiver, model)

    with ExitStack() as cleanup:
        yield make
    assert not [
        line for line in logs if line["event"] in ("step_failed", "request_failed", "background_job_failed")
    ]


@pytest.fixture
def world(make_world):
    return make_world()
