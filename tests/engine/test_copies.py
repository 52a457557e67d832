"""What a worker keeps of a run in memory never stands in for a newer or a truer record."""

from datetime import UTC, datetime

import pytest

from blastwall.ledger import runs
from blastwall.ledger.book import Book
from blastwall.ledger.ledger import Ledger
from blastwall.ledger.situation import situation
from blastwall.testing import call

MAIL = call("send_mail", to="dana@example.com")


def change(ledger, run, work):
    return ledger.transact_blocking(lambda tx: work(Book.lock(tx, run.id), runs.action_at(tx, run.id, 1)))


def seen(ledger, run):
    def look(tx):
        situation(tx, run.id)
        action = runs.action_at(tx, run.id, 1)
        return action, runs.proposal_of(tx, action).args

    return ledger.transact_blocking(look)


@pytest.fixture
def run(world):
    run = world.play(MAIL, "Sent.")
    world.rig.stop_worker()
    return run


@pytest.fixture
def ledger(world, run):
    ledger = Ledger(world.rig._api.engine.ledger.database)
    with ledger.keeping(run.id):
        seen(ledger, run)
        yield ledger


def test_the_copy_is_used_until_another_process_changes_the_run_even_with_no_event(world, run, ledger):
    world.sql("UPDATE actions SET setbacks = 7")  # Behind the book's back, as the product never does.
    assert seen(ledger, run)[0].setbacks == 0
    change(Ledger(ledger.database), run, lambda book, action: book.update_action(action, attempts=3))
    action, _ = seen(ledger, run)
    assert (action.setbacks, action.attempts) == (7, 3)


def test_what_was_rolled_back_is_not_kept(run, ledger):
    def fail(book, action):
        book.update_action(action, attempts=3)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        change(ledger, run, fail)
    assert seen(ledger, run)[0].attempts == 0


def test_changes_made_from_an_older_row_all_count(world, run, ledger):
    def twice(book, action):
        book.update_action(action, attempts=3)
        book.update_action(action, setbacks=2)

    change(ledger, run, twice)
    action, _ = seen(ledger, run)
    assert (
        [(action.attempts, action.setbacks)]
        == world.sql("SELECT attempts, setbacks FROM actions")
        == [(3, 2)]
    )


def test_erased_content_is_gone_from_memory_too(world, run, ledger):
    world.rig.start_worker()
    world.lee.reject(run.actions[0])
    world.ended(run)
    assert seen(ledger, run)[1]["to"] == "dana@example.com"
    world.oda.audit_erase("Past retention", before=datetime.now(UTC))
    assert seen(ledger, run)[1] == {}


async def test_only_the_step_right_after_a_change_begins_from_memory(world, run, ledger):
    def tokens(tx):
        return situation(tx, run.id).run.tokens

    await ledger.change(run.id, lambda book: book.set(tokens=5))
    world.sql("UPDATE runs SET tokens = 7")
    assert [await ledger.resume(run.id, tokens) for _ in range(2)] == [5, 7]


async def test_a_step_that_needs_more_than_the_copy_asks_the_database(run, ledger):
    await ledger.change(run.id, lambda book: book.set(tokens=5))
    assert await ledger.resume(run.id, lambda tx: runs.tally(tx, run.id, "write_awaiting", "tool")) == {
        "send_mail": 1
    }


async def test_a_commit_that_is_heard_of_late_does_not_bring_an_older_copy_back(run, ledger):
    def attempts(number):
        def work(tx):
            Book.lock(tx, run.id).update_action(runs.action_at(tx, run.id, 1), attempts=number)
            return tx

        return work

    def look(tx):
        situation(tx, run.id)
        return runs.action_at(tx, run.id, 1).attempts

    older = await ledger.transact(attempts(1))
    await ledger.transact(attempts(2))
    ledger._committed(None, older)
    assert await ledger.resume(run.id, look) == 2
