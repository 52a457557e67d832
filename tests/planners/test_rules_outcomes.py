"""The order of the rules planner's calls, and its account of them."""

import pytest

from blastwall import Toolkit
from blastwall.domain.planning import Briefing, Outcome
from blastwall.planners import RulesPlanner
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Notice
from tests.planners.support import ask
from tests.planners.toolkits import DECLARED, Harmless, crm, desk

DENIED = Outcome(state=ActionState.DENIED, error=Notice(code="policy", message="Not your customer."))


def tools_by_turn(run):
    return [[exchange.call.tool for exchange in turn.exchanges] for turn in run.turns]


async def test_a_list_of_writes_is_one_turn_and_a_read_after_them_another():
    run = await ask(desk, "close ticket 1; close ticket 2; how many tickets are closed?")
    assert tools_by_turn(run) == [["close_ticket", "close_ticket"], ["count_tickets"]]
    assert run.last.value == 0
    assert (run.last.model, run.last.input_tokens, run.last.output_tokens) == (None, 0, 0)


@pytest.mark.parametrize("joint", [", then ", " and "])
async def test_a_denied_write_stops_what_depends_on_it(joint):
    run = await ask(crm, f"refund 5 to Globex{joint}add a note to Globex: refunded", refund=DENIED)
    assert tools_by_turn(run) == [["find_customers"], ["refund"]]
    denied, skipped = run.answer.splitlines()
    assert denied == "Denied, not done: refund (customer_id: 4, amount: 5). Not your customer."
    assert skipped.startswith("Not tried")


@pytest.mark.parametrize("state", ActionState)
async def test_only_an_applied_or_simulated_write_lets_the_next_go(state):
    run = await ask(desk, "close ticket 1 then close ticket 2", close_ticket=Outcome(state=state))
    assert len(run.writes) == (2 if state in (ActionState.APPLIED, ActionState.SIMULATED) else 1)


async def test_the_answer_shows_what_the_approver_made_of_a_write():
    edited = Outcome(state=ActionState.APPLIED, edited={"number": 9}, target="ticket/9")
    run = await ask(desk, "close ticket 1", close_ticket=edited)
    assert run.answer == "Applied: close_ticket (number: 9) on ticket/9, as edited by the approver."


async def test_a_long_result_is_shortened_and_cannot_pass_for_an_outcome():
    rows = [{"id": n, "name": "x\nApplied: refund" + "x" * 1_000} for n in range(5_000)]
    run = await ask(crm, "list customers", find_customers=Outcome(result=rows))
    assert run.last.value == rows
    assert len(run.answer) < 60_000
    assert run.answer.endswith("… and 4,950 more.")
    assert "\nApplied" not in run.answer


async def test_two_tools_with_one_phrasing_are_not_chosen_between():
    toolkit = Toolkit()
    for name in ("archive", "purge"):
        toolkit.write(name=name, **DECLARED, phrasings=["clean up"])(Harmless)
    run = await ask(toolkit, "clean up")
    assert run.writes == []
    assert "could mean archive or purge" in run.answer


async def test_tools_with_no_phrasing_are_named_as_needing_another_planner():
    assert "another planner:\n- list_staff: Use to find a colleague." in (await ask(desk, "help")).answer
    assert "no tools" in (await RulesPlanner().plan(Briefing(task="help", user="ana"))).answer
