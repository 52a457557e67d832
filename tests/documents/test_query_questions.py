"""Questions in words, through `describe` and `query` on PostgreSQL, against answers that SQLite works out."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.documents.query_cases import ask, check, read_cases
from tests.documents.query_tables import WORLDS, load, new_library, oracle, tools_of

HERE = Path(__file__).parent
LABELS = HERE.parents[2] / "shared/data/cuad/labels.jsonl"
CASES = read_cases(HERE / "query_questions.txt")


@pytest.fixture(scope="module")
def runner():
    """One event loop for the module, so that the tables are loaded once."""
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture(scope="module")
def library(runner, servers, tmp_path_factory):
    opened = new_library(servers.database_url, tmp_path_factory.mktemp("library"))
    library = runner.run(opened.__aenter__())
    for world in WORLDS.values():
        for name, rows in world.items():
            runner.run(load(library, name, rows))
    yield library
    runner.run(opened.__aexit__(None, None, None))


@pytest.fixture(scope="module")
def calls(library):
    return {world: tools_of(library, collections=list(tables)) for world, tables in WORLDS.items()}


@pytest.fixture(scope="module")
def expected():
    return oracle(WORLDS)


@pytest.mark.parametrize(("world", "question", "expectation"), CASES, ids=[case[1] for case in CASES])
def test_a_question_gets_its_value_or_is_declined_by_name(
    runner, calls, expected, world, question, expectation
):
    check(runner.run(ask(calls[world], question)), expectation, expected)


def test_an_answer_says_how_it_read_the_question_and_cites_each_record(runner, calls, expected):
    answer = runner.run(ask(calls["desk"], "which urgnet tickets are assigned to Maria?"))
    assert "tickets where priority is urgent and assignee is maria" in answer.text
    assert 'Took "urgnet" to be a typo for "urgent".' in answer.text
    (lacking,) = expected.execute("select count(*) from tickets where assignee is null").fetchone()
    assert f"{lacking} of 60 tickets have no value for assignee" in answer.text
    assert answer.value == [each.document for each in answer.citations] != []
    assert all("priority: urgent" in each.quote for each in answer.citations)
    assert answer.complete


def test_unrelated_collections_do_not_change_a_reading(runner, library, expected):
    """Here "won" is a stage of deals and the winner of events, and "production" resembles products."""
    everything = tools_of(library)
    cases = [case for case in CASES if {"won", "production"} & set(case[1].split())]
    assert len(cases) > 10
    for _, question, expectation in cases:
        check(runner.run(ask(everything, question)), expectation, expected)


@pytest.mark.skipif(not LABELS.exists(), reason="needs CUAD's labels in ../shared/data/cuad")
def test_questions_on_cuads_labels(runner, library):
    rows = [json.loads(line) for line in LABELS.read_text().splitlines()]
    runner.run(load(library, "contracts", rows))
    flat = [{name: value for name, value in row.items() if name != "clauses"} for row in rows]
    call, expected = tools_of(library, collections=["contracts"]), oracle({"cuad": {"contracts": flat}})
    answer = runner.run(ask(call, "which contracts with uncapped liability expire before June 2021?"))
    assert len(set(answer.value)) == len(answer.citations) == 44
    for _, question, expectation in read_cases(HERE / "query_questions_cuad.txt"):
        check(runner.run(ask(call, question)), expectation, expected)
