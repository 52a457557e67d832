"""The results of several seeds add up, and only if they are of the same code."""

import pytest

from benchmarks.campaign import results
from benchmarks.campaign.campaign import Plan


def plan(seed, writes=100):
    return Plan(seed=seed, writes=writes, faults=3)


def summary(seed, duplicates=(), **changes):
    return results.Summary(
        commit="abc",
        seed=seed,
        asked=results.asked_of(plan(seed)),
        is_whole=True,
        seconds=10,
        latest_landing=seed,
        counts={"Writes landed": {"keyed": 100, f"only{seed}": 1}, "Events verified": {"": 7}},
        violations={"duplicate": list(duplicates)},
    ).model_copy(update=changes)


def test_saved_seeds_add_up_to_one_report(tmp_path):
    for each in (summary(10, ["a landed 2 times"]), summary(2, is_whole=False)):
        results.save(tmp_path, each)
    assert list(results.report(results.load(tmp_path))) == [
        "Commit: abc",
        "Seed 2: --writes 100 --faults 3 --at-once 16, in 10 s, ended early",
        "Seed 10: --writes 100 --faults 3 --at-once 16, in 10 s",
        "Seconds: 20",
        "Latest landing: 10.0 s after its call",
        "Writes landed: 202 (keyed 200, only10 1, only2 1)",
        "Events verified: 14",
        "duplicate: 1\n  seed 10: a landed 2 times",
    ]
    with pytest.raises(results.CannotAdd, match="abc and def"):
        list(results.report([summary(1), summary(2, commit="def")]))


def test_going_on_skips_what_is_done_and_never_replaces_a_violation():
    saved = [summary(1), summary(2, is_whole=False), summary(3, ["twice"], is_whole=False)]
    assert [results.is_done(saved, "abc", plan(seed)) for seed in (1, 2, 3, 4)] == [True, False, True, False]
    with pytest.raises(results.CannotAdd, match="different code"):
        results.is_done(saved, "def", plan(4))
    with pytest.raises(results.CannotAdd, match="seed 1 was run with --writes 100"):
        results.is_done(saved, "abc", plan(1, writes=200))
