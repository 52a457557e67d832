"""The exit check keeps real citations, and names what they do not bear out."""

import asyncio

import pytest

from blastwall.documents.models.local import Entailment
from blastwall.documents.retrieval import exit_check
from blastwall.documents.retrieval.evidence import sources_in
from blastwall.documents.retrieval.exit_check import check
from blastwall.documents.retrieval.judges import Judge, LocalJudge
from blastwall.documents.settings import EntailmentSettings, KnowledgeSettings
from blastwall_client.errors import Unavailable
from tests.planners.shelf import PASSAGES, TEXTS, Agreeable, id_of

SOURCES = {source.id: source for source in sources_in({"items": list(PASSAGES.values())})}
AGREEABLE = Agreeable()
HANDBOOK, ACME, GLOBEX = id_of("Handbook"), id_of("Acme lease"), id_of("Globex lease")


@pytest.mark.parametrize(
    "answer",
    [
        f"Staff get 25 days of leave [{HANDBOOK}].",
        f"Staff get 25 days of leave. [{HANDBOOK}]",
        f'Staff get 25 days of leave [id: {HANDBOOK} "staff have  25 days of annual leave."].',
        "Staff get 25 days of leave [Handbook.md].",
        "Staff get 25 days of leave.",
    ],
)
async def test_any_way_of_citing_gives_a_quote_that_the_passage_holds(answer):
    checked = await check(answer, SOURCES, AGREEABLE)
    [citation] = checked.citations
    assert (citation.id, citation.claim) == (HANDBOOK, "Staff get 25 days of leave.")
    assert "25 days" in citation.quote
    assert citation.quote in TEXTS["Handbook"]
    assert not checked.problems
    assert HANDBOOK not in checked.text


@pytest.mark.parametrize(
    ("answer", "code", "kept"),
    [
        ("Staff get 25 days of leave [d99:0-10].", "not_retrieved", 0),
        (f'Staff get 25 days of leave [{HANDBOOK} "25 days of paid leave"].', "misquoted", 0),
        (f"Staff get 35 days of leave [{HANDBOOK}].", "wrong_figure", 1),
        ("Parking permits are free for cyclists.", "uncited", 0),
        (f"The Acme lease has a deposit of 9,000 euros [{ACME}, {GLOBEX}].", "joined", 2),
        (f"The Acme lease has a deposit of 9,000 euros [{GLOBEX}].", "joined", 1),
        ("The Globex lease ends on 30 June 2021.", "joined", 0),
    ],
)
async def test_a_fault_is_named(answer, code, kept):
    checked = await check(answer, SOURCES, AGREEABLE)
    assert [problem.code for problem in checked.problems] == [code]
    assert len(checked.citations) == kept
    assert all(citation.support == 0 for citation in checked.citations)


@pytest.mark.parametrize(
    "answer",
    [
        f"The Acme lease ends in 2021, and the Globex lease in 2030 [{ACME}][{GLOBEX}].",
        f"Kestrel Mill's designer grew up in Rouen [{id_of('Kestrel Mill')}; {id_of('Odile Marchand')}].",
        "I could not find the parking rules for cyclists.",
    ],
)
async def test_a_comparison_a_chain_and_an_abstention_pass(answer):
    assert (await check(answer, SOURCES, AGREEABLE)).problems == []


async def test_documents_of_one_title_are_still_told_apart():
    alike = [PASSAGES[name] | {"title": "Exhibit 10"} for name in ("Acme lease", "Globex lease")]
    sources = {source.id: source for source in sources_in({"items": alike})}
    joined = await check(
        f"Monthly rent is due, with a deposit of 9,000 euros [{ACME}, {GLOBEX}].", sources, AGREEABLE
    )
    assert [problem.code for problem in joined.problems] == ["joined"]
    compared = await check(
        f"The Acme lease ends in 2021, and the Globex lease in 2030 [{ACME}, {GLOBEX}].", sources, AGREEABLE
    )
    assert compared.problems == []


