"""URL templates, in which a value can be one path segment or one query value, and nothing else."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Self
from urllib.parse import quote

import httpx2

from blastwall.connectors.http.hosts import AllowedHosts
from blastwall.connectors.http.settings import Argument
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
        values = {name: spell(value) for name, value in given.items() if value is not None}
        for name in SLOT.findall(self.path):
            if not is_segment(values[name]):
                raise InvalidInput(f"{name} is part of a path, so it cannot hold a slash or be only dots")
        pairs = [pair for pair in self.query if set(SLOT.findall(pair)) <= values.keys()]
        target = self.path + ("?" + "&".join(pairs) if pairs else "")
        return httpx2.URL(str(self.origin) + SLOT.sub(lambda slot: quote(values[slot[1]], safe=""), target))

    def _check_slots(self, place: Place, text: str) -> None:
        slots = SLOT.findall(text)
        if set("{}") & set(SLOT.sub("", text)):
            raise place.error("has a brace that is no {slot}; write a literal one as %7B or %7D")
        for slot in slots:
            place.choose(slot, self.args)
        if unused := [name for name in self.args if name not in slots]:
            raise place.error(f"has no slot for the argument {unused[0]!r}")
        if any("{" in pair.partition("=")[0] for pair in self.query):
            raise place.error("a slot in the query must be a value, as in name={slot}")
        for slot in SLOT.findall(self.path):
            if self.args[slot].optional and self.args[slot].default is None:
                raise place.error(f"{slot!r} is in the path, so it cannot be optional")


def spell(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{Decimal(str(value)).normalize():f}" if isinstance(value, float) else str(value)
