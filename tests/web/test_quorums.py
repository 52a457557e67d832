"""No page says that a write is approved while it needs more people."""

from blastwall.testing import call
from tests.world import POLICY, states

QUORUMS = "q, role:leads, 2, send_mail, *, true\nq, *, 2, open_ticket, *, true\n"


def test_a_card_and_a_batch_show_their_progress(open_site):
    site = open_site(policy=POLICY + QUORUMS, open_ticket={"cap": 2, "batch_cap": 6})
    lee, max_ = site.visitor("lee"), site.visitor("max")
    mail = site.play(call("send_mail", to="x@example.com"), "Done.")
    batch = site.play([call("open_ticket", title=title) for title in "abc"], "Done.")

    for run, label, source in (
        (mail, "Approve", "role:leads"),
        (batch, "Approve the ticked rows", "any approver"),
    ):
        page = lee.open(f"/runs/{run.id}").press(label)
        assert f"1 of 2 from {source}: lee" in page.text
        assert "is counted" in page.response.text
        assert "Approved" not in page.response.text
        assert not page.buttons(label)
        assert page.buttons("Reject") or page.buttons("Reject all 3")
    assert ("Nothing waits for you" in lee.open("/approvals").text, site.receiver.effects) == (True, [])

    inbox = max_.open("/approvals")
    assert "1 of 2 from role:leads: lee" in inbox.text
    inbox.press("Approve").press("Approve the ticked rows")
    assert states(site.ended(mail)) + states(site.ended(batch)) == ["applied"] * 4
    assert "Approved by lee, max." in lee.open(f"/actions/{mail.actions[0].id}").text
