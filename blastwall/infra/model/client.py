"""Completions from OpenAI or any compatible server, over either API."""

import json
import re
from collections.abc import Callable, Sequence
from http import HTTPStatus

from blastwall.domain.values import JsonObject, fingerprint
from blastwall.infra.model import chat, responses
from blastwall.infra.model.amendments import Amendment
from blastwall.infra.model.answers import Completion, Failure, as_text
from blastwall.infra.model.server import Server
from blastwall.infra.model.settings import ModelSettings
from blastwall.infra.model.streaming import TextSoFar
from blastwall.infra.model.truncation import Prompt
from blastwall_client.errors import PlannerError

_CHARS_PER_TOKEN = 4
_REFUSAL_CHARS = 2_000
_MALFORMED = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_NOT_LET_IN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_UNSTREAMED = Amendment(
    re.compile(r"(?<![a-z])stream", re.IGNORECASE),
    lambda request: {key: value for key, value in request.items() if not key.startswith("stream")},
)
"""For a server that refuses a stream which the config did not ask for."""

OnStream = Callable[[Callable[[], str]], None]


class ModelClient:
    """Shares its connections among all the runs of one event loop."""

    def __init__(self, settings: ModelSettings) -> None:
        from blastwall.infra.model.connection import Connection  # Slow to import.

        self.settings = settings
        self._server = server = _server_of(settings)
        self.api = settings.api or ("responses" if server.prefers_responses else "chat")
        self.source = fingerprint([self.api, server.address, settings.name])[:12]
        """Names the model and its server. An echo means nothing to any other."""
        self._api = api = responses if self.api == "responses" else chat
        self._options = _options(settings, server, api.options(settings, server))
        self._amendments: set[Amendment] = set()
        self._connection: Connection[Completion] = Connection(
            server, api.PATH, api.read, api.read_events, timeout=settings.timeout, retries=settings.retries
        )

    async def complete(
        self,
        messages: Sequence[JsonObject],
        functions: Sequence[JsonObject] = (),
        earlier: JsonObject | None = None,
        on_stream: OnStream | None = None,
    ) -> Completion:
        """One completion, or PlannerError.

        Messages are written as for chat completions. One with calls may have their completion's `echo`.
        `earlier` is the `count` of the conversation's last completion. At each attempt, `on_stream` is
        given a function that tells the text so far.
        """
        try:
            completion, prompt, size = await self._exchange(messages, functions, on_stream)
        except Failure as failure:
            message = self._describe(failure)
        else:
            return self._checked(completion, prompt, size, earlier or {})
        # Raised out here, so that it does not keep the failure, which may quote the key, as its context.
        raise PlannerError(message)

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def _exchange(
        self, messages: Sequence[JsonObject], functions: Sequence[JsonObject], on_stream: OnStream | None
    ) -> tuple[Completion, Prompt, int]:
        """A request that is refused for its form is sent in another, where the refusal shows one."""
        amendments = set(self._amendments)
        streams = bool(on_stream) if self.settings.stream is None else self.settings.stream

        def on_body(body: bytearray) -> None:
            if on_stream:
                on_stream(TextSoFar(body, self._api.text_in))

        while True:
            request = self._request(messages, functions, amendments, streams=streams)
            body = json.dumps(request, separators=(",", ":")).encode()
            try:
                completion = await self._connection.post(body, on_body)
            except Failure as failure:
                if failure.error.get("code") == "tool_use_failed":
                    return self._rejected(failure.error), Prompt(messages, functions), len(body)
                refusal = str(failure)[:_REFUSAL_CHARS] if failure.status in _MALFORMED else ""
                if demanded := self._demanded(refusal, request) - amendments:
                    amendments |= demanded
                elif self._blames_echo(refusal, messages):
                    messages = [{k: v for k, v in one.items() if k != "echo"} for one in messages]
                else:
                    raise
            else:
                self._amendments |= amendments
                return completion, Prompt(messages, functions), len(body)

    def _request(
        self,
        messages: Sequence[JsonObject],
        functions: Sequence[JsonObject],
        amendments: set[Amendment],
        *,
        streams: bool,
    ) -> JsonObject:
        request: JsonObject = self._api.conversation(messages)
        request = _overlaid(self._api.STREAMED if streams else {}, self._options) | request
        if functions:  # Some servers call no tool unless told "auto", and others refuse an empty list.
            request = {"tool_choice": "auto"} | request | {"tools": list(map(self._api.tool, functions))}
        else:
            request.pop("tool_choice", None)
            request.pop("parallel_tool_calls", None)
        for amendment in amendments:
            request = amendment.apply(request)
        return request

    def _demanded(self, refusal: str, request: JsonObject) -> set[Amendment]:
        known = [*self._api.AMENDMENTS, *([_UNSTREAMED] if self.settings.stream is None else [])]
        named = (one for one in known if one.demanded_by.search(refusal))
        return {one for one in named if one.apply(request) != request}

    def _blames_echo(self, refusal: str, messages: Sequence[JsonObject]) -> bool:
        """A server may refuse a field of its own, or no longer read one, as after a change of key."""
        fields = {name for one in messages if "echo" in one for name in self._api.echoed_fields(one["echo"])}
        names = (re.escape(name).replace("_", "[_ ]") for name in {*fields, "signature"} - {"content"})
        return bool(fields) and any(re.search(rf"{name}\b", refusal, re.IGNORECASE) for name in names)

    def _rejected(self, error: JsonObject) -> Completion:
        why = self._server.quotable(as_text(error.get("message")))
        return Completion(rejection=why, text=as_text(error.get("failed_generation")))

    def _checked(self, completion: Completion, prompt: Prompt, size: int, earlier: JsonObject) -> Completion:
        if self.settings.check_prompt_tokens and (least := prompt.least_if_dropped(completion, earlier)):
            raise PlannerError(
                f"the model {self.settings.name} at {self._server.address} did not read the whole request: "
                f"its server counted {completion.input_tokens:,} tokens of at least {least:,}, so nothing in "
                "its reply was done. Give the server a larger context window (for Ollama, set "
                "OLLAMA_CONTEXT_LENGTH), or lower the model's context_chars"
            )
        # Some servers say "tool_calls" of any reply that has one, though it stopped at the limit.
        if completion.output_tokens == self.settings.max_tokens:
            completion.cut_off = "length"
        completion.cut_off = completion.cut_off and self._server.quotable(completion.cut_off)
        completion.count = prompt.count(completion) if completion.input_tokens else {}
        completion.model = completion.model or self.settings.name
        # Estimates, so that a token budget also binds a server that reports no usage.
        completion.input_tokens = completion.input_tokens or _tokens(size)
        completion.output_tokens = completion.output_tokens or _tokens(_chars_written(completion))
        return completion

    def _describe(self, failure: Failure) -> str:
        tries = f" after {failure.attempts} attempts" if failure.attempts > 1 else ""
        cause = self._server.quotable(str(failure))
        if failure.status in _NOT_LET_IN:
            cause += f" ({self._server.key_hint()})"
        elif self.api == "chat" and "/responses" in cause:
            cause += ' (set api = "responses" for this model)'
        elif self.api == "responses" and failure.status == HTTPStatus.NOT_FOUND:
            cause += ' (if the server has no Responses API, set api = "chat")'
        return f"the model {self.settings.name} at {self._server.address} failed{tries}: {cause}"


