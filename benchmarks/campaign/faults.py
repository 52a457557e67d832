"""The seeded faults of a campaign, and how each is brought about."""

import asyncio
import itertools
import random
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import ResetWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import RPCError

from benchmarks.campaign.crash_points import CRASH_POINTS
from benchmarks.campaign.deployment import AGENT, WORKERS, Ground
from benchmarks.campaign.jobs import AGENT_USER, Job, rival
from benchmarks.campaign.outside import Trap
from benchmarks.campaign.processes import Servers
from benchmarks.campaign.tools import PLAIN_UNDOS, PLAIN_UPDATES
from benchmarks.campaign.undoers import Undoers
from benchmarks.campaign.wire import LONGEST_FREEZE, RECEIVERS, TIMEOUT
from blastwall.workflows.run import WAKE

_IN_UNDO = ("kill_before_send", "kill_after_commit", "freeze_before_send", "drop_reply", "delay_write")
_ON_WORKFLOW = ("reset_workflow", "terminate_workflow", "stray_signal")
_UNAIMED = ("kill_worker", "freeze_worker", "kill_api", "restart_postgres", "restart_temporal")
_ON_AGENT = ("kill_agent_in_flight", "kill_agent_and_worker")
_AT_ONE_TOOL = (
    "kill_after_commit:set_plan",
    "freeze_before_send:set_plan",
    "delay_write:set_plan",
    "delay_write:set_seats",
    "undo_delay_write:set_plan",
    "undo_drop_reply:add_points",
    "undo_kill_after_commit:add_points",
    "undo_drop_reply:post_charge",
    "undo_kill_before_send:post_charge",
    "undo_kill_after_commit:post_charge",
    "undo_drop_reply:post_credit",
    "undo_delay_write:post_credit",
    "kill_after_commit:send_payment",
    "edit_after_write:update_profile",
    "edit_under_undo:update_profile",
    "undo_kill_after_commit:update_profile",
    "undo_drop_reply:update_contact",
)
"""A fault and the tool that it waits for. The others take the next request to one receiver."""
KINDS = (
    *CRASH_POINTS,
    *(f"undo_{point}" for point in _IN_UNDO),
    *_ON_WORKFLOW,
    *_UNAIMED,
    *_ON_AGENT,
    "cancel_in_flight",
    "undo_in_flight",
    "edit_under_undo",
    *_AT_ONE_TOOL,
)
_PATIENCE_SECONDS = 60
"""For a trap to spring. Its receiver's tools may have used up their rate."""
_RPC_TIMEOUT = timedelta(seconds=5)


@dataclass(frozen=True)
class Fault:
    kind: str
    receiver: str
    worker: str
    after: bool
    """For those that may strike on either side of an effect."""
    seconds: float
    """Of a freeze."""


def schedule(seed: int, kinds: Sequence[str]) -> Iterator[Fault]:
    """Round after round of every kind. Three rounds bring each kind to each receiver."""
    dice = random.Random(f"{seed} faults")  # noqa: S311 (seeded on purpose)
    first = {kind: dice.randrange(len(RECEIVERS)) for kind in kinds}
    for round_ in itertools.count() if kinds else ():
        for kind in dice.sample(kinds, len(kinds)):
            receiver = RECEIVERS[(first[kind] + round_) % len(RECEIVERS)]
            seconds = dice.choice([TIMEOUT + 2, LONGEST_FREEZE, LONGEST_FREEZE])
            yield Fault(kind, receiver, dice.choice(WORKERS), dice.random() < 0.5, seconds)


