"""A person resolves a write as failed, it is tried again, and then the receiver says that it was done."""

import httpx
import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from sqlalchemy import NullPool, create_engine, make_url

from blastwall import Refused
from blastwall.infra.migrations.versions import r0021_earlier_tries
from blastwall.testing import call
from blastwall_client.errors import Stale
from tests.engine.test_delivery import NEITHER
from tests.engine.test_endings import told
from tests.world import codes

PUBLIC = {"title": "public"}  # Such a ticket waits for approval.
TICKET = call("open_ticket", **PUBLIC)


@pytest.fixture
def world(make_world):
    return make_world(open_ticket=NEITHER | {"timeout": 0.3})


def given_up(world, action):
    """Its request hangs in the receiver until the hold is released."""
    late = world.receiver.hold("open_ticket.apply")
    world.lee.approve(action)
    world.reaches(action, "unknown")
    world.sql("UPDATE actions SET lands_by = NULL")
    world.max.resolve(action, "failed")
    return late


def refused(world, action):
    world.receiver.fault("open_ticket.apply", Refused("No."))
    world.lee.approve(action)
    return world.reaches(action, "failed")


def by_a_person(world):
    (first,) = world.play(TICKET, "Done.").actions
    late = given_up(world, first)
    return first, late, world.ana.propose_again(first).actions[0]


def by_a_person_twice(world):
    first, late, second = by_a_person(world)
    return first, late, world.ana.propose_again(refused(world, second)).actions[0]


def by_a_continued_run(world):
    run = world.play(TICKET, "Done.")
    late = given_up(world, run.actions[0])
    world.model.script(world.ended(run).task, TICKET, "Done.")
    return run.actions[0], late, world.wait(world.ana.continue_run(run.id)).actions[0]


def by_the_agent_after_a_person(world):
    agent = world.outside()
    (first,) = world.ana.propose_again(refused(world, agent.write("open_ticket", **PUBLIC))).actions
    late = given_up(world, first)
    return first, late, agent.write("open_ticket", **PUBLIC)


tried_again = pytest.mark.parametrize(
    "tries", [by_a_person, by_a_person_twice, by_a_continued_run, by_the_agent_after_a_person]
)


@tried_again
def test_a_late_answer_stops_a_new_try_that_has_not_left(world, tries):
    first, late, new = tries(world)
    late.release()
    world.reaches(first, "applied")

    world.lee.approve(new)

    dropped = world.reaches(new, "cancelled")
    assert (codes(dropped), len(world.receiver.tickets)) == (["done_after_all"], 1)
    assert (dropped.needs_attention, world.ana.action(new.id).follow_ups) == (False, [])
    with pytest.raises(Stale, match="earlier try"):
        world.ana.propose_again(new)


@tried_again
def test_a_late_answer_takes_a_new_try_that_failed_off_the_list(world, tries):
    first, late, new = tries(world)
    assert refused(world, new).needs_attention
    late.release()
    world.reaches(first, "applied")
    assert world.ana.attention().actions == []


def test_an_agent_whose_own_try_failed_gets_the_outcome_of_the_one_that_was_done(world):
    agent = world.outside()
    (first,) = world.ana.propose_again(refused(world, agent.write("open_ticket", **PUBLIC))).actions
    late = given_up(world, first)
    refused(world, agent.write("open_ticket", **PUBLIC))
    late.release()
    world.reaches(first, "applied")
    assert agent.write("open_ticket", **PUBLIC).id == first.id


@tried_again
@pytest.mark.parametrize("answer_comes", ["after the new try", "during the new try"])
def test_a_write_that_was_done_twice_needs_attention(world, tries, answer_comes):
    first, late, second = tries(world)
    slow = world.receiver.hold("open_ticket.apply") if answer_comes == "during the new try" else None
    world.lee.approve(second)
    world.reaches(second, "unknown" if slow else "applied")
    late.release()
    last = world.reaches(first, "applied")
    if slow:
        slow.release()
        last = world.reaches(second, "applied")

    assert (len(world.receiver.tickets), codes(last), last.needs_attention) == (2, ["duplicate"], True)
    assert [(each.id, each.follow_ups) for each in world.ana.attention().actions] == [(last.id, ["dismiss"])]
    for person in (world.ana, world.oda):
        assert [note.is_open for note in told(person, "write_duplicated")] == [True]
    page = httpx.get(
        f"{world.rig.url}/attention", headers={"Authorization": f"Bearer {world.rig.token('ana')}"}
    )
    assert ("Done twice" in page.text, "Not done" in page.text) == (True, False)
    assert world.ana.dismiss(last).account[-1].kind == "dismissed"
    assert world.ana.attention().actions == []


def test_a_ledger_from_before_tries_were_named_gets_them_in_its_migration(world):
    first = refused(world, world.play(TICKET, "Done.").actions[0])
    second = refused(world, world.ana.propose_again(first).actions[0])
    world.ana.propose_again(second)
    world.rig.stop_worker()
    url = make_url(world.rig.database_url).set(drivername="postgresql+psycopg")
    with create_engine(url, poolclass=NullPool).connect() as connection:  # It is rolled back.
        connection.exec_driver_sql("ALTER TABLE actions DROP COLUMN earlier_tries")
        with Operations.context(MigrationContext.configure(connection)):
            r0021_earlier_tries.upgrade()
        found = connection.exec_driver_sql("SELECT earlier_tries FROM actions ORDER BY created_at").scalars()
        assert [ids and sorted(ids) for ids in found] == [None, [first.id], [first.id, second.id]]
