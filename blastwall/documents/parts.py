"""The heavy parts of a library. Each is imported and made when it is first needed."""

import asyncio
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blastwall.documents.models.filling import Filler, model_key
from blastwall.documents.settings import KnowledgeSettings
from blastwall.infra.database import Database

if TYPE_CHECKING:
    from blastwall.documents.index.follower import Follower
    from blastwall.documents.models.embedder import Embedder
    from blastwall.documents.models.local import Entailment, Reranker


class Parts:
    def __init__(self, database: Database, settings: KnowledgeSettings, state_folder: Path) -> None:
        self.database = database
        self.settings = settings
        self.model_key = model_key(settings.embeddings) if settings.embeddings else ""
        self.filler = Filler(database, self.model_key, self.embedder)
        self._folder = state_folder / "index"
        self._follower: Follower | None = None
        self._embedder: Embedder | None = None
        self._reranker: Reranker | None = None
        self._entailment: Entailment | None = None

    async def follower(self) -> "Follower":
        if self._follower is None:
            make = (await _imported("index.follower")).Follower
            self._follower = self._follower or make(
                self.database, self.settings, self._folder, self.model_key
            )
        return self._follower

    async def embedder(self) -> "Embedder":
        if self._embedder is None:
            make = (await _imported("models.embedder")).Embedder
            self._embedder = self._embedder or make(self.settings.embeddings)
        return self._embedder

    async def reranker(self) -> "Reranker":
        if self._reranker is None:
            make = (await _imported("models.local")).Reranker
            self._reranker = self._reranker or make(self.settings.reranker)
        return self._reranker

    async def entailment(self) -> "Entailment":
        if self._entailment is None:
            make = (await _imported("models.local")).Entailment
            self._entailment = self._entailment or make(self.settings.entailment)
        return self._entailment

    async def aclose(self) -> None:
        follower, embedder, self._follower, self._embedder = self._follower, self._embedder, None, None
        if embedder:
            await embedder.aclose()
        if follower:
            await follower.aclose()


async def _imported(module: str) -> Any:
    """Off the event loop, which numpy's import alone would hold up."""
    return await asyncio.to_thread(importlib.import_module, f"blastwall.documents.{module}")
