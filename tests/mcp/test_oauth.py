"""The official MCP client signs in at npm's oidc-provider, knowing only the address of /mcp."""

import asyncio
import base64
import json
import time

import httpx
import pytest
from mcp import Client
from mcp.client.oauth import InMemoryOAuthStore, OAuthApp

from blastwall.infra.access_tokens import AccessTokens
from blastwall.infra.settings import OidcSettings
from blastwall.service.access import tokens
from tests.web import oidc_provider
from tests.world import POLICY

ACCOUNTS = {
    "1": {"preferred_username": "noa", "groups": ["Sales", "Leads", "Interns"]},
    "2": {"preferred_username": "stranger", "groups": []},
    "3": {"preferred_username": "noa", "groups": ["Sales"]},
}
EVERYTHING = ["preferred_username", "groups"]
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture
def provider():
    with oidc_provider.running() as running:
        yield running or pytest.skip(oidc_provider.NOT_INSTALLED)


def host(provider, url, account):
    async def consent(auth, challenge):
        request = await auth.start_authorization(challenge)
        await auth.finish_authorization(await asyncio.to_thread(provider.consent, request.url, account))

    back = "http://127.0.0.1:9/{issuer_hash}/callback"
    app = OAuthApp("A host", store=InMemoryOAuthStore(), redirect_uri=back, authorization_handler=consent)
    return app.auth(url, user_id=account)


async def test_a_host_signs_in_and_gets_only_an_agents_rights(make_world, provider, monkeypatch):
    monkeypatch.setenv("OIDC_CLIENT_SECRET", "a-secret")
    config = f'[oidc]\nissuer = "{provider.url}"\nclient_id = "blastwall"\n[agents.mcp]\n'
    world = make_world(config, policy=POLICY + "p, role:interns, use, add_note, *, true, deny\n")
    site, url = world.rig.url, f"{world.rig.url}/mcp"
    print(site, file=provider.process.stdin, flush=True)

    async def token(account="1", told=EVERYTHING, **resource):
        provider.set(accounts=ACCOUNTS, told=told, resource={"accessTokenFormat": "jwt"} | resource)
        await (auth := host(provider, url, account)).authorize()
        return await auth.get_access_token()

    def ask(bearer, method="POST", path="/mcp"):
        headers = {"Authorization": f"Bearer {bearer}"} if bearer else {}
        return httpx.request(method, site + path, json=LIST, headers=headers, timeout=60, verify=False)

    def refusal(bearer):
        answer = ask(bearer)
        return f"{answer.status_code} {answer.json()['message']}"

    challenge = ask(None).headers["WWW-Authenticate"]
    metadata = f"{site}/.well-known/oauth-protected-resource/mcp"
    assert challenge == f'Bearer resource_metadata="{metadata}", scope="openid profile email"'
    thin = await token(told=["preferred_username"])
    assert refusal(thin).startswith("403 the access token has no groups; sign in at")

    provider.set(told=EVERYTHING)
    async with Client(url, auth=(auth := host(provider, url, "1"))) as noa:
        mail = (await noa.call_tool("send_mail", {"to": "dana@example.com"})).structured_content
        ticket = await noa.call_tool("open_ticket", {"title": "Printer"})
    action, signed = world.ivy.action(mail["action"]), await auth.get_access_token()
    assert (action.user, action.agent, action.state) == ("noa", "mcp", "awaiting")
    assert (ticket.is_error, len(world.receiver.tickets)) == (False, 1)
    for path in ("/v1/runs", f"/v1/actions/{action.id}"):
        assert ask(signed, "GET", path).status_code == 401

    # The roles of that sign-in now fill in for a token that names none, and so does their deny.
    offered = {tool["name"] for tool in ask(thin).json()["result"]["tools"]}
    assert ("open_ticket" in offered, "add_note" in offered) == (True, False)
    opaque = await token(told=[], accessTokenFormat="opaque")
    assert ("." in opaque, ask(opaque).status_code, ask(world.rig.token("ana")).status_code) == (
        False,
        200,
        200,
    )

    # They do so only for a time, which a token that relies on them neither extends nor outlasts.
    oidc = world.rig._api.engine.settings.oidc
    ((since,),) = world.sql("SELECT max(at) FROM events WHERE kind = 'signed_in' AND data->'carried' IS NULL")
    monkeypatch.setitem(vars(oidc), "mcp_claims_age", 500)
    assert ask(await token(told=[])).status_code == 200
    ((ends,),) = world.sql("SELECT expires_at FROM tokens ORDER BY created_at DESC LIMIT 1")
    assert (ends - since).total_seconds() == 500
    monkeypatch.setitem(vars(oidc), "mcp_claims_age", 0.001)
    assert "your last sign-in is too old" in refusal(await token(told=[]))
    monkeypatch.setitem(vars(oidc), "mcp_claims_age", 500)

    head, body, signature = signed.split(".")
    claims = json.loads(base64.urlsafe_b64decode(body + "==")) | {"groups": ["ops"]}
    changed = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    unsigned = base64.urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")
    for bearer, cause in [
        (f"{head}.{changed}.{signature}", "401 the access token is not signed"),
        (f"{unsigned}.{body}.", "401 the access token is not signed"),
        ("no-such-token", "401 the token is unknown"),
        (await token(audience="https://crm.example"), "401 the access token is not for the audience"),
        (
            await token(audience="https://crm.example", accessTokenFormat="opaque"),
            "401 the access token is not for",
        ),
        (await token("2"), "403 neither the policy nor the config knows stranger"),
        (await token("3"), "403 the name noa belongs to another account"),
    ]:
        assert refusal(bearer).startswith(cause)
    assert (
        ask("no-such-token").headers["WWW-Authenticate"].startswith('Bearer error="invalid_token", resource_')
    )

    provider.set(down=True)
    assert (ask(signed).status_code, ask(opaque).status_code) == (200, 503)
    provider.set(down=False)
    world.rig._portal.call(tokens.revoke, world.rig._api.engine.ledger, "noa")
    assert (ask(signed).status_code, ask(opaque).status_code) == (401, 401)
    assert refusal(await token(told=[])).startswith("403 the access token has no")


@pytest.mark.parametrize(
    ("change", "flaw"),
    [
        ({}, None),
        ({"aud": ["other", "blastwall"], "scope": None, "scp": "mcp"}, None),
        ({"iss": "https://login.example/other"}, "is of another issuer"),
        ({"aud": "blastwall-2"}, "is not for the audience blastwall"),
        ({"aud": None}, "is not for the audience blastwall"),
        ({"exp": 1}, "has expired, or has no expiry"),
        ({"exp": None}, "has expired, or has no expiry"),
        ({"nbf": 2**32}, "is not in force yet"),
        ({"sub": None}, "names no person"),
        ({"cnf": {"jkt": "x"}}, "is bound to a key, which Blastwall cannot check"),
        ({"scope": None}, "is an ID token"),
    ],
)
def test_what_an_access_token_must_claim(change, flaw):
    issuer = "https://login.example"
    claims = {"iss": issuer, "aud": "blastwall", "exp": time.time() + 600, "sub": "1", "scope": "mcp"}
    checker = AccessTokens(OidcSettings(issuer=issuer, client_id="blastwall"))
    assert checker._flaw_in(claims | change, issuer, "blastwall") == flaw
