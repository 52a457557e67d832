"""The index in this process, with qdrant-edge-py. A folder has one opener, so each process takes its own."""

import itertools
import json
import shutil
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import qdrant_edge as edge
import structlog
from filelock import BaseFileLock, FileLock, Timeout

from blastwall.documents.index import points as shape
from blastwall.documents.index.points import Layout, Mark, Point, Probe
from blastwall.infra.logs import fault
from blastwall_client.errors import Unavailable

SAVE_EVERY = 10_000
"""Changes between two saves. After a crash, so many are read from PostgreSQL again."""
OPTIMIZE_AFTER = 20_000
"""Changes before a graph of neighbours is worth building. Until then a search compares every vector."""

_STATE_FILE = "followed.json"
_OPTIMIZE = """
import os, sys, qdrant_edge
os.nice(10)
shard = qdrant_edge.EdgeShard.load(sys.argv[1])
shard.optimize()
shard.close()
"""
_log = structlog.get_logger()


class EmbeddedIndex:
    def __init__(self, root: Path) -> None:
        self._folder, self._claim = _take_folder(root)
        self._path = self._folder / "shard"
        self._lock = threading.RLock()  # The library holds the interpreter's lock anyway.
        self._shard: edge.EdgeShard | None = None
        self._layout: Layout | None = None
        self._mark = Mark()
        self._unsaved = self._unoptimized = 0
        self._optimizer: tuple[subprocess.Popen[bytes], Path] | None = None
        self._stand_in: tuple[edge.EdgeShard, Path] | None = None
        for leftover in self._folder.glob("copy-*"):
            shutil.rmtree(leftover, ignore_errors=True)

    @property
    def has_stand_in(self) -> bool:
        return self._stand_in is not None

    def open(self, layout: Layout) -> Mark:
        with self._guarded():
            if self._shard is None or layout != self._layout:
                with suppress(Exception):  # There is none, or it is damaged.
                    self._set_aside(layout)
                self._shut()
                try:
                    self._load(layout)
                except Exception as error:  # noqa: BLE001 (whatever is wrong with it, PostgreSQL has it all)
                    _log.debug("index_built_anew", **fault(error))
                    self.reset(layout)
            return self._mark

    def drop_stand_in(self) -> None:
        with self._guarded():
            stand_in, self._stand_in = self._stand_in, None
            if stand_in:
                stand_in[0].close()
                shutil.rmtree(stand_in[1], ignore_errors=True)

    def reset(self, layout: Layout) -> None:
        with self._guarded():
            self._shut()
            (self._path / _STATE_FILE).unlink(missing_ok=True)
            shutil.rmtree(self._path, ignore_errors=True)
            self._path.mkdir(parents=True)
            shard = edge.EdgeShard.create(str(self._path), _config(layout))
            for field, kind in shape.PAYLOAD_INDEXES.items():
                schema = getattr(edge.PayloadSchemaType, kind.title())
                shard.update(edge.UpdateOperation.create_field_index(field, schema))
            self._shard, self._layout, self._mark = shard, layout, Mark()
            self._unsaved = self._unoptimized = 0

    def apply(self, points: Sequence[Point], gone: Sequence[int], mark: Mark) -> None:
        with self._guarded():
            if points:
                self._opened().update(edge.UpdateOperation.upsert_points([_point(item) for item in points]))
            if gone:
                self._opened().update(edge.UpdateOperation.delete_points(list(gone)))
            self._mark = mark
            self._unsaved += len(points) + len(gone)
            self._unoptimized += len(points) + len(gone)
            if self._unsaved >= SAVE_EVERY:
                self._save()

    def search(self, probe: Probe) -> list[tuple[int, float]]:
        with self._guarded():
            if self._stand_in:
                hits = self._stand_in[0].query(request_for(replace(probe, meaning=None)))
            else:
                hits = self._opened().query(request_for(probe))
            return [(int(hit.id), hit.score) for hit in hits]

    def tidy(self) -> Mark | None:
        """Save. Optimize too, but a copy, in a child: `optimize` would freeze this process for minutes."""
        with self._guarded():
            if self._unsaved:
                self._save()
            if self._optimizer is not None:
                return self._adopt_copy()
            if self._unoptimized >= max(OPTIMIZE_AFTER, self._opened().info().points_count // 10):
                self._unoptimized = 0
                self._save()
            else:
                return None
        # Searches go on meanwhile, and nothing else changes the files.
        with self._guarded(lock=False):
            copy = shutil.copytree(self._path, self._folder / f"copy-{uuid.uuid4().hex}", copy_function=_copy)
            self._optimizer = subprocess.Popen([sys.executable, "-P", "-c", _OPTIMIZE, copy]), copy
        return None

    def close(self) -> None:
        try:
            with self._guarded():
                if self._shard is not None and self._unsaved:
                    self._save()
                self._shut()
                self.drop_stand_in()
        finally:
            self._claim.release()

    def _adopt_copy(self) -> Mark | None:
        assert self._optimizer is not None
        assert self._layout is not None
        process, copy = self._optimizer
        if process.poll() is None:
            return None
        self._optimizer = None
        if process.returncode != 0:
            _log.warning("index_not_optimized", status=process.returncode)
            shutil.rmtree(copy, ignore_errors=True)
            return None
        self._shut()
        old = self._path.rename(self._folder / f"copy-{uuid.uuid4().hex}")
        copy.rename(self._path)
        shutil.rmtree(old, ignore_errors=True)
        return self.open(self._layout)

    def _set_aside(self, layout: Layout) -> None:
        """Keeps an index that differs only in its vectors, to answer until the new one is built."""
        if self._shard is not None and self._unsaved:
            self._save()
        stored = Layout(**json.loads((self._path / _STATE_FILE).read_text())["layout"])
        if self._stand_in is None and stored != layout and stored.has_words_of(layout):
            self._shut()
            path = self._path.rename(self._folder / f"copy-{uuid.uuid4().hex}")
            self._stand_in = edge.EdgeShard.load(str(path)), path

    def _load(self, layout: Layout) -> None:
        state = json.loads((self._path / _STATE_FILE).read_text())
        if Layout(**state["layout"]) != layout:
            raise ValueError("it has another layout")
        self._mark, self._unsaved, self._unoptimized = Mark(**state["mark"]), 0, state["unoptimized"]
        self._shard, self._layout = edge.EdgeShard.load(str(self._path)), layout

    def _save(self) -> None:
        assert self._layout is not None
        self._opened().flush()
        state = {"layout": asdict(self._layout), "mark": asdict(self._mark), "unoptimized": self._unoptimized}
        draft = self._path / f"{_STATE_FILE}.new"
        draft.write_text(json.dumps(state))
        draft.replace(self._path / _STATE_FILE)
        self._unsaved = 0

    def _shut(self) -> None:
        if self._optimizer is not None:
            (process, copy), self._optimizer = self._optimizer, None
            process.kill()
            process.wait()
            shutil.rmtree(copy, ignore_errors=True)
        shard, self._shard = self._shard, None
        if shard is not None:
            shard.close()

    def _opened(self) -> edge.EdgeShard:
        if self._shard is None:
            raise Unavailable("the search index is closed")
        return self._shard

    @contextmanager
    def _guarded(self, *, lock: bool = True) -> Iterator[None]:
        try:
            with self._lock if lock else nullcontext():
                yield
        except Unavailable:
            raise
        except Exception as error:  # The library raises plain Exception.
            raise Unavailable(f"the search index in {self._folder} failed: {error}") from error


def request_for(probe: Probe) -> edge.QueryRequest:
    allowed = shape.rights_filter(edge, edge.RangeFloat, probe.scope)
    rankings = [edge.Query.Nearest(edge.SparseVector(probe.words.indices, probe.words.values), shape.WORDS)]
    if probe.meaning:
        rankings.append(edge.Query.Nearest(probe.meaning, shape.MEANING))
    prefetches = [edge.Prefetch(probe.depth, ranking, filter=allowed) for ranking in rankings]
    fusion: Any = edge.Fusion.Rrf(shape.RRF_K)  # The stubs do not know it for a Fusion.
    return edge.QueryRequest(probe.depth, query=fusion, prefetches=prefetches, with_payload=False)


def _take_folder(root: Path) -> tuple[Path, BaseFileLock]:
    for number in itertools.count():
        folder = root / str(number)
        claim = FileLock(folder / "lock", thread_local=False)
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            claim.acquire(blocking=False)
        except Timeout:
            continue
        except OSError as error:
            raise Unavailable(f"cannot keep the search index in {root}: {error.strerror}") from None
        break
    return folder, claim


def _copy(source: str, target: str) -> None:
    """Most of a shard's files is empty space, which a plain copy would write out."""
    with Path(source).open("rb") as reader, Path(target).open("wb") as writer:
        while block := reader.read(1 << 16):
            if block == bytes(len(block)):
                writer.seek(len(block), 1)
            else:
                writer.write(block)
        writer.truncate()


def _config(layout: Layout) -> edge.EdgeConfig:
    dense = {}
    if layout.dimensions:
        dense[shape.MEANING] = edge.EdgeVectorParams(
            layout.dimensions, edge.Distance.Dot, on_disk=True, datatype=edge.VectorStorageDatatype.Float16
        )
    sparse = {shape.WORDS: edge.EdgeSparseVectorParams(on_disk=True, modifier=edge.Modifier.Idf)}
    return edge.EdgeConfig(dense, sparse, on_disk_payload=True, wal_enabled=False)  # PostgreSQL is the log.


def _point(point: Point) -> edge.Point:
    words = edge.SparseVector(point.words.indices, point.words.values)
    meaning = {shape.MEANING: point.meaning} if point.meaning else {}
    return edge.Point(point.id, {shape.WORDS: words, **meaning}, point.payload)
