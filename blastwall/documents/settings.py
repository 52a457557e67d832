"""The `[knowledge]` and `[collections]` tables of blastwall.toml."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, model_validator

from blastwall.documents.extraction import ExtractedField
from blastwall.documents.fields import FieldType
from blastwall.domain import limits
from blastwall.domain.durations import Seconds
from blastwall.domain.validation import describe_errors, switched
from blastwall.infra.settings import Section
from blastwall_client.errors import ConfigError
from blastwall_client.places import CONFIG_FILE

DEFAULT_EMBEDDINGS = "intfloat/e5-small-v2"
FAST_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"
FAST_EMBEDDINGS_FILE = "onnx/model_quantized.onnx"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
UPLOADS_PREFIX = "_uploads_"
"""No other collection's name can begin with an underscore."""

_COLLECTION_NAME = re.compile(r"[^\W_][\w -]{0,63}(?<! )")


def without_internal_names(text: str) -> str:
    """The collection of a thread's uploads has a name that means nothing to a person."""
    return re.sub(rf"{UPLOADS_PREFIX}[0-9a-f]{{24}}", "the attached files", text)


def check_collection_name(name: str) -> str:
    if not _COLLECTION_NAME.fullmatch(name):
        raise ValueError("a collection's name has 1 to 64 letters, digits, spaces, '_' or '-'")
    return name


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL that begins with http:// or https://")
    return url


_Url = Annotated[str, AfterValidator(_check_url)]
_Threads = Annotated[int, Field(strict=True, ge=1, le=256)]
_Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARS)]
Language = Literal[
    "arabic", "danish", "dutch", "english", "finnish", "french", "german", "greek", "hungarian",
    "italian", "norwegian", "portuguese", "romanian", "russian", "spanish", "swedish", "turkish",
]  # fmt: skip


class EmbeddingSettings(Section):
    name: _Name = DEFAULT_EMBEDDINGS
    """The model that turns text into vectors."""
    base_url: _Url | None = None
    """An OpenAI-compatible server. Without one, the model runs in this process."""
    api_key_env: str = "OPENAI_API_KEY"
    """The environment variable that holds the key for `base_url`."""
    timeout: Annotated[Seconds, Field(le=limits.CALL_SECONDS)] = 60
    """The most time for one request to `base_url`."""
    folder: Path | None = None
    """A copy of the model's files, so that nothing is downloaded."""
    threads: _Threads | None = None
    """The cores that a local model may use. All, if not set."""
    query_prefix: str | None = None
    """Text to put before each query. The default model gets the one that it was trained with."""
    passage_prefix: str | None = None
    """Text to put before each passage. The default model gets the one that it was trained with."""

    def prefix(self, kind: Literal["query", "passage"]) -> str:
        """The default model was trained with one before each text."""
        given = self.query_prefix if kind == "query" else self.passage_prefix
        if given is None and self.name == DEFAULT_EMBEDDINGS and not self.base_url:
            return f"{kind}: "
        return given or ""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.base_url and "name" not in self.model_fields_set:
            raise ValueError("with base_url, name the server's model")
        if self.base_url and self.folder:
            raise ValueError("set base_url or folder, not both")
        return self


class RerankerSettings(Section):
    name: _Name = DEFAULT_RERANKER
    """The cross-encoder that puts the best passages first."""
    folder: Path | None = None
    """Any cross-encoder, as onnx/model.onnx or model.safetensors beside config.json and tokenizer.json."""
    threads: _Threads | None = None
    """The cores that it may use. All, if not set."""
    candidates: Annotated[int, Field(strict=True, ge=2, le=200)] = 20
    """How many of the passages that were found it compares."""


class EntailmentSettings(Section):
    """What judges whether a cited passage bears a claim out."""

    by: Literal["local", "model"] = "local"
    """"local" is a classifier in this process, and "model" is the chat model that wrote the answer."""
    name: _Name = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    """The local classifier."""
    folder: Path | None = None
    """A copy of the classifier's files, so that nothing is downloaded."""
    threads: _Threads | None = None
    """The cores that it may use. All, if not set."""

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        if self.by == "model" and self.model_fields_set != {"by"}:
            raise ValueError('name, folder and threads are for a local model, and not for by = "model"')
        return self


