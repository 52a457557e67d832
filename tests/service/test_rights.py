"""Nobody acts or sees past their rights: an agent's token, an approver's edit, and the view of a run."""

import json

import httpx
import pytest

from blastwall import Client, Context, Toolkit
from blastwall.testing import call
from blastwall_client.errors import Forbidden, InvalidInput, NotFound
from tests.world import POLICY, codes, eventually, states, without

AGENTS = '[agents.mcp]\ntools = ["open_ticket"]\n[agents.other]\ntools = ["open_ticket", "add_note"]\n'
ONLY_MAIL = without("g, max, role:leads") + "p, max, approve, send_mail, *, true, allow\n"
SECRET = "The bonus of the board is ninety thousand."
MAIL = call("send_mail", to="dana@example.com", body="Hello")


@pytest.fixture
def agent_of():
    clients = []

    def make(world, user="ana", **options):
        clients.append(Client(world.rig.url, world.rig.token(user, for_agent=True, **options)))
        return clients[-1]

    yield make
    for client in clients:
        client.close()


def all_that(world, user, run):
    """Every text that the API, the pages and the stream give this person about the run."""
    paths = [f"/runs/{run.id}", f"/runs/{run.id}/trace", "/runs", "/actions", "/approvals", "/notifications"]
    paths += ["/attention", "/history?target=*", f"/audit/export?run={run.id}", f"/runs/{run.id}/recording"]
    pages = ["/", f"/runs/{run.id}", "/runs", "/notifications", *(f"/actions/{a.id}" for a in run.actions)]
    pages += [f"/runs/{run.id}/trace?cursor={n}" for n in range(len(world.ivy.trace(run.id)))]
    streams = [] if run.status.is_open else [f"/v1/runs/{run.id}/events", f"/runs/{run.id}/events"]
    headers = {"Authorization": f"Bearer {world.rig.token(user)}"}
    with httpx.Client(base_url=world.rig.url, headers=headers, timeout=60, follow_redirects=True) as http:
        return "\n".join(http.get(path).text for path in (*(f"/v1{p}" for p in paths), *pages, *streams))


def test_an_agents_token_has_one_agents_tools_and_standing(make_world, agent_of):
    world = make_world(AGENTS)
    world.oda.demote("open_ticket", agent="mcp")
    agent = agent_of(world)

    with pytest.raises(Forbidden, match="only as the agent mcp"):
        agent.start("a task", planner="external", agent="other")
    run = agent.start("a task", planner="external")
    assert [tool.name for tool in agent.tools()] == ["open_ticket"]
    assert agent.call(run.id, 1, "add_note", {"text": "x"}).error.code == "unknown_tool"
    assert codes(agent.call(run.id, 2, "open_ticket", {"title": "x"}).action) == ["supervised"]
    assert world.receiver.effects == []

    other = agent_of(world, agent="other")
    assert other.start("a task", planner="external").agent == "other"
    with pytest.raises(InvalidInput, match="no agent"):
        world.rig.token("ana", agent="nobody")


def test_an_agents_token_reaches_no_run_of_another_agent_or_person(make_world, agent_of):
    world = make_world(AGENTS)
    theirs = world.outside(thread="t")
    action = theirs.write("add_note", text="x")

    for agent in (agent_of(world), agent_of(world, "ivy", agent="default")):
        for attempt in (
            lambda a: a.get(theirs.id),
            lambda a: a.action(action.id),
            lambda a: a.call(theirs.id, 2, "add_note", {"text": "y"}),
            lambda a: a.finish(theirs.id),
        ):
            with pytest.raises(NotFound):
                attempt(agent)
    with pytest.raises(Forbidden, match="thread"):
        agent_of(world).start("What did we say?", thread="t")
    assert len(world.receiver.effects) == 1


@pytest.mark.parametrize(
    "change", [{"amount": 499}, {"customer_id": "3"}, {"currency": "KWD"}, {"amount": -60}]
)
def test_whoever_raises_or_moves_an_amount_counts_as_a_requester(world, change):
    asked = world.outside().write("refund", customer_id="1", amount=60)
    edited = world.lee.edit(asked, asked.args | change)

    with pytest.raises(Forbidden, match="lee now counts as a requester"):
        world.lee.approve(edited)
    assert (world.lee.approvals(), world.receiver.effects) == ([], [])

    world.max.approve(edited)
    assert world.reaches(asked, "applied").co_requesters == ["lee"]
    assert world.ivy.audit_controls().breaches == []


def test_lowering_an_amount_or_mending_a_mail_needs_no_second_approver(world):
    refund = world.outside().write("refund", customer_id="1", amount=60)
    mail = world.outside().write("send_mail", to="dana@exmaple.com")
    for action, change in ((refund, {"amount": 50}), (mail, {"to": "dana@example.com", "body": "Hello"})):
        world.lee.approve(world.lee.edit(action, action.args | change))
        world.reaches(action, "applied")


def test_an_edit_that_nobody_could_approve_is_refused(make_world):
    world = make_world(policy=without("g, max, role:leads"))
    asked = world.outside().write("refund", customer_id="1", amount=60)
    with pytest.raises(Forbidden, match="nobody could approve"):
        world.lee.edit(asked, asked.args | {"amount": 499})


