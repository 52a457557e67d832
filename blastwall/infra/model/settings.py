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
    """The server, without `/responses` or `/chat/completions` at its end."""
    name: str
    """The model's name. On Azure, it is the deployment's."""
    api: Literal["responses", "chat"] | None = None
    """Which API to speak. If not set, it is "responses" for OpenAI and Azure, and "chat" for any other."""
    api_key_env: str = "OPENAI_API_KEY"
    """The environment variable that holds the key. It may be unset for a server that needs none."""
    timeout: Annotated[Seconds, Field(le=limits.CALL_SECONDS)] = 120
    """The most time for one attempt, with its whole answer."""
    retries: Annotated[int, Field(ge=0, le=10)] = 3
    """How many more attempts follow one that has failed."""
    stream: bool | None = None
    """Whether to ask for a streamed answer. If not set, only one that somebody could be watching is."""
    temperature: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """It is sent only if set. Most reasoning models refuse it."""
    max_tokens: Count | None = None
    """The most tokens in one answer, with its reasoning. It is sent only if set."""
    reasoning_effort: Annotated[str, Field(min_length=1)] | None = None
    """How hard the model thinks, in the provider's words, such as "low". It is sent only if set."""
    context_chars: Annotated[int, Field(ge=2_000)] = 120_000
    """The most characters of earlier turns that one request carries."""
    check_prompt_tokens: bool = True
    """Stops a run whose prompt the server cut. Turn it off if the server's count leaves out its cache."""
    headers: dict[_Header, str] = {}
    """Further headers for each request."""
    headers_env: dict[_Header, str] = {}
    """Further headers that are secret. Each value names the environment variable that holds it."""
    extra_body: dict[_BodyKey, JsonValue] = {}
    """Further keys for the body of each request."""
    extra_body_env: dict[_BodyKey, str] = {}
    """Further keys that are secret. Each value names the environment variable that holds it."""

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