def _server_of(settings: ModelSettings) -> Server:
    server = Server("model", settings.base_url, settings.api_key_env)
    for name, value in settings.headers.items():
        server.add_header(name, value, f"model.headers.{name}")
    for name, variable in settings.headers_env.items():
        server.add_header(name, server.secret(variable, f"headers_env.{name}"), variable)
    return server


def _options(settings: ModelSettings, server: Server, of_api: JsonObject) -> JsonObject:
    shared = {"model": settings.name, "temperature": settings.temperature}
    options: JsonObject = {key: value for key, value in (shared | of_api).items() if value is not None}
    secrets = {
        key: server.secret(name, f"extra_body_env.{key}") for key, name in settings.extra_body_env.items()
    }
    return _overlaid(options, settings.extra_body | secrets)


def _overlaid(base: JsonObject, over: JsonObject) -> JsonObject:
    options = dict(base)
    for key, value in over.items():
        both_tables = isinstance(value, dict) and isinstance(options.get(key), dict)
        options[key] = options[key] | value if both_tables else value
    return options


def _chars_written(completion: Completion) -> int:
    calls = sum(len(call.name) + len(str(call.arguments)) for call in completion.calls)
    return len(completion.text) + len(completion.reasoning) + calls


def _tokens(chars: int) -> int:
    return -(-chars // _CHARS_PER_TOKEN)
