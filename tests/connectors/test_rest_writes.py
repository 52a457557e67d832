"""Declared HTTP writes, and through them the base that all REST connectors share."""

import socket
import tomllib
from contextlib import suppress
from importlib.resources import files

import pytest

from blastwall.connectors import People, load_connector
from blastwall.connectors.rest import NOBODY, STRANGER, Api, InDoubt, path
from blastwall.domain.redaction import remember
from blastwall.infra.settings import Settings, UserSettings
from blastwall.tools import Conflict, Credential, Refused, RetryLater
from blastwall_client.errors import ConfigError, InvalidInput
from tests.connectors.billing import Billing, sample_config
from tests.connectors.support import Action, context

TOKEN = "anas-own-token"
USERS = '[users.ana]\nemail = "ana@example.com"\n'


@pytest.fixture(scope="module")
def billing():
    with Billing() as server:
        yield server


def load(text):
    table = tomllib.loads(text + USERS)
    settings = Settings(folder=".", **table)
    people = People(settings.users, settings.credentials)
    return load_connector("billing", table["connectors"]["billing"], settings.folder, people)


def as_ana(kind="token", subject=None):
    return context(credential=lambda _: Credential(kind=kind, secret=TOKEN, subject=subject))


@pytest.fixture
def propose(billing):
    """With tools of its own, since they remember a Retry-After."""
    toolkit = load(sample_config(billing))
    return lambda tool, **args: Action(toolkit.writes[tool], args, as_ana())


def test_a_write_names_the_person_and_the_run(billing, propose):
    account = billing.account()
    action = propose("set_plan", account=account, plan="team").apply()
    assert (action.preview.target, action.preview.attributes) == (f"account/{account}", {"owner": "ana"})
    assert (action.before, billing.accounts[account]["plan"]) == ({"plan": "free"}, "team")
    headers = next(headers for method, _, headers in reversed(billing.requests) if method == "PATCH")
    sent = [headers[name] for name in ("Authorization", "X-Blastwall-User", "X-Blastwall-Run")]
    assert sent == [f"Bearer {TOKEN}", "ana", "run-1"]


def test_a_read_acts_as_the_person_or_not_at_all(billing):
    text = (
        sample_config(billing)
        .replace('hint = "Your', 'secret_env = "KEY" # ')
        .replace('"token"', '"impersonate"')
    )
    headers = 'credential = "billing"\ncredential_header = "X-Key"\nsubject_header = "X-As"'
    read = load(text.replace('credential = "billing"', headers)).reads["get_account"].function
    with billing.answering("GET", (200, {"echo": TOKEN})):
        assert read(as_ana("impersonate", "a-1"), account="x")["data"] == {"echo": "[secret]"}
    assert [billing.requests[-1][2][name] for name in ("X-Key", "X-As")] == [TOKEN, "a-1"]
    sent = len(billing.requests)
    with pytest.raises(Refused, match="no credential"):
        read(context(), account="x")
    assert len(billing.requests) == sent


@pytest.mark.parametrize("value", ["..", "a/b", "a%2Fb", "..;x", "a\\b", "a\n"])
def test_a_value_cannot_leave_its_path_segment(billing, propose, value):
    sent = len(billing.requests)
    with pytest.raises(Refused, match="part of a path"):
        propose("add_credit", account=value, amount=1)
    with pytest.raises(Refused, match="part of a path"):
        path("/accounts/{}", value)
    assert len(billing.requests) == sent


def test_a_value_stays_a_value(billing, propose):
    name = "a?b=1#c *"
    billing.accounts[name] = {}
    action = propose("add_credit", account=name, amount=5).apply()
    assert [credit["amount"] for credit in billing.credits_of(name)] == [5]
    assert action.preview.target == "account/a%3Fb%3D1%23c%20%2A"


