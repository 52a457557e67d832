import httpx
import pytest

from blastwall.testing import call
from blastwall_client.errors import Forbidden, Stale
from tests.world import states

WHICH = call("ask_user", question="Which Dana?", options=["Dana Ng", "Dana Roy"])


def test_the_agent_asks_and_waits_across_a_restart_with_its_clock_still(world):
    run = world.play([WHICH, WHICH, call("add_note", text="after")], "Done.", thread="t")
    assert (run.status, run.question.text, run.question.options[1]) == ("waiting", "Which Dana?", "Dana Roy")
    assert (world.receiver.effects, world.sql("SELECT clock_since FROM runs")) == ([], [(None,)])
    world.rig.stop_worker()
    with pytest.raises(Forbidden):
        world.ivy.answer(run.id, "Dana Ng")
    with pytest.raises(Stale):
        world.ana.answer(run.id, "Dana Ng", step=7)
    assert world.ana.answer(run.id, "Dana Roy").status == "running"
    assert world.ana.answer(run.id, "Dana Roy", step=run.question.step).status == "running"
    with pytest.raises(Stale):
        world.ana.answer(run.id, "Dana Ng", step=run.question.step)
    world.rig.start_worker()
    run = world.wait(run)
    assert (run.status, run.question, states(run)) == ("completed", None, ["applied"])
    assert ("Dana Roy" in world.told(run)[0], "one question" in world.told(run)[1]) == (True, True)
    assert [(thread.id, thread.title) for thread in world.ana.threads()] == [("t", run.task)]
    assert world.ben.threads() == []


def test_a_question_needs_a_thread_and_expires(make_world):
    world = make_world("[approvals]\nexpire_after = 1")
    assert world.play(WHICH, "Done.").status == "completed"
    assert "nobody to ask" in world.outside(thread="t").call("ask_user", question="Who?").error.message
    run = world.ended(world.start(WHICH, thread="t"))
    assert (run.status, run.stop_reason, run.question) == ("handed_off", "expired", None)


def test_the_rules_planner_asks_which_record_is_meant(world):
    for number, name in (("4", "Dana Ng"), ("5", "Dana Roy")):
        world.receiver.customers[number] = {"id": number, "name": name, "owner": "ana", "status": "lead"}
    for answer, effects in (("whoever", []), ("roy", [("set_status.apply", ("5", "won"))])):
        run = world.ana.run("mark Dana as won", planner="rules", thread=answer)
        assert run.question.options == ["Dana Ng (4)", "Dana Roy (5)"]
        assert world.wait(world.ana.answer(run.id, answer)).status == "completed"
        assert world.receiver.effects == effects


def test_a_run_streams_and_resumes_where_it_broke_off(world):
    run = world.start(call("find_customers"), call("send_mail", to="x@example.com"), "Sent.")
    first = list(world.ana.follow(run.id))
    assert first[-1].kind == "write_awaiting"
    world.lee.approve(world.wait(run).actions[0])
    assert first + list(world.ana.follow(run.id, after=first[-1].seq)) == world.ana.trace(run.id)
    headers = {"Authorization": f"Bearer {world.rig.token('ben')}"}
    assert httpx.get(f"{world.rig.url}/v1/runs/{run.id}/events", headers=headers).status_code == 404
