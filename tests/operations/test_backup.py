"""A backup is older than the world, and nothing that it has yet to do may be done again."""

import asyncio
import stat
import zipfile
from contextlib import contextmanager, suppress

import httpx
import pytest
from temporalio.client import Client
from temporalio.service import RPCError

from blastwall.local_stack import LocalStack
from blastwall.testing import Rig, ScriptedModel, call
from blastwall_client.errors import BlastwallError
from tests.operations.support import invoke
from tests.receiver import Receiver, toolkit_for
from tests.world import POLICY, World, check_chains, codes, states


@pytest.fixture
def project(servers, tmp_path, logs):
    """Starts Blastwall on the folder's own PostgreSQL, and on a Temporal that no restore touches."""
    receiver = Receiver()

    @contextmanager
    def up():
        with LocalStack(tmp_path / ".blastwall", temporal=False) as own:
            rig = Rig(tmp_path, servers, toolkit_for(receiver))
            rig.database_url = own.database_url
            with rig:
                try:
                    yield World(rig, receiver, model)
                finally:
                    receiver.release_all()
            check_chains(own.database_url)

    with ScriptedModel() as model:
        (tmp_path / "policy.csv").write_text(POLICY)
        (tmp_path / "blastwall.toml").write_text(
            f'[budget]\nseconds = 900\n[model]\nbase_url = "{model.base_url}"\nname = "scripted"\n'
            "[knowledge]\nembeddings = false\n"
        )
        yield up
    assert not [
        line for line in logs if line["event"] in ("step_failed", "request_failed", "background_job_failed")
    ]


def in_every_state(world):
    """Runs whose one write is proposed, awaiting, approved or being sent; and an undo at work."""
    receiver, runs = world.receiver, {}
    receiver.fault("set_status.preview", lambda work: work())
    second_gate = receiver.hold("set_status.preview")
    runs["proposed"] = world.start(call("set_status", customer_id="1", status="active"), "Done.")
    second_gate.reached()
    runs["awaiting"] = world.play(call("send_mail", to="a@example.com"), "Done.")
    runs["approved"] = world.play(call("open_ticket", title="public"), "Done.")
    second_gate = receiver.hold("open_ticket.preview")
    world.lee.approve(runs["approved"].actions[0])
    second_gate.reached()
    request = receiver.hold("open_ticket.apply")
    runs["sending"] = world.start(call("open_ticket", title="in flight"), "Done.")
    request.reached()
    assert [states(world.ana.get(run.id)) for run in runs.values()] == [[state] for state in runs]
    grown, request = world.play(call("grow", customer_id="3"), "Done."), receiver.hold("grow.undo")
    undo = world.ana.undo(run=grown.id)
    request.reached()
    return runs, grown, undo


def wake_and_see_out(world, *runs):
    """Once their workflows have ended, nothing is left that could send."""

    async def work():
        temporal = await Client.connect(world.rig.temporal_address)
        for run in runs:
            with suppress(RPCError):  # It has ended by itself.
                await temporal.get_workflow_handle(run.id).signal("wake")
            await temporal.get_workflow_handle(run.id).result()

    asyncio.run(work())


def test_after_a_restore_it_is_halted_and_no_old_write_goes_out_again(project, tmp_path):
    file, key = tmp_path / "backup.zip", tmp_path / ".blastwall" / "secret.key"
    with project() as world:
        runs, grown, undo = in_every_state(world)
        left_waiting = world.play(call("send_mail", to="b@example.com"), "Done.")
        invoke(tmp_path, "backup", file)
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        world.receiver.release_all()
        world.lee.approve(runs["awaiting"].actions[0])
        assert {world.ended(run).status for run in (*runs.values(), undo)} == {"completed"}
        later = world.play(call("send_mail", to="c@example.com"), "Done.")
        with pytest.raises(BlastwallError, match="already running"):
            invoke(tmp_path, "restore", file, "--yes")
        with pytest.raises(BlastwallError, match="exists already"):
            invoke(tmp_path, "backup", file)
    effects, old_key = list(world.receiver.effects), key.read_text()
    assert len(effects) == 6
    key.write_text("another key, of thirty-two characters")

    with zipfile.ZipFile(file) as good, zipfile.ZipFile(tmp_path / "cut.zip", "w") as cut:
        cut.writestr("manifest.json", good.read("manifest.json"))
        cut.writestr("database.dump", good.read("database.dump")[:-2000])
    with pytest.raises(BlastwallError, match="pg_restore"):
        invoke(tmp_path, "restore", "cut.zip", "--yes")

    with pytest.raises(BlastwallError, match="Add --yes"):
        invoke(tmp_path, "restore", file)
    assert not list(key.parent.glob("before-restore-*.zip"))
    told = invoke(tmp_path, "restore", file, "--yes").output
    assert "Open runs handed off: 6\nWrites now unknown: 5\nUndos now in doubt: 1" in told
    assert "warning" not in told
    assert key.read_text() == old_key
    with zipfile.ZipFile(next(key.parent.glob("before-restore-*.zip"))) as replaced:
        assert replaced.read("secret.key").startswith(b"another key")

    with project() as world:
        (denied,) = world.play(call("add_note", text="too early"), "Done.").actions
        assert (denied.state, codes(denied)) == ("denied", ["halted"])
        for person in (world.ana, world.lee, world.oda):
            kinds = [note.kind for note in person.notifications()]
            assert (kinds.count("restored"), "run_handed_off" in kinds) == (1, False)
        world.oda.resume()
        wake_and_see_out(world, left_waiting, later)
        for run in (*runs.values(), left_waiting):
            run = world.ana.get(run.id)
            assert (run.status, states(run), run.restored) == ("handed_off", ["unknown"], True)
            with pytest.raises(BlastwallError, match="continuing could repeat"):
                world.ana.continue_run(run.id)
            with pytest.raises(BlastwallError, match="unknown, not awaiting"):
                world.max.approve(run.actions[0])
        report = world.ivy.audit_controls()
        assert (report.breaches, report.undecided) == ([], 3)
        mail = world.ana.get(runs["awaiting"].id).actions[0]
        assert world.lee.resolve(mail, "applied").state == "applied"
        assert states(world.ana.get(grown.id)) == ["undo_failed"]
        world.undo(run=grown.id)
        assert states(world.ana.get(grown.id)) == ["undone"]
        world.play(call("add_note", text="new"), "Done.")
    assert world.receiver.effects == [*effects, ("add_note.apply", "new")]