async def test_other_brackets_stay():
    answer = f"See [the form](https://example.com) [sic]. Rent is due monthly [{ACME}]."
    assert (
        await check(answer, SOURCES, AGREEABLE)
    ).text == "See [the form](https://example.com) [sic]. Rent is due monthly [1]."


def only(text):
    return {source.id: source for source in sources_in({"items": [PASSAGES["Handbook"] | {"text": text}]})}


async def verdict_of(claim, text, judge=AGREEABLE):
    checked = await check(f"{claim} [{HANDBOOK}]", only(text), judge)
    return checked.citations[0].verdict


def judged_by(classifier):
    return LocalJudge(lambda: asyncio.sleep(0, classifier))


SALES = """Sales in millions
Brand | Region | 2022 | 2021
Nespresso | Europe | 3190 | 3158
Nespresso Pro | Europe | 412 | 398
Water | Europe | 1820 | 1975
Water | Asia | 77 | 412"""
ORDERS = """| Order | Customer | Due | Amount | Paid |
|---|---|---|---|---|
| 33 | Acme Corp | 2021-06-30 | 60 | 60 |
| 35 | Globex | 2021-07-15 | 1,499.50 | 0 |"""


@pytest.mark.parametrize(
    ("table", "claim", "passes"),
    [
        (SALES, "Nespresso sold 3,190 million in 2022.", True),
        (SALES, "Nespresso sold 1820 in 2022.", False),
        (SALES, "Nespresso sold 3158 in 2022.", False),
        (SALES, "Nespresso sold 3190 in 2020.", False),
        (SALES, "Nespresso sold 412 in 2022.", False),
        (SALES, "Nespresso Pro sold 412 in 2022.", True),
        (SALES, "Nespresso Pro sold 3190 in 2022.", False),
        (SALES, "Water sold 77 in Asia.", True),
        (SALES, "Water sold 77 in Europe.", False),
        (SALES, "Tea sold 3190 in 2022.", False),
        (SALES, "In 2022, Nespresso sold 3190 and Water 1820.", True),
        (SALES, "In 2022, Nespresso sold 1820 and Water 3190.", False),
        (SALES, "In 2022, Nespresso sold 3190 and Water 1975.", False),
        (SALES, "Nespresso sold 3190 in 2022, up from 3158 in 2021.", True),
        (SALES, "Nespresso grew from 3158 in 2021 to 3190 in 2022.", True),
        (SALES, "Nespresso sold 3158 in 2022, down from 3190 in 2021.", False),
        (ORDERS, "Order 35 has an amount of 1499.5.", True),
        (ORDERS, "Order 33 has an amount of 1499.5.", False),
        (ORDERS, "Order 33 has an amount of 60, and order 35 of 1,499.50.", True),
        (ORDERS, "Globex has paid 1,499.50.", False),
        (ORDERS, "Acme has paid 60.", True),
        (ORDERS, "Acme's order is due on June 30, 2021.", True),
        (ORDERS, "Acme's order is due on 15 July 2021.", False),
    ],
)
async def test_a_figure_must_be_in_its_own_row_and_column_whatever_the_judge_says(table, claim, passes):
    assert await verdict_of(claim, table) == ("supported" if passes else "unsupported")


async def test_a_true_quote_of_another_row_does_not_help_and_the_right_row_is_quoted():
    wrong = await check(f'Nespresso sold 1820 [{HANDBOOK} "Europe | 1820"].', only(SALES), Judge())
    assert [problem.code for problem in wrong.problems] == ["wrong_figure"]
    assert "Water | Europe" in wrong.problems[0].message
    named = sources_in({"items": [PASSAGES["Handbook"] | {"text": SALES, "document": "2023.xlsx"}]})
    other_year = await check(f"Nespresso sold 3190 in 2023 [{HANDBOOK}].", {HANDBOOK: next(named)}, AGREEABLE)
    assert [problem.code for problem in other_year.problems] == ["wrong_figure"]
    right = await check(f"Nespresso sold 3190 in 2022 [{HANDBOOK}].", only(SALES), AGREEABLE)
    assert right.citations[0].quote.splitlines() == SALES.splitlines()[:3]


