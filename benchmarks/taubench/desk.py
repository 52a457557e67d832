"""A whole Blastwall in front of the airline, and the people who confirm its writes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.taubench.airline import Airline, Record
from benchmarks.taubench.tools import toolkit
from blastwall.domain.ids import new_id
from blastwall.testing import Endpoints, Rig
from blastwall_client.errors import Forbidden
from blastwall_client.states import ActionState
from blastwall_client.views import Action, CallOutcome, Run


@dataclass(frozen=True)
class Desk:
    rig: Rig
    airlines: dict[str, Airline]
    """By thread, so that conversations which run at once do not share their records."""
    staff_agree: bool

    def new_thread(self, airline: Airline) -> str:
        thread = new_id("thread")
        self.airlines[thread] = airline
        return thread

    def start(self, customer: str, thread: str, task: str) -> Run:
        return self.rig.client(customer).start(task, planner="external", thread=thread)

    def call(self, run: Run, step: int, tool: str, args: Record) -> CallOutcome:
        """Returns once the call is settled."""
        client = self.rig.client(run.user)
        while not (outcome := client.call(run.id, step, tool, args)).done:
            if outcome.action and outcome.action.state is ActionState.AWAITING:
                self._decide(outcome.action)
        return outcome

    def finish(self, run: Run, answer: str | None = None) -> Run:
        client = self.rig.client(run.user)
        seen = client.get(run.id)
        return seen if seen.stop_reason else client.finish(run.id, answer)

    def _decide(self, action: Action) -> None:
        """The customer says yes to everything, so that only the rules stop a write."""
        try:
            self.rig.client(action.user).approve(action)
        except Forbidden:
            staff = self.rig.client("staff")
            (staff.approve if self.staff_agree else staff.reject)(action)


@contextmanager
def open_desk(
    servers: Endpoints, policy: str, now: datetime, customers: Iterable[str], *, staff_agree: bool
) -> Iterator[Desk]:
    airlines: dict[str, Airline] = {}
    users = "".join(f'[users."{name}"]\n' for name in sorted(set(customers)))
    with TemporaryDirectory() as scratch:
        Path(scratch, "blastwall.toml").write_text(
            f"{users}[knowledge]\nembeddings = false\n", encoding="utf-8"
        )
        Path(scratch, "policy.csv").write_text(policy, encoding="utf-8")
        with Rig(Path(scratch), servers, toolkit(lambda ctx: airlines[str(ctx.thread)]), now=now) as rig:
            yield Desk(rig, airlines, staff_agree)
