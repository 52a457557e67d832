"""What release 0.1.0 stored opens whole, and goes on working. `make_store.py` made it, with that release.

The tests use only the commands, the API and `blastwall.testing`. Each test has records of its own.
"""

import asyncio
import copy
import json
import tarfile
from contextlib import ExitStack, suppress
from itertools import takewhile

import psycopg
import pytest
from temporalio.client import Client as Temporal

from blastwall import BlastwallError, Client
from blastwall.testing import LocalStack
from tests.upgrade.deployment import MAIL, STORE, TRACKER_TOKEN, deployed, ended, until, write

OPEN_RUNS = ("waiting", "asking", "external")


class Upgraded:
    def __init__(self, here, cleanup):
        self.here = here
        self.stored = json.loads((here.folder / "answers.json").read_text())
        tokens = self.stored["tokens"]
        self.ana, self.ben, self.lee, self.ida, self.oli, self.agent = (
            cleanup.enter_context(Client(here.url, tokens[user]))
            for user in ("ana", "ben", "lee", "ida", "oli", "agent")
        )
        # Asked before any test has changed something.
        self.tools = {tool["name"]: tool for tool in here.get(tokens["oli"], "/tools")["body"]["items"]}
        self.answers = {
            user: {path: here.get(tokens[user], path) for path in paths}
            for user, paths in self.stored["answers"].items()
        }

    def stored_run(self, name):
        return self.stored["answers"]["ana"][f"/runs/{self.ana.get(name).id}"]["body"]

    def only_action(self, run):
        (action,) = self.ana.get(run).actions
        return action

    def undo(self, run, **options):
        (item,) = ended(self.ana, self.ana.undo(run=run, **options).id).undo
        return item.outcome

    def write(self, tool, **args):
        """As ana, and approved if the tool is under supervision by now."""
        action = write(self.ana, tool, **args)
        if action.state == "awaiting":
            self.lee.approve(action)
        until(lambda: self.ana.action(action.id).state == "applied")
        return action


def differences(old, new, growing=(), place=""):
    """Where an old value is gone or has changed. An object may gain fields, and a `growing` list items."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], growing, f"{place} {key}")
            else:
                yield f"{place} {key} is gone"
    elif isinstance(old, list) and isinstance(new, list):
        if len(new) < len(old) or (len(new) > len(old) and not place.endswith(growing)):
            yield f"{place} had {len(old)} items, and has {len(new)}"
        for index, pair in enumerate(zip(old, new, strict=False)):
            yield from differences(*pair, growing, f"{place} {index}")
    elif (type(old), old) != (type(new), new):
        yield f"{place} was {old!r}, and is {new!r}"


def unpacked(folder, stop_at=None):
    """The archive ends with the secret key, Temporal's database and the index, in that order."""
    with tarfile.open(STORE) as archive:
        archive.extractall(folder, takewhile(lambda member: member.name != stop_at, archive), filter="data")
    return deployed(folder)


@pytest.fixture(
    scope="module", params=[None, ".blastwall/temporal/temporal.db"], ids=["whole", "no-workflows-or-index"]
)
def store(request, tmp_path_factory):
    with unpacked(tmp_path_factory.mktemp("upgraded"), stop_at=request.param) as here, ExitStack() as cleanup:
        with (
            LocalStack(here.state, temporal=False) as servers,
            psycopg.connect(servers.database_url) as ledger,
        ):
            ledger.execute((here.folder / "ledger.sql").read_bytes())
        cleanup.enter_context(here.up())
        yield Upgraded(here, cleanup)


def test_the_api_answers_as_it_did(store):
    traces = tuple(f"/runs/{store.stored_run(run)['id']}/trace body items" for run in OPEN_RUNS)
    # A thread that has only files is listed now, and its order among the others is by time.
    answers = copy.deepcopy(store.answers)
    listed = {thread["id"] for thread in store.stored["answers"]["ana"]["/threads"]["body"]["items"]}
    threads = answers["ana"]["/threads"]["body"]["items"]
    threads.sort(key=lambda thread: thread["id"] not in listed)
    assert list(differences(store.stored["answers"], answers, growing=(*traces, "/threads body items"))) == []


def test_tools_keep_their_standing_and_their_halt(store):
    assert list(differences(store.stored["standing"], store.tools)) == []
    assert write(store.ana, "supervised_note", order_id="C3", text="Wait").state == "awaiting"
    for tool in ("promoted_note", "halted_note"):
        write(store.ana, tool, order_id="C1", text=tool)
    assert store.here.effects("note", "C1") == ["promoted_note"]


def test_an_old_approval_is_among_its_writes_approvers(store):
    assert [action.approvers for action in store.ana.get("deleted").actions] == [["lee"]]


