"""Sessions, and OpenID Connect and OAuth against npm's oidc-provider, which insists on PKCE."""

from urllib.parse import parse_qsl

import httpx
import pytest

from blastwall import Context, Toolkit
from blastwall.ledger.rows import TokenKind
from blastwall.service.access import tokens
from blastwall.testing import call
from tests.web import oidc_provider
from tests.web.support import Screen
from tests.world import POLICY

kit, secrets_used = Toolkit(), []
ACCOUNTS = {
    "1": {"preferred_username": "noa", "groups": ["/Leads"], "email": "noa@example.com"},
    "2": {"preferred_username": "Noa", "groups": ["ops"]},
    "3": {"preferred_username": "role:ops"},
    "4": {"email": "nameless@example.com"},
    "5": {"preferred_username": "uma", "email": "boss@example.com", "email_verified": False},
}


@kit.read
def use_account(ctx: Context, system: str) -> None:
    secrets_used.append(ctx.credential(system).secret)


@pytest.fixture(scope="module")
def server():
    with oidc_provider.running() as running:
        yield running


@pytest.fixture
def provider(server, site):
    if server is None:
        pytest.skip(oidc_provider.NOT_INSTALLED)
    server.set(accounts=ACCOUNTS, down=False)
    return server


@pytest.fixture(scope="module")
def site(open_site, server):
    url = server.url if server else "https://provider.invalid"  # Then no test goes there.
    config = f"""
        web.session = "1h"
        users.uma = {{}}
        oidc = {{ issuer = "{url}", client_id = "blastwall" }}
        credentials.desk = {{ type = "token", hint = "See your profile." }}
        [credentials.crm]
        type = "oauth"
        authorize_url = "{url}/auth"
        token_url = "{url}/token"
        client_id = "crm"
        client_secret_env = "OIDC_CLIENT_SECRET"
        scopes = ["openid"]
    """
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OIDC_CLIENT_SECRET", "a-secret")
        site = open_site(config, toolkits=[kit])
        if server:
            print(site.rig.url, file=server.process.stdin, flush=True)
        yield site


def begin(visitor, back=""):
    return httpx.URL(visitor.http.get("/signin/provider", params={"back": back}).headers["location"])


def arrive(visitor, address):
    return Screen(visitor, visitor.http.get(address, follow_redirects=True))


def sign_in_as(site, provider, account):
    visitor = site.stranger()
    return arrive(visitor, provider.consent(begin(visitor), account))


def who(visitor):
    return visitor.open("/undo").tree.findtext(".//div[@class='me']/strong")


def test_groups_are_roles_until_the_next_sign_in(site, provider):
    run, noa = site.play(call("send_mail", to="x@example.com"), "Sent."), site.stranger()
    page = f"/actions/{run.actions[0].id}"
    assert noa.open(page).tree.xpath("//a[starts-with(@href, '/signin/provider?back=%2Factions')]")
    address = begin(noa, page)
    landed = arrive(noa, provider.consent(address, "1"))
    landed.press("Approve")
    assert (site.ended(run).actions[0].approver, len(site.receiver.mails)) == ("noa", 1)

    provider.set(accounts={"1": {"preferred_username": "noa"}})
    refused = sign_in_as(site, provider, "1")
    assert (refused.status, "nor the config knows" in refused.text, who(refused.visitor)) == (403, True, None)
    assert noa.open(page).status == 404


def test_an_account_cannot_take_anothers_name_or_an_unverified_address(site, provider):
    sign_in_as(site, provider, "1")
    for account, cause in (("2", "another account"), ("3", "cannot be used"), ("4", "preferred_username")):
        refused = sign_in_as(site, provider, account)
        assert (refused.status, cause in refused.text, who(refused.visitor)) == (403, True, None)
    assert who(sign_in_as(site, provider, "5").visitor) == "uma"
    assert site.sql("SELECT claims FROM users WHERE name = 'uma'") == [({},)]


def test_nobody_is_signed_in_without_their_groups(site, provider):
    assert who(sign_in_as(site, provider, "1").visitor) == "noa"
    provider.set(down="/me")
    assert sign_in_as(site, provider, "1").status == 503
    overage = {
        "_claim_names": {"groups": "src1"},
        "_claim_sources": {"src1": {"endpoint": "https://graph.invalid"}},
    }
    for claims, cause in ((overage, "over 200"), ({"groups": "leads,contractors"}, "not a list of names")):
        provider.set(down=False, accounts={"1": {"preferred_username": "noa", **claims}})
        refused = sign_in_as(site, provider, "1")
        assert (refused.status, cause in refused.text, who(refused.visitor)) == (403, True, None)
    assert site.sql("SELECT roles FROM users WHERE name = 'noa'") == [(["role:leads"],)]


@pytest.mark.parametrize(("group", "role"), [("Temp\xa0Staff\u200b ", "temp staff"), ("temp*", "temp*")])
def test_a_deny_holds_for_a_group_with_an_odd_name(site, provider, group, role):
    run = site.play(call("send_mail", to="x@example.com"), "Sent.")
    site.set_policy(f"{POLICY}p, role:{role}, *, *, *, true, deny\n")
    provider.set(accounts={"1": {"preferred_username": "noa", "groups": ["leads", group]}})
    noa = sign_in_as(site, provider, "1").visitor
    assert (who(noa), noa.open(f"/actions/{run.actions[0].id}").status) == ("noa", 404)
    site.set_policy(POLICY)
    assert noa.open(f"/actions/{run.actions[0].id}").status == 200


