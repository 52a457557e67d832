"""What was not done, halts and notifications, as people with one role each see them."""

import re
from urllib.parse import urlsplit

from typer.testing import CliRunner

from blastwall import Refused, RetryLater
from blastwall.cli import app
from blastwall.policies import resending
from blastwall.testing import call


def test_a_refused_mail_is_followed_from_its_notification_to_a_new_approval(open_site, monkeypatch):
    monkeypatch.setattr(resending, "_FIRST_PAUSE_SECONDS", 0.001)
    site = open_site()
    ana, lee, oda = map(site.visitor, ("ana", "lee", "oda"))
    run = site.play([call("send_mail", to=f"{name}@example.com") for name in "abc"], "Sent.", thread="t")

    site.oda.halt(reason="A <b>drill</b>")
    for path in ("/approvals", "/runs", "/notifications", f"/actions/{run.actions[0].id}"):
        page = lee.open(path)
        assert "All writes are halted by oda: A <b>drill</b>" in page.text
        assert not page.tree.xpath("//button[normalize-space() = 'Approve']")
        assert "Expires in" not in page.text
    site.oda.resume()

    site.receiver.fault("send_mail.apply", *[Refused("550 No such user.")] * 3)
    site.lee.approve_all(run.id, run.actions)
    site.ended(run)
    assert "Ended, 3 writes failed" in ana.open(f"/runs/{run.id}").text
    for page in (f"/runs/{run.id}", f"/actions/{run.actions[0].id}", "/ask?thread=t", "/attention"):
        assert re.search(r"Approved by lee\..*Failed, and so not done\. 550", ana.open(page).text), page

    notices = lee.open("/notifications")
    assert ("550 No such user." in notices.text, "Approval needed" in notices.text) == (True, False)
    assert "Approval needed" in lee.open("/notifications", show="all").text
    unread = notices.tree.xpath("//li[@class = 'unread']/div[1]/a[1]/@href")  # Mostly one, for all three.
    write = lee.open(unread[0])
    assert len(site.lee.notifications(unread=True)) == len(unread) - 1
    assert "Unread ·" not in notices.press("Mark all as read").text
    assert len(site.ana.notifications(unread=True)) == len(unread)

    assert "Who can settle it: ana, lee, max." in oda.open("/attention").text
    outline = oda.open(urlsplit(site.ana.notifications()[0].link).path)
    assert ("Who can settle it" in outline.text, "example.com" in outline.text) == (True, False)
    as_oda = {"BLASTWALL_URL": site.rig.url, "BLASTWALL_TOKEN": site.rig.token("oda")}
    shown = CliRunner().invoke(app, ["show", run.actions[0].id], env=as_oda).output
    assert ("Who can settle it" in shown, "example.com" in shown) == (True, False)

    site.receiver.fault("send_mail.apply", *[RetryLater("Down.")] * 3)
    write.press("Propose again").press("Approve")
    retried = site.ended(site.ana.runs()[0])
    assert "Not taken 2 more times" in ana.open(f"/runs/{retried.id}").text
    assert "Proposed again: 2." in ana.open("/attention").press("Propose these again", which="all").text
    (again,) = {action.run for action in site.lee.approvals()}
    site.lee.approve_all(again, site.lee.approvals())
    for each in site.ana.runs():
        site.ended(each)
    assert sorted(mail["to"][0] for mail in site.receiver.mails) == ["a", "b", "c"]
    assert "Nothing needs your attention" in oda.open("/attention").text
