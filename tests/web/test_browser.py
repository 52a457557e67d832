"""The pages in real Chromium."""

import re
import shutil
import threading

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from blastwall import Preview, Toolkit, Write
from blastwall.testing import call
from tests.receiver import lost_reply
from tests.world import POLICY, states, streamed

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")
PHONE, DESK = ("dark", {"width": 360, "height": 740}), ("light", {"width": 900, "height": 600})
PATIENCE_MS = 90_000
kit, letters = Toolkit(), []


@kit.write(tier=3, owner="role:ops", on_misfire="Send a correction.", cap=3)
class SendLetter(Write):
    to: list[str]
    subject: str = ""
    body: str = ""
    bcc: list[str] = []  # noqa: RUF012 (pydantic copies it)
    copies: int | None = None
    extra: dict = {}  # noqa: RUF012

    def preview(self, ctx):
        return Preview(target="letter/new")

    def apply(self, ctx):
        letters.append(self.model_dump())


@pytest.fixture(scope="module")
def shared(open_site):
    # Ben may confirm his own writes, so that his thread has buttons.
    rules = (
        "p, role:sales, use, send_letter, *, true, allow\np, ben, approve, *, *, requester == user, allow\n"
    )
    return open_site("", POLICY + rules + "g, lee, role:ops\n", [kit], open_ticket={"batch_cap": 60})


@pytest.fixture
def site(shared):
    yield shared
    shared.tidy()
    letters.clear()


@pytest.fixture(scope="module")
def tab(shared):
    quiet = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)
        page = browser.new_context(timezone_id="Asia/Tokyo").new_page()
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


