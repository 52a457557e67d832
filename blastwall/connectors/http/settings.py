"""The http connector's keys in blastwall.toml."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, JsonValue, StrictBool, model_validator

from blastwall.connectors.http.arguments import Arguments
from blastwall.connectors.http.hosts import check_host
from blastwall.domain import limits
from blastwall.infra.settings import Section
from blastwall.tools.options import ReadOptions, WriteOptions

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"


def _check_header(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or name.lower() in ("host", "accept-encoding"):
        raise ValueError("is not a header that can be set")
    return name


def _check_content_type(name: str) -> str:
    if name != FORM and not re.fullmatch(r"application/([\w.-]+\+)?json", name, re.ASCII):
        raise ValueError(f"must be {JSON}, a type that ends in +json, or {FORM}")
    return name


_Header = Annotated[str, AfterValidator(_check_header)]
_Headers = dict[_Header, Annotated[str, Field(pattern=r"^[!-~]([ -~]*[!-~])?$")]]
_Method = Literal["POST", "PUT", "PATCH", "DELETE"]
_Constants = dict[str, JsonValue]


class RequestSettings(BaseModel):
    url: str
    """The request's URL, with arguments as `{slots}` in its path and in query values."""
    args: Arguments = Field(default_factory=dict)
    """The arguments, by name. In a write, those that are not slots of `url` go in the body."""
    headers: _Headers = Field(default_factory=dict)
    """Fixed headers of this tool."""
    success: _Constants = Field(default_factory=dict)
    """For an API that refuses with status 200: an answer with other values in these fields is a refusal."""


class ReadSettings(RequestSettings, ReadOptions):
    do: Literal["read"]
    select: str | None = None
    """The dotted path to the part of a JSON answer that is returned."""
    keep: Annotated[list[str], Field(min_length=1)] | None = None
    """The keys or dotted paths that are returned of that part, or of each of its items."""
    max_bytes: Annotated[int, Field(strict=True, ge=1, le=limits.RESULT_BYTES)] = 1_000_000
    """The largest answer, once it is unpacked."""


class Source(Section):
    """A GET that serves a write."""

    url: str
    """The URL to GET, with slots."""
    select: str | None = None
    """The dotted path to the part of the answer that matters."""


class ShownSource(Source):
    fields: dict[str, str] = Field(default_factory=dict)
    """For a field that the record shows in another form than is sent: the dotted path to its value."""


class RecordSource(ShownSource):
    """The record that the write is about."""

    attributes: list[str] = Field(default_factory=list)
    """The keys or dotted paths that policy conditions see."""
    owner: str | None = None
    """The dotted path to its owner's id or email, which conditions see as a user's name."""


class MadeSource(ShownSource):
    """The record that a create has made."""

    target: str | None = None
    """Its name in the ledger, with `{_id}`."""
    volatile: list[str] = Field(default_factory=list)
    """Fields that change by themselves, and so are no sign of someone's edit."""
    gone: _Constants = Field(default_factory=dict)
    """With these values it counts as undone, although it is still there."""


class FindSource(Source):
    match: str
    """The dotted path at which a hit holds the key. It is checked, as servers ignore unknown filters."""


class UndoRequest(Section):
    method: _Method
    """The method of the request that undoes it."""
    url: str
    """Its URL, in which `{_id}` is the new record's id."""
    body: _Constants = Field(default_factory=dict)
    """Its body, which is fixed."""


