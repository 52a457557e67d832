"""The end of a contract's term: written out, derived or declined, and how an answer shows it."""

import json

import pytest
from pydantic import ValidationError

from benchmarks.stand_in import Reads, run
from blastwall.documents.extraction import ExtractedField
from blastwall.documents.retrieval.planner import RetrievalPlanner
from blastwall.planners import ModelPlanner, RulesPlanner
from blastwall.testing.model import call
from tests.documents.support import ANA, fields, put, put_table
from tests.documents.test_extraction import extract, model, script  # noqa: F401 (fixtures)

OPENING = 'This Agreement is made on 1 March 2018 (the "Effective Date") by Acme and Globex.\n\n'
THREE_YEARS = OPENING + "2. Term\n\nThe term of this Agreement is three (3)\nyears from the Effective Date."


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (THREE_YEARS, "2021-03-01"),
        (OPENING + "This Agreement ends on the fifth anniversary of the Effective Date.", "2023-03-01"),
        (OPENING + "This Agreement expires on the 2nd anniversary of the date hereof.", "2020-03-01"),
        (OPENING + "This Agreement ends on the day before the first anniversary thereof.", "2019-02-28"),
        (OPENING + "The term is one year from and including the Effective Date.", "2019-02-28"),
        (OPENING + "The initial term is two years and six months.", "2020-09-01"),
        (OPENING + "This Agreement remains in force for one hundred eighty (180) days.", "2018-08-28"),
        (OPENING + "This Agreement has a 5-year term.", "2023-03-01"),
        (OPENING + "This Agreement is valid for twenty-four months.", "2020-03-01"),
        (OPENING + "THIS AGREEMENT SHALL CONTINUE FOR A PERIOD OF TWO (2) YEARS.", "2020-03-01"),
        (
            OPENING + "Unless ended on 30 days' notice, this Agreement shall continue for 2 years, and then "
            "renews for successive terms of one year. The Renewal Term is one year.",
            "2020-03-01",
        ),
        (
            OPENING + "The warranty period is 90 days. The term of this Agreement is 4 years. "
            "Confidentiality survives this Agreement for five years.",
            "2022-03-01",
        ),
        (OPENING + "The term starts on 1 July 2018. The term is 12 months.", "2019-07-01"),
        ("This lease starts on 1 May 2020. It runs for five years.", "2025-05-01"),
        ("This Agreement commences on 29 February 2020 and lasts a year.", "2021-02-28"),
        ("Order form\nStart date: 2024-01-31\nTerm: 1 month\nPayment terms: 30 days", "2024-02-29"),
        ("Effective Date | 15 June 2019\nInitial Term | 36 months", "2022-06-15"),
        (
            'This Contract is dated the first day of May, 2017. "Launch Date" means 3 June 2017. '
            "This Contract continues until two years after the Launch Date.",
            "2019-06-03",
        ),
        (
            'Master Services Agreement\n\n"Effective Date" means January 15, 2019.\n\n'
            "This MSA begins on the Effective Date and continues for three years.",
            "2022-01-15",
        ),
        (
            "# Services Agreement\n\nEffective Date: 1 April 2019\n\n## Term\n\n"
            "This Agreement will remain in effect for a period of two years from the Effective Date.",
            "2021-04-01",
        ),
    ],
)
async def test_an_end_is_derived_from_a_start_and_a_term(text, value):
    found = await extract(text, type="date", term=True)
    assert (found.values, found.problems, len(found.derived["x"].spans)) == ({"x": value}, [], 2)


async def test_both_passages_are_kept_and_the_last_day_can_be_chosen():
    derived = (await extract(THREE_YEARS, type="date", term=True)).derived["x"]
    assert derived.how == "3 years from 2018-03-01, not counting renewals"
    assert [THREE_YEARS[slice(*span)] for span in derived.spans] == [
        '1 March 2018 (the "Effective Date")',
        "The term of this Agreement is three (3)\nyears from the Effective Date",
    ]
    for text, value in (
        (THREE_YEARS, "2021-02-28"),
        (OPENING + "This Agreement ends on the third anniversary of the Effective Date.", "2021-03-01"),
        ("The Charter begins on 29 February 2020 and runs for one year.", "2021-02-28"),
    ):
        found = await extract(text, type="date", term={"last_day": "day_before", "of": ["charter"]})
        assert found.values == {"x": value}
    with pytest.raises(ValidationError, match="only a date"):
        ExtractedField(type="number", term=True)


