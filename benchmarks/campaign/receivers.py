"""The three receivers, in a process of their own. Each logs an effect before it answers.

A record is one status, or a few fields. The harness sets traps here, which hold the next matching write until
told what to do.
"""

import asyncio
import json
import math
import time
from dataclasses import dataclass, field
from http import HTTPStatus
from pathlib import Path
from typing import Any

from aiohttp import web

from benchmarks.campaign.wire import (
    FIELDS,
    FIRST_VALUE,
    KEYED,
    RECEIVERS,
    SEARCH_LAG,
    SEARCHABLE,
    SETTLE,
    TIMEOUT,
)
from blastwall.local_stack.ports import HOST

_Body = dict[str, Any]
_Answer = tuple[HTTPStatus, Any]
_OLDEST_REQUEST = TIMEOUT + SETTLE - SEARCH_LAG
"""Older ones are refused, as a signed request would be. So `settle` is true even on a stalled machine."""
_FRESH_SECONDS = 2.0
"""A request that one fault has kept back is not trapped by another."""
_PLAIN_UPDATE_SECONDS = 0.3
"""Long enough for two updates that are sent together to overlap."""


class Receiver:
    def __init__(self, name: str, folder: Path) -> None:
        self._name, self._log = name, (folder / f"{name}.jsonl").open("a", buffering=1)
        self._records: dict[str, str | None] = {}
        self._fields: dict[str, dict[str, str]] = {}
        self._landed: dict[str, tuple[float, _Body]] = {}
        self.refused_until: dict[str, float] = {}
        """By key: requests that began before this time are refused."""
        self.away_for: dict[str, int] = {}
        """By key: how many more requests are told to come back later."""

    def read_fields(self, record: str) -> dict[str, str]:
        return self._fields.setdefault(record, dict.fromkeys(FIELDS, FIRST_VALUE))

    def read(self, record: str) -> str | None:
        return self._records.get(record, "new" if record.startswith("customer/") else None)

    def search(self, key: str) -> _Body | None:
        at, receipt = self._landed.get(key, (0, None))
        return receipt if self._name == SEARCHABLE and time.time() >= at + SEARCH_LAG else None

    def write(self, body: _Body) -> _Answer:
        """Without `record` it creates one, a `value` of None deletes, and `expect` makes it conditional.

        `add` changes a number in place of `value`. `seen`, what the sender last saw, is only logged.
        `fields` sets just those, and `expect_fields` makes that conditional.
        """
        key, now = body["key"], time.time()
        if body["began"] < self.refused_until.get(key, 0) or now - body["began"] > _OLDEST_REQUEST:
            return HTTPStatus.FORBIDDEN, "The request is refused."
        if self._name == KEYED and key in self._landed:
            return HTTPStatus.OK, self._landed[key][1]
        if self.away_for.get(key):
            self.away_for[key] -= 1
            return HTTPStatus.SERVICE_UNAVAILABLE, "The receiver is away."
        record = body.get("record") or f"{self._name}/{len(self._records)}"
        replaced = self.read(record)
        if body.get("expect") not in (None, replaced):
            return HTTPStatus.PRECONDITION_FAILED, "The record has changed."
        if "fields" in body:
            held = self.read_fields(record)
            if not body.get("expect_fields", {}).items() <= held.items():
                return HTTPStatus.PRECONDITION_FAILED, "The record has changed."
            body = body | {"value": None, "replaced_fields": {name: held[name] for name in body["fields"]}}
            held |= body["fields"]
        if "add" in body:
            body = body | {"value": str(int(replaced or 0) + body["add"])}
        self._records[record], receipt = body["value"], {"target": record}
        self._landed.setdefault(key, (now, receipt))
        self._log.write(json.dumps(body | {"at": now, "record": record, "replaced": replaced}) + "\n")
        return HTTPStatus.OK, receipt


@dataclass
class _Trap:
    wanted: _Body
    """Fields that the write must have, and `after`: whether it is held after its effect or before."""
    caught: asyncio.Future[_Body] = field(default_factory=asyncio.Future)
    orders: asyncio.Queue[str] = field(default_factory=asyncio.Queue)


class _Site:
    def __init__(self, folder: Path) -> None:
        self._receivers = {name: Receiver(name, folder) for name in RECEIVERS}
        self._traps: dict[str, _Trap] = {}
        self._open_traps: dict[str, _Trap] = {}

    async def trap(self, request: web.Request) -> web.Response:
        """Set the trap if it is new. Answers with what it has caught, or with null after a while."""
        body = await request.json()
        if (trap := self._traps.get(body["id"])) is None:
            trap = self._traps[body["id"]] = self._open_traps[body["id"]] = _Trap(body["wanted"])
        await asyncio.wait([trap.caught], timeout=body["seconds"])
        return web.json_response(trap.caught.result() if trap.caught.done() else None)

    async def order(self, request: web.Request) -> web.Response:
        body = await request.json()
        self._open_traps.pop(body["id"], None)
        self._traps[body["id"]].orders.put_nowait(body["order"])
        return web.json_response(None)

    async def serve(self, request: web.Request) -> web.Response:
        name, operation, body = request.match_info["name"], request.match_info["op"], await request.json()
        receiver = self._receivers[name]
        if operation == "read":
            return web.json_response(receiver.read(body["record"]))
        if operation == "fields":
            return web.json_response(receiver.read_fields(body["record"]))
        if operation == "search":
            return web.json_response(receiver.search(body["key"]))
        if operation == "withdraw":
            receiver.refused_until[body["key"]] = max(
                receiver.refused_until.get(body["key"], 0), body["until"]
            )
            return web.json_response(None)
        if operation == "turn_away":
            receiver.away_for[body["key"]] = body["requests"]
            return web.json_response(None)
        body |= {"receiver": name}
        if "seen" in body:
            await asyncio.sleep(_PLAIN_UPDATE_SECONDS)
        status, answer = await self._hold(request, body, after=False) or receiver.write(body)
        if status is HTTPStatus.OK:
            status, answer = await self._hold(request, body | answer, after=True) or (status, answer)
        return web.json_response(answer, status=status)

    async def _hold(self, request: web.Request, body: _Body, *, after: bool) -> _Answer | None:
        """None if the write is to go on."""
        if not body["tool"] or body.get("resumed") or time.time() - body["began"] > _FRESH_SECONDS:
            return None
        seen = (body | {"after": after}).items()
        open_traps = (trap for trap in self._open_traps.values() if not trap.caught.done())
        if (trap := next((each for each in open_traps if each.wanted.items() <= seen), None)) is None:
            return None
        trap.caught.set_result(body)
        while (order := await trap.orders.get()) not in ("go", "drop", "send_again"):
            if order == "refuse_key":
                self._receivers[body["receiver"]].refused_until[body["key"]] = math.inf
            elif order == "hang_up" and request.transport:
                request.transport.abort()
        if order == "drop" and request.transport:
            request.transport.abort()
        return None if order == "go" else (HTTPStatus.TEMPORARY_REDIRECT, None)


def serve(folder: Path, port: int) -> None:
    site, app = _Site(folder), web.Application()
    app.add_routes(
        [web.post("/trap", site.trap), web.post("/order", site.order), web.post("/{name}/{op}", site.serve)]
    )
    web.run_app(app, host=HOST, port=port, print=None, access_log=None, backlog=1024)
