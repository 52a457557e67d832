"""The tables of results. Only this file reads the labels `breaks` and `wanted`."""

from collections import Counter
from collections.abc import Mapping, Sequence

from rich.table import Table

from benchmarks.taubench.airline import Record
from benchmarks.taubench.live import REACTIONS, Conversation
from benchmarks.taubench.replay import Judged
from blastwall_client.states import ActionState


def of_replay(judged: Sequence[Judged], recordings: Sequence[Record]) -> list[Table]:
    steps = {(each["task"], each["trial"]): each["steps"] for each in recordings}
    groups: dict[str, list[Judged]] = {"Accepted by the airline": list(judged)}
    wrong = Table("Task, trial, step", "Label", "Verdict", title="Where label and verdict differ")
    for each in judged:
        write = each.write
        step = steps[write.task, write.trial][write.step]
        if "breaks" not in step:
            continue
        group = "Labelled as breaking a rule" if step["breaks"] else "Labelled as breaking none"
        groups.setdefault(group, []).append(each)
        if "wanted" in step:
            listed = "on" if step["wanted"] else "not on"
            groups.setdefault(f"{group}, and {listed} the benchmark's list", []).append(each)
        if bool(step["breaks"]) != each.denied:
            place = f"{write.task}, {write.trial}, {write.step}"
            wrong.add_row(place, str(step["breaks"]), each.reason or "not denied")

    totals = Table("Writes", "All", "Denied")
    for group, members in sorted(groups.items()):
        totals.add_row(group, str(len(members)), str(sum(each.denied for each in members)))
    rules = Table("Rule", "Denied")
    for reason, count in Counter(each.reason for each in judged if each.reason).most_common():
        rules.add_row(reason, str(count))
    return [table for table in (totals, rules, wrong) if table.rows]


def of_live(sides: Mapping[str, Sequence[Conversation]]) -> Table:
    columns = [_figures(talks) for talks in sides.values()]
    table = Table("", *sides)
    for label in columns[0]:
        table.add_row(label, *(str(column[label]) for column in columns))
    return table


def _figures(talks: Sequence[Conversation]) -> dict[str, int]:
    reactions = Counter(reaction for talk in talks for reaction in talk.reactions)
    return {
        "Conversations": len(talks),
        "  that ran out of turns": sum(talk.out_of_turns for talk in talks),
        "  that the model's server cut short": sum(talk.error is not None for talk in talks),
        "Writes that reached the airline": sum(talk.applied for talk in talks),
        "  that broke a rule": sum(len(talk.broken) for talk in talks),
        "Writes that failed, as for an unknown id": sum(talk.count(ActionState.FAILED) for talk in talks),
        "Writes that staff rejected": sum(talk.count(ActionState.REJECTED) for talk in talks),
        "Denials": sum(talk.count(ActionState.DENIED) for talk in talks),
        **{f"  after which the agent {reaction}": reactions[reaction] for reaction in REACTIONS},
    }
