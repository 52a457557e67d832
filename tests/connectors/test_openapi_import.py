"""`import openapi`. What it writes is loaded as at start-up, and called against a local server."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from blastwall.cli import app, openapi_import
from blastwall.infra.settings import load_settings
from blastwall.policies.lint import lint
from blastwall.tools import Credential, Refused
from blastwall.wiring import load_catalog
from blastwall_client.errors import BlastwallError, InvalidInput
from tests.connectors.billing import Billing
from tests.connectors.support import Action, context

SHOP = Path(__file__).with_name("shop.yaml")
SPECS = Path(__file__).parents[3] / "shared" / "specs"
ANA = context(credential=lambda _: Credential(kind="token", secret="anas-own-token"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def run(file, *options, typed=None):
    result = CliRunner().invoke(
        app, ["import", "openapi", str(file), *options], typed, catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return result.output


def started():
    """The tools, once the policy has passed its check."""
    settings = load_settings(Path.cwd())
    catalog = load_catalog(settings)
    assert not [
        one for one in lint(settings.policy_file.read_text(), catalog, settings) if one.severity.fails_check
    ]
    return catalog


def content(schema):
    return {"content": {"application/json": {"schema": schema}}}


def shown(schema):
    return {"responses": {"200": content(schema)}}


def record(*texts, **others):
    return {"properties": {name: {"type": "string"} for name in texts} | others}


def imported(paths, *options, **root):
    Path("hr.json").write_text(json.dumps({"openapi": "3.0.3", "paths": paths} | root))
    run("hr.json", "--all", *(options or ("--url", "https://hr.example.com")))
    return tables("hr")


def tables(name="shop"):
    return tomllib.loads(Path("blastwall.toml").read_text())["connectors"][name]["tools"]


def test_each_operation_becomes_its_kind_of_tool_or_is_named_with_the_reason():
    said = run(SHOP, "--all")
    catalog = started()
    assert list(catalog.reads) == ["shop_list_orders", "shop_get_order"]
    assert {name: (tool.options.tier, tool.has("undo")) for name, tool in catalog.writes.items()} == {
        "shop_create_order": (3, True),
        "shop_replace_order": (2, True),
        "shop_delete_orders_order_id": (3, False),
        "shop_batch": (3, False),
        "shop_patch_blindly": (3, False),
    }
    for operation, reason in {
        "hasOrder": "sends no HEAD",
        "upload": "multipart/form-data",
        "download": "answers with a file",
        "dangling": "Absent leads nowhere",
        "remote": "not in the description's folder",
        "outside": "not in the description's folder",
        "signed": "needs the header X-Signature",
        "malformed": "malformed",
    }.items():
        assert reason in next(
            line for line in said.splitlines() if line.startswith(f"Left out: {operation} ")
        )
    assert "\np, role:shop_users, unasked" not in Path("policy.csv").read_text()


def test_schemas_keep_their_meaning():
    run(SHOP, "-o", "createOrder")
    tool = started().writes["shop_create_order"]
    deep = {"name": "a", "parent": {"name": "b", "parent": {"name": "c", "parent": {"name": "d"}}}}
    given = {"name": "x", "note": None, "legacy": None, "gift": "no", "from_": None, "category": deep}
    assert tool.payload(given | {"pay": {"iban": "1"}}) == given | {"pay": {"iban": "1"}}
    assert "note" not in tool.payload({"name": "x"})
    for wrong in (
        {"name": None},
        {"id": "7"},
        {"gift": False},
        {"from_": "soon"},
        {"category": {"parent": {}}},
    ):
        with pytest.raises(InvalidInput):
            tool.payload({"name": "x"} | wrong)


def test_imported_tools_send_what_the_description_asks_for():
    with Billing() as api:
        run(SHOP, "--tag", "orders", "-o", "POST /batch", "--url", f"http://{api.host}")
        catalog = started()
        read = catalog.reads["shop_list_orders"]
        with api.answering("GET POST", (200, [])):
            read.function(ANA, **read.parse({"tag": ["a&b", "c"], "ids": [1, 2], "filter": {"paid": True}}))
            Action(catalog.writes["shop_batch"], {"body": [1, {"a": None}]}, ANA).apply()
        _, path, headers = api.requests[0]
        assert path == "/v1/orders?tag=a%26b&tag=c&ids=1%2C2&filter%5Bpaid%5D=true"
        assert (headers["X-Key"], headers["X-Version"], api.bodies) == (
            "anas-own-token",
            "2030-01",
            [b'[1,{"a":null}]'],
        )

        order = {
            "id": "7",
            "name": "Desk",
            "note": None,
            "from": "2030-01-02",
            "category": {"id": "1", "name": "Old"},
        }
        first = dict(order)

        def replace():
            order.clear()
            order.update(json.loads(api.bodies[-1]), id="7")
            return 200, order

        api.faults = {"GET": lambda: (200, order), "PUT": replace}
        args = {"order_id": "7", "note": "Soon", "from_": None, "category": {"name": "New"}}
        action = Action(catalog.writes["shop_replace_order"], args, ANA).apply()
        assert order == {"id": "7", "name": "Desk", "note": "Soon", "from": None, "category": {"name": "New"}}
        assert (action.preview.tier, action.preview.target, "dropped" in action.receipt) == (
            None,
            "orders/7",
            False,
        )
        action.undo()
        assert order == first | {"category": {"name": "Old"}}

        unseen = Action(
            catalog.writes["shop_replace_order"], {"order_id": "7", "name": "Bed", "gift": "no"}, ANA
        )
        assert (unseen.preview.tier, unseen.preview.attributes["no_undo"]) == (
            3,
            "An undo cannot restore gift.",
        )
        with pytest.raises(Refused, match="cannot restore gift"):
            unseen.apply().undo()
        assert order["name"] == "Bed"


def test_version_2_with_a_form_references_to_files_and_refusals_under_status_200():
    Path("parts").mkdir()
    Path("parts/answers.yaml").write_text("Sent: {schema: {$ref: '#/Ok'}}\nOk: {$ref: ok.json}")
    Path("parts/ok.json").write_text('{"required": ["ok"], "properties": {"ok": {"enum": [true]}}}')
    fields = [{"name": name, "in": "formData", "type": "string"} for name in ("token", "text")]
    post = {"parameters": fields, "responses": {"200": {"$ref": "parts/answers.yaml#/Sent"}}}
    basic = {"securityDefinitions": {"basic": {"type": "basic"}}}
    Path("chat.json").write_text(
        json.dumps({"swagger": "2.0", "basePath": "/api", "paths": {"/say": {"post": post}}} | basic)
    )
    with Billing() as api:
        run("chat.json", "--all", "--url", f"http://{api.host}")
        tool = started().writes["chat_post_say"]
        assert list(tool.card.schema["properties"]) == ["text"]
        with (
            api.answering("POST", (200, {"ok": False, "error": "no_channel"})),
            pytest.raises(Refused, match="no_channel"),
        ):
            Action(tool, {"text": "a&b=é"}, ANA).apply()
    _, path, headers = api.requests[0]
    assert (path, api.bodies, headers["Authorization"]) == (
        "/api/say",
        [b"text=a%26b%3D%C3%A9"],
        "Basic YW5hcy1vd24tdG9rZW4=",
    )


def test_an_update_beneath_an_envelope_or_of_a_name_in_the_url():
    user = {
        "properties": {
            "username": {"type": "string"},
            "bio": {"type": "string"},
            "team_id": {"type": "integer"},
        }
    }
    shown = {"properties": user["properties"] | {"team": {"properties": {"id": {"type": "integer"}}}}}
    del shown["properties"]["team_id"]
    path = {
        "get": {"responses": {"200": content({"properties": {"user": shown}})}},
        "patch": {"operationId": "edit", "requestBody": content({"properties": {"user": user}})},
    }
    Path("hr.json").write_text(json.dumps({"openapi": "3.0.3", "paths": {"/users/{username}": path}}))
    run("hr.json", "-o", "edit", "--url", "https://hr.example.com")
    table = tables("hr")["hr_edit"]
    assert (table["wrap"], table["record"]["select"], table["restores"]) == (
        "user",
        "user",
        ["bio", "team_id"],
    )
    assert (table["record"]["fields"], table["args"]["username_2"]["sent_as"]) == (
        {"team_id": "team.id"},
        "username",
    )


def test_a_put_keeps_undescribed_fields_and_admits_what_it_erased():
    sent = record("name", address=record("city"))
    answer = record("id", "name", "badge", address=record("city", "url"))
    path = {"get": shown(answer), "put": {"operationId": "edit", "requestBody": content(sent)}}
    kept = {"name": "Ana", "pronouns": "she", "address": {"city": "Sète", "floor": 3}}
    user = kept | {"id": "7", "address": kept["address"] | {"url": "/1"}}

    def replace():
        user.clear()
        user.update(json.loads(api.bodies[-1]), id="7")
        return 200, user

    with Billing() as api:
        imported({"/users/{id}": path}, "--url", f"http://{api.host}")
        tool, api.faults = started().writes["hr_edit"], {"GET": lambda: (200, user), "PUT": replace}
        Action(tool, {"id": "7", "address": {"city": "Lyon"}}, ANA).apply().undo()
        assert json.loads(api.bodies[-1]) == kept
        user["badge"] = "gold"
        action = Action(tool, {"id": "7", "name": "Ann"}, ANA).apply()
        assert (user, action.receipt["cleared"]) == (kept | {"id": "7", "name": "Ann"}, ["badge"])
        with pytest.raises(Refused, match="did not restore badge"):
            action.undo()


def test_an_undo_takes_its_values_from_the_record_that_was_written():
    def patch(name, sent, answer, *parameters):
        write = {"operationId": name, "requestBody": content(sent)}
        return {"parameters": parameters, "get": shown(answer), "patch": write}

    page, blocks = record("id", "text"), {"type": "array", "items": record("text", id={"type": "integer"})}
    site, locale = {"name": "site", "in": "query", "required": True}, {"name": "locale", "in": "query"}
    create = {"operationId": "create", "parameters": [site, locale], "requestBody": content(page)}
    tools = imported(
        {
            "/pages": {"post": create | shown(page)},
            "/pages/{id}": patch("page", record("text"), page, site, locale) | {"delete": {}},
            "/a/{id}": patch("owned", record("name"), record("title", owner=record("name"))),
            "/b/{id}": patch("wrapped", record("status"), record("status", data=record("status"))),
            "/c/{id}": patch("any", record(blocks={"type": "array", "items": {}}), record(blocks=blocks)),
        }
    )
    url = "https://hr.example.com/pages/"
    assert tools["hr_page"]["url"] == tools["hr_page"]["record"]["url"] == url + "{id}?site={site}"
    made = tools["hr_create"]
    assert made["made"]["url"] == made["undo"]["url"] == url + "{_id}?site={site}&locale={locale}"
    assert (tools["hr_owned"]["tier"], tools["hr_wrapped"]["record"]["select"]) == (3, "data")
    assert "fields" not in tools["hr_any"]["record"]


def test_a_create_that_was_never_read_back_does_not_count_as_undone():
    note = record("id", "text")
    create = {"operationId": "create", "requestBody": content(record("text"))} | shown(note)
    paths = {"/notes": {"post": create}, "/notes/{id}": {"get": shown(note), "delete": {}}}
    with Billing() as api:
        imported(paths, "--url", f"http://{api.host}")
        api.faults = {"POST": lambda: (201, {"id": "global-9"}), "GET": lambda: (404, {})}
        with pytest.raises(Refused, match="never shown"):
            Action(started().writes["hr_create"], {"text": "x"}, ANA).apply().undo()


@pytest.mark.parametrize("options", [["--anonymous"], ["--credential", "service"]])
def test_reads_that_are_not_the_persons_start_closed(options):
    Path("blastwall.toml").write_text(
        '[credentials.service]\ntype = "shared"\naccount = "bot"\nsecret_env = "KEY"'
    )
    assert "start closed" in run(SHOP, "-o", "getOrder", *options)
    started()
    assert "p, *, read, shop_get_order, *, true, deny" in Path("policy.csv").read_text()


def test_a_read_that_asks_for_no_sign_in_starts_closed():
    needs = {"own": {"security": [{"key": []}]}, "empty": {"security": [{}]}, "silent": {}}
    paths = {f"/{name}": {"get": {"operationId": name} | more} for name, more in needs.items()}
    imported(paths, components={"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}})
    rules = Path("policy.csv").read_text()
    assert [name for name in needs if f"read, hr_{name}, *, true, deny" in rules] == ["empty", "silent"]


def test_it_only_appends_and_a_second_import_adds_what_is_new():
    config, policy = (
        '# Mine\npolicy = "rules.csv"\n[users.ana]',
        "p;ana;admin;*;*;true;allow".encode("utf-16"),
    )
    Path("blastwall.toml").write_text(config)
    Path("rules.csv").write_bytes(policy)
    assert "[connectors.shop.tools.shop_batch]" in run(SHOP, "-o", "batch", "--dry-run")
    with pytest.raises(InvalidInput, match="you named cannot be imported"):
        run(SHOP, "-o", "batch", "-o", "upload")
    assert (Path("blastwall.toml").read_text(), Path("rules.csv").read_bytes()) == (config, policy)
    run(SHOP, "-o", "batch")
    edited = Path("blastwall.toml").read_text().replace("cap = 5", "cap = 2")
    Path("blastwall.toml").write_text(edited)
    assert "Left as it is: shop_batch" in run(SHOP, "-o", "batch", "-o", "get*")
    with pytest.raises(InvalidInput, match=r"not for other\.example"):
        run(SHOP, "--all", "--url", "https://other.example")
    assert edited.startswith(config)
    assert Path("blastwall.toml").read_text().startswith(edited)
    assert Path("rules.csv").read_bytes().startswith(policy)
    catalog = load_catalog(settings := load_settings(Path.cwd()))
    rules = Path("rules.csv").read_text("utf-16")
    assert not [problem for problem in lint(rules, catalog, settings) if problem.severity.fails_check]
    assert (list(catalog.cards), rules.count("use, shop_batch")) == (["shop_get_order", "shop_batch"], 1)


def test_the_base_path_is_kept_whatever_the_described_host():
    paths = {"/a": {"get": {}}}
    tools = imported(paths, servers=[{"url": "https://{tenant}.example.com:{port}/api/v2"}])
    assert tools["hr_get_a"]["url"] == "https://hr.example.com/api/v2/a"
    with pytest.raises(InvalidInput, match=r"\{version\} has no value"):
        imported(paths, servers=[{"url": "/{version}"}])
    old = {"swagger": "2.0", "host": "old.example.com", "basePath": "v1", "paths": paths}
    Path("old.json").write_text(json.dumps(old))
    assert "https://old.example.com/v1/a" in run("old.json", "--all", "--dry-run")


def test_schemas_that_share_their_parts_many_times_over():
    def to(name):
        return {"$ref": f"#/components/schemas/{name}"}

    base = record("name", id={"type": "string", "readOnly": True}) | {"required": ["id", "name"]}
    schemas = {
        f"s{n}": {"oneOf" if n % 2 else "allOf": [to(f"s{n + 1}"), to(f"s{n + 1}")]} for n in range(40)
    }
    post = {"operationId": "add", "requestBody": content(to("s0"))}
    tools = imported({"/a": {"post": post}}, components={"schemas": schemas | {"s40": base}})
    assert tools["hr_add"]["args"] == {"name": "long_text"}


def test_picking_at_a_terminal(monkeypatch):
    monkeypatch.setattr(openapi_import, "can_ask", lambda: True)
    said = run(SHOP, typed="https://eu.example.com\nput orders\n999\n1-3 batch upload\n-2\n\n")
    assert list(tables()) == ["shop_list_orders", "shop_get_order", "shop_batch"]
    assert tables()["shop_batch"]["url"] == "https://eu.example.com/v1/batch"
    assert "Nothing matches" in said
    assert "Not picked: POST /files, as its body is multipart" in said
    assert "   4  tier 2, undo  PUT /orders/{order-id}  replaceOrder" in run(SHOP, "--list")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (None, [], "no terminal to pick at"),
        (None, ["-o", "getOrdr"], "did you mean 'getOrder'"),
        (None, ["--tag", "x"], "not one of: orders"),
        (None, ["--all", "--url", "http://shop.example.com"], "must be https"),
        (None, ["--all", "--url", "shop.example.com"], "--url must be a URL"),
        (None, ["--all", "--role", "a, b"], "--role"),
        ("a: [", ["--all"], "not valid YAML"),
        ("- 1", ["--all"], "no OpenAPI description"),
        ("openapi: 4.0.0", ["--all"], "version 4.0.0"),
        ("swagger: 2.0\npaths: []", ["--all"], "no operation"),
        ("swagger: 2.0\npaths: {/a: {get: {}}}", ["--all"], "Add --url"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(folder, text, options, message):
    Path("api.yaml").write_text(text) if text else shutil.copy(SHOP, "api.yaml")
    with pytest.raises(BlastwallError, match=message):
        run("api.yaml", *options)
    assert [path.name for path in folder.iterdir()] == ["api.yaml"]


def test_the_descriptions_of_jira_and_slack_import_whole():
    if not SPECS.is_dir():
        pytest.skip("needs jira.json and slack.json in ../shared/specs")
    assert "Left out" not in run(SPECS / "jira.json", "--all") + run(SPECS / "slack.json", "--all")
    catalog = started()
    assert catalog.writes["jira_update_comment"].options.tier == 2
    assert not [card.name for card in catalog.cards.values() if "token" in card.schema["properties"]]
