import re
from contextlib import contextmanager

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

from blastwall.cli.monitoring import metrics_address, monitored
from blastwall.infra.database import Database
from blastwall.infra.settings import load_settings
from blastwall.ledger.ledger import Ledger
from blastwall.local_stack import free_port
from blastwall.testing import call
from blastwall.wiring import Project, connect
from blastwall_client.errors import ConfigError
from tests.operations.support import DEPLOY, samples
from tests.receiver import lost_reply


@contextmanager
def another_process(world, monkeypatch):
    """Its installation, and the URL of its metrics."""
    monkeypatch.setenv("BLASTWALL_METRICS_PORT", str(port := free_port()))
    rig = world.rig
    connected = connect(Project.load(load_settings(rig.folder)), rig.database_url, rig.temporal_address)
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(connected) as installation,
        portal.wrap_async_context_manager(monitored(installation)),
    ):
        yield installation, f"http://127.0.0.1:{port}"


def test_the_gauges_show_what_the_alerts_look_for(world, monkeypatch):
    world.receiver.fault("send_mail.apply", lost_reply)
    lost = world.play(call("send_mail", to="a@example.com"))
    world.lee.approve(lost.actions[0])
    world.ended(lost)
    world.play(call("send_mail", to="b@example.com"))
    world.oda.halt("refund")
    world.rig.stop_worker()
    world.start("Done.")
    world.sql("UPDATE actions SET asked_at = asked_at - interval '9 hours'")
    world.sql("UPDATE runs SET due_at = due_at - interval '2 minutes' WHERE status = 'running'")

    with another_process(world, monkeypatch) as (installation, url):
        text = httpx.get(f"{url}/metrics", timeout=60).text
        now = samples(text)
        assert now["blastwall_open_writes", "unknown", "send_mail"] == 1
        assert now["blastwall_recent_writes", "awaiting", "send_mail"] == 1
        assert [now["blastwall_runs", status] for status in ("running", "waiting", "handed_off")] == [1, 1, 1]
        assert (now["blastwall_halted", "*"], now["blastwall_halted", "refund"]) == (0, 1)
        assert now["blastwall_oldest_approval_seconds",] >= 9 * 3600
        assert now["blastwall_most_overdue_run_seconds",] >= 120
        assert "example.com" not in text
        rules = (DEPLOY / "prometheus" / "alerts.yaml").read_text()
        assert set(re.findall(r"blastwall_\w+", rules)) <= {name for name, *_ in now}

        # With the ledger away, its gauges are absent and not zero, and the process is alive but not ready.
        away = Database(world.rig.database_url + "_absent")
        monkeypatch.setattr(installation.engine, "ledger", Ledger(away))
        now = samples(httpx.get(f"{url}/metrics", timeout=60).text)
        assert now["blastwall_server_up", "postgresql"] == 0
        assert ("blastwall_runs", "waiting") not in now
        assert [httpx.get(url + path, timeout=60).status_code for path in ("/livez", "/healthz")] == [
            200,
            503,
        ]
        away.close()


def test_metrics_are_off_unless_asked_for_and_then_on_loopback(monkeypatch):
    monkeypatch.delenv("BLASTWALL_METRICS_HOST", raising=False)
    monkeypatch.delenv("BLASTWALL_METRICS_PORT", raising=False)
    assert metrics_address() is None
    monkeypatch.setenv("BLASTWALL_METRICS_PORT", "9464")
    assert metrics_address() == ("127.0.0.1", 9464)
    monkeypatch.setenv("BLASTWALL_METRICS_PORT", "70000")
    with pytest.raises(ConfigError, match="BLASTWALL_METRICS_PORT must be a port"):
        metrics_address()
