"""The harness's side of the receivers: reading their logs, setting traps, and editing as a colleague."""

import json
import math
import secrets
import threading
import time
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

from benchmarks.campaign.wire import FIELDS, KEYED, POINTS, RECEIVERS, post


@dataclass(frozen=True, kw_only=True)
class Effect:
    """One line of a receiver's log."""

    at: float
    began: float
    receiver: str
    record: str
    replaced: str | None
    value: str | None
    key: str
    run: str
    user: str
    tool: str
    """Empty for a colleague's edit."""
    args: dict[str, str]
    undo: bool
    seen: str | None = None
    """Of a plain update: what its preview showed."""
    fields: dict[str, str] = field(default_factory=dict)
    """Of a record with fields: those that it set."""
    replaced_fields: dict[str, str] = field(default_factory=dict)

    @property
    def ref(self) -> str:
        """The write that was meant. Each has its own, whatever key it is sent with."""
        return self.args["ref"]


_LOGGED = [each.name for each in fields(Effect)]


class Trap:
    def __init__(self, port: int, wanted: dict[str, object]) -> None:
        self._port, self._id, self._wanted = port, secrets.token_hex(8), wanted
        self.caught: dict[str, Any] = {}
        self.has_sprung(0)

    def has_sprung(self, seconds: float) -> bool:
        body = {"id": self._id, "wanted": self._wanted, "seconds": seconds}
        self.caught = post(self._port, "/trap", body)[1] or {}
        return bool(self.caught)

    def order(self, order: Literal["go", "drop", "send_again", "hang_up", "refuse_key"]) -> None:
        """The first three let the request go. After the others it is still held."""
        post(self._port, "/order", {"id": self._id, "order": order})


class Outside:
    def __init__(self, folder: Path, port: int) -> None:
        self._port, self._reading = port, threading.Lock()
        self._offsets = {folder / f"{name}.jsonl": 0 for name in RECEIVERS}
        self._effects: list[Effect] = []
        self._writes: list[Effect] = []
        self._by_key: dict[str, Effect] = {}

    def effects(self) -> list[Effect]:
        """All that is logged so far, with each receiver's in order."""
        return list(self._caught_up()._effects)

    def writes(self) -> list[Effect]:
        return list(self._caught_up()._writes)

    def count_writes(self) -> int:
        return len(self._caught_up()._writes)

    def count_keys(self) -> int:
        return len(self._caught_up()._by_key)

    def look_for(self, key: str) -> Effect | None:
        """A person looks in the receiver. What is still on its way is withdrawn, so a miss is final."""
        self._tell_all("withdraw", key=key, until=time.time())
        return self._caught_up()._by_key.get(key)

    def refuse(self, key: str) -> None:
        self._tell_all("withdraw", key=key, until=math.inf)

    def turn_away(self, key: str, requests: int) -> None:
        """The next requests with this key are told to come back later."""
        self._tell_all("turn_away", key=key, requests=requests)

    def trap(self, **wanted: object) -> Trap:
        return Trap(self._port, wanted)

    def edit(self, record: str, name: str = FIELDS[0], value: str | None = None) -> None:
        """A colleague changes the record, without Blastwall. If it has fields, then the one named."""
        receiver, mark = (
            KEYED if record.startswith("customer/") else record.split("/")[0],
            secrets.token_hex(8),
        )
        body = {"record": record, "value": value or f"edited {mark}", "key": mark, "began": time.time()}
        if "/add_points/" in record:
            body["add"] = POINTS
        elif "/update_" in record:
            body["fields"] = {name: body["value"]}
        nobody = {"run": "", "user": "colleague", "tool": "", "args": {}, "undo": False}
        post(self._port, f"/{receiver}/write", body | nobody)

    def _tell_all(self, operation: str, **body: object) -> None:
        for receiver in RECEIVERS:
            post(self._port, f"/{receiver}/{operation}", body)

    def _caught_up(self) -> Self:
        with self._reading:
            for path, offset in self._offsets.items():
                with path.open("rb") as log:
                    log.seek(offset)
                    lines = [line for line in log.read().splitlines(keepends=True) if line.endswith(b"\n")]
                self._offsets[path] += sum(map(len, lines))
                for row in map(json.loads, lines):
                    self._effects.append(effect := Effect(**{n: row[n] for n in _LOGGED if n in row}))
                    self._by_key.setdefault(effect.key, effect)
                    if effect.tool and not effect.undo:
                        self._writes.append(effect)
        return self
