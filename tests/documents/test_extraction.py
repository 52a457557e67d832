"""Fields by rules and by the model, each with the words that it came from."""

import json

import pytest

from blastwall.documents.extraction import ExtractedField, extract_fields, rules
from blastwall.documents.files import Reading
from blastwall.infra.model.client import ModelClient
from blastwall.infra.model.settings import ModelSettings
from blastwall.testing import RawReply, ScriptedModel
from tests.documents.support import fields, put

DUE = {"type": "date", "cues": ["due"]}
TOTAL = {"type": "number", "cues": ["total"]}
LAW = {"type": "text", "cues": ["governed ... law|laws"], "choices": {"England": ["English"], "Ohio": []}}
RENEWS = {"type": "flag", "cues": ["auto* renew*"], "unless": ["not"]}


async def extract(text, model=None, **field):
    return await extract_fields(Reading(text=text), {"x": ExtractedField(**field)}, model)


@pytest.fixture
def script():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
async def model(script):
    client = ModelClient(ModelSettings(base_url=script.base_url, name="m", retries=0, context_chars=2000))
    yield client
    await client.aclose()


@pytest.mark.parametrize(
    ("field", "text", "value", "quote"),
    [
        (
            DUE,
            "Sent 1 May 2024. Due: the 3rd day of June, 2024.",
            "2024-06-03",
            "Due: the 3rd day of June, 2024",
        ),
        (DUE, "Sent 25/01/2024, due 01/02/2024", "2024-02-01", "due 01/02/2024"),
        (DUE | {"date_order": "mdy"}, "due 01/02/2024", "2024-01-02", "due 01/02/2024"),
        (
            DUE | {"cues": ['{} (the "Start']},
            "On May 1, 2024 (the “Start”)",
            "2024-05-01",
            "May 1, 2024 (the “Start",
        ),
        (TOTAL, "Subtotal 5\nTotal: 1.234,50 €", 1234.5, "Total: 1.234,50"),
        (
            TOTAL,
            "The total under Section 4.3 is $2.5 million.",
            2_500_000,
            "total under Section 4.3 is $2.5 million",
        ),
        (
            LAW,
            "Made in Ohio. Governed by the\nlaws of England.",
            "England",
            "Governed by the\nlaws of England",
        ),
        (RENEWS, "It automatically renews.", True, "automatically renews"),
        (RENEWS, "Auto renewal: no", False, "Auto renewal: no"),
        (
            {"type": "text", "cues": ["vendor"]},
            "Vendor: acme & sons\nNext",
            "acme & sons",
            "Vendor: acme & sons",
        ),
        ({"type": "text", "pattern": r"PO-(\d+)"}, "See PO-0042.", "0042", "PO-0042"),
    ],
)
async def test_rules_give_a_value_with_its_span(field, text, value, quote):
    found = await extract(text, **field)
    assert (found.values, text[slice(*found.spans["x"])], found.problems) == ({"x": value}, quote, [])


@pytest.mark.parametrize(
    ("field", "text"),
    [
        (DUE, "Payment is due promptly. Signed on 1 May 2024."),
        (DUE | {"first": 10}, "A long preamble, then due 1 May 2024"),
        (RENEWS, "It does not automatically renew."),
        (LAW, "Governed by the laws of Peru."),
    ],
)
async def test_what_is_not_stated_is_not_found(field, text):
    found = await extract(text, **field)
    assert (found.values, found.problems) == ({}, [])


async def test_doubts_are_reported(monkeypatch):
    monkeypatch.setattr(rules, "SEARCH_SECONDS", 0.01)
    for text, field, cause in (
        ("due 01/02/2024", DUE, "set date_order"),
        ("words", {"type": "text", "by": "model"}, "needs a model"),
        ("a" * 60 + "!", {"type": "text", "pattern": "(a|aa)+$"}, "simplify the pattern"),
    ):
        found = await extract(text, **field)
        assert found.values == {}
        assert cause in found.problems[0].message


@pytest.mark.parametrize(
    ("answer", "computed", "outcome"),
    [
        ({"quote": "starts on 1 May 2024", "value": "2024-05-01"}, False, "2024-05-01"),
        ({"quote": "lasts a year", "value": "2025-05-01"}, True, "2025-05-01"),
        ({"quote": "lasts a year", "value": "2025-05-01"}, False, "not in its quote"),
        ({"quote": "ends on 1 May 2025", "value": "2025-05-01"}, True, "not in the document"),
        ({"quote": "lasts a year", "value": "soon"}, True, "not a whole date"),
        ({"quote": " ", "value": "2025-05-01"}, True, "a short quote"),
        ("2024-05-01", False, "a short quote"),
    ],
)
async def test_the_model_is_believed_as_far_as_its_quote_goes(script, model, answer, computed, outcome):
    text = "It starts on\n1 May 2024 and lasts a year."
    script.script(text, f"Here:\n```json\n{json.dumps({'x': answer})}\n```")
    found = await extract(text, model, type="date", by="model", computed=computed)
    if outcome[0].isdigit():
        assert (found.values, "x" in found.derived) == ({"x": outcome}, computed)
        assert text[slice(*found.spans["x"])].split() == answer["quote"].split()
    else:
        assert found.values == {}
        assert outcome in found.problems[0].message


async def test_the_model_reads_on_only_for_what_is_missing(script, model):
    text = "filler " * 400 + "Fee: 90"
    script.script(text[:2000], "{}")
    script.script(text[1500:], json.dumps({"x": {"quote": "Fee: 90", "value": 90}}))
    assert (await extract(text, model, type="number", by="model", cues=["fee"])).values == {"x": 90}
    assert script.requests == []
    found = await extract(text, model, type="number", by="model")
    assert (found.values, text[slice(*found.spans["x"])]) == ({"x": 90}, "Fee: 90")


async def test_a_reply_that_was_cut_off_fills_no_field(script, model):
    message = {"content": json.dumps({"x": {"quote": "Fee: 90", "value": 90}}) + " Or rather"}
    script.script("Fee: 90", RawReply(body={"choices": [{"message": message, "finish_reason": "length"}]}))
    found = await extract("Fee: 90", model, type="number", by="model")
    assert (found.values, found.problems[0].message) == ({}, "the model's reply was cut off (length)")


async def test_a_file_fails_while_the_model_does_and_can_be_sent_again(open_library, script, model):
    library = open_library(model, collections={"docs": {"fields": {"x": {"type": "number", "by": "model"}}}})
    assert (await put(library, "a.txt", "Fee: 90")).cause.code == "planner"
    script.script("Fee: 90", json.dumps({"x": {"quote": "90", "value": "90"}}))
    await put(library, "a.txt", "Fee: 90")
    assert await fields(library) == {"a.txt": {"x": 90}}
