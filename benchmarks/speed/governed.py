"""Blastwall, called through its use cases as the peers are called as libraries."""

import asyncio
import time
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.speed.task import HUNG_TASK, MAIL_TASK, TASK, Company
from blastwall.domain.people import Person
from blastwall.domain.requests import ApprovalFilter, Approve, MakeCall, SetStanding, Start, Undo
from blastwall.infra.settings import load_settings
from blastwall.service.access.caller import Caller
from blastwall.service.approvals import decisions
from blastwall.service.controls import admin
from blastwall.service.recovery import undos
from blastwall.service.runs import external, lifecycle, lookups
from blastwall.wiring import Installation, Project, connect
from blastwall.worker import working
from blastwall_client.states import PlannerKind
from blastwall_client.views import Run

POLICY = """\
p, role:sales, use,     *, *, true,              allow
p, role:sales, unasked, *, *, true,              allow
p, role:leads, approve, *, *, requester != user, allow
p, role:leads, admin,   *, *, true,              allow
g, ana, role:sales
g, lee, role:leads
"""


class Governed:
    def __init__(self, installation: Installation, company: Company) -> None:
        self._company = company
        self._ana, self._lee = (
            Caller(installation.engine, installation.starter, Person(name=name)) for name in ("ana", "lee")
        )

    async def run(self, task: str = TASK) -> None:
        run = await self._start(task)
        assert [action.state for action in run.actions] == ["applied"] * 2, run

    async def run_slowly(self, task: str) -> None:
        run = await self._start(task, "slow")
        assert (run.status, [action.state for action in run.actions]) == ("completed", ["applied"]), run

    async def leave_waiting(self) -> Run:
        run = await self._start(MAIL_TASK)
        assert run.status == "waiting", run
        return run

    async def inbox(self) -> None:
        assert len((await lookups.approvals(self._lee, ApprovalFilter(limit=50))).items) == 50

    async def approval_to_effect(self, run: Run) -> float:
        sent: Future[float] = Future()
        self._company.on_mail = lambda: sent.set_result(time.perf_counter())
        began = time.perf_counter()
        await decisions.approve(self._lee, run.actions[0].id, Approve(digest=run.actions[0].digest))
        return await asyncio.wrap_future(sent) - began

    @asynccontextmanager
    async def hanging_reads(self, count: int) -> AsyncIterator[None]:
        runs = asyncio.gather(*(self._start(HUNG_TASK) for _ in range(count)))
        await asyncio.sleep(10)
        yield
        self._company.hanging.set()
        await runs

    async def write_and_undo(self, writes: int) -> tuple[list[float], list[float]]:
        """When each write of an outside agent's run reached the receiver, and when each undo did."""
        times, first = self._company.updated_at, self._company.updates
        run = await lifecycle.start(self._ana, Start(task=TASK, planner=PlannerKind.EXTERNAL))
        for step in range(1, writes + 1):
            args = {"customer_id": step, "status": f"status {first + step}"}
            await external.call(
                self._ana, run.id, MakeCall(step=step, tool="set_status", args=args, reason="Asked.")
            )
        undo = await undos.undo(self._ana, Undo(run=run.id))
        while (await lookups.run(self._ana, undo.id, 300)).status.is_open:
            pass
        assert len(times) == first + 2 * writes
        await admin.set_standing(self._lee, "set_status", SetStanding(reason="Measured."), supervised=False)
        return times[first : first + writes], times[first + writes :]

    async def _start(self, task: str, agent: str | None = None) -> Run:
        run = await lifecycle.start(self._ana, Start(task=task, agent=agent))
        return await lookups.run(self._ana, run.id, 300)


@asynccontextmanager
async def governed(
    folder: Path,
    company: Company,
    model_url: str,
    slow_url: str | None,
    database_url: str,
    temporal_address: str,
) -> AsyncIterator[Governed]:
    write_project(folder, model_url, slow_url)
    project = Project.load(load_settings(folder), company.toolkit)
    async with connect(project, database_url, temporal_address) as installation, working(installation):
        yield Governed(installation, company)


def write_project(folder: Path, model_url: str, slow_url: str | None = None) -> None:
    folder.mkdir(exist_ok=True)
    slow = (
        f'[agents.slow.model]\nbase_url = "{slow_url}"\n[agents.slow.budget]\nseconds = 600'
        if slow_url
        else ""
    )
    (folder / "blastwall.toml").write_text(f'[model]\nbase_url = "{model_url}"\nname = "instant"\n{slow}')
    (folder / "policy.csv").write_text(POLICY)
