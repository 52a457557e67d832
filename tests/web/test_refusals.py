"""A refused form comes back as it was typed, and no error is a dead end."""

import pytest

from blastwall.testing import call
from tests.web.support import Screen
from tests.world import POLICY, states

NOTE = "\nDear <b>Ana</b>,\n</textarea> & no"


@pytest.fixture(scope="module")
def site(open_site):
    return open_site(policy=POLICY + "m, max, refund, status, true\n")


def typed(screen):
    return [text for area in screen.tree.xpath("//textarea") if (text := (area.text or "")[1:])]


def test_a_refused_form_is_filled_in_again_and_one_that_is_gone_leaves_its_text(site):
    run = site.play([call("send_mail", to=f"{name}@example.com") for name in ("a", "b")], "Done.")
    inbox = site.visitor("lee").open("/approvals")
    site.max.edit(run.actions[1], {"to": "c@example.com"})
    refused = inbox.press("Reject", "b@example.com", note=NOTE)
    assert (refused.status, refused.response.request.method, typed(refused)) == (409, "GET", [NOTE])
    (form,) = refused.tree.xpath("//details[@open]/form[.//*[@id='refusal']]")
    assert run.actions[1].id in form.action
    assert not [row for (row,) in site.sql("SELECT sealed FROM drafts") if b"Dear" in row]
    assert not typed(site.visitor("max").open(str(refused.response.url)))

    refused.press("Reject", "c@example.com")
    assert inbox.visitor.open(str(refused.response.url)).status == 200
    site.max.reject(run.actions[0])
    gone = inbox.press("Reject", "a@example.com", note=NOTE)
    assert (gone.status, "What you typed" in gone.text, typed(gone)) == (409, True, [NOTE])
    assert states(site.ended(run)) == ["rejected"] * 2


@pytest.mark.parametrize("how", ["expired", "signed out", "signed in again"])
def test_what_was_typed_outlasts_the_session(site, how):
    oda = site.visitor("oda")
    tools = oda.open("/tools")
    if how == "expired":
        site.sql("UPDATE tokens SET expires_at = now() WHERE holder = 'oda' AND kind = 'session'")
    elif how == "signed out":
        assert tools.press("Sign out").response.url.path == tools.press("Sign out").response.url.path
    else:
        oda.http.get(site.rig.sign_in_link("oda"))
    page = tools.press("Supervise grow", reason=NOTE)
    if how == "expired":
        assert "Your session has ended" in page.text
        page = page.press("Sign in", token="wrong").press("Sign in", token=site.rig.token("oda"))
    elif how == "signed out":
        page = Screen(oda, oda.http.get(site.rig.sign_in_link("oda"), follow_redirects=True))
    assert ("nothing was done" in page.text, typed(page)) == (True, [NOTE])
    assert page.tree.xpath("//*[@id='tool-grow']//*[@id='refusal']")
    assert site.sql("SELECT tool FROM standings WHERE supervised") == []


def test_a_search_a_policy_and_an_unknown_address_lead_back(site):
    ivy = site.visitor("ivy")
    came = {"Referer": f"{site.rig.url}/runs?user=ben", "Accept": "text/html"}
    search = Screen(ivy, ivy.http.get("/runs?id=run_nope", headers=came, follow_redirects=True))
    assert (search.status, search.tree.xpath("//input[@name='id']/@value")) == (404, ["run_nope"])
    for path in ("/nowhere", "/actions/act_0", "/halt"):
        page = Screen(ivy, ivy.http.get(path, headers=came))
        assert (page.status, page.tree.xpath("//a[. = 'Go back']/@href")) == (404, ["/runs?user=ben"])
    assert ivy.http.get("/v1/nowhere", headers=came).json()["code"] == "not_found"

    tried = ivy.open("/what-if").press("Try it", policy="p, a typo")
    assert (tried.status, tried.response.request.method, typed(tried)) == (422, "GET", ["p, a typo"])


def test_two_people_edit_one_write_and_each_keeps_their_own_change(site):
    (refund,) = site.play(call("refund", customer_id=site.customer(), amount="5"), "Done.").actions
    lee, max_ = (site.visitor(name).open(f"/actions/{refund.id}/edit") for name in ("lee", "max"))
    max_.press("Save and review", **{"f-2": "USD"})
    wrong = lee.press("Save and review", **{"f-1": "four", "note": "Less"})
    values = wrong.tree.forms[-1].fields
    assert (values["f-1"], values["f-2"], values["note"]) == ("four", "USD", "Less")
    assert wrong.tree.get_element_by_id("f-1-error").text == "This must be a number."

    assert "beside another edit" in lee.press("Save and review", **{"f-1": "4"}).text
    clash = lee.press("Save and review", **{"f-1": "3"})
    assert "“4.00”" in clash.tree.get_element_by_id("f-1-error").text
    clash.press("Save and review")
    assert site.lee.action(refund.id).args == refund.args | {"amount": "3.00", "currency": "USD"}


def test_a_refused_table_shows_no_masked_value_among_its_differences(site):
    first, second = site.customer(), site.customer()
    site.receiver.customers[first]["status"], site.receiver.customers[second]["status"] = "quiet", "hushed"
    action = site.outside().write("refund", customer_id=first, amount="5")
    seen = {name: site.rig.client(name).action(action.id).digest for name in ("lee", "max")}
    site.lee.edit(action, action.args | {"customer_id": second})

    for name, sees in (("lee", True), ("max", False)):
        row = {f"row:{action.id}": seen[name], "all": "reject", "page": "/approvals/review"}
        page = site.visitor(name).post("/approvals/decide", **row).text
        assert f"customer/{first}" in page
        assert ("quiet" in page, "hushed" in page) == (sees, sees)
    site.tidy()
