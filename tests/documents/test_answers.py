"""The loop on a real library: questions on records, and a write for each."""

import json
from dataclasses import replace

import pytest

from benchmarks.stand_in import Reads, ingest, run
from blastwall.documents.library import Library
from blastwall.documents.retrieval.planner import RetrievalPlanner
from blastwall.documents.settings import KnowledgeSettings
from blastwall.domain.planning import EarlierRun, Outcome
from blastwall.infra.model.client import ModelClient
from blastwall.infra.model.settings import ModelSettings
from blastwall.planners import ModelPlanner, RulesPlanner
from blastwall.testing.model import ScriptedModel, call
from blastwall_client.states import ActionState
from blastwall_client.verdicts import Notice
from tests.planners.shelf import Changing
from tests.planners.toolkits import desk

QUESTION = "which contracts with uncapped liability expire before June 2021?"
ROWS = [
    {
        "file": f"deal-{n:02}.md",
        "uncapped_liability": n < 50,
        "expiration_date": "2021-05-31" if n < 44 or n >= 50 else "2021-06-01",
        "governing_law": "Texas" if n % 20 == 0 else "Ohio",
    }
    for n in range(54)
]
MATCHING = [row["file"] for row in ROWS[:44]]


@pytest.fixture
async def shelf(database, tmp_path):
    library = Library(database, KnowledgeSettings(embeddings=False), tmp_path)
    await ingest(
        library,
        "contracts",
        "deal-00.md",
        b"# Supply deal\n\nSamples are shipped by Kestrel Freight. Contracts need 30 days of notice.",
    )
    await ingest(library, "contracts", "labels.jsonl", "\n".join(map(json.dumps, ROWS)).encode(), table=True)
    yield library
    await library.aclose()


async def ask(library, task, *, cap=100, **more):
    """Gives the run and its writes. Those past `cap` are denied, as the gate would."""
    reads, writes = Reads(library), []

    async def make(call):
        if call.tool not in desk.writes:
            return await reads(call)
        desk.writes[call.tool].payload(call.args)
        writes.append(call)
        if len(writes) > cap:
            return Outcome(state=ActionState.DENIED, error=Notice(code="cap", message="The cap is reached."))
        return Outcome(state=ActionState.APPLIED)

    cards = [*reads.cards, *(tool.card for tool in desk.writes.values())]
    return await run(RetrievalPlanner(RulesPlanner(), None), task, cards, make, **more), writes


async def test_a_filter_is_one_query_and_a_look_up_one_search(shelf):
    listed, _ = await ask(shelf, QUESTION)
    assert [made.call.tool for made in listed.exchanges] == ["describe", "query"]
    assert listed.last.value == [cited.document for cited in listed.last.citations] == MATCHING
    looked, _ = await ask(shelf, "Who ships the samples?")
    assert looked.hops == 1
    assert [cited.quote for cited in looked.last.citations] == ["Samples are shipped by Kestrel Freight."]


async def test_each_contract_gets_a_ticket_that_names_it_and_the_cap_is_reported(shelf):
    done, writes = await ask(shelf, f"{QUESTION} Open a ticket for each", cap=10)
    assert [write.args["title"] for write in writes] == MATCHING
    assert all(cited.id in write.reason for cited, write in zip(done.last.citations, writes, strict=True))
    assert len(done.turns[-1].exchanges) == 44  # In one turn, so that they can be confirmed as a batch.
    assert done.last.value == MATCHING
    assert "10 applied, 34 denied" in done.last.answer


async def test_the_order_may_be_worded_in_many_ways(shelf):
    for task in (
        "list contracts governed by Texas law; open an urgent ticket for each",
        "Which contracts are governed by Texas law? For each, open an urgent ticket.",
        "open an urgent ticket for each contract governed by Texas law",
        "for each contract governed by Texas law, open an urgent ticket about it",
        "find the contracts governed by texas law and open an urgent ticket for each of them",
    ):
        done, writes = await ask(shelf, task)
        expected = [{"title": f"deal-{n:02}.md", "priority": "urgent"} for n in (0, 20, 40)]
        assert [write.args for write in writes] == expected, (task, done.last.answer)


async def test_nothing_is_written_on_a_doubt(shelf):
    for task, named in (
        ("which contracts are governed by Narnia law? Open a ticket for each", "Narnia"),
        ("which contracts signed in blue ink expire before June 2021? Open a ticket for each", "ink"),
        ("which contracts expire before 1990? Open a ticket for each", "No record"),
        (f"{QUESTION} Open a ticket for each, unless it was renewed", "unless"),
        (f"{QUESTION} Open a ticket for each except the Texas ones", "except"),
        (f"{QUESTION} Don't open a ticket for each", "Don't"),
        (f"{QUESTION} Archive each", "Archive"),
        (f"{QUESTION} Close ticket for each", "number"),
        (f"{QUESTION} Open a ticket for each, then close ticket 7", "close ticket 7"),
    ):
        done, writes = await ask(shelf, task)
        assert writes == [], task
        assert "I changed nothing" in done.last.answer, task
        assert named in done.last.answer, (task, done.last.answer)


