"""URL templates, in which a value can be one path segment or one query value, and nothing else."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self
from urllib.parse import quote

import httpx2

from blastwall.connectors.http.arguments import Argument
from blastwall.connectors.http.hosts import AllowedHosts
from blastwall.connectors.rest.numbers import digits_of
from blastwall.connectors.rest.paths import is_segment
from blastwall.infra.config_tables import Place
from blastwall_client.errors import InvalidInput

_URL = re.compile(r"(?P<origin>https?://[^/?#{}\s]+)(?P<path>/[^?#\s]*)?(?:\?(?P<query>[^#\s]*))?")
SLOT = re.compile(r"\{(\w+)\}")


@dataclass(frozen=True)
class Template:
    origin: httpx2.URL
    path: str
    query: tuple[str, ...]
    args: Mapping[str, Argument]

    @classmethod
    def parse(cls, place: Place, text: str, args: Mapping[str, Argument], hosts: AllowedHosts) -> Self:
        parts = _URL.fullmatch(text)
        if parts is None:
            raise place.error("must be an http or https URL, with {slots} only in its path and query")
        try:
            origin = httpx2.URL(parts["origin"])
        except httpx2.InvalidURL:
            raise place.error("its host or port is not valid") from None
        if origin.userinfo:
            raise place.error("cannot hold a password; use token_env, headers_env or query_env")
        if not hosts.allow(origin):
            raise place.error(f"{origin.netloc.decode()} is not in allowed_hosts")
        template = cls(
            origin, parts["path"] or "/", tuple(filter(None, (parts["query"] or "").split("&"))), args
        )
        template._check_slots(place, text)
        return template

    def fill(self, arguments: Mapping[str, Any]) -> httpx2.URL:
        given = {
            name: one.default if arguments.get(name) is None else arguments[name]
            for name, one in self.args.items()
        }
        given = {name: value for name, value in given.items() if value is not None}
        texts = {name: spell(value, self.args[name].separator or ",") for name, value in given.items()}
        for name in SLOT.findall(self.path):
            if not is_segment(texts.get(name, "")):
                raise InvalidInput(f"{name} is part of a path, so it cannot hold a slash or be only dots")

        def filled(part: str) -> str:
            return SLOT.sub(lambda slot: quote(texts[slot[1]], safe=""), part)

        pairs = []
        for pair in (pair for pair in self.query if set(SLOT.findall(pair)) <= given.keys()):
            key, _, value = pair.partition("=")
            if (slot := SLOT.fullmatch(value)) and not self.args[slot[1]].separator:
                parts = form_pairs("", given[slot[1]])
                pairs += [f"{key}{quote(path, safe='')}={quote(text, safe='')}" for path, text in parts]
            else:
                pairs.append(filled(pair))
        return httpx2.URL(str(self.origin) + filled(self.path) + ("?" + "&".join(pairs) if pairs else ""))

    def _check_slots(self, place: Place, text: str) -> None:
        slots = SLOT.findall(text)
        if set("{}") & set(SLOT.sub("", text)):
            raise place.error("has a brace that is no {slot}; write a literal one as %7B or %7D")
        for slot in slots:
            if place.choose(slot, self.args).type == "object" and not re.search(rf"=\{{{slot}\}}(&|$)", text):
                raise place.error(f"{slot!r} is an object, so it can only be a whole value of the query")
        if unused := [name for name in self.args if name not in slots]:
            raise place.error(f"has no slot for the argument {unused[0]!r}")
        if any("{" in pair.partition("=")[0] for pair in self.query):
            raise place.error("a slot in the query must be a value, as in name={slot}")
        for slot in SLOT.findall(self.path):
            if self.args[slot].optional and self.args[slot].default is None:
                raise place.error(f"{slot!r} is in the path, so it cannot be optional")


def spell(value: object, separator: str = ",") -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return separator.join(map(spell, value))
    if isinstance(value, float):
        return f"{Decimal(str(value)).normalize():f}"
    return "" if value is None else digits_of(value) or str(value)


def form_pairs(name: str, value: object) -> Iterator[tuple[str, str]]:
    """For a query or a form: `tag=a&tag=b`, `filter[state]=open` and `lines[0][sku]=7`."""
    if isinstance(value, dict) and not digits_of(value):
        for key, item in value.items():
            yield from form_pairs(f"{name}[{key}]", item)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from form_pairs(f"{name}[{index}]" if isinstance(item, dict | list) else name, item)
    else:
        yield name, spell(value)
