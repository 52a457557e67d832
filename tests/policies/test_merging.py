import random

import pytest

from blastwall.domain.findings import Finding
from blastwall.policies.merging import original_values, split_fields


@pytest.mark.parametrize(
    ("now", "touched", "restore", "keep"),
    [
        ({"a": 1, "b": 1}, [], ["a", "b"], []),
        ({"a": 9, "b": 1}, [], ["b"], ["a"]),
        ({"a": 0, "b": 1}, [], ["b"], []),
        ({"a": 1, "b": 1}, ["a"], ["b"], ["a"]),
        ({"a": True, "b": False}, [], [], ["a", "b"]),
        ({"a": 1.0, "b": -1}, [], ["a"], []),
        ({"b": 1}, [], ["b"], ["a"]),
    ],
)
def test_a_field_goes_back_only_if_nobody_has_touched_it(now, touched, restore, keep):
    split = split_fields({"a": 0, "b": 0}, {"a": 1, "b": 1}, now, touched, {"a": 0, "b": -1})

    assert (split.restore, split.keep) == (restore, keep)


def test_the_original_value_is_found_through_older_writes_but_not_through_an_edit():
    older = [({"a": 1, "b": 5}, {"a": 2, "b": 6}), ({"a": 0, "b": 4}, {"a": 1, "b": 7})]

    assert original_values({"a": 2, "b": 7, "c": 3}, older) == {"a": 0, "b": 7, "c": 3}


def test_merging_every_write_newest_first_leaves_just_the_edits():
    dice = random.Random(16)
    for _ in range(300):
        record, writes = dict.fromkeys("abc", "old"), []
        wanted = dict(record)
        for step in range(dice.randint(1, 7)):
            change = dict.fromkeys(dice.sample("abc", dice.randint(1, 3)), f"value {step}")
            if dice.random() < 0.3:
                wanted |= change
            else:
                writes.insert(0, ({name: record[name] for name in change}, change))
            record |= change
        for index, (before, written) in enumerate(writes):
            original = original_values(before, writes[index + 1 :])
            record |= {
                name: before[name] for name in split_fields(before, written, record, (), original).restore
            }
        assert record == wanted


def test_a_finding_is_within_a_preview_only_if_it_overwrites_nothing_more():
    shown = Finding(found={"a": 9}, over=["act_1"])

    assert Finding(found={}).is_within(shown)
    others = [{"found": {"a": 8}}, {"found": {"b": 9}}, {}, {"found": {}, "over": ["act_2"]}]
    others += [{"found": {}, "gone": True}, {"found": {"a": 9}, "restore": ["b"]}]
    assert not [other for other in others if Finding(**other).is_within(shown)]
