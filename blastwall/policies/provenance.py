"""Where a call's steering values came from: the user's request, a structured field, or only prose.

Prose is what somebody else wrote, such as a mail's body. Whoever writes it can put an address or an account
number before the model, so a value that is found nowhere else has to be seen by a person.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import unquote

from blastwall.domain import content
from blastwall.domain.decimals import replace_decimals
from blastwall.domain.values import Json, JsonObject, shorten
from blastwall_client.verdicts import Origin

MEMORY = "memory"
"""Stands for the tool of a source that is the thread's memory, at step 0."""
_SHORT_CHARS = 60
_MOST_VALUES = 200
_SHOWN_CHARS = 200
# Each begins at the start of a word and is bounded, so that a search takes linear time.
_ADDRESS = re.compile(
    r"""(?<![\w.+@-])(?:
        [\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}
      | (?:https?://|www\.)[^\s<>"')\]]{1,2000}
      | (?:[a-z0-9-]{1,63}\.){1,8}(?:com|net|org|io|info|biz)\b(?:/[^\s<>"')\]]{0,2000})?
      | [a-z]{0,4}\d[a-z\d]{3,8}\d{4,30}\b
    )""",
    re.VERBOSE,
)
_URL_START = re.compile(r"\b(?:https?://)?(?:www\.)|\bhttps?://")
_DATE_OR_TIME = re.compile(r"\d{4}-\d\d-\d\d(?:[ t]\d\d?:\d\d\S*)?|\d\d?:\d\d(?::\d\d)?")
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, Japanese and Chinese.
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_SCRIPT_CHANGE = re.compile(f"(?<=[{_UNSPACED}])(?=[a-z0-9])|(?<=[a-z0-9])(?=[{_UNSPACED}])")
_FILLER = re.compile(r"(?<=\d)\.(?=\d)|[^\w@.\0]+|_")
_LONG_NUMBER = re.compile(r"[a-z]{0,8}\d{7}\w*")
_HOST = re.compile(r"[\w.-]+\.[a-z]{2,}(?=[/?#:]|$)")
_WORDING = {"subject", "body", "text", "content", "message"}  # What a message says, not where it goes.
_FREE_TEXT = _WORDING | {"title", "summary", "description", "comment", "note", "notes", "reason", "memo"}
_ONE_WORD = re.compile(r"[\w.@+:/#=-]{1,200}")
_ID_FIELD = re.compile(r"(?:^|_)(?:ids?|number|account|key)$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Source:
    """What one earlier call returned."""

    step: int
    tool: str
    args: JsonObject
    result: Json
    trusted: Collection[str] = ()
    """Fields that nobody outside can write, however long they are. "*" for all."""
    untrusted: Collection[str] = ()
    """Fields that anybody can write, however short. "*" for all."""
    from_outside: bool = False
    """Nobody has vouched for its fields, as in a webhook: only one that is just an id counts as a field."""
    is_read: bool = True


@dataclass(frozen=True)
class _Texts:
    step: int
    tool: str
    fields: str
    prose: str
    given: str
    ids: Collection[str]
    is_read: bool

    def has_in_prose(self, value: str, is_address: bool) -> bool:
        """Looser than any other match, since its writer chooses what stands around a value, and within it."""
        if is_address or _LONG_NUMBER.fullmatch(_squeeze(value)):
            return _squeeze(value) in self._squeezed
        return _holds(self.prose, value, _is_same_word)

    @cached_property
    def _squeezed(self) -> str:
        return _squeeze(self.prose)


class Tracer:
    def __init__(self, request: Sequence[str], sources: Sequence[Source]) -> None:
        """`request` is all that the user has said."""
        self._request = _fold("\0".join(request))
        self._texts = [_texts_of(source) for source in sources]
        self.has_prose = any(texts.prose for texts in self._texts)
        self.size = len(self._request) + sum(
            len(texts.fields) + len(texts.prose) + len(texts.given) for texts in self._texts
        )
        """In characters."""

    def extended(self, request: Sequence[str], sources: Sequence[Source]) -> "Tracer":
        """A new one that knows these too."""
        more = Tracer(request, sources)
        more._request, more._texts = (
            f"{self._request}\0{more._request}".strip("\0"),
            self._texts + more._texts,
        )
        more.has_prose, more.size = self.has_prose or more.has_prose, self.size + more.size
        return more

    def origins(self, args: JsonObject, schema: JsonObject) -> list[Origin]:
        """The schema's closed choices, defaults and decimals steer nowhere, so they are left out."""
        found = [
            self._origin(field, value, is_address)
            for field, held in replace_decimals(args, schema, lambda _: None).items()
            if not _is_fixed(held, schema.get("properties", {}).get(field, {}), schema)
            for value, is_address in dict.fromkeys(_steering(field, held))
        ]
        return sorted(found, key=lambda origin: (origin.kind != "prose", origin.kind != "unseen"))[
            :_MOST_VALUES
        ]

    def _origin(self, field: str, value: str, is_address: bool) -> Origin:
        found = self._place_of(value, is_address)
        if found is None and is_address and (host := _HOST.match(value)):
            # A link that the model has added to still leads where the prose pointed.
            found = self._place_of(host[0], is_address)
            found = found if found and found[0] == "prose" else None
        after_prose = is_address and self.has_prose
        kind, source = found or ("unseen" if after_prose else "model", None)
        step, tool = (source.step, source.tool) if source else (None, None)
        reads = (each for each in self._texts if each.is_read and _holds(each.given, value))
        look_up = next(reads, None) if kind in ("prose", "unseen") else None
        return Origin(
            field=field,
            value=shorten(value, _SHOWN_CHARS),
            kind=kind,
            step=step,
            tool=tool,
            looked_up_in=look_up.step if look_up else None,
            looked_up_with=look_up.tool if look_up else None,
        )

    def _place_of(
        self, value: str, is_address: bool
    ) -> tuple[Literal["request", "field", "prose"], _Texts | None] | None:
        if _holds(self._request, value):
            return "request", None
        # A result that only echoes what the model sent is no evidence, or a look-up would launder any value.
        candidates = (texts for texts in self._texts if texts.prose or value in texts.fields)
        evidence = [texts for texts in candidates if not _holds(texts.given, value)]
        if texts := next(
            (each for each in evidence if value in each.ids or _holds(each.fields, value)), None
        ):
            return "field", texts
        if texts := next((each for each in evidence if each.has_in_prose(value, is_address)), None):
            return "prose", texts
        return None


def is_in(origin: Origin, args: JsonObject) -> bool:
    """Whether a payload still has this value in the same field."""
    return any(
        shorten(value, _SHOWN_CHARS) == origin.value
        for value, _ in _steering(origin.field, args.get(origin.field))
    )


def is_message(args: JsonObject) -> bool:
    return any(name.lower() in _WORDING for name in args)


def steers_elsewhere(old: JsonObject, new: JsonObject) -> bool:
    """Whether the new payload has an address, an id or a name that the old one lacks in that field."""
    return any(
        set(_steering(field, held)) - set(_steering(field, old.get(field)))
        for field, held in new.items()
        if field.lower() not in _FREE_TEXT
    )


def _texts_of(source: Source) -> _Texts:
    parts: dict[bool, list[str]] = {True: [], False: []}
    ids = set()
    # A file's text is prose however short, and so is an image, which may show any words.
    written = {"text", content.LEFT_OUT} if content.parts_of(source.result) else set()
    for path, text in _leaves(content.without_data(source.result)):
        marks = {"*", *path}
        trusted, untrusted = (
            bool(marks.intersection(source.trusted)),
            bool(marks.intersection(source.untrusted)),
        )
        if source.from_outside and not untrusted and _is_id(path, text):
            ids.add(_fold(text))
        is_prose = source.from_outside or not marks.isdisjoint(written) or _reads_as_prose(text)
        parts[untrusted or (is_prose and not trusted)].append(text)
    given = "\0".join(text for _, text in _leaves(list(source.args.values())))
    return _Texts(
        source.step,
        source.tool,
        _fold("\0".join(parts[False])),
        _fold("\0".join(parts[True])),
        _fold(given),
        ids,
        source.is_read,
    )


def _is_id(path: tuple[str, ...], text: str) -> bool:
    """One word, in a field that is not for what somebody says."""
    words = re.findall("[A-Z]?[a-z]+|[A-Z]+", path[-1]) if path else []
    return bool(_ONE_WORD.fullmatch(text)) and not (words and words[-1].lower() in _FREE_TEXT)


def _reads_as_prose(text: str) -> bool:
    dense = (
        0 if text.isascii() else len(_UNSPACED_LETTER.findall(text, 0, 1_000))
    )  # Each says about as much as two.
    return len(text) + dense > _SHORT_CHARS and bool(dense or len(text.split(maxsplit=1)) > 1)


def _leaves(value: Json, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Keys too: a result may be keyed by name."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield path, key
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, path)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield path, str(value)


def _steering(field: str, held: Json) -> Iterator[tuple[str, bool]]:
    """Addresses and account numbers wherever they stand (with True), and a short text or an id as a whole."""
    if isinstance(held, dict | list):
        for name, item in held.items() if isinstance(held, dict) else ((field, item) for item in held):
            yield from _steering(name, item)
    elif isinstance(held, str):
        addresses = [_fold(found.rstrip(".,;:!?/")) for found in _ADDRESS.findall(_lower(held))]
        yield from ((address, True) for address in addresses if address)
        whole = _fold(held)
        could_name = not addresses and field.lower() not in _WORDING and len(whole) <= _SHORT_CHARS
        if could_name and any(map(str.isalnum, whole)) and not _DATE_OR_TIME.fullmatch(whole):
            yield whole, False
    elif isinstance(held, int) and not isinstance(held, bool) and _ID_FIELD.search(field):
        yield str(held), False


def _is_fixed(held: Json, spec: JsonObject, schema: JsonObject) -> bool:
    if "$ref" in spec:
        spec = spec | schema.get("$defs", {}).get(spec["$ref"].rpartition("/")[2], {})
    if held in spec.get("enum", ()) or any(key in spec and held == spec[key] for key in ("const", "default")):
        return True
    return any(_is_fixed(held, option, schema) for option in spec.get("anyOf", ()))


def _lower(text: str) -> str:
    lowered = unicodedata.normalize("NFKC", text).casefold()
    return lowered if lowered.isascii() else _SCRIPT_CHANGE.sub(" ", lowered)


def _fold(text: str) -> str:
    return _URL_START.sub("", " ".join(_lower(text).split()))


def _squeeze(text: str) -> str:
    """Without the escapes, spaces and invisible characters that a model drops as it copies an address."""
    return _FILLER.sub("", unquote(html.unescape(text)).casefold())


def _is_same_token(edge: str, beyond: str) -> bool:
    """So "13" is not in "2013", nor "a@b.com" in "aa@b.com.evil"."""
    joins = ".-_@:" if edge.isdigit() and beyond[1:].isdigit() else ".-_@"
    return beyond[:1].isalnum() or (beyond[:1] in joins and beyond[1:].isalnum())


def _is_same_word(edge: str, beyond: str) -> bool:
    """So "13" is not in "2013" or "13:45", but it is in "no.13"."""
    if edge.isdigit():
        return beyond[:1].isdigit() or (beyond[:1] in ".,:-" and beyond[1:].isdigit())
    return edge.isalpha() and beyond[:1].isalpha() and not _UNSPACED_LETTER.match(edge)


def _holds(text: str, value: str, goes_on: Callable[[str, str], bool] = _is_same_token) -> bool:
    """As a whole. `goes_on` gets the value's character at one end, and the two beyond that."""
    at = text.find(value)
    while at >= 0:
        before, after = text[max(at - 2, 0) : at][::-1], text[at + len(value) : at + len(value) + 2]
        if not (goes_on(value[0], before) or goes_on(value[-1], after)):
            return True
        at = text.find(value, at + 1)
    return False
