"""Models that run in this process."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from blastwall.documents.models.encoder import Encoder, model_cache
from blastwall.documents.settings import (
    DEFAULT_EMBEDDINGS,
    DEFAULT_RERANKER,
    FAST_EMBEDDINGS,
    FAST_EMBEDDINGS_FILE,
    EmbeddingSettings,
    EntailmentSettings,
    RerankerSettings,
)
from blastwall.documents.threads import in_background, result_of
from blastwall.domain.values import shorten
from blastwall_client.errors import Unavailable

_Model = TypeVar("_Model")

_BATCH = 4  # On a CPU, larger batches only add padding and memory.
_RETRY_SECONDS = 60.0
_FAST_TOKENS = 256  # That model's own limit. Its ONNX export declares that of the architecture.
_REGISTRY = threading.Lock()


class _Loaded(Generic[_Model]):
    """Loads once for all who wait. A failure stands for a while, and then it tries again."""

    def __init__(self, what: str, load: Callable[[], _Model]) -> None:
        self._what = what
        self._load = load
        self._future: Future[_Model] | None = None
        self._began = 0.0

    async def get(self) -> _Model:
        failed = self._future is not None and self._future.done() and self._future.exception()
        if self._future is None or (failed and time.monotonic() - self._began > _RETRY_SECONDS):
            self._future, self._began = in_background(self._load), time.monotonic()
        try:
            return await result_of(self._future)
        except Exception as error:  # noqa: BLE001 (the hub, the tokenizer and ONNX each have their own)
            cause = shorten(" ".join(str(error).split()), 200)
            raise Unavailable(f"{self._what} cannot be loaded: {cause}") from None


class LocalEmbeddings:
    def __init__(self, settings: EmbeddingSettings) -> None:
        self._model = _Loaded(f"the embedding model {settings.name}", lambda: _load_embeddings(settings))

    async def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        model = await self._model.get()
        return np.array(await asyncio.to_thread(model, texts), dtype=np.float32)

    async def aclose(self) -> None:
        """There is no connection to close."""


class Reranker:
    def __init__(self, settings: RerankerSettings) -> None:
        name = settings.folder.name if settings.folder else settings.name
        self._model = _Loaded(f"the reranker {name}", lambda: _load_reranker(settings))

    async def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """Higher for a text that answers the query better."""
        model = await self._model.get()
        return await asyncio.to_thread(model, query, texts)


class Entailment:
    def __init__(self, settings: EntailmentSettings) -> None:
        name = settings.folder.name if settings.folder else settings.name
        self._model = _Loaded(f"the entailment model {name}", lambda: _load_entailment(settings))
        self._turn = asyncio.Lock()  # So that many answers at once do not take every thread.

    async def chances(self, premise: str, claim: str) -> tuple[float, float]:
        """That the premise entails the claim, and that it contradicts it."""
        encoder, labels = await self._model.get()
        async with self._turn:
            logits = await asyncio.to_thread(encoder.run, premise, claim)
        weights = np.exp(logits - logits.max())
        chances = dict(zip(labels, (weights / weights.sum()).tolist(), strict=True))
        return chances["entailment"], chances.get("contradiction", 0.0)


def _load_entailment(settings: EntailmentSettings) -> tuple[Encoder, list[str]]:
    encoder = Encoder(settings.name, settings.folder, settings.threads)
    named = encoder.config.get("id2label", {})
    labels = [named[number].lower() for number in sorted(named, key=int)]
    if "entailment" not in labels:
        raise ValueError("none of its labels is 'entailment'")
    return encoder, labels


def _load_embeddings(settings: EmbeddingSettings) -> Callable[[Sequence[str]], list[Any]]:
    """One text at a time, or a quantized model's vector would depend on the rest of the batch."""
    if settings.name == DEFAULT_EMBEDDINGS:
        encoder = Encoder(settings.name, settings.folder, settings.threads)
        return lambda texts: [encoder.run(text).mean(axis=0) for text in texts]
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    with _REGISTRY:
        if all(model["model"] != FAST_EMBEDDINGS for model in TextEmbedding.list_supported_models()):
            TextEmbedding.add_custom_model(
                FAST_EMBEDDINGS,
                pooling=PoolingType.MEAN,
                normalization=True,
                sources=ModelSource(hf=FAST_EMBEDDINGS),
                dim=384,
                model_file=FAST_EMBEDDINGS_FILE,
            )
    model = TextEmbedding(settings.name, **_options(settings))
    if settings.name == FAST_EMBEDDINGS:
        model.model.tokenizer.enable_truncation(_FAST_TOKENS)  # type: ignore[attr-defined]
    return lambda texts: list(model.embed(texts, batch_size=1))


def _load_reranker(settings: RerankerSettings) -> Callable[[str, Sequence[str]], list[float]]:
    if settings.name == DEFAULT_RERANKER:
        encoder = Encoder(settings.name, settings.folder, settings.threads)
        return lambda query, texts: [float(encoder.run(query, text)[0]) for text in texts]
    from fastembed.rerank.cross_encoder import TextCrossEncoder

    model = TextCrossEncoder(settings.name, **_options(settings))
    return lambda query, texts: list(model.rerank(query, texts, batch_size=_BATCH))


def _options(settings: EmbeddingSettings | RerankerSettings) -> dict[str, Any]:
    return {
        "cache_dir": str(model_cache()),
        "specific_model_path": str(settings.folder) if settings.folder else None,
        "threads": settings.threads,
    }