class WriteSettings(RequestSettings, WriteOptions):
    method: _Method
    """The request's method."""
    target: str
    """Names the record for the policy, with slots, as in "account/{account}"."""
    body: _Constants = Field(default_factory=dict)
    """Fixed fields of the body."""
    wrap: str | None = None
    """The body is sent beneath this key."""
    content_type: Annotated[str, AfterValidator(_check_content_type)] = JSON
    """It can also be a type that ends in "+json", or "application/x-www-form-urlencoded"."""
    key_header: _Header | None = None
    """The header in which the write's key is sent. Add `honours_key` if the API drops repeats."""
    key_field: str | None = None
    """The field of the body in which the write's key is sent."""
    find: FindSource | None = None
    """A GET that looks for the write after a timeout. In its `url`, `{_key}` is the write's key."""

    @model_validator(mode="after")
    def _check_recovery(self) -> Self:
        if (self.honours_key or self.find) and not (self.key_header or self.key_field):
            raise ValueError("honours_key and find need key_header or key_field, to send the key in")
        if self.settle is not None and not (self.find or self.honours_key):
            raise ValueError("settle needs find or honours_key")
        sent = [one.sent_as or name for name, one in self.args.items() if f"{{{name}}}" not in self.url]
        if twice := [name for name in sent if sent.count(name) > 1]:
            raise ValueError(f"two arguments are sent as {twice[0]!r}")
        if twice := [name for name in self.body if name in sent]:
            raise ValueError(f"{twice[0]!r} is both in args and in body")
        if self.key_field in [*sent, *self.body]:
            raise ValueError("key_field cannot be in args or in body")
        return self


class UpdateSettings(WriteSettings):
    do: Literal["update"]
    tier: Literal[1, 2, 3] = 2
    method: _Method = "PATCH"
    record: RecordSource
    """A GET of the record that the write changes."""
    replaces: StrictBool = False
    """The request replaces the whole record, so it carries the other arguments' present values."""
    restores: list[str] | None = None
    """The fields that an undo can put back. With this key, a call that it could not take back is tier 3."""
    read_only: list[str] | None = None
    """With this key, the request also carries the record's fields that are no arguments, but for these."""

    @model_validator(mode="after")
    def _check_read_only(self) -> Self:
        if self.read_only is not None and not self.replaces:
            raise ValueError("read_only needs replaces")
        return self


class CreateSettings(WriteSettings):
    do: Literal["create"]
    tier: Literal[1, 2, 3] = 3
    method: _Method = "POST"
    record: RecordSource | None = None
    """A GET of the record that the write is about, for policy conditions."""
    whole_body: str | None = None
    """The argument whose value is the body, such as a list."""
    select: str | None = None
    """The dotted path to the new record in the answer."""
    id: str = "id"
    """The dotted path to the new record's id, there and in a hit of `find`."""
    made: MadeSource | None = None
    """A GET of the new record, so that an undo notices a later edit. In its `url`, `{_id}` is the id."""
    undo: UndoRequest | None = None
    """The request that takes the write back. Tier 2 needs one."""

    @model_validator(mode="after")
    def _check_undo(self) -> Self:
        if self.tier == 2 and self.undo is None:
            raise ValueError("a tier-2 write must declare undo")
        sent = [name for name in self.args if f"{{{name}}}" not in self.url]
        is_alone = sent == [self.whole_body] and not (self.body or self.wrap or self.key_field)
        if self.whole_body and (not is_alone or self.content_type == FORM):
            raise ValueError("whole_body must name the one argument of a JSON body that has nothing else")
        return self


TOOL_SETTINGS: dict[str, type[ReadSettings | CreateSettings | UpdateSettings]] = {
    "read": ReadSettings,
    "create": CreateSettings,
    "update": UpdateSettings,
}


class HttpSettings(Section):
    allowed_hosts: Annotated[list[Annotated[str, AfterValidator(check_host)]], Field(min_length=1)]
    """The only hosts that it may reach, such as "api.example.com", "*.example.com" or "example.com:8443"."""
    headers: _Headers = Field(default_factory=dict)
    """Fixed headers of every request."""
    token_env: str | None = None
    """The environment variable that holds a bearer token."""
    headers_env: dict[_Header, str] = Field(default_factory=dict)
    """For each secret header, the environment variable that holds it."""
    query_env: dict[str, str] = Field(default_factory=dict)
    """For each secret query parameter, the environment variable that holds it."""
    credential: str | None = None
    """A name in `[credentials]`. Every request is then the person's."""
    credential_header: _Header = "Authorization"
    """The header in which the credential's secret is sent."""
    credential_scheme: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]*$")] | None = None
    """The word before the secret: by default "Bearer" in Authorization, and none in any other header."""
    subject_header: _Header | None = None
    """For impersonation: the header that names the person."""
    tools: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """The tools, by name."""