def test_old_writes_have_an_account(store):
    def told(run):
        return [
            (entry.kind, entry.by)
            for entry in store.ida.get(store.ana.get(run).id, accounts=True).actions[0].account
        ]

    assert told("deleted") == [("requested", "ana"), ("asked", None), ("approved", "lee"), ("applied", None)]
    assert [kind for kind, _ in told("undone")] == ["requested", "applied", "undone"]


def test_a_waiting_write_is_approved_as_it_was_shown_and_its_run_goes_on(store):
    (shown,) = store.stored_run("waiting")["actions"]
    store.lee.approve(store.lee.action(shown["id"]).model_copy(update={"digest": shown["digest"]}))
    run = ended(store.ana, "waiting")
    assert (run.status, run.answer, run.turns) == ("completed", "Mailed.", 3)
    assert store.here.effects("mail", MAIL["to"]) == [MAIL["body"]]
    (request,) = (asked for asked in store.here.model.requests if run.task in str(asked["messages"][1]))
    read, sent = (message["content"] for message in request["messages"] if message["role"] == "tool")
    assert json.loads(read) == {"id": "A7", "email": MAIL["to"], "status": "new"}
    assert MAIL["to"] in sent


def test_an_outside_agent_goes_on_with_its_token_and_its_run(store):
    def repeat():
        return store.agent.call("external", 1, "supervised_note", {"order_id": "B1", "text": "Fragile"})

    store.lee.approve(repeat().action)
    until(lambda: repeat().action.state == "applied")
    assert store.agent.call("external", 2, "find_order", {"order_id": "A7"}).result["status"] == "new"
    store.agent.finish("external", "Noted.")
    assert ended(store.agent, "external").status == "completed"
    assert store.here.effects("note", "B1") == ["Fragile"]


def test_a_waiting_question_is_answered(store):
    store.ana.answer("asking", "The one from Muñoz")
    run = ended(store.ana, "asking")
    assert run.status == "completed"
    assert "The one from Muñoz" in run.answer


@pytest.mark.parametrize(
    ("order", "paid", "left"), [("A7", ["40.00", "20.50"], "39.50"), ("Z9", ["90"], "10")]
)
def test_totals_go_on_counting_also_of_an_erased_run(store, order, paid, left):
    assert write(store.ben, "refund", order_id=order, amount=left).state == "applied"
    assert write(store.ben, "refund", order_id=order, amount="0.01").state == "awaiting"
    assert store.here.effects("refund", order) == [*paid, left]


def test_an_old_write_is_undone(store):
    assert store.undo("applied") == "undone"
    assert store.here.effects("status", "B1") == ["packed", "new"]


def test_an_undone_write_is_not_undone_again(store):
    store.here.sql("UPDATE orders SET status = 'packed' WHERE id = 'B2'")
    with suppress(BlastwallError):  # It may say at once that nothing is left.
        ended(store.ana, store.ana.undo(run="undone").id)
    assert store.here.effects("status", "B2") == ["packed", "new"]


def test_old_and_new_writes_share_a_records_history(store):
    old, new = store.only_action("overtaken"), store.write("set_status", order_id="B4", status="sent")
    assert {change.action.id for change in store.ida.history("order/B4")} == {old.id, new.id}
    assert store.undo("overtaken") == "conflict"
    undo = ended(store.ana, store.ana.undo(target="order/B4").id)
    assert [(item.action, item.outcome) for item in undo.undo] == [(new.id, "undone"), (old.id, "undone")]
    assert store.here.effects("status", "B4") == ["packed", "sent", "packed", "new"]


def test_a_conflict_is_forced(store):
    assert store.undo("conflict", force=True) == "undone"
    assert store.here.effects("status", "B3") == ["packed", "new"]


def test_a_connectors_old_writes_are_undone(store):
    assert [store.undo(run) for run in ("inserted", "updated", "deleted")] == ["undone"] * 3
    assert store.here.sql("SELECT * FROM customers ORDER BY id") == [
        (1, "Café Müller", 10.5, "2030-01-31"),
        (2, "Muñoz", 0.25, None),
        (3, "Globex", 7, None),
    ]


def test_an_unknown_write_is_resolved_and_its_run_continued_without_sending_it_again(store):
    assert store.lee.resolve(store.only_action("unknown"), "applied").state == "applied"
    run = ended(store.ana, store.ana.continue_run("unknown").id)
    assert (run.status, run.continues) == ("completed", store.stored_run("unknown")["id"])
    assert store.here.effects("mail", "silent@example.com") == ["Hello"]


