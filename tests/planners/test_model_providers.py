"""Runs against servers that hold a client to a provider's rules."""

import json
from dataclasses import replace

import pytest

from blastwall.domain.planning import GIVEN, PAYLOAD_TOOL, Call, Exchange, Outcome, Turn
from blastwall.testing.model import RawReply, call
from blastwall_client.errors import PlannerError
from tests.planners.support import BRIEFING, TASK, TOOLS, completion, drive, found

PROVIDERS = [
    ("openai", {"api": "responses"}),
    ("openai", {"api": "chat", "reasoning_effort": "none"}),
    ("anthropic", {"headers": {"anthropic-workspace-id": "sample"}}),
    *((like, {}) for like in ("gemini", "deepseek", "openrouter", "ollama")),
]
LOOKED = [Exchange(step=1, call=Call(tool="look"), outcome=Outcome(result="found"))]
TRIGGER = Turn(memo={GIVEN: True}, exchanges=[replace(LOOKED[0], call=Call(tool=PAYLOAD_TOOL))])
# As release 0.1.0 stored a turn.
EARLIER = Turn(
    memo={"ids": ["call_0_0"], "signatures": {}, "call_signatures": [{"extra_content": {"old": "seal"}}]},
    exchanges=LOOKED,
)


def refusal(message, status=400):
    return RawReply(status, {"error": {"message": message}})


async def looked(planner):
    plan = await planner.plan(BRIEFING)
    return replace(BRIEFING, turns=[Turn(memo=json.loads(json.dumps(plan.memo)), exchanges=LOOKED)])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("like", "settings"), PROVIDERS)
async def test_what_a_provider_wants_back_goes_back_from_any_process(model, planner_with, settings, stream):
    class Anew:
        async def plan(self, briefing):
            return await planner_with(stream=stream, **settings).plan(briefing)

    model.script(TASK, [call("look", name="Zoë"), call("look")], "", call("send", to="ben"), "Sent.")
    run = await drive(Anew(), TASK, TOOLS, found)
    assert (run.reads, run.writes) == ([("look", {"name": "Zoë"}), ("look", {})], [("send", {"to": "ben"})])
    assert (run.answer, model.refusals) == ("Sent.", [])


@pytest.mark.parametrize("like", ["openai"])
async def test_encrypted_reasoning_is_asked_for_and_goes_back_before_its_call(model, planner_with):
    model.script(TASK, call("look"), "done")
    await drive(planner_with(api="responses"), TASK, TOOLS, found)
    reasoning, made, result = model.requests[1]["input"][2:]
    assert reasoning["encrypted_content"]
    assert (made["id"], made["call_id"], result["call_id"]) == ("fc_rs_call_0_0", "call_0_0", "call_0_0")


@pytest.mark.parametrize("first", [TRIGGER, EARLIER], ids=["trigger", "0.1.0"])
@pytest.mark.parametrize(("like", "settings"), PROVIDERS)
async def test_a_run_goes_on_from_a_turn_with_no_echo(model, planner_with, like, settings, first):
    model.script(TASK, "(the first turn)", call("send"))
    planner = planner_with(**settings)
    for _ in range(2):
        assert [made.tool for made in (await planner.plan(replace(BRIEFING, turns=[first]))).calls] == [
            "send"
        ]
    assert len(model.refusals) == (like in ("gemini", "deepseek"))  # The client learns from one.
    assert "seal" not in json.dumps(model.requests)