def after(done, value=None):
    """What the next run of the thread is told."""
    memory = [pin.model_copy(update={"current": True}) for pin in done.last.pins]
    return {
        "in_thread": True,
        "memory": memory,
        "previous": EarlierRun(task="", value=value or done.last.value),
    }


async def test_a_thread_narrows_its_list_and_acts_on_what_was_shown(shelf):
    listed, _ = await ask(shelf, QUESTION, in_thread=True)
    done, _ = await ask(shelf, "which of those are governed by Texas law?", **after(listed))
    assert done.last.value == ["deal-00.md", "deal-20.md", "deal-40.md"]
    _, writes = await ask(shelf, "open a ticket for each", **after(done))
    assert [write.args["title"] for write in writes] == done.last.value

    unsure, _ = await ask(shelf, 'list contracts where governing law is "Texxass"', in_thread=True)
    assert "Did you mean" in unsure.last.answer
    assert (await ask(shelf, "Yes, please", **after(unsure)))[0].last.value == done.last.value
    one, _ = await ask(shelf, "When does deal-45.md expire?", in_thread=True)
    assert (await ask(shelf, "What is the governing law?", **after(one)))[0].last.value == "Ohio"
    assert "cannot tell which" in (await ask(shelf, "When does the contract expire?"))[0].last.answer

    changed, writes = await ask(shelf, "open a ticket for each", **after(done, ["deal-00.md"]))
    assert writes == []
    assert "no longer the one that you were shown" in changed.last.answer


async def test_a_number_that_a_document_states_is_no_count_of_records(shelf):
    done, _ = await ask(shelf, "How many days of notice do contracts need?")
    assert [cited.quote for cited in done.last.citations] == ["Contracts need 30 days of notice."]
    done, _ = await ask(shelf, "How many contarcts do need notice?")
    assert (done.last.value, list(done.last.citations)) == (None, [])


async def test_the_citations_of_several_answers_are_numbered_as_one_list(shelf):
    done, _ = await ask(shelf, "Who ships the samples? Which contracts are governed by Texas law?")
    assert done.last.answer.endswith(f"deal-40.md [{len(done.last.citations)}]")
    assert done.last.citations[-1].document == "deal-40.md"
    assert "Kestrel" in done.last.citations[0].quote


async def test_a_list_that_no_field_gives_gets_passages_and_a_warning(shelf):
    done, _ = await ask(shelf, "Which contracts mention samples?")
    assert (done.last.value, done.last.citations[0].document) == (None, "deal-00.md")
    assert "no full list" in done.last.answer


@pytest.fixture
async def scripted():
    """The loop with a model, and the server that plays it."""
    with ScriptedModel() as model:
        client = ModelClient(ModelSettings(base_url=model.base_url, name="scripted", retries=0))
        yield RetrievalPlanner(ModelPlanner(client), client), model
        await client.aclose()


TEXAS = {"collection": "contracts", "where": [{"field": "governing_law", "value": "texas"}]}
IN_TEXAS = ["deal-00.md", "deal-20.md", "deal-40.md"]


async def test_a_models_count_or_list_is_the_databases(shelf, scripted):
    (loop, model), reads = scripted, Reads(shelf)
    for measure, said, value in (
        ("count", "There are 4.\nValue: 4", 3),
        ("list", "There are 4.\nValue: 4", 3),
        ("list", 'Only one.\nValue: ["deal-00.md"]', IN_TEXAS),
        ("list", 'It is deal-20.md.\nValue: "deal-20.md"', "deal-20.md"),
        ("list", 'It is deal-99.md.\nValue: "deal-99.md"', IN_TEXAS),
    ):
        model.script("How many are in Texas?", call("query", TEXAS, measure=measure), said)
        done = await run(loop, "How many are in Texas?", reads.cards, reads)
        assert [made.call.tool for made in done.exchanges] == ["describe", "query"]
        assert done.last.value == value, said
        assert sorted(cited.document for cited in done.last.citations) == IN_TEXAS
        assert ("The query gave 3." in done.last.answer) == (value == 3), said


async def test_a_subagents_count_goes_when_its_result_is_withheld(shelf, scripted):
    def withhold(briefing):
        def hidden(made):
            return replace(made, outcome=Outcome(omitted=True)) if made.call.tool == "query" else made

        turns = [replace(turn, exchanges=[*map(hidden, turn.exchanges)]) for turn in briefing.turns]
        return replace(briefing, turns=turns) if len(turns) > 3 else briefing

    (loop, model), reads = scripted, Reads(shelf)
    task, part = "Who ships the samples?", "How many contracts expired before 1990?"
    old = [{"field": "expiration_date", "op": "<", "value": "1990"}]
    model.script(task, call("research", questions=[part]), call("search", query="notice"), "Done.")
    model.script(part, call("query", collection="contracts", where=old, measure="count"), "Exactly 0.")
    done = await run(Changing(loop, withhold), task, reads.cards, reads)
    assert ["Exactly 0." in json.dumps(request) for request in model.requests[-2:]] == [True, False]
    assert done.last.answer.endswith(f"- {part}")
