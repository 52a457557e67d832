"""Look-ups with no model."""

import json
from dataclasses import replace

import pytest

from blastwall.documents.retrieval.planner import RetrievalPlanner
from blastwall.domain.planning import Outcome
from blastwall.planners import RulesPlanner
from blastwall_client.verdicts import Notice
from tests.planners.shelf import CARDS, PASSAGES, TEXTS, Changing, cited, read, run, without

PLANNER = RetrievalPlanner(RulesPlanner(), None)
TWO_HOPS = "What is the birthplace of the architect who designed Kestrel Mill?"


async def test_a_look_up_costs_one_search():
    result = await run(PLANNER, "When does unused leave lapse?")
    assert [tool for tool, _ in result.reads] == ["search"]
    assert [citation.quote for citation in result.last.citations] == ["Unused leave lapses in March."]
    assert "March" in result.answer
    assert result.last.text.startswith("Route: single hop")
    assert "(closed)" in result.last.text


async def test_a_passage_about_another_thing_is_not_mixed_in():
    assert cited(await run(PLANNER, "When does the lease with Globex end?")) == ["Globex lease"]


async def test_a_name_in_a_passage_leads_to_the_next():
    result = await run(PLANNER, "Where did the designer of Kestrel Mill study?", answer=_best_only)
    assert cited(result)[:2] == ["Kestrel Mill", "Odile Marchand"]
    assert "Paris" in result.answer
    assert result.last.text.startswith("Route: multi-hop")
    assert len({json.dumps(args) for _, args in result.reads}) == len(result.reads)


def _best_only(call):
    items = [item for item in read(call).result["items"] if _is_named(item, call.args["query"])]
    return Outcome(result={"items": items})


def _is_named(item, query):
    return item["document"].removesuffix(".md") in query


async def test_a_heading_is_quoted_with_what_stands_beneath_it():
    passage = PASSAGES["Handbook"] | {"text": "Handbook\n\nRefunds\n\nGoods may be returned for 30 days."}
    result = await run(
        PLANNER, "refunds in the handbook", answer=lambda _: Outcome(result={"items": [passage]})
    )
    assert result.last.citations[0].quote == "Refunds\n\nGoods may be returned for 30 days."


async def test_a_cross_reference_is_fetched():
    result = await run(PLANNER, "In which class are flights booked?")
    assert result.reads[-1][1]["reference"] == "Section 4.3"
    assert "Over 8 hours" in result.answer


async def test_a_clause_that_the_question_names_is_fetched_from_its_document():
    result = await run(PLANNER, "What does Section 4.3 of the Travel policy say?")
    assert result.reads[-1] == ("fetch", {"id": PASSAGES["Travel policy"]["id"], "reference": "Section 4.3"})
    assert [citation.section for citation in result.last.citations] == ["4.3"]
    none = Outcome(error=Notice(code="not_found", message="it has no section 9"))
    task = "What does Section 9 of the Travel policy say?"
    result = await run(PLANNER, task, answer=lambda call: none if call.tool == "fetch" else read(call))
    assert (result.answer, cited(result)) == ("I could not find the clause: it has no section 9", [])


async def test_a_typo_is_forgiven():
    assert cited(await run(PLANNER, "Who designed Kestrle Mill?"))[0] == "Kestrel Mill"


@pytest.mark.parametrize(
    "task",
    [
        "When does the lease with Initech end?",
        "What shoe size had Odile Marchand?",
        "how do volcanoes form",
        "What deposit and rent did Odile Marchand pay?",
        "Which mill did Odile Marchand design in 2030?",
        "hotel laptops?",
        "when does the lease with initech end",
        "What is the weather in Rouen today?",
    ],
)
async def test_what_cannot_be_answered_has_no_value_and_no_citation(task):
    result = await run(PLANNER, task)
    assert result.answer.startswith(("I could not find", "I cannot answer"))
    assert (result.last.value, list(result.last.citations)) == (None, [])


async def test_the_missing_half_of_a_comparison_is_said_to_be_open():
    result = await run(PLANNER, "Which lease ends first, Acme or Initech?")
    assert cited(result)[0] == "Acme lease"
    assert result.answer.endswith("- What is said of Initech?")


@pytest.mark.parametrize(
    ("planner", "fields", "why"),
    [
        (RetrievalPlanner(RulesPlanner(), None, hops=1), {}, "1 hop"),
        (Changing(PLANNER, lambda b: replace(b, seconds_spent=21 * len(b.turns))), {}, "20 seconds"),
        (PLANNER, {"turns": 2}, "turns"),
    ],
)
async def test_out_of_budget_it_answers_with_what_is_closed(planner, fields, why):
    result = await run(planner, "Do Acme and Globex both have a lease?", answer=_first_only, **fields)
    assert len(result.reads) == 1
    assert cited(result) == ["Acme lease"]
    assert why in result.answer
    assert result.answer.endswith("- What is said of Globex?")


def _first_only(call):
    return Outcome(result={"items": read(call).result["items"][:1]})


async def test_several_questions_are_searched_side_by_side():
    result = await run(PLANNER, "When does unused leave lapse? Who designed Kestrel Mill?")
    assert len(result.turns[0].exchanges) == 2
    assert cited(result) == ["Handbook", "Kestrel Mill"]


async def test_a_revoked_passage_is_gone_from_the_answer_and_was_never_in_a_memo():
    def revoke(briefing):
        return without("Odile Marchand", briefing) if len(briefing.turns) > 1 else briefing

    result = await run(Changing(PLANNER, revoke), TWO_HOPS)
    assert "Odile Marchand" not in cited(result)
    assert "Rouen" not in json.dumps([turn.memo for turn in result.turns])
    assert TEXTS["Odile Marchand"] not in result.answer


async def test_a_plain_order_gets_no_retrieval():
    result = await run(PLANNER, "close ticket 7, then close ticket 8")
    assert (result.reads, len(result.writes)) == ([], 2)


async def test_an_order_after_a_question_is_not_dropped_in_silence():
    result = await run(PLANNER, "When does unused leave lapse? Close ticket 7")
    assert "I changed nothing. Give “Close ticket 7”" in result.answer
    assert not result.writes


async def test_a_failed_search_is_not_taken_for_an_empty_one():
    down = Outcome(error=Notice(code="unavailable", message="The index is down."))
    result = await run(PLANNER, "When does leave lapse?", answer=lambda call: down)
    assert "The index is down." in result.answer


async def test_the_threads_files_are_searched_too():
    cards = [*CARDS, replace(CARDS[0], name="search_uploads", builtin="search_uploads")]
    result = await run(PLANNER, "When does unused leave lapse?", cards=cards)
    assert [tool for tool, _ in result.reads] == ["search", "search_uploads"]
