"""Row rules and masks on the running product, judged by what the model, the ledger and other people get."""

import pytest

from blastwall import Context, Preview, Toolkit, Write
from blastwall.testing import call
from blastwall_client.errors import Forbidden
from tests.world import POLICY

OWN_ROWS = "p, role:sales, read, find_customers, *, owner != user, deny, You see your own customers\n"
NO_SIZE = "m, ana, find_customers, size, true\n"
LEADS = "p, role:leads, read, find_customers, *, size > 5, deny\n"


def test_rows_and_fields_reach_neither_the_model_nor_the_ledger(make_world):
    world = make_world(policy=POLICY + OWN_ROWS + NO_SIZE + "m, ana, find_customers, owner, true\n")
    world.receiver.customers["1"]["size"] = "7391 staff"
    run = world.play(call("find_customers"), "Done.")

    (told,) = world.told(run)
    assert all(text in told for text in ("Acme", "[masked]", "You see your own customers."))
    stored = b"".join(body for (body,) in world.sql("SELECT body FROM contents"))
    assert not any(secret in told or secret.encode() in stored for secret in ("Globex", "7391 staff"))
    assert not run.withheld

    agent = world.outside()
    found = agent.call("find_customers")
    assert ([row["id"] for row in found.result], found.left_out.code) == (["1", "3"], "left_out")
    assert agent.call("find_customers", name="size").error.code == "tool_forbidden"
    assert agent.call("set_status", customer_id="1", status="[masked]").error.code == "bad_arguments"
    assert world.ivy.replay(run.id).partings == []

    def explained(**row):
        verdict = world.ana.explain(tool="find_customers", attributes=row).verdict
        return verdict.decision, [check.name for check in verdict.checks if not check.passed]

    assert explained() == ("allow", ["rows", "mask", "mask"])
    assert explained(owner="ben") == ("deny", ["rows", "mask"])


def test_another_persons_run_shows_no_more_than_ones_own_rules_allow(make_world):
    world = make_world(policy=POLICY + LEADS)
    world.receiver.customers["2"]["size"] = 9
    mark = call("set_status", customer_id="1", status="active")
    narrow = world.play(call("find_customers", name="Acme"), mark, "Done.")
    broad = world.play(call("find_customers"), mark, "Globex is big.")

    assert [world.lee.wait(run.id, 0).withheld for run in (narrow, broad)] == [False, True]
    assert "Globex" not in str(world.lee.trace(broad.id))

    reads = world.ivy.simulate(POLICY + OWN_ROWS).reads
    assert (reads.count, reads.changes) == (2, {"open → filtered": 1})
    assert [each.run for each in reads.differences] == [broad.id]
    replayed = world.ivy.replay(broad.id, policy=POLICY + OWN_ROWS)
    assert [row["id"] for row in replayed.now.steps[0].result] == ["1", "3"]
    assert "answered then, answered in part now" in [each.what for each in replayed.partings]

    world.set_policy(POLICY + OWN_ROWS)
    assert [world.ana.wait(run.id, 0).withheld for run in (narrow, broad)] == [False, True]


def test_a_mask_covers_a_writes_preview_and_receipt_and_its_undo_still_works(make_world):
    kit, pay = Toolkit(), {"salary": "7391 EUR"}

    @kit.write(tier=1, owner="oda", on_misfire="Tell ops.")
    class Freeze(Write):
        def preview(self, ctx: Context):
            return Preview(target="person/1", before=dict(pay), after={"salary": "frozen"})

        def apply(self, ctx):
            receipt, pay["salary"] = {"old": dict(pay)}, "frozen"
            return receipt

        def current(self, ctx, receipt):
            return dict(pay)

        def undo(self, ctx, receipt):
            pay.update(receipt["old"])

    lines = "p, role:sales, use, freeze, *, true, allow\nm, ana, *, salary, true\nm, lee, *, salary, true\n"
    world = make_world(policy=POLICY + lines, toolkits=[kit])
    assert world.outside().call("freeze").result == {"old": {"salary": "[masked]"}}
    pay["salary"] = "7391 EUR"
    run = world.play(call("freeze"), "Done.")
    undone = world.undo(run=run.id)
    assert pay == {"salary": "7391 EUR"}
    assert run.actions[0].before == {"salary": "[masked]"}
    assert "7391 EUR" not in str(
        [world.told(run), run, undone, world.ana.trace(run.id), world.ana.trace(undone.id)]
    )
    assert "7391 EUR" in str(world.ivy.trace(run.id))
    with pytest.raises(Forbidden):
        world.ana.replay(run.id)

    world.oda.promote("freeze", reason="The undo was a trial.")
    bens = world.play(call("freeze"), "It was 7391 EUR.", user="ben")
    assert bens.answer == "It was 7391 EUR."
    assert "7391 EUR" not in str([world.lee.wait(bens.id, 0), world.lee.trace(bens.id)])


def test_the_rules_hold_for_documents_in_a_run_and_outside_it(make_world, tmp_path):
    lines = 'p, ana, read, *, *, document == "plans.md", deny\nm, ana, *, salary, true\n'
    world = make_world(policy=POLICY + lines)
    files = {
        "plans.md": "Ben leaves in May.",
        "desks.md": "Ben sits upstairs.",
        "pay.csv": "name,salary\nBen,7391\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    world.oda.wait(world.oda.ingest({name: tmp_path / name for name in files}, collection="staff").id)

    everything = {passage.document: passage.id for passage in world.ben.search("Ben").items}
    found = world.ana.search("Ben")
    assert (len(everything), [passage.document for passage in found.items]) == (3, ["desks.md"])
    assert "left out" in found.notes[0]
    with pytest.raises(Forbidden):
        world.ana.passage(everything["plans.md"])
    assert world.outside().call("query", collection="staff").error.code == "tool_forbidden"
    run = world.wait(world.ana.start("Where does Ben sit?", planner="rules"))
    assert "upstairs" in run.answer
    assert not any(
        secret in str(world.ana.trace(run.id)) for secret in ("in May", "Ben,7391", "salary: 7391")
    )


def test_a_digest_confirms_no_guess_at_a_masked_field_and_still_approves(make_world):
    world = make_world(policy=POLICY + "m, ana, send_mail, salary, true\nm, lee, send_mail, salary, true\n")
    run = world.play(call("send_mail", to="a@example.com"), "Sent.")
    ((plain,),) = world.sql("SELECT digest FROM actions")

    assert plain not in str([run, world.ana.trace(run.id)])
    assert world.ivy.get(run.id).actions[0].digest == plain
    world.lee.approve(run.actions[0])
    world.ended(run)
    assert [mail["to"] for mail in world.receiver.mails] == ["a@example.com"]