class ParsingSettings(Section):
    """Limits on the process that reads one file."""

    megabytes: Annotated[int, Field(strict=True, ge=250, le=1_000_000)] = 2_000
    """The most memory that it may hold."""
    timeout: Annotated[Seconds, Field(le=1_800)] = 300  # Half of what a file's whole activity may take.
    """The most time that it may take."""


class CollectionSettings(Section):
    fields: dict[_Name, ExtractedField] = Field(default_factory=dict)
    """The fields of each document, by name."""


class KnowledgeSettings(Section):
    embeddings: Annotated[EmbeddingSettings | None, BeforeValidator(switched)] = EmbeddingSettings()
    """Search by meaning. It is on unless this is `false`, which leaves search by keywords."""
    reranker: Annotated[RerankerSettings | None, BeforeValidator(switched)] = None
    """A second model that sorts what was found. It is off unless this is `true` or a table."""
    entailment: Annotated[EntailmentSettings | None, BeforeValidator(switched)] = EntailmentSettings()
    """What judges whether a cited passage bears a claim out, or `false` for nothing. If not set, it is on
    only where the embedding model is downloaded too.
    """
    language: Language = "english"
    """The language whose stop words and word stems keyword search uses."""
    qdrant_url: _Url | None = None
    """A Qdrant server for the search index. The index is embedded if this is not set."""
    qdrant_api_key_env: str = "QDRANT_API_KEY"
    """The environment variable that holds that server's key."""
    upload_lifetime: Seconds = 7 * 86400
    """How long a file that a person attaches to a thread is kept."""
    parsing: ParsingSettings = ParsingSettings()
    """Limits on the process that reads one file."""
    collections: dict[Annotated[str, AfterValidator(check_collection_name)], CollectionSettings] = Field(
        default_factory=dict
    )

    @property
    def judged_by(self) -> EntailmentSettings | None:
        """A config that avoids downloading the embedding model gets no other download unasked."""
        downloads = self.embeddings and not (self.embeddings.base_url or self.embeddings.folder)
        return self.entailment if downloads or "entailment" in self.model_fields_set else None

    def fields_of(self, collection: str) -> dict[str, ExtractedField]:
        return self.collections.get(collection, CollectionSettings()).fields


def load_knowledge_settings(knowledge_table: Any, collections_table: Any, folder: Path) -> KnowledgeSettings:
    """Check the two tables, or raise ConfigError. Their paths are relative to `folder`."""
    if isinstance(knowledge_table, dict) and "collections" in knowledge_table:
        raise ConfigError(f"{CONFIG_FILE}: knowledge.collections: unknown key; write [collections.NAME]")
    settings = _validate(knowledge_table, "knowledge")
    collections = _validate({"collections": collections_table}, "").collections
    for name, collection in collections.items():
        for field, spec in collection.fields.items():
            if spec.type is FieldType.LINK and not spec.to:
                raise ConfigError(f"{CONFIG_FILE}: collections.{name}.fields.{field}: a link needs `to`")
    changes: dict[str, Any] = {"collections": collections}
    for key in ("embeddings", "reranker", "entailment"):
        if (section := getattr(settings, key)) and section.folder:
            if not (folder / section.folder).is_dir():
                raise ConfigError(f"{CONFIG_FILE}: knowledge.{key}.folder: {section.folder} is not a folder")
            changes[key] = section.model_copy(update={"folder": folder / section.folder})
    # Release 0.1.0 took a folder with no name for a copy of its own default model.
    copied = changes.get("embeddings")
    if copied and "name" not in copied.model_fields_set and (copied.folder / FAST_EMBEDDINGS_FILE).exists():
        changes["embeddings"] = copied.model_copy(update={"name": FAST_EMBEDDINGS})
    return settings.model_copy(update=changes)


def _validate(table: Any, place: str) -> KnowledgeSettings:
    try:
        return KnowledgeSettings.model_validate(table)
    except ValidationError as error:
        raise ConfigError(f"{CONFIG_FILE}: {describe_errors(error.errors(), place)}") from None
