"""Any valid schema of a server behind the gate."""

import pytest

from blastwall.connectors.mcp.arguments import Arguments
from blastwall.domain.decimals import in_one_spelling
from blastwall.policies.provenance import Tracer
from blastwall.web.edit_form import controls_of

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}


def having(**properties):
    return {"type": "object", "properties": properties}


def named(pattern, good, bad):
    return having(a=TEXT | {"pattern": pattern}), {"a": good}, {"a": bad}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        named(r"^\p{L}[\p{L}\p{N} -]*$", "Zoë 1", "1 Zoë"),
        named(r"^[\p{Script=Greek}]{1,255}$", "αβ", "ab"),
        named(r"^[\w-.]+$", "a-.b", "a b"),
        named(r"^(?<x>.)\k<x>[^]\cJ\u{1F600}[\uD83D\uDE00]\\k$", "aa\n\n😀😀\\k", "ab\n\n😀😀\\k"),
        ({"patternProperties": {r"^\p{Lu}": NUMBER}, "additionalProperties": False}, {"É.": 1}, {"é": 1}),
        (
            {"allOf": [{"patternProperties": {r"^\p{Lu}": NUMBER}}], "unevaluatedProperties": False},
            {"É": 1},
            {"É": ""},
        ),
        ({"type": "object", "additionalProperties": NUMBER}, {"any": 1}, {"any": "1"}),
        (having(a=TEXT) | {"additionalProperties": True}, {"a": "", "b": 1}, {"A": ""}),
        ({"type": "object", "maxProperties": 1}, {"any": 1}, {"any": 1, "more": 2}),
        (having(), {}, {"any": 1}),
        (having(a=True, b=False, c={"anyOf": [True]}), {"a": "x", "c": "y"}, {"b": 1}),
        ({"allOf": [having(a=TEXT), having(b=NUMBER)]}, {"a": "", "b": 1}, {"c": 1}),
        (
            {"oneOf": [having(a=TEXT) | {"required": ["a"]}, having(b=TEXT) | {"required": ["b"]}]},
            {"b": ""},
            {},
        ),
        ({"$ref": "#/$defs/A", "$defs": {"A": having(a=NUMBER)}}, {"a": 1}, {"a": ""}),
        (
            DRAFT_7 | having(a=TEXT | {"pattern": r"\p{L}"}, b={"$ref": "#"}),
            {"b": {"a": "é"}},
            {"b": {"a": "1"}},
        ),
        (having(a={"type": ["array", "null"], "items": [TEXT, NUMBER]}), {"a": ["", 1]}, {"a": [1]}),
        (having(a={"minimum": 0, "exclusiveMinimum": True}) | {"required": ["a"]}, {"a": 1}, {"a": 0}),
        (
            having(pattern=TEXT, properties=having(required=TEXT)),
            {"pattern": "(", "properties": {}},
            {"pattern": 1},
        ),
    ],
)
def test_a_schema_takes_what_it_should_and_the_rest_of_blastwall_can_read_it(schema, good, bad):
    arguments = Arguments(schema, {})
    assert arguments.check(good) == good
    with pytest.raises(ValueError, match=r"."):
        arguments.check(bad)
    assert Arguments(arguments.schema, {}).check(good) == in_one_spelling(good, arguments.schema) == good
    assert {control.name for control in controls_of(good, arguments.schema)} == good.keys()
    assert {origin.kind for origin in Tracer([], []).origins(good, arguments.schema)} <= {"model"}


def test_a_fixed_argument_is_hidden_wherever_the_schema_has_it():
    schema = having(repo=TEXT | {"minLength": 9}, to={"$ref": "#/properties/repo"})
    arguments = Arguments(
        schema | {"allOf": [{"required": ["repo"]}], "additionalProperties": True}, {"repo": "{run}"}
    )
    for each in (arguments, Arguments(arguments.schema, {})):
        assert each.check({"to": "long enough"}) == {"to": "long enough"}
        with pytest.raises(ValueError, match=r"to: .* too short"):
            each.check({"to": "short"})
    for name in ("repo", "Repo"):
        with pytest.raises(ValueError, match="unknown key"):
            arguments.check({name: "of the model"})


def test_only_defaults_that_fit_are_filled_in():
    schema = having(a=NUMBER | {"default": "none"}, b=NUMBER | {"default": 2}, c=NUMBER)
    arguments = Arguments(schema | {"not": {"required": ["b", "c"]}}, {})
    assert (arguments.check({}), arguments.check({"c": 1})) == ({"b": 2}, {"c": 1})


def test_a_broken_schema_is_named_and_no_reference_is_fetched():
    for broken, cause in [
        ({"type": "text"}, "schema is not valid"),
        ({"pattern": "("}, "pattern '.' is not valid"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Arguments(having(a=broken), {})
    with pytest.raises(ValueError, match="not part of it"):
        Arguments(having(a={"$ref": "urn:example:elsewhere"}), {}).check({"a": 1})
