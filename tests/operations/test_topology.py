"""The processes that deploy/ runs in containers, run plainly: a migration, an API and two workers."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, nullcontext
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psycopg
import pytest
import yaml
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import blastwall
from blastwall import Client
from blastwall.local_stack import free_port
from blastwall.local_stack.databases import create_database
from blastwall_client.errors import ConfigError
from tests.operations.pooler import PGBOUNCER, pooled
from tests.operations.support import DEPLOY, doctor, invoke, samples
from tests.world import check_chains, eventually, states

SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
PRIVATE = "private-words"
CONFIG = 'toolkits = ["lines:kit"]\n[budget]\nseconds = 900\n[knowledge]\nembeddings = false\n'
POLICY = """\
p, ana, use,     *, *, true, allow
p, lee, approve, *, *, true, allow
"""
# Nothing can look these writes up, so one that is cut off ends as unknown.
TOOLS = """
import os, time
from pathlib import Path
from blastwall import Preview, Toolkit, Write

kit = Toolkit()

class Line(Write):
    text: str

    def preview(self, ctx):
        return Preview(target=f"line/{self.text}")

    def apply(self, ctx):
        Path("taken").touch()
        while Path("hold").exists():
            time.sleep(0.05)
        with open("effects", "a") as effects:
            print(self.text, os.getpid(), file=effects)

@kit.write(tier=1, owner="lee", on_misfire="None.", timeout=600, phrasings=["note {text}"])
class Note(Line): ...

@kit.write(tier=3, owner="lee", on_misfire="None.", cap=1, phrasings=["publish {text}"])
class Publish(Line): ...
"""
NEXT_MIGRATION = """
from alembic import op
revision, down_revision = "next", {head!r}
def upgrade():
    op.execute("ALTER TABLE runs ADD COLUMN added_later integer NOT NULL DEFAULT 0")