def test_an_approver_of_one_write_sees_that_write_and_no_more(make_world):
    world = make_world(policy=ONLY_MAIL)
    run = world.play(
        call("find_customers", name="Globex"),
        call("set_status", customer_id="1", status="s3cret"),
        MAIL,
        "It is s3cret.",
    )

    for _ in ("while it waits", "once it has ended"):
        seen = all_that(world, "max", run)
        assert (run.task in seen, "dana@example.com" in seen) == (True, True)
        assert [word for word in ("s3cret", "Globex", "customer/1") if word in seen] == []
        assert (states(shown := world.max.get(run.id))[1:], shown.withheld) == ([], True)
        assert world.max.runs(target="customer/*") == []
        if run.status.is_open:
            world.max.approve(run.actions[1])
            run = world.ended(run)
    assert all(word in all_that(world, "lee", run) for word in ("s3cret", "Globex"))


def test_a_passage_takes_the_right_to_its_document_or_audit(make_world, tmp_path):
    world = make_world(policy=POLICY + "g, ana, role:board\ng, max, role:board\n")
    (tmp_path / "pay.txt").write_text(SECRET)
    world.oda.wait(world.oda.ingest({"pay.txt": tmp_path / "pay.txt"}, readers=["role:board"]).id)
    agent = world.outside(thread="t")
    assert "ninety" in json.dumps(agent.call("search", query="bonus of the board").result)
    world.lee.approve(world.ana.call(agent.id, 2, "send_mail", {"to": "x@example.com"}, reason=SECRET).action)
    eventually(lambda: world.receiver.mails)
    run = world.ana.finish(agent.id, SECRET)
    follow_up = world.ana.finish(world.outside(thread="t").id, "As I said, ninety.")

    for each in (run, follow_up):
        sees = {user: "ninety" in all_that(world, user, each) for user in ("ana", "max", "ivy", "lee", "oda")}
        assert sees == {"ana": True, "max": True, "ivy": True, "lee": False, "oda": False}
    world.set_policy(POLICY)
    assert SECRET not in all_that(world, "ana", run)


def test_a_read_with_somebodys_own_account_or_a_closed_tool_is_withheld(make_world):
    kit = Toolkit()

    @kit.read
    def my_inbox(ctx: Context) -> str:
        return ctx.credential("mail") and SECRET

    policy = POLICY + "p, max, read, find_customers, *, true, deny\n"
    world = make_world('[credentials.mail]\ntype = "token"', policy, toolkits=[kit])
    world.ana.connect("mail", "token-of-ana")
    run = world.play(call("find_customers"), call("my_inbox"), "Done.")

    seen = {user: all_that(world, user, run) for user in ("ana", "lee", "max")}
    assert {user: ("Globex" in text, "ninety" in text) for user, text in seen.items()} == {
        "ana": (True, True),
        "lee": (True, False),
        "max": (False, False),
    }


def test_a_read_that_looks_at_who_is_asking_is_theirs_alone(make_world):
    kit = Toolkit()

    @kit.read
    def my_salary(ctx: Context) -> str:
        return SECRET if ctx.user == "ana" else ""

    world = make_world(toolkits=[kit])
    agent = world.outside()
    world.ana.call(agent.id, 5, "my_salary", {})
    world.ana.call(agent.id, 2, "send_mail", {"to": "x@example.com"}, reason=SECRET)
    run = world.ana.get(agent.id)
    assert ["ninety" in all_that(world, user, run) for user in ("ana", "ivy", "lee")] == [True, True, False]

    world.set_policy(POLICY + "p, ana, read, my_salary, *, true, deny\n")
    assert world.ana.call(agent.id, 5, "my_salary", {}).error.code == "revoked"


def test_erasing_a_personal_read_opens_no_later_answer_of_its_thread(make_world):
    kit = Toolkit()

    @kit.read
    def my_inbox(ctx: Context) -> str:
        return f"From joy@x.com to {ctx.user}: {SECRET}"

    world = make_world(toolkits=[kit])
    read = world.play(call("my_inbox"), "One mail.", thread="mail")
    later = world.play(SECRET, thread="mail")

    assert [each.run for each in world.oda.audit_erase("Asked", subjects=["joy@x.com"]).erased] == [read.id]

    assert ["ninety" in all_that(world, user, later) for user in ("ana", "ivy", "lee")] == [True, True, False]
    assert world.lee.get(later.id).task == later.task


def test_a_denied_write_shows_nothing_of_its_record(world):
    world.receiver.customers["2"]["status"] = "s3cret"
    run = world.play(call("set_status", customer_id="2", status="won"), "Done.")
    assert ["s3cret" in all_that(world, user, run) for user in ("ana", "lee", "ivy")] == [False, False, True]


def test_an_owner_is_told_only_of_their_own_tools_writes(make_world):
    world = make_world("[budget]\nturns = 1", open_ticket={"owner": "zed"})
    world.play([call("set_status", customer_id="1", status="won"), call("open_ticket", title="x")])

    (told,) = (note.text for note in world.zed.notifications() if note.kind == "run_handed_off")
    assert ("open_ticket" in told, "customer/1" in told) == (True, False)


def test_what_if_lists_only_the_writes_that_the_caller_may_see(world):
    world.outside().write("add_note", text="x")
    admin, auditor = (
        each.simulate(without("p, role:sales, use,     add_note")) for each in (world.oda, world.ivy)
    )
    assert (admin.changes, admin.differences, len(auditor.differences)) == (auditor.changes, [], 1)
    probe = world.oda.simulate(POLICY + "p, *, use, add_note, *, args.text == 'x', deny")
    assert (probe.changes, probe.left_out) == ({}, 1)
