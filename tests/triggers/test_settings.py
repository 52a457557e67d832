import pytest

from blastwall.infra.settings import load_settings
from blastwall.service.triggers.settings import Webhook, load_triggers
from blastwall.service.triggers.signatures import Verifier
from blastwall_client.errors import ConfigError

SHARED = 'user = "ana"\ntask = "Do it"\nrate = "5/hour"\nhand_off_to = "role:ops"'
CONFIG = f"""
[users.ana]
[triggers.hook]
type = "webhook"
secret_env = "HOOK_SECRET"
filter = "payload.kind == 'new'"
{SHARED}
[triggers.daily]
type = "schedule"
cron = "0 7 * * *"
{SHARED}
"""


def load(folder, config):
    (folder / "blastwall.toml").write_text(config)
    return load_triggers(load_settings(folder), Webhook)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"webhook"', '"webhok"', "triggers.hook.type: .*did you mean 'webhook'"),
        ('user = "ana"', 'user = "anna"', r"triggers.hook.user: there is no \[users.anna\]"),
        ('user = "ana"', 'user = "ana"\nagent = "x"', "triggers.hook.agent: 'x' is not one of"),
        ('rate = "5/hour"', "", "triggers.hook.rate: missing"),
        ('"role:ops"', '"ops"', "triggers.hook.hand_off_to"),
        ("payload.kind ==", "event.kind ==", "a filter sees only `payload`"),
        ("payload.kind ==", "env ==", "a filter sees only `payload`, not `env`"),
        ("payload.kind ==", "payload.kind =", "triggers.hook.filter: cannot read"),
        ("secret_env", 'actor = "by"\nsecret_env', "triggers.hook.actor: must be a path"),
        ("secret_env", "secret", "triggers.hook.secret: unknown key"),
        ("0 7 * * *", "daily", "triggers.daily.cron: has five fields"),
        ("0 7 * * *", "*/90 7,24 * * *", "triggers.daily.cron: its hour is '7,24'"),
        ("cron =", 'every = "1h"\ncron =', "one of cron and every"),
        ("cron =", 'timezone = "Mars/Olympus"\ncron =', "is not a time zone"),
        ("triggers.daily", 'triggers."a/b"', "a trigger's name"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, cause):
    with pytest.raises(ConfigError, match=cause):
        load(tmp_path, CONFIG.replace(old, new))


@pytest.mark.parametrize(
    ("secret", "cause"), [("", "not set"), ("short", "at least 16"), ("!" * 20, "base64")]
)
def test_a_webhook_needs_a_real_secret(tmp_path, monkeypatch, secret, cause):
    monkeypatch.setenv("HOOK_SECRET", secret)
    with pytest.raises(ConfigError, match=cause):
        Verifier("hook", load(tmp_path, CONFIG)["hook"])
