"""The generated parts of docs/reference."""

import pytest

from blastwall.api.server import routed_app
from blastwall.domain import limits
from manual.markdown import Undescribed, described, table
from manual.pages import fill, renewed


def test_the_reference_says_what_the_code_does_and_describes_everything():
    stale = [path.name for path, text in renewed().items() if path.read_text("utf-8") != text]
    assert not stale, "out of date; renew with `uv run python -m manual`"


def test_only_the_marked_parts_are_written_and_none_is_lost():
    page = "Mine.\n<!-- generated: a -->\nold\n<!-- end -->\nMine too.\n"
    assert fill(page, {"a": r"new \1"}) == page.replace("old", "\nnew \\1\n")
    with pytest.raises(ValueError, match=r"its page: b$"):
        fill(page, {"a": "", "b": ""})


def test_a_description_is_required_and_stays_text():
    with pytest.raises(Undescribed, match="--port has no description"):
        described(None, "--port")
    cell = described("* or `*`,\n a|b", "--target")
    assert table(("Empty", "Meaning"), [("", cell)]) == "| Meaning |\n|---|\n| \\* or `*`, a\\|b |"


def test_the_openapi_document_has_the_descriptions_and_keeps_the_limits():
    document = routed_app().openapi()
    thread = document["paths"]["/v1/uploads"]["put"]["parameters"][0]
    assert (thread["description"], thread["schema"]["maxLength"]) == (
        "One of your threads.",
        limits.NAME_CHARS,
    )
    assert "may be untrue" in document["components"]["schemas"]["Run"]["properties"]["answer"]["description"]