@pytest.mark.parametrize(
    ("status", "headers", "outcome"),
    [
        (400, {}, Refused),
        (403, {}, Refused),
        (307, {"Location": "/elsewhere"}, Refused),
        (403, {"Retry-After": "7"}, RetryLater),
        (429, {}, RetryLater),
        (409, {}, Conflict),
        (303, {"Location": "/elsewhere"}, InDoubt),
        (500, {}, InDoubt),
        (503, {"Retry-After": "7"}, InDoubt),
    ],
)
def test_only_an_answer_that_proves_it_means_not_done(billing, propose, status, headers, outcome):
    remember(TOKEN)  # As the vault does when it hands a secret out.
    action = propose("add_credit", account=billing.account(), amount=5)
    with billing.answering("POST", (status, f"bad key {TOKEN}", headers)), pytest.raises(outcome) as error:
        action.apply()
    assert error.value.message == f'127.0.0.1 answered HTTP {status}: "bad key [credential]"'
    assert billing.requests[-1][0] == "POST"


def test_no_request_leaves_before_retry_after(billing, propose):
    action = propose("add_credit", account=billing.account(), amount=5)
    with billing.answering("POST", (429, {}, {"Retry-After": "3600"})), pytest.raises(RetryLater) as error:
        action.apply()
    sent = len(billing.requests)
    with pytest.raises(RetryLater, match="asked for no request"):
        action.apply()
    assert (error.value.seconds, len(billing.requests)) == (3600, sent)


def test_no_connection_means_not_done():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        api = Api(f"http://127.0.0.1:{unlistening.getsockname()[1]}", None)
        with pytest.raises(RetryLater), api.session(context(), 30) as session:
            session.request("POST", "/")


def test_a_refusal_after_an_accepted_write_is_a_doubt(billing):
    def write_and_read_back():
        with Api(f"http://{billing.host}", None).session(context(), 30) as session:
            session.request("PATCH", path("/accounts/{}", billing.account()), json={"plan": "team"})
            session.get("/accounts/absent")

    with pytest.raises(InDoubt, match="HTTP 404"):
        write_and_read_back()


def test_a_write_stands_although_it_cannot_be_read_back(billing, propose):
    account = billing.account()
    action = propose("add_credit", account=account, amount=5)
    with billing.answering("GET", (500, {})):
        action.apply()
    action.undo()
    assert (action.receipt.keys(), billing.credits_of(account)) == ({"id"}, [])


def test_an_update_takes_lists_and_objects_and_shows_nested_attributes(billing):
    args = 'tags.items = "text", address.fields = { city = "text", zip = { optional = true } }, plan = {'
    attributes = 'attributes = ["customer.region", "customer.absent", "lines.sku"], owner = "owner.email"'
    text = sample_config(billing).replace("plan = {", args).replace('owner = "owner.email"', attributes)
    tool, account = load(text.replace("phrasings", "#")).writes["set_plan"], billing.account()
    record = billing.accounts[account]
    record |= {"tags": ["old"], "address": {"city": "Sète", "zip": "34"}, "lines": [{"sku": 7, "cost": 1}]}
    record |= {"customer": {"region": "EU", "salary": 9}}
    before, given = dict(record), {"plan": "team", "tags": ["a", "b"], "address": {"city": "Bonn"}}
    action = Action(tool, {"account": account} | given, as_ana()).apply()
    assert action.preview.attributes == {"customer": {"region": "EU"}, "lines": [{"sku": 7}], "owner": "ana"}
    assert (tool.attributes, record) == (("customer", "lines", "owner"), before | given)
    action.undo()
    assert record == before
    for wrong in ({"tags": "a"}, {"tags": [{}]}, {"address": {}}, {"address": {"city": "x", "admin": True}}):
        with pytest.raises(InvalidInput):
            tool.payload({"account": account} | given | wrong)


def test_an_undo_deletes_nothing_where_the_id_leads_to_another_record(billing, propose):
    account = billing.account()
    action = propose("add_credit", account=account, amount=5).apply()
    billing.credits[action.receipt["id"]]["id"] = "another"
    with pytest.raises(Refused, match="another record"):
        action.undo(force=True)
    assert len(billing.credits_of(account)) == 1


def test_a_dropped_field_is_in_the_receipt(billing):
    toolkit = load(
        sample_config(billing).replace("plan = {", 'seats = "integer", plan = {').replace("phrasings", "#")
    )
    args = {"account": billing.account(), "plan": "team", "seats": 9}
    assert Action(toolkit.writes["set_plan"], args, as_ana()).apply().receipt["dropped"] == ["seats"]


def test_a_value_that_had_to_be_masked_is_not_overwritten(billing, propose):
    account = billing.account()
    billing.accounts[account]["plan"] = f"trial {TOKEN}"
    with pytest.raises(Refused, match="holds a secret"):
        propose("set_plan", account=account, plan="team")


