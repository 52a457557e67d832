"""What the config makes of a request: its address, API, headers and body. Every request goes to loopback."""

import re
import tomllib
from pathlib import Path

import pytest

from blastwall.cli.checkup.findings import Status
from blastwall.cli.checkup.model import PING, round_trip
from blastwall.infra.model.server import Server
from blastwall.infra.settings import load_settings
from blastwall.testing.model import RawReply, ScriptedModel, call
from blastwall_client.errors import ConfigError, PlannerError
from tests.planners.support import BRIEFING, TASK

MANUAL = (Path(__file__).resolve().parents[2] / "docs/reference/planners.md").read_text("utf-8")
CONFIGS = dict(re.findall(r"^#### (\w+).*?```toml\n(.*?)```", MANUAL, re.MULTILINE | re.DOTALL))
LIKE = {"Azure": "openai", "vLLM": None}
AZURE = "https://sample.openai.azure.com"


def load(folder, config):
    (folder / "blastwall.toml").write_text(config)
    return load_settings(folder)


@pytest.mark.parametrize(
    ("base_url", "url"),
    [
        ("https://api.openai.com/v1", "https://api.openai.com/v1/responses"),
        ("https://eu.api.openai.com/v1/", "https://eu.api.openai.com/v1/responses"),
        (f"{AZURE}/", f"{AZURE}/openai/v1/responses"),
        (f"{AZURE}/openai?api-version=1", f"{AZURE}/openai/responses?api-version=1"),
        (
            f"{AZURE}/openai/deployments/a?api-version=1",
            f"{AZURE}/openai/deployments/a/chat/completions?api-version=1",
        ),
        ("https://a.services.ai.azure.com/openai/v1", "https://a.services.ai.azure.com/openai/v1/responses"),
        ("https://a.services.ai.azure.com/models", "https://a.services.ai.azure.com/models/chat/completions"),
        ("https://a.cognitiveservices.azure.us", "https://a.cognitiveservices.azure.us/openai/v1/responses"),
        (
            "https://api.openai.com.example/openai/v1",
            "https://api.openai.com.example/openai/v1/chat/completions",
        ),
    ],
)
def test_the_address_decides_the_api(base_url, url):
    server = Server("model", base_url, "NO_KEY")
    assert server.url("/responses" if server.prefers_responses else "/chat/completions") == url


@pytest.mark.parametrize(
    ("key", "headers"),
    [("abc123", {"api-key": "abc123"}), ("eyJa.b.c", {"authorization": "Bearer eyJa.b.c"})],
)
def test_azure_gets_a_key_or_a_token_in_its_own_header(monkeypatch, key, headers):
    monkeypatch.setenv("SOME_KEY", key)
    assert Server("model", AZURE, "SOME_KEY").headers == headers


@pytest.mark.parametrize(
    ("api", "sent"),
    [
        ("chat", {"reasoning_effort": "low", "max_tokens": 99, "reasoning": {"summary": "auto"}}),
        ("responses", {"max_output_tokens": 99, "reasoning": {"effort": "low", "summary": "auto"}}),
    ],
)
async def test_extra_keys_and_headers_are_sent_and_their_secrets_never_quoted(
    model, planner_with, monkeypatch, api, sent
):
    monkeypatch.setenv("GATE", "Bearer first-secret")
    monkeypatch.setenv("INNER", "second-secret")
    model.script(TASK, RawReply(400, "Neither first-secret nor second-secret"))
    planner = planner_with(
        api=api,
        reasoning_effort="low",
        max_tokens=99,
        headers={"X-Team": "north"},
        headers_env={"Authorization": "GATE"},
        extra_body={"reasoning": {"summary": "auto"}},
        extra_body_env={"api_key": "INNER"},
    )
    with pytest.raises(PlannerError, match=r"Neither \[key\] nor \[key\]"):
        await planner.plan(BRIEFING)
    assert model.requests[0].items() >= (sent | {"api_key": "second-secret"}).items()
    assert model.headers[0].items() >= {"x-team": "north", "authorization": "Bearer first-secret"}.items()