"""


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


class Process:
    """A service of compose.yaml, on loopback."""

    def __init__(self, service, folder, environment, cleanup):
        self.metrics_port, self.port = free_port(), free_port()
        command = [word.replace("0.0.0.0", "127.0.0.1") for word in SERVICES[service]["command"]]
        self.log = folder / f"{service}-{self.port}.log"
        self.child = cleanup.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", "blastwall", *command, *[f"--port={self.port}"] * (service == "api")],
                cwd=folder,
                env=environment | {"BLASTWALL_METRICS_PORT": str(self.metrics_port)},
                stdout=subprocess.PIPE,
                stderr=cleanup.enter_context(self.log.open("w")),
            )
        )
        cleanup.callback(self.child.kill)

    def ready(self):
        assert b"ready" in self.child.stdout.readline(), self.log.read_text()
        assert self.get("/healthz").status_code == 200
        return self

    def get(self, path):
        return httpx.get(f"http://127.0.0.1:{self.metrics_port}{path}", timeout=60)

    def stop(self):
        self.child.send_signal(signal.SIGTERM)

    def ended_well(self):
        return self.child.wait(120) == 0 and "Traceback" not in self.log.read_text()


def next_release(folder, database_url):
    """A copy of the package with one more migration."""
    with psycopg.connect(database_url) as connection:
        (head,) = connection.execute("SELECT version_num FROM alembic_version").fetchone()
    package = shutil.copytree(Path(blastwall.__file__).parent, folder / "blastwall")
    (package / "infra/migrations/versions/next.py").write_text(NEXT_MIGRATION.format(head=head))
    return {"PYTHONPATH": str(folder)}


@pytest.fixture
def collector():
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as server:
        server.bodies = []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def database(servers):
    """Through PgBouncer where it is installed, with the pool that the docs give for three processes."""
    url = create_database(servers.database_url, "topology")
    with pooled(url, pool_mode="session", default_pool_size=40) if PGBOUNCER else nullcontext(url) as reached:
        yield reached


@pytest.mark.timeout(900)
def test_a_stop_finishes_its_write_and_an_upgrade_keeps_a_waiting_run(
    servers, database, tmp_path_factory, collector, logs
):
    folder = tmp_path_factory.mktemp("project")
    (folder / "blastwall.toml").write_text(CONFIG)
    (folder / "policy.csv").write_text(POLICY)
    (folder / "lines.py").write_text(TOOLS)
    given = {
        "BLASTWALL_DATABASE_URL": database,
        "BLASTWALL_TEMPORAL_ADDRESS": servers.temporal_address,
        "BLASTWALL_SECRET_KEY": "k" * 32,
    }
    assert given.keys() <= SERVICES["worker"]["environment"].keys()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("BLASTWALL_", "OTEL_"))} | given
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each process would compile every library anew.
    environment["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{collector.server_port}"
    invoke(folder, *SERVICES["migrate"]["command"], **given)
    tokens = [invoke(folder, "token", name, **given).stdout.strip() for name in ("ana", "lee")]

    def effects():
        return [line.split() for line in (folder / "effects").read_text().splitlines()]

    with ExitStack() as cleanup:
        started = [Process(service, folder, environment, cleanup) for service in ("api", "worker")]
        api, old = [process.ready() for process in started]
        ana, lee = (cleanup.enter_context(Client(f"http://127.0.0.1:{api.port}", t)) for t in tokens)
        waiting = ana.wait(ana.start(f"publish {PRIVATE}").id, 120)
        assert waiting.status == "waiting"
        found = doctor(folder, **given)
        assert {found[subject][0] for subject in ("postgresql", "temporal", "workers", "api")} == {"ok"}

        # While the old worker is in the middle of a write, the next release's migrates and joins it.
        (folder / "hold").touch()
        run = ana.start("note first")
        eventually((folder / "taken").exists)
        release = next_release(tmp_path_factory.mktemp("next"), database)
        new = Process("worker", folder, environment | release, cleanup).ready()

        # Told to stop, the old one finishes its write. The new one finishes that run, and the waiting one.
        old.stop()
        eventually(lambda: old.get("/healthz").status_code == 503)
        assert old.get("/livez").status_code == 200
        (folder / "hold").unlink()
        assert old.ended_well()
        run = ana.wait(run.id, 120)
        assert (run.status, states(run)) == ("completed", ["applied"])
        assert effects() == [["first", str(old.child.pid)]]
        lee.approve(waiting.actions[0])
        assert ana.wait(waiting.id, 120).status == "completed"
        assert effects()[1:] == [[PRIVATE, str(new.child.pid)]]
        with pytest.raises(ConfigError, match="later release"):
            invoke(folder, "migrate", **given)
        assert doctor(folder, **given)["postgresql"][0] == "failed"

        public = f"http://127.0.0.1:{api.port}"
        assert "blastwall_runs" not in httpx.get(f"{public}/metrics").text
        httpx.get(f"{public}/v1/runs/{PRIVATE}?q={PRIVATE}")
        of_api, of_worker = api.get("/metrics").text, new.get("/metrics").text
        assert samples(of_api)["blastwall_request_seconds_count", "POST /v1/runs", "200"] == 2
        assert samples(of_api)["blastwall_request_seconds_count", "GET /v1/runs/{run_id}", "401"] == 1
        assert samples(of_worker)["blastwall_step_seconds_count", "send", "plan"] == 1
        assert PRIVATE not in of_api + of_worker
        for process in (api, new):
            process.stop()
        assert api.ended_well()
        assert new.ended_well()
    check_chains(database)

    # Whichever process made them, a run's spans are one trace, and quote nothing.
    spans = [
        span
        for body in collector.bodies
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
        if any(attribute.value.string_value == waiting.id for attribute in span.attributes)
    ]
    assert {span.name for span in spans} >= {"plan", "gate", "send", "GET /v1/runs/{run_id}"}
    assert len({span.trace_id for span in spans}) == 1
    assert not [word for word in (PRIVATE, *tokens) if word.encode() in b"".join(collector.bodies)]