def test_a_repeated_start_or_delivery_gives_the_old_run(store):
    assert store.ana.start("Refund order A7.", id="refunded").status == "completed"
    (old,) = (
        run for run in store.stored["answers"]["ida"]["/runs"]["body"]["items"] if run["user"] == "desk-bot"
    )
    again = store.here.deliver_ticket()
    assert (again["outcome"], again["run"]) == ("repeat", old["id"])


async def test_the_schedule_still_starts_runs(store):
    address = json.loads((store.here.state / "endpoints.json").read_text())["temporal_address"]
    temporal = await Temporal.connect(address)
    while not (schedules := [schedule async for schedule in await temporal.list_schedules()]):  # noqa: ASYNC110
        await asyncio.sleep(0.1)  # Temporal lists a new one a little later.
    (schedule,) = schedules
    await temporal.get_schedule_handle(schedule.id).trigger()
    (run,) = until(lambda: [run for run in store.ida.runs(user="desk-bot") if run.task == "Take stock."])
    assert ended(store.ida, run.id).answer == "Counted."


def check_credential(store):
    assert write(store.ana, "track", order_id="C2", text="Late").state == "applied"
    assert store.here.effects("tracked", "C2") == [TRACKER_TOKEN]


def check_documents(store):
    def found(client, query, **options):
        return [passage.document for passage in client.search(query, **options).items]

    assert until(lambda: found(store.ana, "Globex liability"))[0] == "globex.md"
    assert set(found(store.ben, "Globex liability")) == {"handbook.md"}
    assert found(store.ana, "teapot straw", thread="packing")[0] == "packing.md"
    # No document has this word, so only the stored vectors can find anything. None was made anew.
    assert set(found(store.ben, "zzyzx")) == {"handbook.md"}
    assert not [text for text in store.here.embedded if "kettle" in text]
    assert store.ana.run("total spend of suppliers", planner="rules").value == 1575.75
    for citation in store.ana.get("cited").citations:
        opened = store.ana.passage(citation.id, run="cited")
        assert citation.quote in opened.items[0].text
        assert opened.version.is_certain


def check_ledger(store):
    held = [json.loads(line) for line in (store.here.folder / "checkpoints.jsonl").read_text().splitlines()]
    store.ida.audit_seal()
    verified = store.ida.audit_verify(keys=[(store.here.folder / "audit.pub").read_text()], checkpoints=held)
    assert (verified.flaws, verified.ok, verified.matched) == ([], True, len(held))
    assert verified.erased


def test_a_stored_credential_opens(store):
    check_credential(store)


def test_documents_are_found_by_their_readers_and_cited(store):
    check_documents(store)


def test_the_ledger_verifies_against_the_old_checkpoints(store):
    check_ledger(store)
    assert store.ida.audit_controls().breaches == []


@pytest.mark.server
def test_a_backup_restores(tmp_path):
    with unpacked(tmp_path, stop_at=".blastwall/secret.key") as here, ExitStack() as cleanup:
        here.command("restore", "backup.zip", "--yes")
        cleanup.enter_context(here.up())
        store = Upgraded(here, cleanup)
        old = store.stored["answers"]["ida"]
        unfinished = tuple(f"/runs/{store.stored_run(run)['id']}" for run in (*OPEN_RUNS, "unknown"))
        closed = {
            path: old[path] for path in old if path.startswith("/runs/") and not path.startswith(unfinished)
        }
        assert list(differences(closed, store.answers["ida"])) == []
        assert {store.ana.get(run).status for run in OPEN_RUNS} == {"handed_off"}
        assert store.only_action("waiting").state == "unknown"
        store.oli.resume()
        check_credential(store)
        check_documents(store)
        check_ledger(store)
        assert here.effects("mail", MAIL["to"]) == []


@pytest.mark.parametrize("export", ["export.jsonl", "export.csv"])
@pytest.mark.server
def test_an_export_verifies(tmp_path, export):
    with unpacked(tmp_path, stop_at=".blastwall/secret.key") as here:
        held = ("--key", "audit.pub", "--checkpoint", "checkpoints.jsonl")
        verified = json.loads(here.command("audit", "verify", export, *held, "--json"))
    assert verified["ok"]
    assert verified["matched"] == verified["checkpoints"] > 1


def test_the_comparison_allows_new_fields_and_nothing_else():
    old = {"items": [{"amount": "1", "done": True}]}
    assert list(differences(old, {"items": [{"amount": "1", "done": True, "system": "shop"}]})) == []
    for items in (
        [],
        old["items"] * 2,
        [{"amount": "1"}],
        [{"amount": 1, "done": True}],
        [{"amount": "1", "done": 1}],
    ):
        assert list(differences(old, {"items": items}))
