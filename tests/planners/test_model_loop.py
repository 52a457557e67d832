"""The loop with a model."""

import json
import threading
from dataclasses import replace

import pytest

from blastwall.documents.retrieval.judges import ChatJudge, Judge
from blastwall.documents.retrieval.planner import RetrievalPlanner
from blastwall.domain.memory import Pin
from blastwall.domain.planning import REVOKED, EarlierRun, Outcome
from blastwall.infra.model.client import ModelClient
from blastwall.infra.model.settings import ModelSettings
from blastwall.planners import ModelPlanner
from blastwall.testing.model import RawReply, call
from blastwall_client.states import StopReason
from blastwall_client.verdicts import Notice
from tests.planners.shelf import CARDS, TEXTS, Agreeable, Changing, cited, id_of, run, without
from tests.planners.support import tool_messages

LEAVE = "When does unused leave lapse?"
COMPARE = "Which lease ends first?"
ACME, GLOBEX = "When does the Acme lease end?", "When does the Globex lease end?"


@pytest.fixture
async def loop_with(model):
    client = ModelClient(ModelSettings(base_url=model.base_url, name="scripted", retries=0))
    yield lambda judge=lambda _: Agreeable(), **budget: RetrievalPlanner(
        ModelPlanner(client), client, judge=judge, **budget
    )
    await client.aclose()


@pytest.fixture
def loop(loop_with):
    return loop_with()


def offered(request):
    return {tool["function"]["name"] for tool in request.get("tools", [])}


def requests_for(model, task):
    return [request for request in model.requests if request["messages"][1]["content"] == task]


@pytest.mark.parametrize(
    ("task", "cards"),
    [(LEAVE, [replace(card, builtin=None) for card in CARDS]), ("close ticket 7", CARDS)],
    ids=["no collections", "plain order"],
)
async def test_with_no_retrieval_the_requests_are_the_model_planners_own(model, loop, planner, task, cards):
    model.script(task, call("close_ticket", number=7), "Ticket seven is closed now.")
    result = await run(loop, task, cards=cards)
    await run(planner, task, cards=cards)
    assert model.requests[:2] == model.requests[2:]
    assert (result.answer, result.reads) == ("Ticket seven is closed now.", [])


async def test_the_cheap_path_is_one_search_and_one_model_call(model, loop):
    model.script(LEAVE, f'Leave lapses in March [{id_of("Handbook")}].\nValue: "March"')
    result = await run(loop, LEAVE)
    [request] = model.requests
    assert len(result.reads) == 1
    assert (result.answer, result.last.value) == ("Leave lapses in March [1].", "March")
    assert result.last.citations[0].support == 1
    assert "lapses in March" not in request["messages"][0]["content"]
    assert "lapses in March" in request["messages"][2]["content"]


@pytest.mark.parametrize(
    ("reply", "verdict", "value", "said"),
    [
        ('```json\n{"1": "Supported"}\n```', "supported", "spring", "[1]."),
        ('{"1": "contradicted"}', "contradicted", None, "was judged to contradict what it cites."),
        ("Looks fine to me.", "unchecked", "spring", "did not give a verdict on each statement."),
    ],
)
async def test_the_chat_model_can_judge_and_its_tokens_count(model, loop_with, reply, verdict, value, said):
    claim = "Unused leave lapses in spring."
    asked = {"1": {"source": f"Handbook\n{TEXTS['Handbook']}", "claim": claim}}
    model.script(LEAVE, f'{claim[:-1]} [{id_of("Handbook")}].\nValue: "spring"')
    model.script(json.dumps(asked), reply)
    result = await run(loop_with(ChatJudge), LEAVE)
    assert (result.last.citations[0].verdict, result.last.value) == (verdict, value)
    assert result.answer.endswith(said)
    assert result.last.input_tokens == sum(
        len(json.dumps(r, separators=(",", ":"))) // 4 for r in model.requests
    )


async def test_with_no_judge_the_answer_says_that_it_is_not_verified(model, loop_with):
    model.script(LEAVE, f"Leave lapses in March [{id_of('Handbook')}].")
    result = await run(loop_with(lambda _: Judge()), LEAVE)
    assert result.answer.startswith("Leave lapses in March [1].\n\nNot verified:\n- 1 statement shares words")
    assert result.last.citations[0].support is None


async def test_a_model_that_ignores_the_formats_still_searches_writes_and_is_cited(model, loop):
    replies = [
        call("search", query="laptops"),
        call("open_ticket", title="x"),
        "Laptops last 3 years.",
    ]
    model.script(LEAVE, *replies)
    result = await run(loop, LEAVE)
    assert (result.answer, cited(result), len(result.writes)) == (replies[-1], ["Handbook"], 1)


