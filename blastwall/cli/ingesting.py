"""Sending files to be ingested, and following their runs with a progress bar."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from rich.progress import MofNCompleteColumn, Progress

from blastwall.cli.rendering.documents import print_ingested
from blastwall.cli.rendering.lines import console, dim, say
from blastwall.client import Client
from blastwall.documents.files.limits import FILE_BYTES
from blastwall.domain import limits
from blastwall.domain.values import JsonObject, well_formed
from blastwall_client.errors import InvalidInput
from blastwall_client.states import RunStatus
from blastwall_client.views import Run

_POLL_SECONDS = 0.3


def files_under(paths: Sequence[Path], *, must_exist: bool = True) -> dict[str, Path]:
    """By name: a file's own, or its path within the folder that was given."""
    found: dict[str, Path] = {}
    for given in paths:
        if must_exist and not given.exists():
            raise InvalidInput(f"there is no file or folder {given}")
        if given.is_dir():
            named = [(path.relative_to(given).as_posix(), path) for path in _walk(given)]
        else:
            named = [(given.name if given.exists() else given.as_posix(), given)]
        for name, path in named:
            if (other := found.setdefault(well_formed(name), path)).resolve() != path.resolve():
                raise InvalidInput(
                    f"{other} and {path} would both be {name!r}; give a folder that holds both"
                )
    if not found:
        raise InvalidInput(f"there is no file in {', '.join(map(str, paths))}")
    return found


def _walk(folder: Path) -> Iterator[Path]:
    """Without hidden files, and the lock files of an open Word or Excel."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith((".", "~$")))


class Ingest:
    def __init__(self, api: Client, collection: str, *, quiet: bool) -> None:
        self._api, self._collection, self._quiet = api, collection, quiet
        self.files: list[JsonObject] = []
        self.counts: Counter[str] = Counter()
        self.runs: list[str] = []
        self.stopped: str | None = None

    def add(self, files: dict[str, Path], **options: Any) -> None:
        fit = [(name, path) for name, path in files.items() if self._can_send(name, path)]
        with self._progress() as progress:
            progress.add_task("Ingesting", total=len(fit))
            for start in range(0, len(fit), limits.FILES_PER_RUN):
                batch = dict(fit[start : start + limits.FILES_PER_RUN])
                self._follow(self._api.ingest(batch, collection=self._collection, **options), progress)

    def remove(self, names: list[str] | None) -> None:
        with self._progress() as progress:
            progress.add_task("Removing", total=len(names or "*"))
            for start in range(0, len(names or "*"), limits.FILES_PER_RUN):
                batch = names and names[start : start + limits.FILES_PER_RUN]
                self._follow(self._api.remove(batch, collection=self._collection), progress)

    def wait_for_vectors(self) -> None:
        backlog = self._api.backlog()
        with self._progress() as progress:
            task = progress.add_task("Keyword search works. Embedding", total=(total := backlog.chunks))
            while backlog.chunks and not backlog.trouble:
                time.sleep(_POLL_SECONDS)
                backlog = self._api.backlog()
                progress.update(task, completed=max(total - backlog.chunks, 0))
        if backlog.chunks and not self._quiet:
            say(f"Search is by keywords alone for now, and the worker keeps trying: {backlog.trouble}")

    def sum_up(self) -> None:
        summary = ", ".join(f"{count:,} {outcome}" for outcome, count in sorted(self.counts.items()))
        say(f"{self._collection}: {summary or 'nothing done'}.", dim(f"  {' '.join(self.runs)}"))
        if self.stopped:
            say(self.stopped)

    def _can_send(self, name: str, path: Path) -> bool:
        if not (path.is_file() and os.access(path, os.R_OK)):
            cause = "it cannot be opened as a file"
        elif path.stat().st_size > FILE_BYTES:
            cause = f"it is over the limit of {FILE_BYTES:,} bytes"
        else:
            return True
        self._note({"name": name, "outcome": "failed", "cause": {"code": "not_sent", "message": cause}})
        return False

    def _follow(self, run: Run, progress: Progress) -> None:
        self.runs.append(run.id)
        seen, (task,) = 0, progress.task_ids
        while run.status.is_open:
            run = self._api.wait(run.id, _POLL_SECONDS)
            for event in self._api.trace(run.id, after=seen):
                seen = event.seq
                if event.kind == "run_started":
                    self.counts += Counter(unchanged=event.data["unchanged"])
                    progress.advance(task, event.data["unchanged"])
                elif event.kind == "ingested":
                    self._note(event.data)
                    progress.advance(task)
        if run.status is not RunStatus.COMPLETED:
            self.stopped = run.answer

    def _note(self, file: JsonObject) -> None:
        self.files.append(file)
        self.counts[file["outcome"]] += 1
        if not self._quiet and {"cause", "encoding", "problems", "rows"} & file.keys():
            print_ingested(file)

    def _progress(self) -> Progress:
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        return Progress(
            *columns, console=console, transient=True, disable=self._quiet or not console.is_terminal
        )