class Saboteur:
    def __init__(
        self, servers: Servers, ground: Ground, undoers: Undoers, start: Callable[[Job], None]
    ) -> None:
        self._servers, self._ground, self._undoers, self._start = servers, ground, undoers, start
        self._rivals = itertools.count()
        self.no_more_work = threading.Event()
        self.waiting: list[Trap] = []
        """Traps that need more requests to come."""

    def inflict(self, fault: Fault) -> bool:
        """Returns when the fault is over: whether it struck."""
        kind, fleet = fault.kind.partition(":")[0], self._ground.fleet
        if kind in _UNAIMED:
            return self._unaimed(fault)
        if point := CRASH_POINTS.get(kind.removeprefix("undo_")):
            undo = kind.startswith("undo_")
            return self._at(fault, lambda trap: point.strike(fleet, trap, fault.seconds), point.after, undo)
        if kind == "edit_under_undo":
            return self._at(fault, self._edit_under, fault.after, undo=True)
        if kind == "edit_after_write":
            return self._at(fault, self._edit_after, after=True, undo=False)
        if kind in _ON_AGENT:
            return self._at(fault, lambda trap: self._kill_agent(kind, trap), fault.after, undo=False)
        if kind == "undo_in_flight":
            return self._at(fault, self._undo_in_flight, after=False, undo=False)
        return self._at(fault, lambda trap: self._meanwhile(kind, trap), fault.after, undo=False)

    def _at(self, fault: Fault, strike: Callable[[Trap], bool], after: bool, undo: bool) -> bool:
        tool = fault.kind.partition(":")[2]
        aim = {"tool": tool} if tool else {"receiver": fault.receiver}
        if fault.kind in _ON_AGENT:
            aim["user"] = AGENT_USER
        self.waiting.append(trap := self._ground.outside.trap(**aim, after=after, undo=undo))
        until = time.monotonic() + _PATIENCE_SECONDS
        while not trap.has_sprung(1) and not self.no_more_work.is_set() and time.monotonic() < until:
            pass
        self.waiting.remove(trap)
        if trap.caught:
            self._contend(trap.caught, undone=undo and after)
            return strike(trap)
        trap.order("go")
        return False

    def _contend(self, held: dict[str, Any], *, undone: bool) -> None:
        """Another run sends its own plain update. A colleague adds back what an undo has just subtracted."""
        if held["tool"] in PLAIN_UPDATES:
            name = f"rival{next(self._rivals)}"
            self._start(rival(name, held["user"], held["args"]["account"], [held["tool"]]))
        elif held["tool"] == "add_points" and undone:
            self._ground.outside.edit(held["record"])

    def _unaimed(self, fault: Fault) -> bool:
        fleet = self._ground.fleet
        verb, _, victim = fault.kind.partition("_")
        if verb == "restart":
            self._servers.crash(victim)
            return True
        pid = fleet.pid(fault.worker if victim == "worker" else victim)
        if verb == "kill":
            return fleet.kill(pid)
        if frozen := fleet.freeze(pid):
            time.sleep(fault.seconds)
            fleet.thaw(pid)
        return frozen

    def _edit_under(self, trap: Trap) -> bool:
        """Between an undo's read and its write, or just after an undo whose reply is then lost."""
        if guarded := trap.caught["tool"] not in PLAIN_UNDOS:
            self._ground.outside.edit(trap.caught["record"])
        trap.order("drop" if "target" in trap.caught else "go")
        return guarded

    def _edit_after(self, trap: Trap) -> bool:
        """Between a write and the read with which Blastwall learns what it has left."""
        self._ground.outside.edit(trap.caught["record"])
        trap.order("go")
        return True

    def _kill_agent(self, kind: str, trap: Trap) -> bool:
        """The agent is back, and asks again, while its write is still in flight."""
        fleet = self._ground.fleet
        killed = fleet.kill(fleet.pid(AGENT))
        if kind == "kill_agent_and_worker":
            return CRASH_POINTS["kill_before_send"].strike(fleet, trap, 0) and killed
        time.sleep(TIMEOUT / 2)
        trap.order("go")
        return killed

    def _undo_in_flight(self, trap: Trap) -> bool:
        trap.order("hang_up")
        landing = threading.Timer(TIMEOUT + 3, trap.order, ["go"])
        landing.start()
        time.sleep(1)
        self._undoers.undo(trap.caught["run"])
        landing.join()
        return True

    def _meanwhile(self, kind: str, trap: Trap) -> bool:
        try:
            if kind == "cancel_in_flight":
                self._undoers.cancel(trap.caught["run"])
            else:
                asyncio.run(self._disturb_workflow(kind, trap.caught["run"]))
        except (RPCError, RuntimeError):  # Temporal is being restarted.
            return False
        finally:
            trap.order("go")
        return True

    async def _disturb_workflow(self, kind: str, run: str) -> None:
        client = await Client.connect(self._ground.temporal_address)
        workflow = client.get_workflow_handle(run)
        if kind == "terminate_workflow":
            await workflow.terminate(rpc_timeout=_RPC_TIMEOUT)
        elif kind == "stray_signal":
            await workflow.signal(WAKE, {"approved": True}, rpc_timeout=_RPC_TIMEOUT)
        else:
            events = (await workflow.fetch_history(rpc_timeout=_RPC_TIMEOUT)).events
            first = next(e for e in events if e.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED)
            reset = ResetWorkflowExecutionRequest(
                namespace=client.namespace,
                workflow_execution=WorkflowExecution(workflow_id=run),
                workflow_task_finish_event_id=first.event_id + 1,
                request_id=secrets.token_hex(8),
            )
            await client.workflow_service.reset_workflow_execution(reset, timeout=_RPC_TIMEOUT)
