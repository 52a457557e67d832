"""What the follower asks of an index, whichever kind it is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

from blastwall.domain.values import JsonObject

WORDS = "words"
MEANING = "meaning"
RRF_K = 5
"""The smaller, the more a first place in one ranking counts against middling places in both."""
SHARED = ""
"""The `thread` of a point that belongs to none."""
NEVER = 1e12
"""The `expires` of a point that does not."""
PAYLOAD_INDEXES = {
    "readers": "keyword",
    "collection": "keyword",
    "thread": "keyword",
    "document": "integer",
    "expires": "float",
}


@dataclass(frozen=True)
class Words:
    """BM25's weights, as a sparse vector."""

    indices: list[int]
    values: list[float]


@dataclass(frozen=True)
class Point:
    id: int
    words: Words
    meaning: list[float] | None
    payload: JsonObject


@dataclass(frozen=True)
class Layout:
    """Any change of these calls for a new index."""

    installation: str
    epoch: int
    language: str
    model: str
    dimensions: int | None
    """None until the model has given a vector."""

    def has_words_of(self, other: "Layout") -> bool:
        """Whether the two differ in their vectors at most."""
        return replace(other, model=self.model, dimensions=self.dimensions) == self


@dataclass(frozen=True)
class Mark:
    """How far an index has followed."""

    revision: int = 0
    at: float = 0
    """When that revision was made. It tells a restored database's revisions from those it has lost."""
    horizon: int = 0


@dataclass(frozen=True)
class Scope:
    """The points that a search may return."""

    subjects: Sequence[str]
    collections: Sequence[str] | None
    """Shared collections. None for all."""
    thread: str | None
    now: float
    documents: Sequence[int] | None = None


@dataclass(frozen=True)
class Probe:
    words: Words
    meaning: list[float] | None
    scope: Scope
    depth: int
    """How many points each of the two rankings gives to the fusion."""


class Index(Protocol):
    """Its calls block. Those that change it come one at a time; `search` may come beside them."""

    @property
    def has_stand_in(self) -> bool:
        """Whether the index of another embedding model answers, by keywords, while this one is built."""
        ...

    def open(self, layout: Layout) -> Mark:
        """Use the index of this layout, and make it if there is none."""
        ...

    def drop_stand_in(self) -> None: ...

    def reset(self, layout: Layout) -> None: ...

    def apply(self, points: Sequence[Point], gone: Sequence[int], mark: Mark) -> None: ...

    def search(self, probe: Probe) -> list[tuple[int, float]]:
        """Chunks with their fused scores, best first."""
        ...

    def tidy(self) -> Mark | None:
        """Housekeeping for a quiet moment. If that set the index back, where to."""
        ...

    def close(self) -> None: ...


def rights_filter(qdrant: Any, float_range: Any, scope: Scope) -> Any:
    """`may_read` for Qdrant. Its two libraries have the same classes, in the module `qdrant`."""

    def among(key: str, values: Sequence[str] | Sequence[int]) -> Any:
        return qdrant.FieldCondition(key=key, match=qdrant.MatchAny(any=list(values)))

    shared = [among("thread", [SHARED])]
    if scope.collections is not None:
        shared.append(among("collection", scope.collections))
    must = [among("readers", scope.subjects)]
    if scope.documents is not None:
        must.append(among("document", scope.documents))
    if scope.thread is None:
        return qdrant.Filter(must=must + shared)
    alive = qdrant.FieldCondition(key="expires", range=float_range(gt=scope.now))
    uploads = qdrant.Filter(must=[among("thread", [scope.thread]), alive])
    return qdrant.Filter(must=must, should=[qdrant.Filter(must=shared), uploads])
