"""Text to vectors, from whichever source the config names."""

import asyncio
import time
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from blastwall.documents.settings import EmbeddingSettings
from blastwall_client.errors import Unavailable

Vectors = NDArray[np.float32]

QUERY_SECONDS = 8.0
"""How long a search waits for its query's vector before it goes on by keywords alone."""
PAUSE_SECONDS = 5.0
"""After a failure, searches do not ask again for this long, so that an outage does not slow each one."""


class Source(Protocol):
    async def embed(self, texts: Sequence[str]) -> Vectors:
        """One row for each text, or Unavailable."""
        ...

    async def aclose(self) -> None: ...


class Embedder:
    def __init__(self, settings: EmbeddingSettings) -> None:
        self._settings = settings
        self._source: Source | None = None
        self._failure: tuple[float, str] | None = None

    async def passages(self, texts: Sequence[str]) -> Vectors:
        return await self._embed([self._settings.prefix("passage") + text for text in texts])

    async def query(self, text: str) -> list[float]:
        if self._failure and time.monotonic() < self._failure[0]:
            raise Unavailable(self._failure[1])
        try:
            async with asyncio.timeout(QUERY_SECONDS):
                vector: list[float] = (await self._embed([self._settings.prefix("query") + text]))[0].tolist()
                return vector
        except TimeoutError:
            cause = f"the embedding model {self._settings.name} gave no answer within {QUERY_SECONDS:g} s"
        except Unavailable as error:
            cause = error.message
        self._failure = (time.monotonic() + PAUSE_SECONDS, cause)
        raise Unavailable(cause)

    async def aclose(self) -> None:
        if self._source:
            await self._source.aclose()

    async def _embed(self, texts: Sequence[str]) -> Vectors:
        if self._source is None:
            source = await asyncio.to_thread(self._connect)
            self._source = self._source or source
        vectors = await self._source.embed(texts)
        if not np.isfinite(vectors).all():
            raise Unavailable(f"the embedding model {self._settings.name} gave values that are not numbers")
        self._failure = None
        lengths: Vectors = np.linalg.norm(vectors, axis=1, keepdims=True)
        return (vectors / np.where(lengths > 0, lengths, 1)).astype(np.float32)

    def _connect(self) -> Source:
        if self._settings.base_url:
            from blastwall.documents.models.remote import RemoteEmbeddings

            return RemoteEmbeddings(self._settings)
        from blastwall.documents.models.local import LocalEmbeddings

        return LocalEmbeddings(self._settings)