def test_a_restore_lifts_nothing_that_was_forbidden_since_the_backup(project, tmp_path):
    with project() as world:
        kept, leaked = (invoke(tmp_path, "token", "ana").output.strip() for _ in range(2))
        invoke(tmp_path, "backup", "backup.zip")
        invoke(tmp_path, "token", "--revoke", leaked)
        world.oda.halt("send_mail")
        world.oda.demote("set_status")
        world.oda.audit_erase("She asked.", user="ana")
        (pseudonym,) = world.oda.audit_erase("Request 114", subjects=["dana@x.com"]).pseudonyms
        world.oda.audit_hold("Case 7", user="ana")
    said = invoke(tmp_path, "restore", "backup.zip", "--yes").output
    assert all(words in said for words in ("erase --user ana", "erase --subject", "Request 114", pseudonym))

    with project() as world:
        answers = [
            httpx.get(f"{world.rig.url}/v1/runs", headers={"Authorization": f"Bearer {token}"}).status_code
            for token in (kept, leaked)
        ]
        assert answers == [200, 401]
        assert [halt.tool for halt in world.oda.resume()] == ["send_mail"]
        assert [hold.user for hold in world.oda.audit_holds()] == ["ana"]
        assert world.outside().write("set_status", customer_id="1", status="won").state == "awaiting"


def test_quarantine_does_the_same_to_a_database_restored_by_other_means(make_world):
    world = make_world()
    waiting = world.play(call("send_mail", to="a@example.com"), "Done.")
    world.rig.stop_worker()
    world.lee.approve(waiting.actions[0])
    unstarted, dry = world.start(call("add_note", text="x")), world.start("Done.", dry_run=True)

    result = invoke(
        world.rig.folder,
        "quarantine",
        "--yes",
        "--revoke-tokens",
        BLASTWALL_DATABASE_URL=world.rig.database_url,
    )
    assert "Open runs handed off: 3\nWrites now unknown: 1" in result.stdout
    assert "Blastwall was running on this database" in result.stderr
    with pytest.raises(BlastwallError, match="revoked"):
        world.ana.runs()
    world.oda.resume()  # Her token is made now.
    world.rig.start_worker()
    wake_and_see_out(world, waiting, unstarted, dry)
    assert world.receiver.effects == []
    assert states(world.ivy.get(waiting.id)) == ["unknown"]


def test_a_hand_off_from_before_the_backup_cannot_be_continued(make_world):
    world = make_world("[budget]\nturns = 1")
    run = world.play(call("find_customers"), call("send_mail", to="a@example.com"), "Done.")
    assert (run.status, run.restored) == ("handed_off", False)

    with pytest.raises(BlastwallError, match="Add --yes"):
        invoke(world.rig.folder, "quarantine", BLASTWALL_DATABASE_URL=world.rig.database_url)
    assert not world.ivy.get(run.id).restored
    invoke(world.rig.folder, "quarantine", "--yes", BLASTWALL_DATABASE_URL=world.rig.database_url)

    with pytest.raises(BlastwallError, match="continuing could repeat"):
        world.ana.continue_run(run.id)


def test_what_is_no_backup_is_refused_before_anything_starts(tmp_path):
    (tmp_path / "blastwall.toml").write_text("")
    (tmp_path / "text.zip").write_text("not a zip")
    manifest = '{"format": %d, "release": "0", "taken_at": "2026-01-01T00:00:00Z", "key_mark": ""}'
    for name, form in (("later.zip", 2), ("damaged.zip", 1)):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("manifest.json", manifest % form)
            archive.writestr("database.dump", "whole")
    damaged = tmp_path / "damaged.zip"
    damaged.write_bytes(damaged.read_bytes().replace(b"whole", b"wh0le"))
    for name, cause in {
        "absent.zip": "cannot read absent.zip",
        "text.zip": "no backup of Blastwall",
        "later.zip": "not a backup that this release",
        "damaged.zip": "damaged.*CRC",
    }.items():
        with pytest.raises(BlastwallError, match=cause):
            invoke(tmp_path, "restore", name)
    with pytest.raises(BlastwallError, match="no local database"):
        invoke(tmp_path, "backup")
    with pytest.raises(BlastwallError, match="blastwall quarantine"):
        invoke(tmp_path, "restore", "text.zip", BLASTWALL_DATABASE_URL="postgresql://unused")
    assert not (tmp_path / ".blastwall" / "postgres").exists()
