"""Conversations recorded with the Responses API, played to the model planner, and its unusable replies."""

import json
from pathlib import Path

import pytest

from blastwall.testing.model import RawReply
from blastwall_client.errors import PlannerError
from tests.planners.support import BRIEFING, TASK, TOOLS, card, drive, found

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "responses"
recordings = pytest.mark.skipif(not FOLDER.is_dir(), reason="../shared/data/responses is absent")

# The call's arguments begin so, the answer holds these words, and the last turn has these tokens.
EXPECTED = {
    "no_item_ids": ("{}", "The meaning of life", (61, 56)),
    "reasoning_with_tool_call": ('{"plan":', "Softly old fountains", (2087, 124)),
    "stream": ('{"country":"France"}', "The capital of France is Paris.", (278, 9)),
    "stream_openrouter": (None, "4", (78, 37)),
    "stream_with_phase": ('{"country":"PotatoLand"}', "**Potato City**", (147, 16)),
    "tool_call": ('{"country":"PotatoLand"}', "is Potato City.", (67, 11)),
}
SEND = {"type": "function_call", "call_id": "c1", "name": "send", "arguments": "{}"}


@pytest.fixture
def planner(planner_with):
    return planner_with(api="responses")


async def play(model, planner, name):
    recorded = json.loads((FOLDER / f"{name}.json").read_text("utf-8"))
    model.script(TASK, *(RawReply(each["status"], each["response"]) for each in recorded))
    tools = [card(tool["name"]) for tool in recorded[0]["request"].get("tools", [])]
    return await drive(planner, TASK, tools, found), recorded


def said(text, **more):
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "content": content, **more}


def response(*output, status="completed", **more):
    return {"status": status, "output": list(output), **more}


def events(*given):
    return RawReply(body="".join(f"data: {json.dumps(event)}\n\n" for event in given))


@recordings
@pytest.mark.parametrize("name", sorted(EXPECTED.keys() | {path.stem for path in FOLDER.glob("*.json")}))
async def test_a_recorded_conversation_reaches_its_answer(model, planner, name):
    arguments, answer, tokens = EXPECTED[name]
    run, _ = await play(model, planner, name)
    made = [json.dumps(args, separators=(",", ":"))[: len(arguments)] for _, args in run.reads]
    assert made == ([arguments] if arguments else [])
    assert answer in run.answer
    assert (run.last.input_tokens, run.last.output_tokens) == tokens
    assert [request["store"] for request in model.requests] == [False] * len(run.turns) + [False]


@recordings
@pytest.mark.parametrize("name", ["reasoning_with_tool_call", "stream_with_phase"])
async def test_the_items_go_back_as_the_server_was_recorded_to_accept_them(model, planner, name):
    _, recorded = await play(model, planner, name)
    accepted, sent = recorded[1]["request"]["input"][1:-1], model.requests[1]["input"][2:-1]
    keys = ("type", "id", "call_id", "name", "encrypted_content", "summary", "phase")
    assert [[item.get(key) for key in keys] for item in sent] == [[i.get(k) for k in keys] for i in accepted]


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (response(SEND, status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "length"),
        (
            response(said("Part"), status="incomplete", incomplete_details={"reason": "content_filter"}),
            "filter",
        ),
        (response(SEND, status="cancelled"), "off (cancelled)"),
        (response(SEND, said("Part", status="incomplete")), "off (incomplete)"),
        (response(said("I will send it.", phase="commentary")), "did not arrive"),
        (response({"type": "reasoning", "id": "rs_1", "encrypted_content": "x"}), "empty"),
    ],
)
async def test_an_unusable_reply_does_nothing(model, planner, reply, told, streamed):
    ending = "response.completed" if reply["status"] == "completed" else "response.incomplete"
    model.script(
        TASK, events({"type": ending, "response": reply}) if streamed else RawReply(body=reply), "done"
    )
    run = await drive(planner, TASK, TOOLS, found)
    assert (run.exchanges, run.answer) == ([], "done")
    assert told in model.requests[1]["input"][-1]["content"]


@pytest.mark.parametrize(
    ("reply", "cause", "attempts"),
    [
        (events({"type": "response.output_item.done", "item": SEND}), "stream ended before", 4),
        (events({"type": "error", "code": "server_error", "message": "Oops"}), "Oops", 4),
        (
            events({"type": "error", "error": {"code": "context_length_exceeded", "message": "Long"}}),
            "Long",
            1,
        ),
        (events({"type": "response.failed", "response": {"output": [SEND]}}), "error in mid-answer", 4),
        (
            RawReply(body=response(SEND, status="failed", error={"code": "bio_policy", "message": "No"})),
            "No",
            1,
        ),
        (RawReply(body={"choices": []}), "not a response; check base_url and api", 4),
    ],
)
async def test_a_failed_reply_is_tried_again_only_if_that_may_help(model, planner, reply, cause, attempts):
    model.script(TASK, reply)
    with pytest.raises(PlannerError, match=cause):
        await planner.plan(BRIEFING)
    assert len(model.requests) == attempts


async def test_commentary_is_no_part_of_the_answer(model, planner):
    reply = response(said("Let me think.", phase="commentary"), said("Four.", phase="final_answer"))
    model.script(TASK, RawReply(body=reply))
    assert (await planner.plan(BRIEFING)).answer == "Four."
