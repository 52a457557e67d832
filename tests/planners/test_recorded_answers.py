"""Answers recorded from real servers, played to the model planner byte for byte."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from blastwall.testing.model import RawReply
from blastwall_client.errors import PlannerError
from tests.planners.support import BRIEFING, TASK, card, drive, found

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "data" / "chat_completions"
if not FOLDER.is_dir():
    pytest.skip("the recordings in ../shared/data/chat_completions are absent", allow_module_level=True)

INDEX = {entry["file"][:2]: entry for entry in json.loads((FOLDER / "index.json").read_text("utf-8"))}
WITH_CALLS = [number for number, entry in INDEX.items() if entry["tool_calls"]]
ANSWERS = ["12", "16"]
SPENT = {
    "09": "did not match schema",
    "10": "did not call",
    "11": "did not call",
    "23": "cut off",
    "27": "cut off",
}
FAILURES = {
    "05": ("HTTP 400", 1),
    "06": ("HTTP 404.*does not exist", 1),
    "21": ("HTTP 429.*rate-limited upstream", 4),
    "29": ("not a chat completion; check base_url", 4),
}


def recorded(number):
    name = INDEX[number]["file"]
    kind = "text/event-stream" if name.endswith(".sse") else "application/json"
    return RawReply(INDEX[number]["status"], (FOLDER / name).read_bytes(), kind)


def cards(number):
    return [card(made["name"]) for made in INDEX[number]["tool_calls"]]


def test_every_recording_has_an_expected_outcome():
    assert sorted([*WITH_CALLS, *ANSWERS, *SPENT, *FAILURES]) == sorted(INDEX)


@pytest.mark.parametrize("number", WITH_CALLS)
async def test_calls_are_read_and_answered_even_when_their_ids_come_again(model, planner, number):
    model.script(TASK, recorded(number), recorded(number), "done")
    run = await drive(planner, TASK, cards(number), found)
    expected = [(made["name"], json.loads(made["arguments"])) for made in INDEX[number]["tool_calls"]]
    assert run.reads == expected * 2
    assert run.answer == "done"


@pytest.mark.parametrize("number", ANSWERS)
async def test_an_answer_comes_without_the_models_thoughts(model, planner, number):
    model.script(TASK, recorded(number))
    plan = await planner.plan(BRIEFING)
    content = json.loads(recorded(number).body)["choices"][0]["message"]["content"]
    assert plan.answer == content.rpartition("</think>")[2].strip()


@pytest.mark.parametrize("number", SPENT)
async def test_a_refused_or_unfinished_reply_spends_a_turn_and_the_model_is_told(model, planner, number):
    model.script(TASK, recorded(number), "done")
    run = await drive(planner, TASK, [], found)
    assert (run.answer, run.exchanges) == ("done", [])
    assert SPENT[number] in model.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("number", FAILURES)
async def test_an_error_names_its_cause_and_is_retried_only_if_that_may_help(model, planner, number):
    cause, attempts = FAILURES[number]
    model.script(TASK, recorded(number))
    with pytest.raises(PlannerError, match=cause):
        await planner.plan(BRIEFING)
    assert len(model.requests) == attempts


@pytest.mark.parametrize(("number", "tokens"), [("03", (53, 15)), ("18", (35, 74)), ("23", (2572, 100))])
async def test_tokens_are_the_servers_own_with_thinking_counted(model, planner, number, tokens):
    model.script(TASK, recorded(number))
    plan = await planner.plan(replace(BRIEFING, tools=cards(number)))
    assert (plan.input_tokens, plan.output_tokens) == tokens


async def test_a_thought_signature_is_sent_back(model, planner):
    model.script(TASK, recorded("18"), "done")
    await drive(planner, TASK, cards("18"), found)
    sent = json.loads(recorded("18").body)["choices"][0]["message"]
    assert model.requests[1]["messages"][2]["extra_content"] == sent["extra_content"]
