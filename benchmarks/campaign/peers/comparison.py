"""One run with one write, for each agent, crash point and receiver."""

import itertools
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.campaign.crash_points import CRASH_POINTS
from benchmarks.campaign.deployment import Ground, open_ground, open_site
from benchmarks.campaign.jobs import Size
from benchmarks.campaign.launch import Seams
from benchmarks.campaign.peers import on_langgraph, on_temporal
from benchmarks.campaign.peers.writes import TOOLS
from benchmarks.campaign.wire import LONGEST_FREEZE, RECEIVERS
from blastwall.local_stack import Endpoints
from blastwall.testing import call
from blastwall_client.states import ActionState

_Agent = Callable[[Ground], AbstractContextManager[Callable[[str], bool]]]
"""Gives a function that runs a task to its end, and returns whether the write was left to a person."""
_QUIET_SECONDS = 2
"""For a request that a thawed worker still sends."""


@dataclass(frozen=True)
class Trial:
    agent: str
    point: str
    receiver: str
    effects: int
    unknown: bool


@contextmanager
def _blastwall(ground: Ground) -> Iterator[Callable[[str], bool]]:
    size = Size(writes=1)
    with open_site(ground, size, Seams()) as site:
        client = site.clients[size.users[0]]
        yield lambda task: any(action.state is ActionState.UNKNOWN for action in client.run(task).actions)


AGENTS: dict[str, _Agent] = {
    "Blastwall": _blastwall,
    "LangGraph": on_langgraph.agent,
    "Temporal": on_temporal.agent,
}


def compare(folder: Path, endpoints: Endpoints, tell: Callable[[Trial], None]) -> list[Trial]:
    """The agents go side by side, each with receivers of its own. An agent's trials go one by one."""

    def try_out(agent: str) -> list[Trial]:
        trials = []
        with open_ground(folder / agent, endpoints) as ground, AGENTS[agent](ground) as run:
            for point, receiver in itertools.product(CRASH_POINTS, RECEIVERS):
                trials.append(Trial(agent, point, receiver, *_trial(ground, run, point, receiver)))
                tell(trials[-1])
        return trials

    with ThreadPoolExecutor(len(AGENTS)) as pool:
        return [trial for trials in pool.map(try_out, AGENTS) for trial in trials]


def _trial(ground: Ground, run: Callable[[str], bool], point: str, receiver: str) -> tuple[int, bool]:
    task = f"{point}.{receiver}"
    ground.model.script(task, call(TOOLS[receiver], ref=task), "Done.")
    trap = ground.outside.trap(value=task, after=CRASH_POINTS[point].after)
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(run, task)
        while not trap.has_sprung(1):
            if ended.done():
                ended.result()
                raise RuntimeError(f"{task} ended without meeting its crash point")
        CRASH_POINTS[point].strike(ground.fleet, trap, LONGEST_FREEZE)
        unknown = ended.result()
    time.sleep(_QUIET_SECONDS)
    return sum(write.ref == task for write in ground.outside.writes()), unknown
