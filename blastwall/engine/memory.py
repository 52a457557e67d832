"""What a run is told of its thread. It keeps only ids, so an erasure or a revoked right holds at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from blastwall.domain.memory import Pin
from blastwall.domain.people import Person, is_role
from blastwall.domain.planning import EarlierRun
from blastwall.domain.readers import Reader
from blastwall.domain.values import JsonObject
from blastwall.engine.engine import Engine
from blastwall.engine.past_reads import has_read_rules, passes_read_rules
from blastwall.ledger import memory, runs, search
from blastwall.ledger.rows import RunRow
from blastwall.ledger.transaction import Transaction
from blastwall.policies.policy import Policy
from blastwall_client.citations import Citation

_MOST_FILES = 20


def to_begin_with(engine: Engine, tx: Transaction, user: str, thread: str) -> JsonObject:
    """The `memory` of a run that starts now. Files that came since the last run are what it is about."""
    last = search.last_in_thread(tx, user, thread)
    pins, is_cleared = memory.after(tx, last) if last else ([], False)
    files = [file.id for file in engine.documents.uploads(tx, user, thread)][-_MOST_FILES:]
    new = [file for file in files if not (last and file in last.memory.get("files", []))]
    current = new or [pin.id for pin in pins if pin.current]
    return {"pins": [pin.id for pin in pins], "files": files, "current": current, "cleared": is_cleared}


def thread_of_uploads(tx: Transaction, run: RunRow) -> str | None:
    """A run that an agent's token began reads its thread's files only while no other agent is in it."""
    is_shut_out = run.thread and run.terms.get("by_agent") and search.has_other_agents(tx, run)
    return None if is_shut_out else run.thread


@dataclass(frozen=True)
class Recall:
    """What a person may still know of their thread."""

    engine: Engine
    tx: Transaction
    policy: Policy
    user: Person
    reader: Reader

    def given_to(self, run: RunRow) -> list[Pin]:
        pins = self.readable(memory.given_to(self.tx, run))
        # A subject is the document, and not the version of it that was last cited.
        latest = self.engine.documents.latest(self.tx, [pin.key for pin in pins if pin.document and pin.key])
        return [
            pin.model_copy(update={"key": latest[pin.key]}) if pin.document and pin.key in latest else pin
            for pin in pins
        ] + self._files(run)

    def readable(self, pins: Sequence[Pin]) -> list[Pin]:
        lost = self._lost(source for pin in pins for source in pin.sources or ())
        closed = {run for run in {pin.run for pin in pins} if not self._passes_rules(run)}
        own = [pin for pin in pins if pin.by_person and pin.kind == "subject"]
        return [
            pin
            for pin in pins
            if pin in own or (pin.run not in closed and lost.isdisjoint(pin.sources or ()))
        ]

    def before(self, run: RunRow) -> EarlierRun | None:
        if run.continues:
            row = runs.run(self.tx, run.continues)
        else:
            row = (
                None
                if run.memory.get("cleared")
                else next(iter(search.earlier_in_thread(self.tx, run, 1)), None)
            )
        if row is None:
            return None
        self.tx.preload([row.request, row.result])
        task, result = runs.task_of(self.tx, row), self.tx.read_content(row.result)
        if self._lost(result.get("sources", [])) or not self._passes_rules(row.id):
            result = {}
        cited = [Citation(**citation) for citation in result.get("citations", [])]
        return EarlierRun(
            task=task,
            answer=result.get("answer"),
            value=result.get("value"),
            citations=cited,
            sources=result.get("sources", []),
        )

    def _files(self, run: RunRow) -> list[Pin]:
        if not (run.thread and self.reader.thread and (given := run.memory.get("files"))):
            return []
        return [
            Pin(
                kind="file",
                name="file",
                value=file.name,
                key=file.id,
                document=file.name,
                sources=[file.id],
                current=file.id in run.memory["current"],
            )
            for file in self.engine.documents.uploads(self.tx, run.requester, run.thread)
            if file.id in given
        ]

    def _lost(self, sources: Iterable[str]) -> set[str]:
        wanted = set(sources)
        roles = set(filter(is_role, wanted)) - set(self.reader.roles)
        return roles | self.engine.documents.unreadable(self.tx, self.reader, wanted)

    def _passes_rules(self, run_id: str) -> bool:
        run = runs.run(self.tx, run_id) if has_read_rules(self.policy, self.user) else None
        return run is None or all(
            passes_read_rules(self.engine, self.tx, self.policy, self.user, run, step)
            for step in runs.reads_of(self.tx, run_id, None)
        )
