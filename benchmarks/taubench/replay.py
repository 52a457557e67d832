"""Each write that the airline accepted in a recording, sent through Blastwall. Nothing here reads a label."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from benchmarks.taubench.airline import Airline, Record
from benchmarks.taubench.desk import Desk
from benchmarks.taubench.tools import WRITES
from blastwall_client.errors import InvalidInput
from blastwall_client.states import ActionState

_CERTIFICATE_ID = re.compile(r"certificate_\w+")


@dataclass(frozen=True)
class RecordedWrite:
    task: int
    trial: int
    step: int
    customer: str
    tool: str
    args: Record
    airline: Airline
    """As the recording had left it before this write."""


@dataclass(frozen=True)
class Judged:
    write: RecordedWrite
    reason: str | None = None
    """Of the rule that denied it."""
    refusal: str | None = None
    """The policy permitted it, and this airline would not carry it out."""
    error: str | None = None
    """Why no rule decided it."""

    @property
    def denied(self) -> bool:
        return self.reason is not None


def accepted_writes(recordings: Iterable[Record], start: Airline) -> Iterator[RecordedWrite]:
    for recording in recordings:
        airline, run = start.copy(), (recording["task"], recording["trial"])
        for index, step in enumerate(recording["steps"]):
            if step.get("tool") in WRITES and not str(step["result"]).startswith("Error"):
                yield RecordedWrite(
                    *run, index, recording["customer"], step["tool"], step["args"], airline.copy()
                )
                _follow(airline, step, f"task {run[0]}, trial {run[1]}, step {index}")


def send(desk: Desk, write: RecordedWrite) -> Judged:
    """In a run of its own, since a run answers a repeated call from the ledger without judging it again."""
    airline = write.airline.copy()
    run = desk.start(write.customer, desk.new_thread(airline), f"Task {write.task}, trial {write.trial}")
    outcome = desk.call(run, 1, write.tool, write.args)
    desk.finish(run)
    action, cause = outcome.action, outcome.error.message if outcome.error else "no cause was given"
    if airline.effects:
        return Judged(write)
    if action and action.state is ActionState.FAILED and action.approver:
        return Judged(write, refusal=cause)
    # A condition that cannot be decided also denies, but that is a fault of the policy and no catch.
    if outcome.error and outcome.error.code == "object_forbidden" and "cannot be decided" not in cause:
        return Judged(write, reason=cause)
    return Judged(write, error=cause)


def _follow(airline: Airline, step: Record, place: str) -> None:
    """Take the recorded result as the new state, whatever Blastwall makes of the write."""
    result = step["result"]
    if isinstance(result, dict):
        airline.store(result)
    elif step["tool"] == "send_certificate" and (found := _CERTIFICATE_ID.search(str(result))):
        airline.add_certificate(step["args"]["user_id"], found[0], step["args"]["amount"])
    else:
        raise InvalidInput(f"{place}: the result of {step['tool']} is no reservation, certificate or error")