@pytest.mark.parametrize(
    "clause",
    [
        "This Agreement shall continue, unless ended sooner, until May 31, 2020.",
        "The term is two years, from 1 June 2018 to 31 May 2020.",
        "The term is 27 months.\nExpiry Date: 31 May 2020",
        "The term of the Agreement is hereby extended through 31 May 2020.",
        "Rent stops 31 May 2020.",
    ],
)
async def test_an_end_that_is_written_out_is_not_derived(clause):
    found = await extract(OPENING + clause, type="date", term=True, cues=["rent stops"])
    assert (found.values, found.derived) == ({"x": "2020-05-31"}, {})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (OPENING + "The term is three years from the Launch Date.", "Launch Date"),
        (OPENING + "The term is three years from first delivery.", "first delivery"),
        (OPENING + "The term begins upon acceptance. The term is three years.", "acceptance"),
        (
            'Dated 1 May 2020. "Effective Date" means the day of closing. The term is two years.',
            "Effective Date",
        ),
        ("The term of this Agreement is three years.", "no date on which it starts"),
        (OPENING + "This Agreement shall continue in perpetuity.", "no end"),
        (OPENING + "The term is perpetual.", "no end"),
        (OPENING + "The term is two years or until completion, whichever is later.", "later of"),
        (OPENING + "The term is three years. This Agreement expires on 1 May 2025.", "another on"),
        (OPENING + "The term is three years. This Agreement shall continue in perpetuity.", "no end"),
        (OPENING + "The term is three (5) years.", "differ"),
        (OPENING + 'The "Effective Date" is 2 May 2019. The term is a year.', "is both"),
        (OPENING + "The term of the Agreement is hereby extended for two years.", "extended"),
        ("This Agreement starts on 01/02/2020 and lasts a year.", "set date_order"),
        (OPENING + "The term is 9999 years.", "is no date"),
        (OPENING + "Either party may end this Agreement on 30 days' notice.", None),
        (OPENING + "This Agreement terminates 30 days after a breach.", None),
        (OPENING + "The term is 2.5 years.", None),
        (OPENING + "The term is two and a half years.", None),
        (OPENING + "The term of the warranty is two years.", None),
    ],
)
async def test_an_end_that_is_open_is_not_guessed(text, cause):
    found = await extract(text, type="date", term=True)
    assert found.values == {}
    assert [cause in problem.message for problem in found.problems] == [True] * bool(cause)


async def test_the_model_quotes_and_the_arithmetic_is_ours(script, model):  # noqa: F811
    text = "Go-live took place on 1 May 2024. " + "filler " * 300 + "We are bound for 15 years after go-live."
    script.script(text[:2000], json.dumps({"x": {"start": "took place on 1 May 2024"}}))
    for answer, outcome in (
        ({"term": "15 years after go-live", "value": "2050-01-01"}, "2039-05-01"),
        ({"term": "5 years"}, None),
        ({"term": "We are bound"}, None),
        ({"quote": "15 years", "value": "2039-05-01"}, None),
    ):
        script.script(text[1500:], json.dumps({"x": answer}))
        found = await extract(text, model, type="date", by="model", term=True)
        assert (found.values.get("x"), bool(found.problems)) == (outcome, not outcome)
        if outcome:
            quotes = [text[slice(*span)] for span in found.derived["x"].spans]
            assert quotes == ["took place on 1 May 2024", "15 years after go-live"]


async def test_answers_show_what_is_derived_and_what_is_lacking(open_library, script, model):  # noqa: F811
    def configured(**more):
        return open_library(collections={"contracts": {"fields": {"expires": {"type": "date", **more}}}})

    await put(configured(cues=["expires on"]), "a.txt", THREE_YEARS, "contracts")
    library = configured(term=True)
    assert (await put(library, "a.txt", THREE_YEARS, "contracts")).outcome == "replaced"
    await put(library, "b.txt", "This Agreement expires on 2 May 2020.", "contracts")
    await put(library, "c.txt", "The term is perpetual.", "contracts")
    await put(library, "hidden.txt", "No term.", "contracts", readers=["ana"])
    reads, question = Reads(library), "Which contracts expire before June 2021?"
    early = [{"field": "expires", "op": "<", "value": "2021-06"}]
    script.script(question, call("query", collection="contracts", where=early), "a.txt and b.txt do.")
    for planner in (RetrievalPlanner(RulesPlanner(), None), RetrievalPlanner(ModelPlanner(model), model)):
        plan = (await run(planner, question, reads.cards, reads)).last
        assert plan.value == ["a.txt", "b.txt"]
        assert "1 of 3 contracts has no value for expires." in plan.answer
        assert "expires is derived, and not stated, in 1 of 2 matching contracts." in plan.answer
        assert (
            "- a.txt: expires is 2021-03-01 (3 years from 2018-03-01, not counting renewals) [3][4]"
            in plan.answer
        )
        opened = [(await library.fetch(ANA, cited.id)).items[0].text for cited in plan.citations[2:]]
        assert opened == [cited.quote for cited in plan.citations[2:]]
        assert "1 March 2018" in opened[0]
        assert "three (3)" in opened[1]
    twice = await run(
        RetrievalPlanner(RulesPlanner(), None), f"{question} When does a.txt expire?", reads.cards, reads
    )
    assert "renewals) [6][7]" in twice.last.answer
    (shown,) = (await library.fetch(ANA, document="a.txt")).fields
    assert (shown.value, bool(shown.how), len(shown.passages)) == ("2021-03-01", True, 2)

    await put_table(library, "register.csv", "file,expires\na.txt,2021-01-31\n", "contracts")
    assert (await fields(library))["a.txt"]["expires"] == "2021-01-31"
    assert (
        "erived"
        not in (await run(RetrievalPlanner(RulesPlanner(), None), question, reads.cards, reads)).last.answer
    )