@pytest.mark.parametrize(
    ("like", "before", "after"),
    [
        ("openai", {"api": "responses"}, {"api": "responses", "name": "other"}),
        ("openai", {"api": "responses"}, {"api": "chat", "reasoning_effort": "none"}),
        ("ollama", {"api": "chat"}, {"api": "responses"}),
        ("gemini", {}, {"name": "other"}),
        ("openrouter", {}, {"name": "other"}),
    ],
)
async def test_another_model_or_api_gets_nothing_of_the_first_ones(model, planner_with, before, after):
    model.script(TASK, call("look"), "done")
    briefing = await looked(planner_with(**before))
    assert briefing.turns[0].memo["echo"]
    bare = replace(BRIEFING, turns=[Turn(exchanges=LOOKED)])
    for shown in (briefing, bare):
        assert (await planner_with(**after).plan(shown)).answer == "done"
    sent = model.requests[1:]
    assert sent[: len(sent) // 2] == sent[len(sent) // 2 :]


@pytest.mark.parametrize("like", ["deepseek"])
async def test_another_server_gets_nothing_of_the_first_ones(model, planner, planner_with):
    model.script(TASK, call("look"))
    with type(model)() as other:
        other.script(TASK, "", "done")
        await planner_with(base_url=other.base_url).plan(await looked(planner))
    assert "reasoning_content" not in json.dumps(other.requests)


@pytest.mark.parametrize(
    ("like", "settings", "field", "message"),
    [
        ("ollama", {}, '"reasoning"', "property 'reasoning' is unsupported"),
        ("openai", {"api": "responses"}, "rs_call", "The encrypted content gAAA could not be verified."),
    ],
)
async def test_an_echo_that_its_own_server_refuses_is_left_out(model, planner_with, settings, field, message):
    model.script(
        TASK, call("look"), lambda request: refusal(message) if field in json.dumps(request) else "ok"
    )
    assert (await drive(planner_with(**settings), TASK, TOOLS, found)).answer == "ok"
    assert len(model.requests) == 3


@pytest.mark.parametrize("like", ["deepseek"])
@pytest.mark.parametrize(
    ("message", "requests"), [("Against the content policy", 2), ("reasoning_content?", 3)]
)
async def test_a_refusal_that_no_other_form_mends_stops_the_run(model, planner, message, requests):
    model.script(TASK, call("look"), refusal(message))
    with pytest.raises(PlannerError, match="HTTP 400"):
        await drive(planner, TASK, TOOLS, found)
    assert len(model.requests) - len(model.refusals) == requests


@pytest.mark.parametrize("like", ["openai"])
async def test_a_gateway_to_openai_gets_the_limit_under_its_new_name(model, planner_with):
    model.script(TASK, "ok")
    assert (await planner_with(max_tokens=500, reasoning_effort="none").plan(BRIEFING)).answer == "ok"
    assert model.requests[-1]["max_completion_tokens"] == 500


async def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning(model, planner_with):
    unsupported = refusal("Encrypted content is not supported with this model.")
    model.script(TASK, lambda request: unsupported if "include" in request else "ok")
    assert (await planner_with(api="responses").plan(BRIEFING)).answer == "ok"


@pytest.mark.parametrize("like", ["openai"])
async def test_reasoning_that_has_only_an_id_is_not_sent_back(model, planner_with):
    model.script(TASK, call("look"), "done")
    await drive(planner_with(api="responses", extra_body={"include": []}), TASK, TOOLS, found)
    assert model.refusals == []


@pytest.mark.parametrize(
    ("like", "api", "hint"),
    [("openai", "chat", 'set api = "responses"'), ("gemini", "responses", 'api = "chat"')],
)
async def test_the_wrong_api_is_named(model, planner_with, api, hint):
    with pytest.raises(PlannerError, match=hint):
        await planner_with(api=api).plan(BRIEFING)


def words(count):
    return Outcome(result="some plain word " * (count // 3))


@pytest.mark.parametrize("like", ["ollama"])
@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize("sizes", [[9_000], [2_400, 900]], ids=["far over", "just over"])
async def test_a_reply_to_part_of_the_prompt_makes_no_call(model, planner_with, api, sizes):
    model.script(TASK, *[call("look")] * len(sizes), call("send"), "Sent.")
    results = iter(map(words, sizes))
    with pytest.raises(PlannerError, match=r"did not read the whole request.*OLLAMA_CONTEXT_LENGTH"):
        await drive(planner_with(api=api), TASK, TOOLS, lambda made: next(results))
    assert len(model.requests) == len(sizes) + 1


@pytest.mark.parametrize("like", ["ollama"])
@pytest.mark.parametrize("settings", [{"context_chars": 12_000}, {"check_prompt_tokens": False}])
async def test_a_prompt_that_fits_or_is_not_checked_goes_through(model, planner_with, settings):
    model.script(TASK, *[call("look")] * 4, "done")
    assert (await drive(planner_with(**settings), TASK, TOOLS, lambda made: words(2_400))).answer == "done"


@pytest.mark.parametrize(
    ("result", "tokens"),
    [(" " * 50_000, 450), ("-" * 50_000, 850), ("переобучение " * 2_000, 2_100), ([1] * 9_000, 4_500)],
    ids=["spaces", "dashes", "long words", "an estimate"],
)
async def test_text_that_takes_few_tokens_does_not_look_dropped(model, planner, result, tokens):
    model.script(TASK, call("look"), completion({"content": "done"}, usage={"prompt_tokens": tokens}))
    assert (await drive(planner, TASK, TOOLS, lambda made: Outcome(result=result))).answer == "done"


async def test_counts_from_two_tokenizers_are_not_compared(model, planner):
    look = {"tool_calls": [{"function": {"name": "look", "arguments": "{}"}}]}
    first = completion(look, provider="one", usage={"prompt_tokens": 3_000})
    model.script(TASK, first, completion({"content": "done"}, provider="two", usage={"prompt_tokens": 2_000}))
    assert (await drive(planner, TASK, TOOLS, found)).answer == "done"
