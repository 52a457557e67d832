"""The `[model]` table of blastwall.toml."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, field_validator

from blastwall.domain import limits
from blastwall.domain.durations import Seconds
from blastwall.domain.values import check_json
from blastwall.infra.setting_types import Count, HttpUrl
from blastwall_client.errors import InvalidInput

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_OWN_HEADERS = {"host", "content-length", "content-type", "content-encoding", "transfer-encoding"}
_OWN_KEYS = {"model", "messages", "input", "tools", "stream"}
_STORING_KEYS = {"store", "background", "conversation", "previous_response_id"}
_OF_ONE_SERVER = {"api", "headers", "headers_env", "extra_body", "extra_body_env"}


def _check_header(name: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise ValueError("is not a header's name")
    if name.lower() in _OWN_HEADERS:
        raise ValueError("Blastwall sets this header itself")
    return name


def _check_body_key(key: str) -> str:
    if key in _OWN_KEYS:
        raise ValueError("Blastwall sets this key itself")
    if key in _STORING_KEYS:
        raise ValueError("cannot be set, as Blastwall stores nothing at the provider")
    return key


_Header = Annotated[str, AfterValidator(_check_header)]
_BodyKey = Annotated[str, AfterValidator(_check_body_key)]


class ModelSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    base_url: HttpUrl = "https://api.openai.com/v1"
    name: str
    api: Literal["responses", "chat"] | None = None
    """If not set, `base_url` decides."""
    api_key_env: str = "OPENAI_API_KEY"
    timeout: Annotated[Seconds, Field(le=limits.CALL_SECONDS)] = 120
    retries: Annotated[int, Field(ge=0, le=10)] = 3
    stream: bool | None = None
    """If not set, only an answer that somebody could be watching is streamed."""
    temperature: Annotated[float, Field(allow_inf_nan=False)] | None = None
    max_tokens: Count | None = None
    """For one answer."""
    reasoning_effort: Annotated[str, Field(min_length=1)] | None = None
    """Each provider has its own words, so the server checks it."""
    context_chars: Annotated[int, Field(ge=2_000)] = 120_000
    """The most text of earlier turns that one request carries."""
    check_prompt_tokens: bool = True
    """Off for a server whose count leaves out what it has cached."""
    headers: dict[_Header, str] = {}
    headers_env: dict[_Header, str] = {}
    extra_body: dict[_BodyKey, JsonValue] = {}
    extra_body_env: dict[_BodyKey, str] = {}

    def __hash__(self) -> int:
        """Agents with equal settings share a client. The tables cannot be hashed."""
        return hash((self.base_url, self.name))

    @field_validator("base_url")
    @classmethod
    def _check_path(cls, url: str) -> str:
        if ending := re.search(r"/(?:chat/completions|responses)/?$", url.partition("?")[0]):
            raise ValueError(f"leave out {ending[0]}, which Blastwall adds")
        return url

    @field_validator("extra_body")
    @classmethod
    def _check_values(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        try:
            check_json(body, "a value")
        except InvalidInput as error:
            raise ValueError(error.message) from None
        return body


def inherit_model(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """An agent's table over the shared one. Headers hold secrets, so they go to no other server."""
    base_url = shared.get("base_url", ModelSettings.model_fields["base_url"].default)
    if own.get("base_url", base_url) != base_url:
        shared = {key: value for key, value in shared.items() if key not in _OF_ONE_SERVER}
    return shared | own
