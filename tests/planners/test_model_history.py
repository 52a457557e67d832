"""However long the run and large its results, a request is bounded and well formed."""

import json
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from blastwall.domain.planning import Call, Exchange, Outcome, Turn
from blastwall.planners.excerpts import json_size, json_start
from blastwall.planners.model.history import recent_history
from blastwall.testing.model import call
from blastwall_client.states import ActionState
from tests.planners.support import BRIEFING, TASK, TOOLS, drive, tool_messages

ROOM = 120_000
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=100)


def turn(step, outcome, tool="look", **args):
    return Turn(exchanges=[Exchange(step=step, call=Call(tool=tool, args=args), outcome=outcome)])


def history_size(request):
    return json_size(request["messages"][2:])


async def test_a_result_of_5_mb_is_cut_and_says_so(model, planner):
    rows = [{"id": index, "text": "x" * 1_000} for index in range(5_000)]
    model.script(TASK, call("look"), "done")
    await drive(planner, TASK, TOOLS, lambda made: Outcome(result=rows))
    [content] = tool_messages(model.requests[1])
    assert content.startswith('[{"id":0,')
    assert content.endswith("of 5,000 items are shown]")
    assert ROOM / 2 < history_size(model.requests[1]) <= ROOM


async def test_after_300_turns_of_40_kb_the_newest_result_is_whole_and_the_view_bounded(model, planner):
    turns = [turn(step, Outcome(result=f"{step}:" + "x" * 40_000), page=step) for step in range(1, 301)]
    counts = (1, 2, 3, 4, 50, 200, 300)
    model.script(TASK, *(f"after {count}" for count in range(301)))
    answers = [(await planner.plan(replace(BRIEFING, turns=turns[:count]))).answer for count in counts]
    assert answers == [f"after {count}" for count in counts]
    assert max(map(history_size, model.requests)) <= ROOM
    assert json.loads(tool_messages(model.requests[-1])[-1]) == "300:" + "x" * 40_000
    assert "Earlier turns left out" in model.requests[-1]["messages"][0]["content"]


async def test_a_large_result_does_not_push_out_an_earlier_write(model, planner):
    sent = turn(1, Outcome(state=ActionState.APPLIED, target="mail/7"), "send", to="ben")
    model.script(TASK, "", "", "", "done")
    turns = [sent, turn(2, Outcome(omitted=True)), turn(3, Outcome(result="x" * 1_000_000))]
    await planner.plan(replace(BRIEFING, turns=turns))
    assert tool_messages(model.requests[0])[:2] == [
        "Done.\nRecord: mail/7",
        "[This result is too old to show.]",
    ]


def test_long_reasoning_pushes_out_no_result_and_only_the_oldest_is_left_out():
    echo = {"reasoning": "x" * 150_000}
    turns = [replace(turn(step, Outcome(result="found")), memo={"echo": echo}) for step in range(1, 6)]
    messages, _ = recent_history(turns, 2_000)
    assert [message.get("echo") for message in messages[::2]] == [None, None, echo, echo, echo]
    assert tool_messages({"messages": messages}) == ['"found"'] * 5


async def test_a_turn_with_too_many_calls_to_show_is_tallied(model, planner_with):
    model.script(TASK, [call("send", n=n) for n in range(100)], "done")
    await drive(
        planner_with(context_chars=2_000), TASK, TOOLS, lambda made: Outcome(state=ActionState.DENIED)
    )
    assert model.requests[1]["messages"][-1]["content"].endswith("Outcomes: 100 denied.")


@SEEDED
@given(
    st.lists(st.lists(st.sampled_from([0, 90, 700, 30_000]), max_size=12), max_size=20),
    st.sampled_from(["x", '"', "\0"]),
    st.integers(2_000, 50_000),
)
def test_any_history_fits_its_room_and_answers_each_call_once(sizes, letter, room):
    steps = iter(range(1, 1_000))

    def exchange(size):
        made = Call(tool="look", args={"text": letter * size})
        return Exchange(step=next(steps), call=made, outcome=Outcome(result=letter * size))

    turns = [Turn(memo={"ids": ["same"] * len(row)}, exchanges=list(map(exchange, row))) for row in sizes]
    messages, left_out = recent_history(turns, room)
    calls = [made for message in messages for made in message.get("tool_calls", [])]
    answered = [message["tool_call_id"] for message in messages if message["role"] == "tool"]
    assert json_size(messages) <= room
    assert answered == list(dict.fromkeys(made["id"] for made in calls))
    assert all(isinstance(json.loads(made["function"]["arguments"]), dict) for made in calls)
    assert sum(message["role"] == "assistant" for message in messages) == len(turns) - left_out
    assert messages or not turns


VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"é', max_size=20),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text("ab", max_size=5), inner, max_size=4),
    max_leaves=12,
)


@SEEDED
@given(VALUES, st.integers(0, 60))
def test_an_excerpt_is_the_start_of_the_whole_json(value, most):
    assert json_start(value, most) == json.dumps(value, ensure_ascii=False, separators=(",", ":"))[: most + 1]
