"""A small transformer that onnxruntime runs on one text, or one pair of texts, at a time."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from filelock import FileLock
from huggingface_hub import snapshot_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

from blastwall.domain.values import fingerprint

_WEIGHTS = "model.safetensors"
_FILES = ["config.json", "tokenizer.json", _WEIGHTS]
_MOST_TOKENS = 512
_CONVERSION = 1  # Raise it when the graph changes, and cached ones are made again.


def model_cache() -> Path:
    """Not fastembed's own default, which is under /tmp."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "blastwall"
    cache = Path(os.environ.get("BLASTWALL_CACHE") or user_cache).expanduser() / "models"
    return Path(os.environ.get("FASTEMBED_CACHE_PATH") or cache)


class Encoder:
    def __init__(self, name: str, folder: Path | None, threads: int | None) -> None:
        """Slow at first: it may download the model and convert it."""
        folder = folder or _downloaded(name)
        self.config: dict[str, Any] = json.loads((folder / "config.json").read_bytes())
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MOST_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        graph = _graph(folder, self.config)
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def run(self, text: str, second: str | None = None) -> NDArray[np.float32]:
        """A classifier's logits, or else a vector for each token."""
        tokens = self._tokenizer.encode(text, second)
        given = {
            "input_ids": tokens.ids,
            "token_type_ids": tokens.type_ids,
            "attention_mask": tokens.attention_mask,
        }
        inputs = {each.name: np.array([given[each.name]], np.int64) for each in self._session.get_inputs()}
        return np.asarray(self._session.run(None, inputs)[0][0], np.float32)


def _downloaded(name: str) -> Path:
    """The hub is not asked about a model that is here, so that a later change to it cannot slip in."""
    options: dict[str, Any] = {"cache_dir": model_cache(), "allow_patterns": _FILES}
    try:
        folder = Path(snapshot_download(name, local_files_only=True, **options))
        if all((folder / file).exists() for file in _FILES):
            return folder
    except FileNotFoundError:
        pass
    return Path(snapshot_download(name, **options))


def _graph(folder: Path, config: dict[str, Any]) -> Path:
    if (exported := folder / "onnx/model.onnx").exists():
        return exported
    weights = (folder / _WEIGHTS).resolve(strict=True)
    key = fingerprint([_CONVERSION, str(weights), weights.stat().st_size, str(weights.stat().st_mtime)])
    graph = model_cache() / "converted" / f"{key[:16]}.onnx"
    if not graph.exists():
        graph.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(graph.with_suffix(".lock")):
            if not graph.exists():  # Another process may have been first.
                from blastwall.documents.models.conversion import convert  # Slow to import.

                convert(config, weights, graph.with_suffix(".new"))
                graph.with_suffix(".new").replace(graph)
    return graph