async def test_an_uncited_sentence_is_listed_though_another_tool_was_used(model, loop):
    invented = [f"Parking permit {letter * 2} is free for cyclists." for letter in "ABCDEFGHIJK"]
    answer = "\n".join([*invented, f"Staff get 35 days of leave [{id_of('Handbook')}]."])
    model.script(LEAVE, call("open_ticket", title="x"), answer)
    failed, first, *_, last = (await run(loop, LEAVE)).answer.partition("Not verified:\n")[2].split("\n")
    assert "has the figure 35" in failed
    assert invented[0] in first
    assert first.endswith("It may rest on a query or a tool.")
    assert last == "… and 2 more"


async def test_code_escalates_when_the_passages_miss_a_name(model, loop):
    task = "When does the Initech lease end?"
    model.script(task, "I could not find it.")
    result = await run(loop, task)
    assert [args["query"] for _, args in result.reads] == [task, "Initech"]
    assert result.last.text.startswith("Route: multi-hop")
    assert (result.answer, cited(result)) == ("I could not find it.", [])


async def test_an_invented_citation_is_dropped_and_said(model, loop):
    model.script(LEAVE, "Leave lapses in May [d77:0-9].")
    result = await run(loop, LEAVE)
    assert cited(result) == []
    assert result.answer.startswith("Leave lapses in May.\n\nNot verified:")


async def test_a_repeat_is_served_from_the_run_then_refused_then_ends_it(model, loop):
    spellings = ["Kestrel Mill", "the MILL, kestrel?", "kestrel mill", "Kestrel  Mill!"]
    model.script(LEAVE, *(call("search", query=query) for query in spellings))
    result = await run(loop, LEAVE)
    assert [args["query"] for _, args in result.reads] == [LEAVE, "Kestrel Mill"]
    _, cached, refused = tool_messages(model.requests[-1])
    assert "watermill" in cached
    assert "another tool" in refused
    assert "search" not in offered(model.requests[-1])
    assert result.last.stop is StopReason.REPEAT
    assert LEAVE in result.answer


async def test_after_a_second_repeat_another_tool_may_go_on(model, loop):
    model.script(LEAVE, *[call("search", query="flights")] * 3, call("fetch", id="d1:200-250"), "Done.")
    result = await run(loop, LEAVE)
    assert (result.answer, result.last.stop, result.reads[-1][0]) == ("Done.", None, "fetch")


async def test_a_repeat_does_not_bring_back_a_revoked_passage(model, loop):
    model.script(LEAVE, *[call("search", query="Kestrel Mill")] * 2, f"A mill [{id_of('Kestrel Mill')}].")
    result = await run(Changing(loop, lambda briefing: without("Kestrel Mill", briefing)), LEAVE)
    assert "watermill" not in json.dumps(model.requests)
    assert cited(result) == []


async def test_older_passages_become_summaries_with_pointers(model, loop):
    model.script(LEAVE, call("search", query="Kestrel Mill"), "Done.")
    await run(loop, LEAVE)
    first, second = map(json.dumps, model.requests)
    assert "Laptops" in first
    assert "Laptops" not in second
    assert id_of("Handbook") in second
    assert f"[ ] {LEAVE}" in second


async def test_out_of_hops_the_model_must_answer(model, loop_with):
    model.script(LEAVE, call("search", query="mill"), call("search", query="Rouen"), "I do not know.")
    result = await run(loop_with(hops=2), LEAVE)
    assert len(result.reads) == 2
    assert not {"search", "research"} & offered(model.requests[-1])
    assert result.answer.endswith(f"the limit of 2 hops was reached:\n- {LEAVE}")


async def test_the_model_can_call_the_check_and_its_draft_is_not_kept(model, loop):
    draft = f'Leave lapses in May [{id_of("Handbook")} "Unused leave lapses in May"].'
    model.script(LEAVE, call("check_answer", answer=draft), call("search", query="mill"), "Done.")
    result = await run(loop, LEAVE)
    assert "does not hold" in tool_messages(model.requests[1])[0]
    assert {tool for tool, _ in result.reads} == {"search"}
    assert "lapses in May" not in json.dumps([turn.memo for turn in result.turns])


