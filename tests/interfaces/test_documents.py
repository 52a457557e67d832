"""Documents through the whole product: ingest runs, rights, threads, and acting on an answer."""

import json

import pytest

from blastwall import Context, Toolkit
from blastwall.testing import call
from blastwall_client.errors import Forbidden, InvalidInput
from tests.world import POLICY, eventually, states, without

SECRET = "The merger with Umbrella closes in March."


@pytest.fixture
def shelf(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "leave.md").write_text("# Leave\n\nEmployees get 28 days of holiday.")
    (tmp_path / "old" / "travel.txt").write_text("Trains are booked in second class.")
    return tmp_path


def ingest(world, folder, name, text, **options):
    (folder / name).write_text(text)
    run = world.oda.wait(world.oda.ingest({name: folder / name}, **options).id)
    assert set(run.value) <= {"added", "replaced"}, world.oda.trace(run.id)


def found(client, query, **options):
    return [passage.document for passage in client.search(query, **options).items]


def offered(world):
    return {tool["function"]["name"] for tool in world.model.requests[-1]["tools"]}


def test_a_folder_is_ingested_updated_and_removed(world, as_user, shelf):
    (shelf / "broken.pdf").write_bytes(b"%PDF-1.7 and no more")
    (shelf / "leave.md").write_text("# Leave\n\nEmployees get 28 days of holiday. ![A calendar](days.png)")
    (shelf / "locked.docx").write_bytes(b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"))
    said = as_user("oda", "ingest", str(shelf))
    assert "failed broken.pdf: " in said
    assert "password" in said.partition("failed locked.docx: ")[2]
    assert "added leave.md 1 picture was left out" in said
    assert "2 added, 2 failed" in said
    (shelf / "locked.docx").unlink()
    (hit,) = as_user("ana", "search", "holidays", "--json")["items"]
    assert (hit["document"], "28 days" in hit["text"], hit["score"] > 0) == ("leave.md", True, True)

    (shelf / "broken.pdf").unlink()
    (shelf / "leave.md").write_text("# Leave\n\nEmployees get 30 days of holiday.")
    assert as_user("oda", "ingest", str(shelf), "--json")["counts"] == {"replaced": 1, "unchanged": 1}
    assert "30 days" in as_user("ana", "search", "holiday")
    for unasked in (["old/travel.txt"], ["--collection", "documents"]):
        assert "--yes" in as_user("oda", "ingest", "--remove", *unasked, status=1)
    assert "1 removed" in as_user("oda", "ingest", "old/travel.txt", "--remove", "--yes")
    assert "nothing of this name" in as_user("oda", "ingest", "old/travel.txt", "--remove", "-y", status=1)
    assert found(world.ana, "trains") == []
    assert "documents 1 document or" in as_user("oda", "collections", "--rebuild")
    as_user("oda", "ingest", "--remove", "--collection", "documents", "--yes")
    assert world.ana.collections() == []


def test_only_an_admin_changes_documents(world, shelf):
    files = {"leave.md": shelf / "leave.md"}
    for deed in (lambda: world.ana.ingest(files), lambda: world.ana.remove(None), world.ana.rebuild_index):
        with pytest.raises(Forbidden, match="admin"):
            deed()
    assert world.sql("SELECT * FROM staged_files") == []


def test_an_ingest_outlives_its_worker(make_world, tmp_path):
    world = make_world(worker=False)
    files = {f"{number}.txt": tmp_path / f"{number}.txt" for number in range(40)}
    for name, path in files.items():
        path.write_text(f"This is the file {name}")
    run = world.oda.ingest(files)
    world.rig.start_worker()
    eventually(lambda: world.sql("SELECT 1 FROM documents"))
    world.rig.stop_worker()
    world.rig.start_worker()
    assert sum(world.wait(run).value.values()) == 40
    assert sorted(event.data["name"] for event in world.events(run, "ingested")) == sorted(files)
    assert world.sql("SELECT count(*) FROM documents") == [(40,)]


def test_an_answer_becomes_one_confirmation_and_undoable_tickets(make_world, tmp_path):
    phrasings = ["open a ticket for {title}"]
    world = make_world(open_ticket={"batch_cap": 50, "phrasings": phrasings})
    rows = [
        {"name": f"deal {n}", "uncapped": n % 2 == 0, "expires": f"2021-{n + 1:02}-01"} for n in range(12)
    ]
    ingest(world, tmp_path, "t.jsonl", "\n".join(map(json.dumps, rows)), collection="contracts", table=True)
    task = "which uncapped contracts expire before September 2021? Open a ticket for each"
    run = world.ana.run(task, planner="rules")
    assert (states(run), world.receiver.tickets) == (["awaiting"] * 4, {})
    world.lee.approve_all(run.id, run.actions)
    run, names = world.ended(run), ["deal 0", "deal 2", "deal 4", "deal 6"]
    assert run.value == [cited.document for cited in run.citations] == names
    assert [ticket["title"] for ticket in world.receiver.tickets.values()] == names
    assert "deal 0" in world.ana.passage(run.citations[0].id).items[0].text
    world.undo(run=run.id)
    assert world.receiver.tickets == {}


def test_a_revoked_role_holds_at_once_in_a_waiting_run_and_in_its_thread(make_world, tmp_path):
    policy = POLICY + "g, ana, role:legal\n"
    world = make_world(policy=policy)
    ingest(world, tmp_path, "merger.txt", SECRET, readers=["role:legal"])
    ingest(world, tmp_path, "menu.txt", "Soup is served on Mondays.")
    assert (found(world.ana, "merger"), found(world.ben, "merger")) == (["merger.txt"], [])
    first = world.ana.run("When does the merger with Umbrella close?", planner="rules", thread="t")
    assert "March" in first.answer
    turns = call("search", query="merger"), call("send_mail", to="x@example.com"), *["Done."] * 3
    run = world.play(*turns, thread="t")
    assert "March" in json.dumps(world.model.requests[-1])

    world.set_policy(without("g, ana, role:legal", policy))
    asked = len(world.model.requests)
    world.lee.approve(run.actions[0])
    world.ended(run)
    assert world.model.requests[asked:]
    assert "March" not in json.dumps(world.model.requests[asked:])
    assert found(world.ana, "merger") == []


def test_an_upload_adds_its_tool_in_its_own_thread_alone(world):
    assert world.ana.upload("t", "merger.txt", SECRET.encode()).outcome == "added"
    assert found(world.ana, "merger", thread="t") == ["merger.txt"]
    assert found(world.ana, "merger") == found(world.ben, "merger", thread="t") == []
    for user, thread, has in (("ana", "t", True), ("ana", "other", False), ("ben", "t", False)):
        world.play(*["Hello."] * 3, user=user, thread=thread)
        assert ("search_uploads" in offered(world), "search" in offered(world)) == (has, False)


def test_an_agent_reads_its_own_collections_and_a_users_tool_keeps_its_name(make_world, tmp_path):
    kit = Toolkit()

    @kit.read
    def search(ctx: Context) -> str:
        return "mine"

    agents = '[agents.hr]\ncollections = ["hr"]\n[agents.bare]\ntools = ["add_note"]'
    world = make_world(agents, toolkits=[kit])
    for collection in ("hr", "legal"):
        ingest(world, tmp_path, f"{collection}.txt", "A rule about holidays.", collection=collection)
    assert world.outside().call("search").result == "mine"
    for agent, names in (("default", {"hr.txt", "legal.txt"}), ("hr", {"hr.txt"}), ("bare", set())):
        result = world.outside(agent=agent).call("blastwall_search", query="holidays").result
        assert {item["document"] for item in result["items"]} == names
    world.play("Hello.", agent="bare")
    assert offered(world) == {"add_note"}


def test_an_ingest_names_the_encoding_that_it_took_and_takes_another(world, as_user, tmp_path):
    path = tmp_path / "fees.csv"
    path.write_bytes("item,fee\nhosting,Ł200\n".encode("cp1250"))
    for collection, table in (("files", []), ("rows", ["--table"])):
        command = ["oda", "ingest", str(path), "--collection", collection, *table]
        assert "added fees.csv, read as cp1252" in as_user(*command)
        assert "replaced fees.csv, read as cp1250" in as_user(*command, "--encoding", "cp1250")
        assert "Ł200" in as_user("ana", "search", "hosting", "--collection", collection)
        assert "1 unchanged" in as_user(*command, "--encoding", "Windows-1250")
        assert "'klingon' is not known" in as_user(*command, "--encoding", "klingon", status=1)

    assert world.ana.upload("t", "fees.csv", path.read_bytes()).encoding == "cp1252"
    assert world.ana.upload("t", "fees.csv", path.read_bytes(), encoding="cp1250").encoding == "cp1250"
    assert not [item for item in world.ana.search("hosting", thread="t").items if "£" in item.text]


def test_ingesting_a_restricted_folder_again_publishes_nothing(world, as_user, shelf):
    command = ["oda", "ingest", str(shelf), "--collection", "hr"]
    as_user(*command, "--readers", "ana")
    assert "2 unchanged" in as_user(*command)
    (shelf / "merger.txt").write_text(SECRET)
    assert "'merger.txt' would be for everybody" in as_user(*command, status=1)
    as_user(*command, "--readers", "ana")
    assert (found(world.ana, "merger"), found(world.ben, "merger")) == (["merger.txt"], [])

    as_user("oda", "ingest", "merger.txt", "--collection", "hr", "--remove", "--yes")
    assert [SECRET.encode() in data for (data,) in world.sql("SELECT data FROM staged_files")] == [
        False,
        False,
    ]
    as_user("oda", "ingest", "--collection", "hr", "--remove", "--yes")
    assert world.sql("SELECT hash FROM staged_files") == []


def test_an_upload_just_past_the_limit_gets_its_message(world):
    with pytest.raises(InvalidInput, match="20,000,000"):
        world.ana.upload("thread", "big.txt", b"x" * 20_000_001)
