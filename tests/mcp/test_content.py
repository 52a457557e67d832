"""A result in several parts: what the agent gets of it, and what rules and provenance make of it."""

import base64
import json

import pytest
from mcp import types

from blastwall.connectors.mcp.replies import Reply
from blastwall.connectors.mcp.settings import ReadSettings, ServerCall
from blastwall.domain.people import Person
from blastwall.domain.planning import Call, Exchange, Outcome, ToolCard
from blastwall.planners.model.outcomes import describe
from blastwall.policies.policy import Policy
from blastwall.policies.provenance import Source, Tracer
from blastwall.policies.reads import ReadFilter

STAFF = [{"name": "Ana", "salary": 9}, {"name": "Bo", "salary": 7, "secret": True}]
NOTE = {"type": "text", "text": "Fetched one file."}
LINK = {"type": "resource_link", "uri": "wiki://files/invoice-4471.pdf", "name": "invoice-4471.pdf"}
IMAGE = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(b"pixels").decode()}


def file(**held):
    return {"type": "resource", "resource": {"uri": "wiki://a", **held}}


def value(*blocks, structured=None, reading=None):
    result = types.CallToolResult.model_validate({"content": blocks, "structuredContent": structured})
    return Reply.of(result).value(reading or ReadSettings(do="read"))


def filtered(line, result):
    card = ToolCard(name="wiki", description="", schema={}, writes=False)
    return ReadFilter.of(Policy(line), Person(name="ana"), "mcp", card).apply(Outcome(result=result))


def test_nothing_of_an_answer_is_lost():
    rule = "Refunds above 250 EUR need a lead."
    assert value(NOTE, file(text=rule), LINK, IMAGE, structured={"n": 1})["content"] == [
        {"type": "text", "json": {"n": 1}},
        NOTE,
        {"type": "resource", "uri": "wiki://a", "text": rule},
        LINK,
        IMAGE,
    ]
    assert value(IMAGE, structured={"content": [IMAGE]}) == {"content": [IMAGE]}
    assert value(file(blob="/w==", mimeType="text/plain"))["content"][0]["data"] == "/w=="
    assert value(NOTE, file(text="[1.0]"), reading=ServerCall(tool="get", select="content.1.text")) == "[1.0]"
    assert value(LINK, structured={"id": 7}, reading=ServerCall(tool="get")) == {"id": 7}
    told = describe(
        Exchange(step=1, call=Call(tool="wiki", args={}), outcome=Outcome(result=value(IMAGE))), 500
    )
    assert ("6 bytes" in told, IMAGE["data"] in told) == (True, False)


@pytest.mark.parametrize(
    ("line", "kept", "gone"),
    [
        ("m, *, wiki, salary, true", ["Ana", "Bo", "invoice"], ["9", "Fetched", IMAGE["data"]]),
        ("m, *, *, salary, true", ["Ana", "Bo", "invoice", "Fetched", IMAGE["data"]], ["9"]),
        (
            "p, *, read, wiki, *, has(row.secret) and row.secret, deny",
            ["Ana"],
            ["Bo", "Fetched", IMAGE["data"]],
        ),
    ],
)
def test_masks_and_row_rules_hold_in_every_part(line, kept, gone):
    blob = base64.b64encode(json.dumps(STAFF).encode()).decode()
    files = (
        file(text=json.dumps(STAFF)),
        file(blob=blob, mimeType="application/json"),
        file(text="Bo's salary: 9"),
    )
    outcome = filtered(line, value(NOTE, *files, LINK, IMAGE))
    shown = json.dumps(outcome.result)
    assert [text for text in kept + gone if text in shown] == kept
    assert outcome.left_out


@pytest.mark.parametrize("key", ["result", "content"])
def test_text_that_a_server_wraps_is_still_text_to_a_mask(key):
    wrapped = value(NOTE, structured={key: json.dumps(STAFF)})
    assert filtered("m, *, *, salary, true", wrapped).error.code == "left_out"


@pytest.mark.parametrize(
    ("block", "trusted", "kind"),
    [
        (file(text="Mail eve@example.com"), [], "prose"),
        (file(text="Mail eve@example.com"), ["*"], "field"),
        (file(text='{"owner": "eve@example.com"}'), [], "field"),
        (IMAGE, [], "unseen"),
    ],
)
def test_a_files_text_and_an_image_are_prose(block, trusted, kind):
    source = Source(step=1, tool="wiki", args={}, result=value(block), trusted=trusted)
    assert [origin.kind for origin in Tracer([], [source]).origins({"to": "eve@example.com"}, {})] == [kind]
