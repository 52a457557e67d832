"""Embeddings from any OpenAI-compatible server."""

import base64
import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from blastwall.documents.settings import EmbeddingSettings
from blastwall.domain.values import Json
from blastwall.infra.model.answers import Failure
from blastwall.infra.model.connection import Connection
from blastwall.infra.model.server import Server
from blastwall_client.errors import ConfigError, Unavailable

_TOO_MUCH = (400, 413, 422, 500)  # llama.cpp answers 500 to a text that is longer than its batch.
_SHORTEST_TEXT = 100


class RemoteEmbeddings:
    def __init__(self, settings: EmbeddingSettings) -> None:
        self._name = settings.name
        try:
            self._server = Server("knowledge.embeddings", settings.base_url or "", settings.api_key_env)
            # No retry: a search goes on by keywords, and a chunk without a vector is taken up again.
            self._connection = Connection(
                self._server, "/embeddings", _vectors, timeout=settings.timeout, retries=0
            )
        except ConfigError as error:
            raise Unavailable(f"the embedding model {self._name} cannot be used: {error.message}") from None

    async def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Servers limit texts and batches, and do not say how. One long text must not stop all the others."""
        request = {"model": self._name, "input": list(texts), "encoding_format": "base64"}
        try:
            vectors = await self._connection.post(json.dumps(request).encode())
        except Failure as failure:
            if failure.status not in _TOO_MUCH or (len(texts) == 1 and len(texts[0]) <= _SHORTEST_TEXT):
                raise self._failure(str(failure)) from None
        else:
            if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size:
                raise self._failure("its answer does not hold one vector for each text")
            return vectors
        if len(texts) == 1:
            return await self.embed([texts[0][: len(texts[0]) // 2]])
        half = len(texts) // 2
        return np.vstack([await self.embed(texts[:half]), await self.embed(texts[half:])])

    async def aclose(self) -> None:
        await self._connection.aclose()

    def _failure(self, cause: str) -> Unavailable:
        where = f"the embedding model {self._name} at {self._server.host}"
        return Unavailable(f"{where} failed: {self._server.quotable(cause)}")


def _vectors(answer: Json) -> NDArray[np.float32]:
    try:
        rows = [item["embedding"] for item in sorted(answer["data"], key=lambda item: item.get("index") or 0)]
        # Some servers send numbers, whatever they are asked for.
        unpacked = [
            np.frombuffer(base64.b64decode(row), "<f4") if isinstance(row, str) else row for row in rows
        ]
        return np.array(unpacked, dtype=np.float32)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise Failure("its answer is not a list of embeddings") from None