@pytest.mark.parametrize(
    ("claim", "text", "passes"),
    [
        ("The cap is $2.5 million.", "The cap is 2,500,000 dollars.", True),
        ("The cap is 1234.5 euros.", "The cap is 1.234,50 euros.", True),
        ("The cap is 3190 francs.", "The cap is 3'190 francs.", True),
        ("The cap is 190 francs.", "The cap is 3,190 francs.", False),
        ("The rate is 4.6%.", "The rate is 4.57%.", True),
        ("The rate is 5%.", "The rate is 4.57%.", False),
        ("1. Notice takes 30 days.", "Notice takes thirty days in all.", True),
        ("The term ends on 2021-06-30.", "The term ends on 30 June 2021.", True),
        (f"The cap is {'9' * 60}.5 euros.", f"The cap is {'8' * 60} euros.", False),
    ],
)
async def test_a_figure_is_known_in_its_other_spellings(claim, text, passes):
    assert await verdict_of(claim, text) == ("supported" if passes else "unsupported")


async def test_shared_words_verify_nothing_and_only_a_whole_sentence_is_a_quote():
    text = "It is untrue that refunds are free. Hotels need a receipt."
    checked = await check(f"Refunds are free [{HANDBOOK}].", only(text), Judge())
    assert (checked.citations[0].verdict, checked.citations[0].support) == ("unchecked", None)
    assert "meaning was not checked" in checked.problems[0].message
    assert await verdict_of("Hotels need a receipt.", text, Judge()) == "quoted"
    assert await verdict_of("Hotels never need a receipt.", text, Judge()) == "unsupported"
    assert await verdict_of("Rain raises sales.", "Rain reduced sales.", Judge()) == "unsupported"


async def test_a_judge_that_is_slow_or_missing_leaves_a_claim_unchecked(monkeypatch, tmp_path):
    answer = f"Staff get 25 days of leave [{HANDBOOK}]."
    missing = await check(answer, SOURCES, judged_by(Entailment(EntailmentSettings(folder=tmp_path))))
    assert "cannot be loaded" in missing.problems[0].message
    monkeypatch.setattr(exit_check, "JUDGE_SECONDS", 0)
    slow = await check(answer, SOURCES, LocalJudge(asyncio.Event().wait))
    assert [missing.citations[0].verdict, slow.citations[0].verdict] == ["unchecked"] * 2


async def test_a_real_classifier_tells_meaning_from_shared_words():
    model = Entailment(EntailmentSettings(name="cross-encoder/nli-deberta-v3-xsmall", threads=1))
    try:
        await model.chances("It rains.", "It is wet.")
    except Unavailable as error:
        pytest.skip(error.message)
    text, judge = "The tenant may not keep pets. The landlord pays for heating.", judged_by(model)
    assert await verdict_of("Heating is paid for by the landlord.", text, judge) == "supported"
    assert await verdict_of("The tenant pays for heating.", text, judge) != "supported"
    cut_short = await check(f'The tenant may keep pets [{HANDBOOK} "keep pets"].', only(text), judge)
    assert [problem.code for problem in cut_short.problems] == ["contradicted"]


def test_the_classifier_is_not_downloaded_unasked_where_the_embedder_is_not():
    assert KnowledgeSettings().judged_by.by == "local"
    assert KnowledgeSettings(embeddings=False).judged_by is None
    assert KnowledgeSettings(embeddings=False, entailment=True).judged_by.by == "local"
    assert KnowledgeSettings(entailment=False).judged_by is None
