"""Nothing that is hard to take back happens unasked."""

import io
import sys
from datetime import datetime

import pytest

from tests.receiver import lost_reply
from tests.world import POLICY, eventually, states


@pytest.fixture
def terminal(monkeypatch):
    """A person who gives this answer, after `meanwhile` has happened."""

    def sit(answer, meanwhile=lambda: None):
        class Keyboard(io.StringIO):
            def isatty(self):
                return True

            def readline(self, *_):
                meanwhile()
                return f"{answer}\n"

        monkeypatch.setattr(sys, "stdin", Keyboard())

    return sit


def recipients(world):
    return [mail["to"] for mail in world.receiver.mails]


def test_a_script_approves_only_the_writes_whose_digests_it_gives(world, as_user):
    run = world.outside()
    first, second = (run.write("send_mail", to=f"{name}@example.com") for name in "ab")
    for arguments in ([run.id], [run.id, "--yes"], [first.id], [first.id, "--yes"]):
        assert f"--digest {first.digest}" in as_user("lee", "approve", *arguments, status=1)
    run.write("send_mail", to="unseen@example.com")
    for wrong in ("0" * len(first.digest), first.digest):
        given = ["--digest", first.digest, "--digest", wrong]
        assert "nothing was decided" in as_user("lee", "approve", run.id, *given, status=1)
    assert states(world.ivy.get(run.id)) == ["awaiting"] * 3

    as_user("lee", "approve", run.id, "--digest", second.digest, "--digest", first.digest)
    eventually(lambda: states(world.ivy.get(run.id)) == ["applied", "applied", "awaiting"])
    assert sorted(recipients(world)) == ["a@example.com", "b@example.com"]


def test_at_a_terminal_just_what_was_shown_is_approved(world, as_user, terminal):
    run = world.outside()
    mail = run.write("send_mail", to="a@example.com")
    terminal("y")
    assert "--digest" in as_user("lee", "approve", run.id, "--yes", status=1)
    terminal("n")
    assert "a@example.com" in as_user("lee", "approve", run.id, status=1)
    terminal("y", lambda: world.max.edit(mail, {"to": "b@example.com"}))
    assert "changed" in as_user("lee", "approve", run.id, status=1)

    terminal("y", lambda: run.write("send_mail", to="unseen@example.com"))
    as_user("lee", "approve", run.id)
    eventually(lambda: states(world.ivy.get(run.id)) == ["applied", "awaiting"])
    assert recipients(world) == ["b@example.com"]


def test_a_script_must_say_yes_to_undo_cancel_and_resolve(world, as_user):
    run = world.outside()
    run.write("set_status", customer_id="1", status="won")
    for command in ("undo", "cancel"):
        assert "Add --yes" in as_user("ana", command, run.id, status=1)
    assert (world.ivy.get(run.id).status.is_open, world.receiver.status()) == (True, "won")

    world.receiver.fault("send_mail.apply", lost_reply)
    mail = world.lee.approve(world.outside().write("send_mail", to="a@example.com"))
    world.reaches(mail, "unknown")
    assert "Add --yes" in as_user("lee", "resolve", mail.id, "applied", status=1)
    assert world.ivy.action(mail.id).state == "unknown"
    assert as_user("lee", "resolve", mail.id, "applied", "--yes", "--json")["state"] == "applied"


def test_at_a_terminal_an_undo_takes_back_just_what_it_showed(world, as_user, terminal):
    run = world.outside()
    run.write("set_status", customer_id="1", status="won")
    terminal("n")
    assert "customer/1" in as_user("ana", "undo", "--tool", "set_status", status=1)
    assert world.receiver.status() == "won"

    terminal("y", lambda: run.write("set_status", customer_id="3", status="won"))
    as_user("ana", "undo", "--tool", "set_status")
    assert (world.receiver.status("1"), world.receiver.status("3")) == ("lead", "won")

    terminal("y", lambda: world.receiver.customers["3"].update(status="paused"))
    said = as_user("ana", "undo", run.id, "--force", status=3)
    assert 'written "won", previewed "won", now "paused"' in said
    minute = f"{datetime.now():%Y-%m-%dT%H:%M}"  # noqa: DTZ005 (the command reads local time)
    undo = as_user("ana", "undo", run.id, run.id, "--until", minute, "--merge", "--yes", "--json", status=3)
    assert as_user("ana", "dismiss", undo["id"], "--json")["done"] == [undo["undo"][0]["action"]]
    assert world.receiver.status("3") == "paused"


def test_an_approval_that_is_not_the_last_shows_the_progress(world, as_user):
    world.set_policy(POLICY + "q, role:leads, 2, send_mail, *, true\n")
    mail = world.outside().write("send_mail", to="a@example.com")
    said = as_user("lee", "approve", mail.id, "--digest", mail.digest)
    assert ("1 of 2 from role:leads: lee" in said, "approved" in said.lower()) == (True, False)
    assert "Nothing waits for you" in as_user("lee", "approvals")
    assert "1 of 2 from role:leads: lee" in as_user("max", "approvals")
    assert "Approved by lee, max" in as_user("max", "approve", mail.id, "--digest", mail.digest)
    assert "approval counted by lee" in as_user("ivy", "show", mail.run)
    assert "It takes 2 approvals from role:leads" in as_user(
        "ivy", "policy", "who-can", "send_mail", "mail/x"
    )