@pytest.fixture
def as_user(site, tab):
    """Signs the tab in. A script's error, or anything that the content policy blocks, fails the test."""
    faults = []

    def listen(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def fail(error):
        faults.append(error)

    def sign_in(user, path="/approvals"):
        tab.goto(f"{site.rig.sign_in_link(user)}&back={path}")
        return tab

    tab.on("console", listen)
    tab.on("pageerror", fail)
    yield sign_in
    tab.goto("about:blank")
    tab.remove_listener("console", listen)
    tab.remove_listener("pageerror", fail)
    assert faults == []


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def check_access(page, *looks):
    """No serious axe finding, and no sideways scrolling. Axe is slow, so most pages get one look."""
    axe = Axe()
    page.evaluate(axe.axe_script)
    for scheme, size in looks:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        found = page.evaluate(
            "axe.run({resultTypes: ['violations'], preload: false}).then(r => r.violations)"
        )
        serious = [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")]
        assert serious == [], (page.url, scheme)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (page.url, scheme)


def test_ask_with_a_file_a_question_an_inline_approval_and_a_citation(site, as_user):
    task, page = "Send Dana the holiday figure", as_user("ben", "/ask")
    written = threading.Event()
    site.model.script(
        task,
        call("search_uploads", query="holiday"),
        call("ask_user", question="Which Dana?", options=["Dana Ng", "Dana Roy"]),
        call("send_mail", to="roy@example.com", body="28 days"),
        lambda _: streamed("Employees get 2", written, "8 days of holiday."),
    )
    text = b"Employees get 28 days of holiday."
    page.get_by_label("Files").set_input_files(
        {"name": "leave.txt", "mimeType": "text/plain", "buffer": text}
    )
    page.get_by_label("Your request").fill(task)
    site.rig.stop_worker()  # So all that follows must stream in.
    press(page, "Send")
    expect(page.locator(".exchange")).to_contain_text("Running")
    page.get_by_label("Your request").fill("half a thought")
    site.rig.start_worker()
    expect(page.locator(".question")).to_contain_text("Which Dana?")
    expect(page.locator(".steps")).to_contain_text("Read search_uploads")
    expect(page.get_by_label("Your request")).to_have_value("half a thought")
    check_access(page, PHONE)

    expect(page.get_by_label("as my answer to “Which Dana?”")).to_be_checked()
    page.get_by_label("Your request").fill("Dana Roy")
    press(page, "Send")
    expect(page.locator(".exchange")).to_have_count(1)
    expect(page.locator(".mail")).to_contain_text("roy@example.com")
    assert site.receiver.mails == []
    press(page, "Approve")
    expect(page.locator(".partial")).to_have_text("Unchecked draftEmployees get")
    written.set()
    expect(page.locator(".answer")).to_contain_text("28 days")
    expect(page.locator(".said").last).to_contain_text("Dana Roy")
    assert site.receiver.mails == [{"to": "roy@example.com", "body": "28 days"}]
    page.locator(".citations a").click()
    expect(page.locator("blockquote")).to_have_text(text.decode())
    assert site.visitor("ana").open(page.url).status == 404


def test_a_long_payload_with_markup_is_shown_whole_and_as_text(site, as_user):
    markup = (
        '<script>document.title = "ran"</script><img src=x> <a href="/x">pay</a> **bold** &amp; {{ 7*7 }}\n'
    )
    body = (markup * 200)[:11_000] + "w" * 993 + "THE END"
    site.play(
        call(
            "send_letter",
            to=["a@example.com"],
            subject="Pay \u202egpj.exe",
            body=body,
            bcc=["spy@example.com"],
        )
    )
    page = as_user("lee")
    shown = page.locator(".mail .body")
    assert (len(body), shown.inner_text()) == (12_000, body)
    assert page.locator(".mail :is(script, img, a)").count() == 0
    assert shown.evaluate("it => [it, it.parentNode].every(box => box.scrollHeight <= box.clientHeight + 1)")
    expect(page.locator(".mail")).to_contain_text("spy@example.com")
    expect(page.locator("mark")).to_have_text("⟨U+202E⟩")
    box = shown.bounding_box()
    assert page.get_by_role("button", name="Approve").bounding_box()["y"] > box["y"] + box["height"]
    check_access(page, PHONE, DESK)


def test_an_edit_changes_only_what_was_touched_and_can_be_approved_by_keyboard(site, as_user):
    awkward = {
        "to": ["old@example.com"],
        "subject": " a\ttab\u200b, a NUL \0 and ⟨U+0041⟩ ",
        "body": "\n\nline\r\nline\rline \u2028</textarea>&lt;\n",
        "bcc": ["", "two\nlines"],
        "copies": None,
        "extra": {"deep": [{"n": 1.0, "big": 2**70, "none": None, "tag": "\U000e0041"}]},
    }
    run = site.play(call("send_letter", awkward), "Sent.")
    page = as_user("lee")
    page.get_by_role("link", name="Edit").click()
    press(page, "Save and review")
    expect(page.get_by_text("Nothing was changed.")).to_be_visible()

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("to", exact=True).fill("new@example.com")
    page.get_by_label("copies", exact=True).fill("many")
    press(page, "Save and review")
    expect(page.get_by_label("copies", exact=True)).to_have_accessible_description(re.compile("Not a number"))
    check_access(page, DESK)
    page.get_by_label("copies", exact=True).fill("")
    page.get_by_label("body", exact=True).press("Control+End")
    page.keyboard.type("PS")
    press(page, "Save and review")
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_be_enabled()
    assert letters == []
    page.get_by_role("link", name="letter/new").focus()
    page.keyboard.press("Tab")
    expect(approve).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_text("Nothing waits for you")).to_be_visible()
    site.ended(run)
    assert letters == [awkward | {"to": ["new@example.com"], "body": awkward["body"] + "PS"}]


def test_live_updates_move_no_card_and_lose_no_text(site, as_user):
    page = as_user("lee")
    run = site.play(
        [call("send_mail", to=f"{name}@example.com") for name in ("one", "two", "three")], "Done."
    )
    cards = page.locator("[data-card]")
    expect(cards).to_have_count(3)
    cards.nth(2).get_by_text("Reject…").click()
    cards.nth(2).get_by_label("A note").fill("Not this one")
    places = "cards => cards.slice(0, 3).map(card => [card.offsetTop, card.offsetHeight])"
    before = cards.evaluate_all(places)

    site.max.reject(run.actions[0])
    site.max.edit(run.actions[1], {"to": "swapped@example.com"})
    expect(cards).to_have_count(4)
    expect(cards.nth(0)).to_contain_text("Decided elsewhere")
    expect(cards.nth(1)).to_contain_text(re.compile("two@example.com.*has changed", re.DOTALL))
    expect(cards.nth(3)).to_contain_text("swapped@example.com")
    for stale in (0, 1):
        expect(cards.nth(stale).get_by_role("button", name="Approve")).to_be_disabled()
    assert cards.evaluate_all(places) == before
    press(cards.nth(2), "Reject")
    expect(cards).to_have_count(1)

    page.goto(f"{site.rig.url}/runs/{run.id}")
    site.max.edit(site.max.approvals()[0], {"to": "again@example.com"})
    expect(cards).to_contain_text(re.compile("swapped@example.com.*has changed", re.DOTALL))
    expect(page.locator(".timeline")).to_contain_text("again@example.com")
    page.get_by_role("link", name="Refresh").click()
    press(page, "Approve")
    assert states(site.ended(run)) == ["rejected", "applied", "rejected"]
    assert [mail["to"] for mail in site.receiver.mails] == ["again@example.com"]
    assert "Not this one" in site.told(run)[2]


def test_a_batch_of_sixty_is_one_table_with_removable_rows(site, as_user):
    run = site.play([call("open_ticket", title=f"Ticket {n}") for n in range(60)], "Done.")
    page = as_user("lee")
    expect(page.locator("table")).to_have_count(1)
    expect(page.get_by_role("button", name="Approve")).to_have_text("Approve all 60")
    page.get_by_label("Send row 2", exact=True).uncheck()
    page.keyboard.press("Enter")  # It must not approve them all.
    page.reload()
    expect(page.locator("button.primary")).to_have_text("Approve 59 of 60")
    # Sending sixty would only cost time.
    page.get_by_role("checkbox").evaluate_all("boxes => boxes.slice(4).forEach(box => box.click())")
    press(page, "Approve 3 of 60")
    expect(page.get_by_text("Rejected 57 writes")).to_be_visible()
    site.ended(run)
    assert [title for _, title in site.receiver.effects] == ["Ticket 0", "Ticket 2", "Ticket 3"]


def test_a_table_keeps_its_ticks_and_notes_through_changes_a_stale_page_and_back(site, as_user):
    def letter(number):
        to = [f"accounts-payable-{number}@northern-timber.example.com"]
        return site.outside().write("send_letter", to=to, subject="Your invoice", body="Dear all, " * 60)

    waiting = [letter(number) for number in range(5)]
    page = as_user("lee")
    page.set_viewport_size({"width": 1280, "height": 800})
    waiting.append(letter(5))
    expect(page.locator("[data-card]")).to_have_count(6)
    expect(page.locator(".stale")).to_have_count(0)
    page.reload()
    assert page.locator("td[data-label=to] bdi").first.evaluate("it => it.getClientRects().length") == 1
    check_access(page, PHONE)

    page.get_by_label("Send row 1", exact=True).uncheck()
    site.max.edit(waiting[0], waiting[0].args | {"subject": "Again"})
    expect(page.locator("tbody.stale")).to_contain_text("This has changed")
    page.get_by_label("Send row 2", exact=True).uncheck()
    page.get_by_text("Reject all…").click()
    page.get_by_label("A note for each rejected").fill("Paid already")
    site.oda.halt()
    expect(page.get_by_text("A halt is in force")).to_be_visible()
    expect(page.get_by_role("button", name="Approve 4 of 6")).to_be_disabled()
    site.oda.resume()
    expect(page.get_by_role("button", name="Approve 4 of 6")).to_be_enabled()
    expect(page.locator("[data-card]")).to_have_count(2)
    page.route("**/pulse", lambda route: route.abort())  # From here on the page is stale.
    expect(page.get_by_text("may be out of date")).to_be_visible()
    site.max.edit(waiting[2], waiting[2].args | {"copies": 3})
    site.max.reject(waiting[3])
    press(page, "Approve 4 of 6")
    page.unroute("**/pulse")
    expect(page.locator("#refusal")).to_contain_text(
        re.compile("2 rows.*null.*3.*Rejected by max", re.DOTALL)
    )
    expect(page.get_by_label("A note for each rejected")).to_have_value("Paid already")
    assert letters == []

    page.get_by_role("button", name="Approve 3 of 4").dblclick()
    expect(page.get_by_text("Approved 3 writes. Rejected 1 write.")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="Approvals")).to_be_visible()
    sent = [site.reaches(waiting[number], "applied") for number in (2, 4, 5)]
    assert sorted(each["to"] for each in letters) == [action.args["to"] for action in sent]
    assert site.max.action(waiting[1].id).reasons[0].message == "Rejected by lee: Paid already"
    assert [action.id for action in site.max.approvals()] == [waiting[0].id]