def test_a_callback_counts_only_in_the_browser_and_for_the_request_that_began_it(site, provider):
    one, other = site.stranger(), site.stranger()
    callback = provider.consent(begin(one), "1")
    assert arrive(other, callback).status == 403
    begin(other)
    assert arrive(other, callback).status == 403
    swapped_nonce = provider.consent(begin(other).copy_set_param("nonce", "another"), "1")
    assert "not accepted" in arrive(other, swapped_nonce).text
    swapped_challenge = begin(other).copy_set_param("code_challenge", "x" * 43)
    assert "invalid_grant" in arrive(other, provider.consent(swapped_challenge, "1")).text
    assert arrive(other, provider.consent(begin(other), None)).status == 403
    during_outage = provider.consent(begin(other), "1")
    provider.set(down=True)
    assert (arrive(other, during_outage).status, who(other)) == (503, None)
    provider.set(down=False)
    assert (arrive(one, callback).status, arrive(one, callback).status) == (200, 403)


def test_a_session_expires_and_ends_on_signing_out(site):
    ana = site.stranger()
    cookie = ana.http.get(site.rig.sign_in_link("ana")).headers["set-cookie"]
    assert {"HttpOnly", "Max-Age=3600", "SameSite=lax"} <= set(cookie.split("; "))
    copy = site.stranger(Cookie=cookie.partition(";")[0])
    assert who(copy) == "ana"
    ana.open("/undo").press("Sign out")
    assert who(copy) is None

    link, ben = site.rig.sign_in_link("ben"), site.visitor("ben")
    site.sql("UPDATE tokens SET expires_at = expires_at - interval '1 hour' WHERE holder = 'ben'")
    assert (who(ben), arrive(ben, link).status) == (None, 401)


@pytest.mark.parametrize("how", ["revoked", "expired"])
def test_a_session_ends_with_the_token_that_opened_it(site, how):
    ledger, kept, visitor = site.rig._api.engine.ledger, site.visitor("ivy"), site.stranger()
    token = site.rig._portal.call(tokens.issue, ledger, "ivy", TokenKind.API, 600)
    visitor.open("/signin").press("Sign in", token=token)
    assert who(visitor) == "ivy"

    if how == "revoked":
        site.rig._portal.call(tokens.revoke, ledger, token)
    else:
        site.sql("UPDATE tokens SET expires_at = expires_at - interval '601 seconds' WHERE holder = 'ivy'")
    assert (who(visitor), who(kept)) == (None, "ivy")


def test_behind_https_the_cookie_is_secure(site):
    proxied = site.stranger(**{"X-Forwarded-Proto": "https"})
    cookie = proxied.http.get(site.rig.sign_in_link("ana")).headers["set-cookie"]
    assert (cookie.startswith("__Host-"), "Secure" in cookie.split("; ")) == (True, True)


def test_each_kind_of_token_opens_only_its_own_door(site):
    api, link = site.rig.token("ana"), dict(parse_qsl(site.rig.sign_in_link("ana").partition("?")[2]))["link"]
    ana = site.stranger()
    assert (
        ana.open("/signin", link=api).status == ana.open("/signin").press("Sign in", token=link).status == 401
    )
    assert who(site.stranger(Cookie=f"blastwall_session={api}")) is None
    assert site.stranger().http.post("/signin", data={"token": api}).status_code == 403
    assert ana.open("/runs?user=ana").press("Sign in", token=api).response.url.query == b"user=ana"
    assert ana.http.get("/v1/runs").status_code == 401
    for token in (link, ana.http.cookies["blastwall_session"]):
        assert site.stranger(Authorization=f"Bearer {token}").open("/runs").status == 401


def test_a_link_from_another_site_asks_first_and_leads_only_to_our_own_pages(site):
    link, visitor = httpx.URL(site.rig.sign_in_link("ben")), site.stranger()
    asked = Screen(visitor, visitor.http.get(link, headers={"Sec-Fetch-Site": "cross-site"}))
    assert who(visitor) is None
    assert who(asked.press("Sign in as ben").visitor) == "ben"
    for elsewhere in ("//example.com", "/\\example.com", "https://example.com", "/\t/example.com"):
        assert visitor.http.get(link.copy_set_param("back", elsewhere)).headers["location"] == "/"


def test_an_account_is_connected_only_by_the_session_that_began_it(site, provider):
    def offer(visitor):
        return httpx.URL(visitor.open("/connect/crm").tree.find_class("button primary")[0].get("href"))

    ana, ben = site.visitor("ana"), site.visitor("ben")
    address = offer(ana)
    callback = provider.consent(address, "5")
    ben.http.cookies.set("blastwall_connect", ana.http.cookies["blastwall_connect"])
    assert arrive(ben, callback).status == 403
    assert "crm is connected" in arrive(ana, callback).text
    assert site.outside("ben").call("use_account", system="crm").error
    site.outside().call("use_account", system="crm")
    assert provider.owner_of(secrets_used.pop()) == "5"

    during_outage = provider.consent(offer(ana), "5")
    provider.set(down=True)
    assert arrive(ana, during_outage).status == 503


def test_a_personal_token_is_stored_never_shown_and_removed(site):
    ana, outside = site.visitor("ana"), site.outside()
    ana.open("/connect/desk").press("Save", token="token-of-ana")
    outside.call("use_account", system="desk")
    page = ana.open("/connect/desk")
    assert (secrets_used.pop(), "token-of-ana" in page.response.text) == ("token-of-ana", False)
    page.press("Disconnect")
    assert outside.call("use_account", system="desk").error
