"""What the model planner makes of a reply, and what the model is told of the outcome."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blastwall.domain import limits
from blastwall.domain.planning import Outcome, Writing
from blastwall.domain.values import check_json
from blastwall.infra.model import chat, responses
from blastwall.infra.model.answers import Failure
from blastwall.planners.model.replies import plan_from
from blastwall.testing.model import RawReply, call
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Notice
from tests.planners.support import BRIEFING, TASK, TOOLS, completion, drive, found, tool_messages


def entry(arguments, name="send", **more):
    return {"function": {"name": name, "arguments": arguments}, **more}


def stream(*deltas, end='data: {"choices": [{"finish_reason": "stop"}]}'):
    events = "".join(f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n" for delta in deltas)
    return RawReply(body=events + end, content_type="text/event-stream")


@pytest.mark.parametrize("streamed", [False, True])
async def test_parallel_calls_are_made_and_answered_in_order(model, planner_with, streamed):
    model.script(TASK, [call("look", name="Zoë"), call("send", to="ben")], "Sent.")
    planner = planner_with(stream=streamed)
    run = await drive(planner, TASK, TOOLS, lambda made: Outcome(result=made.args), instructions="Be brief.")
    first, second = model.requests
    assert (run.reads, run.writes) == ([("look", {"name": "Zoë"})], [("send", {"to": "ben"})])
    assert tool_messages(second) == ['{"name":"Zoë"}', '{"to":"ben"}']
    assert [tool["function"]["name"] for tool in first["tools"]] == ["look", "send"]
    assert first["messages"][0]["content"].endswith("Be brief.")
    assert second["messages"][2]["content"] == ""
    assert (run.answer, run.last.model) == ("Sent.", "scripted")


@pytest.mark.parametrize(
    "arguments",
    [
        *('{"to": "be', "null", "[]", "7", "NaN", '{"n": NaN}', '{"n": 1e999}', '{"to": "\\ud800"}', "{} {}"),
        pytest.param("[" * 100_000, id="deep"),
        pytest.param(json.dumps({"to": "x" * limits.PAYLOAD_BYTES}), id="large"),
    ],
)
async def test_bad_arguments_get_a_short_error_beside_a_valid_call(model, planner, arguments):
    model.script(TASK, [call("send", arguments), call("look", name="x")], "done")
    run = await drive(planner, TASK, TOOLS, found)
    bad, good = (exchange.call for exchange in run.exchanges)
    assert (bad.error.code, bad.args, good.error) == ("bad_arguments", {}, None)
    told, result = tool_messages(model.requests[1])
    assert told.startswith("Error (bad_arguments)")
    assert len(told) < 1_000
    assert result == '"found"'


@pytest.mark.parametrize("name", ["sned", "functions.send", "", "é" * 500], ids=lambda name: name[:20])
async def test_an_unknown_tool_gets_an_error_and_does_not_spoil_the_next_request(model, planner, name):
    model.script(TASK, [call(name), call("look")], "done")
    run = await drive(planner, TASK, TOOLS, found)
    assert [e.call.error and e.call.error.code for e in run.exchanges] == ["unknown_tool", None]
    assert ("did you mean 'send'" in tool_messages(model.requests[1])[0]) == (name == "sned")


async def test_arguments_may_be_empty_or_already_parsed(model, planner):
    entries = [entry(""), entry({"to": "ben"}), entry({"n": float("nan")}), entry(None)]
    model.script(TASK, completion({"tool_calls": entries}))
    calls = (await planner.plan(BRIEFING)).calls
    assert [made.args for made in calls] == [{}, {"to": "ben"}, {}, {}]
    assert [made.raw for made in calls] == [None, None, '{"n":NaN}', "null"]


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (completion({"tool_calls": [entry("{}"), entry('{"to')]}, "length"), "cut off"),
        (completion({"content": "Partly"}, "content_filter"), "content filter"),
        (completion({"tool_calls": [entry("{}")]}, "insufficient_system_resource"), "insufficient_system"),
        (completion({"content": "Partly"}, "aborted"), "off (aborted)"),
        (completion({"content": "Partly"}, "a_new_reason"), "off (a_new_reason)"),
        (completion({"content": "Partly"}, "MAX_TOKENS"), "length limit"),
        (completion({"tool_calls": [entry("{}")]}, "tool_calls", native="max_output_tokens"), "length limit"),
        (completion({"content": "I will now send it."}, "tool_calls"), "did not arrive"),
        (completion({"content": "<think>Hm.</think>"}), "empty"),
        ([call("send")] * (limits.CALLS_PER_TURN + 1), "none was made"),
    ],
)
async def test_an_unusable_reply_does_nothing_and_the_model_is_asked_again(model, planner, reply, told):
    model.script(TASK, reply, "done")
    run = await drive(planner, TASK, TOOLS, found)
    assert (run.exchanges, run.answer) == ([], "done")
    assert told in model.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "message", [{"content": "Ben asked."}, {"reasoning": "Ben asked."}, {"content": "Ben asked.</think>"}]
)
async def test_a_call_keeps_the_models_reason(model, planner, message):
    model.script(TASK, completion(message | {"tool_calls": [entry("{}")]}))
    plan = await planner.plan(BRIEFING)
    assert (plan.calls[0].reason, plan.answer) == ("Ben asked.", None)


@pytest.mark.parametrize(
    "pieces",
    [
        [
            entry('{"n":', index=0),
            entry('{"n":', index=1),
            entry("1}", "", index=0),
            entry("2}", "", index=1),
        ],
        [entry('{"n":1}'), entry('{"n":2}')],
        [entry('{"n":', id="a"), entry("1}", id="a"), entry('{"n":2}', id="b")],
    ],
    ids=["interleaved", "no index", "repeated name"],
)
async def test_streamed_calls_are_put_together(model, planner, pieces):
    model.script(TASK, stream(*({"tool_calls": [piece]} for piece in pieces)))
    assert [made.args for made in (await planner.plan(BRIEFING)).calls] == [{"n": 1}, {"n": 2}]


async def test_a_reply_that_used_up_max_tokens_is_cut_off_whatever_the_server_says(model, planner_with):
    model.script(
        TASK, completion({"tool_calls": [entry("{}")]}, "tool_calls", usage={"completion_tokens": 50})
    )
    assert not (await planner_with(max_tokens=50).plan(BRIEFING)).calls
    assert (await planner_with(max_tokens=51).plan(BRIEFING)).calls


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_reply_that_could_be_watched_is_streamed_unless_that_is_turned_off(model, planner_with, api):
    model.script(TASK, "It ends in 2030.")
    for setting, shown in ((None, "It ends in"), (False, "")):
        writing = Writing()
        plan = await planner_with(api=api, stream=setting).plan(replace(BRIEFING, writing=writing))
        assert (plan.answer, writing.text()) == ("It ends in 2030.", shown)


async def test_streamed_fields_of_any_name_go_back_whole(model, planner):
    sealed = [{"type": "sealed", "index": 0, "id": name, "data": name * 2} for name in "ab"]
    deltas = [
        {"musing": "Let ", "scheme": "v2", "blocks": [{"type": "open", "index": 0, "text": "x"}, sealed[0]]},
        {"musing": "me see.", "scheme": "v2", "blocks": [sealed[1]], "channel": "analysis"},
        {"blocks": [{"type": "open", "index": 0, "text": "y", "seal": "s"}], "unused": None},
        {"content": [{"type": "pondering", "about": "it"}]},
        {"content": "Looking.", "tool_calls": [entry("{", "look", id="c1", proof={"of": "work"})]},
        {"tool_calls": [entry("}", "")]},
    ]
    model.script(TASK, stream(*deltas), "done")
    await drive(planner, TASK, TOOLS, found)
    function = {"name": "look", "arguments": "{}"}
    assert model.requests[1]["messages"][2] == {
        "role": "assistant",
        "content": [{"type": "pondering", "about": "it"}, {"type": "text", "text": "Looking."}],
        "musing": "Let me see.",
        "scheme": "v2",
        "blocks": [{"type": "open", "index": 0, "text": "xy", "seal": "s"}, *sealed],
        "tool_calls": [{"id": "c1", "type": "function", "function": function, "proof": {"of": "work"}}],
    }


@pytest.mark.parametrize("end", ["", "data: [DONE]\n\n", 'data: {"choi', "data: 7\n\n"])
async def test_a_broken_stream_is_asked_for_again_and_none_of_it_is_used(model, planner, end):
    replies = iter([stream({"tool_calls": [entry("{}")]}, end=end), "done"])
    model.script(TASK, lambda request: next(replies))
    plan = await planner.plan(BRIEFING)
    assert (plan.answer, list(plan.calls)) == ("done", [])


@pytest.mark.parametrize(
    ("outcome", "told"),
    [
        (
            Outcome(state=ActionState.DENIED, error=Notice(code="cap", message="Over the cap of 5.")),
            ["Denied", "Over the cap of 5."],
        ),
        (Outcome(state=ActionState.REJECTED), ["Rejected by the approver"]),
        (Outcome(state=ActionState.APPLIED, edited={"to": "cy"}), ["edited", '{"to":"cy"}']),
        (Outcome(state=ActionState.APPLIED, repeat=True, target="mail/7"), ["not sent again", "mail/7"]),
        (Outcome(state=ActionState.UNKNOWN), ["may have been done"]),
        (Outcome(state=ActionState.SIMULATED), ["dry run"]),
    ],
)
async def test_the_model_is_told_what_came_of_a_write(model, planner, outcome, told):
    model.script(TASK, call("send", to="ben"), "done")
    await drive(planner, TASK, TOOLS, lambda made: outcome)
    [content] = tool_messages(model.requests[1])
    assert [words for words in told if words not in content] == []


async def test_every_state_has_words(model, planner):
    states = iter(ActionState)
    model.script(TASK, [call("send")] * len(ActionState), "done")
    await drive(planner, TASK, TOOLS, lambda made: Outcome(state=next(states)))
    assert sum(map(bool, tool_messages(model.requests[1]))) == len(ActionState)


ODD = st.sampled_from(
    [None, True, -1, 1e400, "", "send", "{}", '{"a', "\ud800", "\0", [], {}, [None], {"a": 1}]
)
CALL = ODD | st.fixed_dictionaries(
    {"function": ODD | st.fixed_dictionaries({"name": ODD | st.just("send"), "arguments": ODD})},
    optional={"id": ODD, "index": ODD, "extra_content": ODD},
)
MESSAGE = st.fixed_dictionaries(
    {},
    optional={"content": ODD, "reasoning": ODD, "thought_signature": ODD, "tool_calls": ODD | st.lists(CALL)},
)


ITEM = ODD | st.fixed_dictionaries(
    {"type": ODD | st.sampled_from(["message", "reasoning", "function_call"])},
    optional=dict.fromkeys(["id", "call_id", "name", "arguments", "content", "summary", "status"], ODD),
)
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@SEEDED
@given(MESSAGE, MESSAGE, ODD, ODD, st.booleans())
def test_any_completion_gives_a_plan_that_can_be_stored(start, message, finish_reason, odd, streamed):
    choice = {"message": message, "finish_reason": finish_reason}
    body = {"choices": [choice], "model": odd, "usage": {"prompt_tokens": odd}}
    try:
        read = chat.read_events([{"choices": [{"delta": start}]}, body]) if streamed else chat.read(body)
    except Failure:
        assert streamed  # With no finish reason, it has not ended.
        return
    check_plan(read)


@SEEDED
@given(st.lists(ITEM, max_size=4), ODD | st.just("completed"), ODD)
def test_any_response_gives_a_plan_that_can_be_stored(output, status, odd):
    response = {"output": output, "status": status, "usage": odd, "incomplete_details": {"reason": odd}}
    check_plan(responses.read_events([{"type": odd}, {"type": "response.completed", "response": response}]))


def check_plan(read):
    plan = plan_from(read, {"send"}, "source")
    calls = [[c.tool, c.args, c.reason, c.raw, c.error and c.error.message] for c in plan.calls]
    check_json([plan.answer, plan.text, plan.memo, plan.model, calls], "the plan")
    assert plan.input_tokens >= 0
    assert bool(plan.calls) + bool(plan.answer) + ("notice" in plan.memo) == 1


async def test_a_call_written_as_text_is_no_answer(model, planner_with):
    model.script(TASK, "functions.send:", call("send", to="ben"), "functions.other is no tool.")
    run = await drive(planner_with(), TASK, TOOLS, lambda _: Outcome())
    assert (run.writes, run.answer) == ([("send", {"to": "ben"})], "functions.other is no tool.")
