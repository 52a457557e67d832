"""The edit form changes what was touched, and nothing else."""

from typing import Annotated, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, ValidationError

from blastwall.domain.validation import plain_errors
from blastwall.domain.values import canonical
from blastwall.domain.visible import reveal
from blastwall.infra.mail import check_address
from blastwall.web.edit_form import controls_of, payload_of
from blastwall.web.spelling import marked, spell, unspell
from blastwall_client.errors import InvalidInput

TEXT = st.lists(
    st.text(max_size=4) | st.sampled_from(["⟨U+0041⟩", "⟨U+", "\r\n", "\u202e", "\U000e0041"])
).map("".join)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=4,
)


class Address(BaseModel):
    street: str
    floor: int | None = None


class Order(BaseModel):
    name: str
    note: str | None = None
    size: Literal["s", "m"] = "s"
    rush: bool = False
    count: int = 1
    tags: list[str] = []
    to: Address
    extra: dict = {}


SCHEMA = Order.model_json_schema()
ORDER = Order(name="a\u200bb", to=Address(street="High St")).model_dump()


def untouched(controls):
    """What a browser sends."""
    form = {}
    for control in controls:
        form |= untouched(control.members) if control.kind == "group" else {control.id: control.text}
        form |= {f"{control.id}-null": "on"} if control.value is None else {}
    return form


@settings(max_examples=60, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(list(ORDER)) | TEXT, JSON, max_size=4))
def test_any_payload_comes_back_unchanged_whether_or_not_it_fits_the_schema(args):
    controls = controls_of(args, SCHEMA)
    form = untouched(controls)
    assert all(reveal(text) == text for text in form.values())
    assert canonical(payload_of(controls, form)) == canonical(args)


@settings(max_examples=60, deadline=None, database=None)
@given(TEXT)
def test_typing_beside_hidden_characters_keeps_them(text):
    assert unspell(spell(text) + "!") == text + "!"


def test_each_kind_of_control_gives_its_kind_of_value():
    controls = controls_of(ORDER, SCHEMA)
    assert [c.kind for c in controls] == [
        "line",
        "text",
        "choice",
        "choice",
        "number",
        "lines",
        "group",
        "json",
    ]
    typed = ["a⟨U+200B⟩c", "now\nset", "1", "0", "7", "x\n\ny\n", None, '{"k": [null]}']
    form = untouched(controls) | {f"f-{n}": text for n, text in enumerate(typed) if text} | {"f-6-1": "3"}
    assert payload_of(controls, form) == {
        "name": "a\u200bc",
        "note": "now\nset",
        "size": "m",
        "rush": True,
        "count": 7,
        "tags": ["x", "y"],
        "to": {"street": "High St", "floor": 3},
        "extra": {"k": [None]},
    }


def test_null_and_the_empty_text_are_told_apart():
    assert payload_of(controls_of({"note": "x"}, SCHEMA), {"f-0": "x", "f-0-null": "on"}) == {"note": None}
    assert payload_of(controls_of({"note": None}, SCHEMA), {"f-0": ""}) == {"note": ""}


@pytest.mark.parametrize(
    ("field", "text", "error"),
    [
        ("f-6-1", "two", "to.floor: not a number"),
        ("f-7", "{", "extra: not valid JSON"),
        ("f-2", "9", "size: pick"),
    ],
)
def test_a_mistake_names_its_field(field, text, error):
    controls = controls_of(ORDER, SCHEMA)
    with pytest.raises(InvalidInput, match=error):
        payload_of(controls, untouched(controls) | {field: text})


def test_only_a_real_hidden_character_is_highlighted():
    assert marked("<b>é\u202e⟨U+202E⟩") == '&lt;b&gt;é<mark class="unseen">⟨U+202E⟩</mark>⟨U+202E⟩'


def test_what_validation_refuses_is_said_in_plain_words_for_its_field():
    address = Annotated[str, AfterValidator(check_address)]

    class Letter(BaseModel):
        to: address | list[address]
        copies: Annotated[int, Field(le=3)]
        place: Address

    given = {"to": ["a@example.com", "b@example.com "], "copies": 4, "place": {"floor": "top"}}
    with pytest.raises(ValidationError) as refusal:
        Letter.model_validate(given)
    assert plain_errors(refusal.value.errors(), given) == {
        "to": "item 2: this must be exactly one plain ASCII address, like ana@example.com. "
        "It ends with a space",
        "copies": "this must be less than or equal to 3",
        "place.street": "this is needed",
        "place.floor": "this must be a whole number",
    }
