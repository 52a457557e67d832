"""The index on a Qdrant server, which all processes share. Any of them may bring it up to date."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from urllib.parse import urlsplit

from qdrant_client import QdrantClient, models
from qdrant_client.common.client_exceptions import QdrantException, ResourceExhaustedResponse
from qdrant_client.http.exceptions import ApiException, UnexpectedResponse

from blastwall.documents.index import points as shape
from blastwall.documents.index.points import Layout, Mark, Point, Probe
from blastwall.documents.settings import KnowledgeSettings
from blastwall.domain.values import fingerprint, shorten
from blastwall_client.errors import Unavailable
from blastwall_client.http import tls

_MARK_POINT = 0  # No chunk has this id. The mark lies with the points, so a server that lost them says so.
_TIMEOUT_SECONDS = 20
_LONGEST_PAUSE_SECONDS = 60
_OLDEST = (1, 16)  # The first version that takes RRF's `k`.


class ServerIndex:
    def __init__(self, settings: KnowledgeSettings) -> None:
        self._client = QdrantClient(
            settings.qdrant_url,
            port=None,  # Or it would add 6333 to a URL that means 443.
            api_key=os.environ.get(settings.qdrant_api_key_env) or None,
            timeout=_TIMEOUT_SECONDS,
            check_compatibility=False,
            verify=tls(),
        )
        address = urlsplit(settings.qdrant_url or "")
        self._host = address.netloc.rpartition("@")[2]
        self._advice = "" if address.port else ". If it listens on 6333, add that port to qdrant_url"
        self._name = ""
        self._stand_in: str | None = None
        self._paused_until = 0.0

    def check(self) -> str:
        """The server's version, if it takes the key and is new enough."""
        with self._guarded():
            self._client.get_collections()
            version = self._client.info().version
        if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
            oldest = ".".join(map(str, _OLDEST))
            raise Unavailable(
                f"Qdrant at {self._host} is version {shorten(version, 40)}; search needs {oldest} or later"
            )
        return version

    @property
    def has_stand_in(self) -> bool:
        return self._stand_in is not None

    def open(self, layout: Layout) -> Mark:
        name = _name_of(layout)
        if not self._name:
            self.check()
        with self._guarded():
            mark = self._mark_of(name)
            if mark is None:
                self._create(layout)
            if name != self._name:
                self._stand_in = self._further_than(mark or Mark(), layout)
        self._name = name
        return mark or Mark()

    def drop_stand_in(self) -> None:
        """It stays on the server, for processes whose config is older."""
        self._stand_in = None

    def reset(self, layout: Layout) -> None:
        with self._guarded():
            self._client.delete_collection(_name_of(layout))
        self.open(layout)

    def apply(self, points: Sequence[Point], gone: Sequence[int], mark: Mark) -> None:
        with self._guarded():
            if points:
                # A slow process must not overwrite what a faster one has read since.
                not_later = models.FieldCondition(
                    key="seen", range=models.Range(lte=points[0].payload["seen"])
                )
                structs = [_point(point) for point in points]
                self._client.upsert(self._name, structs, update_filter=models.Filter(must=[not_later]))
            if gone:
                self._client.delete(self._name, models.PointIdsList(points=list(gone)))
            self._client.upsert(
                self._name, [models.PointStruct(id=_MARK_POINT, vector={}, payload=asdict(mark))]
            )

    def search(self, probe: Probe) -> list[tuple[int, float]]:
        allowed = shape.rights_filter(models, models.Range, probe.scope)
        words = models.SparseVector(indices=probe.words.indices, values=probe.words.values)
        stand_in = self._stand_in
        meaning = {shape.MEANING: probe.meaning} if probe.meaning and not stand_in else {}
        with self._guarded():
            answer = self._client.query_points(
                stand_in or self._name,
                prefetch=[
                    models.Prefetch(query=query, using=using, filter=allowed, limit=probe.depth)
                    for using, query in ({shape.WORDS: words} | meaning).items()
                ],
                query=models.RrfQuery(rrf=models.Rrf(k=shape.RRF_K)),
                limit=probe.depth,
                with_payload=False,
            )
        return [(int(hit.id), hit.score) for hit in answer.points]

    def tidy(self) -> Mark | None:
        """The server optimizes by itself."""
        return None

    def close(self) -> None:
        self._client.close()

    def _mark_of(self, name: str) -> Mark | None:
        marks = self._client.retrieve(name, [_MARK_POINT]) if self._client.collection_exists(name) else []
        return Mark(**marks[0].payload or {}) if marks else None

    def _further_than(self, mark: Mark, layout: Layout) -> str | None:
        """Another model's collection that has followed further, if there is one."""
        prefix = _name_of(layout).rpartition("_")[0] + "_"
        names = {
            each.name for each in self._client.get_collections().collections if each.name.startswith(prefix)
        }
        # The one with no vectors is deleted as soon as any process has some.
        others = names - {_name_of(layout), _name_of(replace(layout, dimensions=None))}
        revision, name = max(
            (((self._mark_of(name) or Mark()).revision, name) for name in others), default=(0, "")
        )
        return name if revision > mark.revision else None

    def _create(self, layout: Layout) -> None:
        """Safe to repeat, and to run in two processes at once."""
        name, dense = _name_of(layout), {}
        if layout.dimensions:
            dense[shape.MEANING] = models.VectorParams(
                size=layout.dimensions, distance=models.Distance.DOT, datatype=models.Datatype.FLOAT16
            )
        sparse = {shape.WORDS: models.SparseVectorParams(modifier=models.Modifier.IDF)}
        try:
            self._client.create_collection(name, dense, sparse)
        except (UnexpectedResponse, ValueError):
            if not self._client.collection_exists(name):
                raise
        for field, kind in (shape.PAYLOAD_INDEXES | {"seen": "integer"}).items():
            self._client.create_payload_index(name, field, models.PayloadSchemaType(kind))
        # One of the same epoch may serve a process whose config is older, unless it has no vectors.
        prefix = f"blastwall_{layout.installation}_"
        for other in (collection.name for collection in self._client.get_collections().collections):
            epoch = other.removeprefix(prefix).partition("_")[0]
            outgrown = other == _name_of(replace(layout, dimensions=None)) != name
            if outgrown or (other.startswith(prefix) and epoch.isdigit() and int(epoch) < layout.epoch):
                self._client.delete_collection(other)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        busy = f"Qdrant at {self._host} has had too many requests (HTTP 429); try again shortly"
        if time.monotonic() < self._paused_until:
            raise Unavailable(busy)
        try:
            yield
        except ResourceExhaustedResponse as error:
            self._paused_until = time.monotonic() + min(error.retry_after_s, _LONGEST_PAUSE_SECONDS)
            raise Unavailable(busy) from None
        except (ApiException, QdrantException, ValueError) as error:
            cause = shorten(" ".join(str(error).split()), 300)
            raise Unavailable(f"Qdrant at {self._host} failed: {cause}{self._advice}") from None


def _name_of(layout: Layout) -> str:
    return f"blastwall_{layout.installation}_{layout.epoch}_{fingerprint(asdict(layout))[:8]}"


def _point(point: Point) -> models.PointStruct:
    words = models.SparseVector(indices=point.words.indices, values=point.words.values)
    meaning = {shape.MEANING: point.meaning} if point.meaning else {}
    return models.PointStruct(id=point.id, vector={shape.WORDS: words, **meaning}, payload=point.payload)