def test_an_auditor_finds_a_run_and_a_lead_undoes_it_after_a_preview(site, as_user):
    kept, changed = site.customer(), site.customer()
    writes = [call("set_status", customer_id=number, status="won") for number in (kept, changed)]
    run = site.play(
        call("find_customers", name="Firm"), [*writes, call("send_mail", to="x@example.com")], "Done."
    )
    site.max.approve(run.actions[2], "Looks right")
    site.ended(run)
    site.receiver.customers[changed]["status"] = "a colleague's"

    page = as_user("ivy", "/runs")
    page.get_by_label("Record").fill(f"customer/{kept}")
    press(page, "Search")
    expect(page.locator(".list > li")).to_have_count(1)
    check_access(page, PHONE)
    page.get_by_role("link", name=run.task).click()
    expect(page.locator("li.decision")).to_contain_text("Approved by max. Looks right")
    expect(page.locator("li.read").last).to_contain_text("find_customers")
    expect(page.locator("li.write").first.locator(".checks").first).to_contain_text("owner == user")
    expect(page.locator(".timeline")).to_contain_text("Receipt")
    expect(page.locator(".top")).to_contain_text("JST")
    colours = {
        page.locator(f"li.{look} .dot").first.evaluate("dot => getComputedStyle(dot).color")
        for look in ("read", "write", "decision")
    }
    assert len(colours) == 3
    assert page.get_by_role("button", name="Undo").count() == 0
    check_access(page, PHONE, DESK)

    as_user("lee", f"/runs/{run.id}")
    press(page, "Undo this run…")
    expect(page.locator(".top")).to_contain_text("1 of 3 writes would be undone, with 1 conflict")
    expect(page.locator("article", has_text="Would undo").locator(".new")).to_have_text("lead to restore")
    assert site.receiver.status(kept) == "won"
    check_access(page, PHONE, DESK)
    tick = page.get_by_label(f"Leave out set_status on customer/{kept}")
    tick.check()
    expect(page.get_by_role("button", name="Undo 0 writes")).to_be_disabled()
    tick.uncheck()
    page.get_by_role("button", name="Undo 1 write").dblclick()
    expect(page.locator(".top")).to_contain_text("1 write not undone")
    page.go_back()
    page.get_by_role("link", name="See the undo").click()
    assert [effect for effect, _ in site.receiver.effects].count("set_status.undo") == 1
    assert (site.receiver.status(kept), site.receiver.status(changed)) == ("lead", "a colleague's")
    page.get_by_role("link", name=f"customer/{kept}").first.click()
    expect(page.locator("article .pill")).to_have_text(["Undone"])
    expect(page.locator("article .account")).to_contain_text("Undone by lee.")


def test_the_other_pages_are_accessible(site, as_user):
    site.receiver.fault("grow.apply", lost_reply)
    site.play(
        call("set_status", customer_id=site.customer(), status="won"),
        call("grow", customer_id=site.customer()),
    )
    site.play([call("open_ticket", title=f"Row {n}") for n in range(4)])
    page = as_user("lee")
    check_access(page, PHONE)
    for path, look in (("/attention", PHONE), ("/notifications", DESK), ("/tools", PHONE), ("/signin", DESK)):
        page.goto(site.rig.url + path)
        check_access(page, look)