@pytest.mark.parametrize(
    "old",
    ["12345678901234567.89", '[0.1,1e-400,{"deep":0.30000000000000000001}]', '" a\\r\\nb\\u0000 "', "null"],
)
def test_an_undo_sends_the_old_value_digit_for_digit(billing, propose, old):
    account = billing.account()
    with billing.answering("GET", (200, f'{{"plan": {old}}}'.encode())):
        action = propose("set_plan", account=account, plan="team").apply()
    action.receipt = {}
    with suppress(Refused):  # This API keeps floats, so only the request can be exact.
        action.undo()
    assert billing.bodies[-1] == f'{{"plan":{old}}}'.encode()


def test_a_value_that_is_not_text_is_not_overwritten(billing, propose):
    with (
        billing.answering("GET", (200, '{"plan": "Müller"}'.encode("cp1252"))),
        pytest.raises(Refused, match="JSON"),
    ):
        propose("set_plan", account=billing.account(), plan="team")


def test_a_target_without_a_slot_is_known_to_be_shared(billing):
    text = sample_config(billing).replace('"account/{account}"', '"plans"', 1)
    assert [tool.model.shares_target for tool in load(text).writes.values()] == [True, False]


def test_an_edit_in_the_last_moment_is_kept(billing, propose):
    account = billing.account()
    action = propose("set_plan", account=account, plan="team").apply()
    edit = lambda: billing.accounts[account].update(plan="business")  # noqa: E731
    with billing.answering("PATCH", edit), pytest.raises(Conflict, match="HTTP 412"):
        action.undo()
    assert billing.accounts[account]["plan"] == "business"


def test_a_look_up_believes_no_hit_without_the_key(billing, propose):
    account = billing.account()
    propose("add_credit", account=account, amount=5).apply()
    second = propose("add_credit", account=account, amount=5)
    assert second.find() is None
    assert second.apply().find() == {"id": billing.credits_of(account)[1]["id"]}


def test_an_owner_is_a_user_only_if_that_is_beyond_doubt():
    users = {"ana": {"ids": {"crm": 7}, "email": "a@x.org"}, "ben": {"email": "B@x.org"}, "None": {}}
    users |= {name: {"email": "desk@x.org"} for name in ("cy", "di")}
    people = People({name: UserSettings(**fields) for name, fields in users.items()})
    owners = [("7", None), (8, "b@X.org"), (8, "a@x.org"), (8, "desk@x.org"), ("ana", None), (None, None)]
    assert [people.user("crm", *owner) for owner in owners] == ["ana", "ben", *[STRANGER] * 3, NOBODY]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('credential = "billing"', 'token_env = "KEY"', "tools.set_plan: a write acts as somebody"),
        (
            'credential = "billing"',
            'credential = "billing"\ntoken_env = "KEY"',
            "credential: one of its headers",
        ),
        ('type = "token"\nhint', 'type = "impersonate"\nsecret_env', "subject_header: goes with"),
        ("https://", "http://", "tools.get_account.url: must be https"),
        ("billing.example.com/credits/{_id}", "{_id}/x", "tools.add_credit.made.url: must be an http"),
        (
            "billing.example.com/credits?",
            "other.example.com/credits?",
            "tools.add_credit.find.url: must be on the same",
        ),
        ("reference={_key}", "reference={key}", "tools.add_credit.find.url: 'key' is not one of"),
        ('key_field = "reference"', "", "tools.add_credit: honours_key and find need key_header"),
        ("\nundo =", "\n# undo =", "tools.add_credit: a tier-2 write must declare undo"),
        ('"account/{account}"', '"account/{acount}"', "tools.set_plan.target: 'acount' is not one of"),
    ],
)
def test_a_mistake_is_named_with_its_place(monkeypatch, old, new, message):
    monkeypatch.setenv("KEY", "a-service-key")
    text = (files("blastwall.connectors.http") / "sample.toml").read_text()
    text = text.replace('["billing.example.com"]', '["*.example.com"]')
    with pytest.raises(ConfigError) as error:
        load(text.replace(old, new))
    assert error.value.message.startswith(f"blastwall.toml: connectors.billing.{message}")
