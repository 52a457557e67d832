from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal

from blastwall.slack import clicks
from blastwall.testing import Rig, ScriptedModel
from tests.receiver import Receiver, toolkit_for
from tests.slack.stand_in import APP_TOKEN, BOT_TOKEN, SIGNING_SECRET, StandIn
from tests.slack.workspace import Workspace
from tests.world import POLICY, World, check_chains


@pytest.fixture(scope="module", autouse=True)
def environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLACK_BOT_TOKEN", BOT_TOKEN)
        patch.setenv("SLACK_APP_TOKEN", APP_TOKEN)
        patch.setenv("SLACK_SIGNING_SECRET", SIGNING_SECRET)
        for proxy in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"):  # The SDK ignores NO_PROXY.
            patch.delenv(proxy, raising=False)
        patch.setattr(clicks, "_ANSWER_SECONDS", 30)  # So that a busy machine gives the same answers.
        yield


@contextmanager
def _workspace():
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(StandIn().serving()) as api:
        yield Workspace(api, portal)


@pytest.fixture
def slack():
    with _workspace() as workspace:
        yield workspace


@pytest.fixture(scope="module")
def _office(servers, tmp_path_factory, environment):
    folder, receiver = tmp_path_factory.mktemp("office"), Receiver()
    tools = toolkit_for(
        receiver, {"open_ticket": {"cap": 2, "batch_cap": 60}, "set_status": {"mergeable": True}}
    )
    with _workspace() as workspace, ScriptedModel() as model:
        (folder / "policy.csv").write_text(POLICY)
        rest = f'[model]\nbase_url = "{model.base_url}"\nname = "scripted"\n[knowledge]\nembeddings = false\n'
        (folder / "blastwall.toml").write_text(workspace.config() + rest)
        with Rig(folder, servers, tools) as rig:
            yield workspace.serve(World(rig, receiver, model)), workspace
            receiver.release_all()
        check_chains(rig.database_url)


@pytest.fixture
def office(_office, logs):
    """A Blastwall and its Slack, over signed HTTP, which a module's tests share."""
    yield _office
    assert not [
        line for line in logs if line["event"] in ("step_failed", "request_failed", "background_job_failed")
    ]
    assert not _office[1].api.refusals