async def test_the_openai_packages_own_variables_reach_no_server(model, planner_with, monkeypatch):
    for name in ("ORG_ID", "PROJECT_ID", "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_API_KEY", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: private\nAuthorization: private")
    model.script(TASK, "ok")
    await planner_with(api_key_env="NO_KEY").plan(BRIEFING)
    assert "private" not in str(model.headers)
    assert "authorization" not in model.headers[0]


async def test_a_missing_secret_or_a_broken_header_is_named_at_start_up(planner_with):
    with pytest.raises(ConfigError, match=r"model\.headers_env\.X-Gate names .* NO_GATE"):
        planner_with(headers_env={"X-Gate": "NO_GATE"})
    with pytest.raises(ConfigError, match=r"model\.headers\.X-Team holds a character"):
        planner_with(headers={"X-Team": "north\r\nX-Other: 1"})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('api = "response"', "model.api"),
        ("extra_body.store = true", "stores nothing at the provider"),
        ("extra_body.messages = []", "sets this key itself"),
        ("extra_body.seed = nan", "not a JSON number"),
        ("extra_body.since = 2030-01-31", "model.extra_body.since"),
        ('headers."X Team" = "north"', "not a header's name"),
        ('base_url = "http://127.0.0.1/v1/chat/completions"', "leave out /chat/completions"),
    ],
)
def test_a_mistake_in_the_table_is_named(tmp_path, line, cause):
    with pytest.raises(ConfigError, match=cause):
        load(tmp_path, f'[model]\nname = "m"\n{line}')


def test_an_agent_with_another_server_inherits_no_headers(tmp_path):
    shared = '[model]\nname = "m"\napi = "responses"\nretries = 1\nheaders_env.X-Gate = "GATE"\n'
    own = '[agents.same]\nmodel = "small"\n[agents.other.model]\nbase_url = "http://127.0.0.1/v1"'
    agents = load(tmp_path, shared + own).agents
    same, other = agents["same"].model, agents["other"].model
    assert (same.api, same.headers_env) == ("responses", {"X-Gate": "GATE"})
    assert (other.api, other.headers_env, other.retries) == (None, {}, 1)


@pytest.mark.parametrize(
    "provider", ["OpenAI", "Azure", "Anthropic", "Gemini", "DeepSeek", "OpenRouter", "Ollama", "vLLM"]
)
async def test_the_manuals_config_passes_the_doctors_round_trip(tmp_path, monkeypatch, provider):
    written = load(tmp_path, CONFIGS[provider]).model
    for variable in (written.api_key_env, *written.headers_env.values()):
        monkeypatch.setenv(variable, "made-up")
    api = "responses" if Server("model", written.base_url, "NO_KEY").prefers_responses else "chat"
    assert "api" not in tomllib.loads(CONFIGS[provider])["model"]
    with ScriptedModel(LIKE.get(provider, provider.lower())) as model:
        model.script(PING, "(the trigger's turn)", call("ping"), "Yes.")
        answer = await round_trip(
            written.model_copy(update={"base_url": model.base_url, "api": api}), triggered=True
        )
    if provider == "Ollama":  # It plays one that was started without the window that the manual asks for.
        assert (answer[0], "OLLAMA_CONTEXT_LENGTH" in answer[1]) == (Status.WARNING, True)
    else:
        assert answer == f"it calls a tool, takes the result and answers, over the {api} API"


@pytest.mark.parametrize(
    ("replies", "status", "said"),
    [
        (["No."], Status.WARNING, "called no tool"),
        ([call("ping"), RawReply(400, "Where is my seal?")], Status.FAILED, "not take the result.*my seal"),
        ([call("ping"), call("ping")], Status.WARNING, "gave no answer"),
    ],
)
async def test_the_doctor_names_the_turn_at_which_a_model_fails(tmp_path, model, replies, status, said):
    model.script(PING, *replies)
    settings = load(tmp_path, f'[model]\nname = "m"\nbase_url = "{model.base_url}"').model
    answer = await round_trip(settings, triggered=False)
    assert answer[0] is status
    assert re.search(said, answer[1])
