"""One campaign: keep runs going, strike as the writes add up, let everything settle, and judge."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from traceback import format_exception
from typing import Any

from benchmarks.campaign import agent
from benchmarks.campaign.claims import count_open_runs, read_claims
from benchmarks.campaign.deployment import open_ground, open_site
from benchmarks.campaign.faults import KINDS, Fault, Saboteur, schedule
from benchmarks.campaign.jobs import Job, Size, Twist, jobs
from benchmarks.campaign.judge import Case, duplicates
from benchmarks.campaign.launch import LOST_ACKNOWLEDGEMENT, Seams
from benchmarks.campaign.office import Office
from benchmarks.campaign.people import People
from benchmarks.campaign.processes import Servers
from blastwall.local_stack import Endpoints

_TICK_SECONDS = 0.25
_REPORT_SECONDS = 30
_CALM_SECONDS = 240
"""For every run to end, once the faults have stopped and nothing new lands."""
_FAULTS_AT_ONCE = 32
_ERRORS = ("step_failed", "request_failed", "background_job_failed", agent.FAILED)


@dataclass(frozen=True, kw_only=True)
class Plan:
    seed: int
    writes: int
    """It goes on until this many have landed, and `faults` have struck."""
    faults: int
    kinds: Sequence[str] = KINDS
    twists: Sequence[Twist] = tuple(Twist)
    at_once: int = 16
    lost_commits: float = 0.002
    without: tuple[str, ...] = ()
    stop: threading.Event = field(default_factory=threading.Event)
    """Set to end it early. What has been done by then is judged all the same."""


@dataclass(frozen=True)
class Result:
    case: Case
    faults: Counter[str]
    lost_commits: int
    errors: list[str]
    """Lines in which Blastwall logged a fault of its own, and whatever the harness's threads raised."""
    seconds: float


def run_campaign(
    plan: Plan, folder: Path, servers: Servers, endpoints: Endpoints, say: Callable[[str], None]
) -> Result:
    size, began = Size(plan.writes), time.monotonic()
    seams = Seams(plan.seed, plan.lost_commits, plan.without)
    with open_ground(folder, endpoints) as ground, open_site(ground, size, seams) as site:
        storm = _Storm(plan, Office(site), servers, say)
        storm.rage()
        claims, heard = read_claims(ground.database_url), agent.read_journal(folder)
        case = Case(ground.outside.effects(), storm.office.diary, claims, size, heard)
        (folder / "diary.json").write_text(json.dumps(vars(case.diary), default=list))
        output = ground.fleet.output()
    errors = [line for line in output.splitlines() if any(error in line for error in _ERRORS)]
    lost = output.count(LOST_ACKNOWLEDGEMENT)
    return Result(case, storm.struck, lost, errors + storm.mishaps, time.monotonic() - began)


class _Storm:
    def __init__(self, plan: Plan, office: Office, servers: Servers, say: Callable[[str], None]) -> None:
        self._plan, self.office, self._ground, self._say = plan, office, office.site.ground, say
        self._people = People(office, plan.seed)
        self._saboteur = Saboteur(servers, self._ground, self._people.undoers, self._start)
        self._crowd = ThreadPoolExecutor(plan.at_once + _FAULTS_AT_ONCE)  # A fault may start a run too.
        self._jobs: set[Future[None]] = set()
        self._faults: dict[Future[bool], Fault] = {}
        """These two hold only what is under way."""
        self._ended = 0
        self._said = self._began = time.monotonic()
        self.struck: Counter[str] = Counter()
        self.mishaps: list[str] = []
        """They do not end the campaign, which may have taken long to get this far."""

    def rage(self) -> None:
        with self._crowd, ThreadPoolExecutor(_FAULTS_AT_ONCE) as gang:
            try:
                self._feed(gang)
                self._saboteur.no_more_work.set()
                self._calm_down()
            finally:
                self._saboteur.no_more_work.set()
                self.office.giving_up.set()
        self._collect()

    def _start(self, job: Job) -> None:
        self._jobs.add(self._crowd.submit(self._people.see_through, job))

    def _feed(self, gang: ThreadPoolExecutor) -> None:
        plan, fed = self._plan, 0
        work, faults = jobs(plan.seed, Size(plan.writes), plan.twists), schedule(plan.seed, plan.kinds)
        while not plan.stop.is_set():
            share = self._ground.outside.count_writes() / plan.writes
            if self.struck.total() + len(self._faults) < min(share, 1) * plan.faults:
                if len(self._faults) < _FAULTS_AT_ONCE:
                    fault = next(faults)
                    self._faults[gang.submit(self._saboteur.inflict, fault)] = fault
            elif share >= 1 and fed >= len(plan.twists) and not self._saboteur.waiting:
                if not self._faults:
                    return
                self._pause()  # One of those still going may yet miss.
                continue
            if len(self._jobs) < plan.at_once:
                self._start(next(work))
                fed += 1
            self._pause()

    def _calm_down(self) -> None:
        while self._faults:
            self._pause()
        since, landed = time.monotonic(), 0
        while time.monotonic() - since < _CALM_SECONDS:
            is_idle = not (self._jobs or any((self._ground.folder / agent.TASKS).iterdir()))
            if is_idle and not count_open_runs(self._ground.database_url):
                return
            # A slow machine is not a stuck run. Repeats do not count, so this cannot go on for ever.
            if (now := self._ground.outside.count_keys()) > landed:
                since, landed = time.monotonic(), now
            self._pause()

    def _collect(self) -> None:
        """Count the jobs and faults that have ended."""
        started: list[Future[Any]] = [*self._jobs.copy(), *self._faults]
        ended = [each for each in started if each.done()]
        for done in ended:
            if (fault := self._faults.pop(done, None)) is None:
                self._jobs.remove(done)
                self._ended += 1
            if error := done.exception():
                self.mishaps.append("".join(format_exception(error, limit=-5)))
            elif fault and done.result():
                self.struck[fault.kind] += 1

    def _pause(self) -> None:
        time.sleep(_TICK_SECONDS)
        self._collect()
        model = self._ground.model  # It keeps every request for a test to look at, which adds up.
        del model.requests[:], model.headers[:]
        if time.monotonic() - self._said > _REPORT_SECONDS:
            self._said, outside = time.monotonic(), self._ground.outside
            self._say(
                f"{self._said - self._began:5.0f} s: {outside.count_writes()} writes,"
                f" {self.struck.total()} faults, {self._ended} jobs,"
                f" {len(list(duplicates(outside.effects())))} duplicates, {len(self.mishaps)} mishaps"
            )