async def test_subagents_run_side_by_side_with_clean_contexts_and_no_writes(model, loop):
    both_asked = threading.Barrier(2, timeout=10)

    def together(reply):
        return lambda request: (both_asked.wait(), reply)[1]

    model.script(COMPARE, call("research", questions=[ACME, GLOBEX]), "The Acme lease ends on 30 June 2021.")
    model.script(ACME, together(call("open_ticket", title="x")), "The Acme lease ends on 30 June 2021.")
    model.script(GLOBEX, together(f"The Globex lease ends in 2030 [{id_of('Globex lease')}]."))
    calls = []

    class Counting:
        async def plan(self, briefing):
            calls.append(await loop.plan(briefing))
            return calls[-1]

    result = await run(Counting(), COMPARE)
    assert all(made.call.error for made in result.exchanges if made.call.tool == "open_ticket")
    for request in requests_for(model, ACME):
        assert offered(request) == {"search", "fetch"}
        assert COMPARE not in json.dumps(request)
        assert GLOBEX not in json.dumps(request)
    findings = json.loads(tool_messages(requests_for(model, COMPARE)[-1])[0])
    assert [finding["state"] for finding in findings] == ["closed", "closed"]
    assert result.last.text.count("(closed)") == 3
    sent = sum(len(json.dumps(request, separators=(",", ":"))) // 4 for request in model.requests)
    assert sum(plan.input_tokens for plan in calls) == sent


async def test_a_sub_question_whose_subagent_fails_is_said_to_be_open(model, loop):
    task = f"{ACME} {GLOBEX}"
    model.script(task, "The Acme lease ends on 30 June 2021.")
    model.script(ACME, "The Acme lease ends on 30 June 2021.")
    model.script(GLOBEX, RawReply(500, "down"))
    result = await run(loop, task)
    assert result.answer.endswith(f"Still open:\n- {GLOBEX}")
    assert "HTTP 500" in result.last.text


async def test_a_finding_goes_with_its_revoked_passage(model, loop):
    def revoke(briefing):
        return without("Globex lease", briefing) if len(briefing.turns) > 2 else briefing

    model.script(COMPARE, call("research", questions=[GLOBEX]), call("search", query="mill"), "Done.")
    model.script(GLOBEX, "The Globex lease ends in 2030.")
    result = await run(Changing(loop, revoke), COMPARE)
    assert "2030" in json.dumps(model.requests[-2])
    assert "2030" not in json.dumps([model.requests[-1], result.last.memo])
    assert GLOBEX in result.answer


async def test_a_follow_up_sees_the_memory_and_the_last_exchange(model, loop):
    model.script("Who designed it?", "Done.")
    memory = [Pin(kind="answer", name="Which mill?", value="The old one")]
    previous = EarlierRun(task="What is Kestrel Mill?", answer="A watermill.")
    result = await run(loop, "Who designed it?", memory=memory, previous=previous)
    assert result.reads == []
    assert all(told in model.requests[0]["messages"][2]["content"] for told in ("watermill.", "The old one"))


async def test_an_answer_settles_its_subject_and_a_follow_up_is_searched_within_that(model, loop):
    model.script(GLOBEX, f"The lease with Globex ends in 2030 [{id_of('Globex lease')}].")
    (pin,) = (await run(loop, GLOBEX, in_thread=True)).last.pins
    assert (pin.name, pin.value, pin.document) == ("contract", "Globex", "Globex lease.md")
    model.script("What is the deposit?", "Done.")
    result = await run(loop, "What is the deposit?", memory=[pin.model_copy(update={"current": True})])
    assert result.reads[0][1]["where"] == [{"field": "_name", "value": "Globex lease.md"}]


async def test_the_seconds_for_retrieval_cut_a_subagent_off_in_mid_call(model, loop_with):
    released = threading.Event()
    model.script(COMPARE, call("research", questions=[ACME]), "I could not find out.")
    model.script(ACME, lambda _: released.wait(60) and "Too late.")
    result = await run(loop_with(seconds=0.05), COMPARE)
    released.set()
    assert result.answer.endswith(f"the 0.05 seconds for retrieval ran out:\n- {COMPARE}\n- {ACME}")


async def test_the_seconds_for_retrieval_cut_the_main_agent_off_in_mid_call(model, loop_with):
    released = threading.Event()

    def reply(request):
        if "Retrieve no more" in json.dumps(request):
            return "I could not find out."
        return released.wait(60) and "Too late."

    model.script(GLOBEX, reply)
    result = await run(loop_with(seconds=0.5), GLOBEX)
    released.set()
    assert result.answer.startswith("I could not find out.")
    assert "the 0.5 seconds for retrieval ran out" in result.answer


@pytest.mark.parametrize("like", ["deepseek"])
async def test_reasoning_goes_back_until_a_passage_that_it_may_quote_is_revoked(model, loop):
    def revoke(briefing):
        if len(briefing.turns) < 3:
            return briefing
        first, *others = briefing.turns
        withheld = Outcome(error=Notice(code=REVOKED, message="It may no longer be read."))
        exchanges = [replace(made, outcome=withheld) for made in first.exchanges]
        return replace(briefing, turns=[replace(first, exchanges=exchanges), *others])

    model.script(LEAVE, call("search", query="mill"), call("search", query="Rouen"), "Done.")
    await run(Changing(loop, revoke), LEAVE)
    assert "I had better" in json.dumps(model.requests[1])
    assert "I had better" not in json.dumps(model.requests[2:])
