"""A write tool whose methods are the calls that the config maps."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, model_validator

from blastwall.connectors.mcp.arguments import Arguments
from blastwall.connectors.mcp.replies import Reply
from blastwall.connectors.mcp.server import Server, Session
from blastwall.connectors.mcp.settings import ServerCall, WriteSettings
from blastwall.connectors.mcp.templates import Missing, fill, fill_text, slots
from blastwall.connectors.rest.answers import InDoubt
from blastwall.domain.content import without_data
from blastwall.domain.values import Json, JsonObject
from blastwall.tools import Context, Preview, Refused, Write


def scope_of(ctx: Context, args: JsonObject, **more: Json) -> JsonObject:
    who = {"user": ctx.user, "directory": ctx.directory, "run": ctx.run_id, "key": ctx.key}
    return who | {"args": args, "before": ctx.before or {}, "after": ctx.after or {}} | more


@dataclass(frozen=True)
class MappedWrite:
    server: Server
    settings: WriteSettings
    needed: list[str]
    """The server's tools that it calls, its own first."""

    async def preview(self, args: JsonObject, ctx: Context) -> Preview:
        settings, scope, reply = self.settings, scope_of(ctx, args), None
        # All of them, so that nothing is approved or sent whose undo is disabled.
        async with self.server.session(ctx, self.needed) as session:
            if settings.record:
                reply = await _read(session, settings.record, scope)
                scope["record"] = reply.value(settings.record) if reply else None
                if scope["record"] is None:
                    raise Refused(f"{settings.record.tool} finds no such record.")
        after = fill(settings.after, scope)
        unwritten = settings.after.keys() - after.keys()
        before = {name: part for name, part in settings.before.items() if name not in unwritten}
        return Preview(
            target=fill_text(settings.target, scope, target=True),
            attributes=fill(settings.attributes, scope),
            before=fill(before, scope) | self._as_text(reply, after) if settings.before else None,
            after=after or None,
        )

    async def apply(self, args: JsonObject, ctx: Context) -> JsonObject:
        sent = args | fill(self.settings.fixed, scope_of(ctx, args))
        async with self.server.session(ctx, self.needed[:1]) as session:
            reply = await self._send(session, self.needed[0], sent)
        try:
            result = reply.value(self.settings)
        except Missing:  # It is done all the same.
            result = reply.text
        return self._receipt(scope_of(ctx, args, result=result))

    async def undo(self, args: JsonObject, ctx: Context, receipt: JsonObject) -> None:
        call = self.settings.undo
        assert call is not None
        sent = fill(call.args, _with_result(ctx, args, receipt))
        async with self.server.session(ctx, [call.tool]) as session:
            await self._send(session, call.tool, sent)

    async def current(self, args: JsonObject, ctx: Context, receipt: JsonObject) -> JsonObject | None:
        settings, scope = self.settings, _with_result(ctx, args, receipt)
        call = settings.current or settings.record
        assert call is not None
        async with self.server.session(ctx, [call.tool]) as session:
            reply = await _read(session, call, scope)
        record = reply.value(call) if reply else None
        if record is None or settings.current:
            return record if record is None or isinstance(record, dict) else {"result": record}
        written = {name: part for name, part in settings.before.items() if name in scope["before"]}
        return dict(fill(written, scope | {"record": record})) | self._as_text(reply, scope["after"])

    async def find(self, args: JsonObject, ctx: Context) -> JsonObject | None:
        call = self.settings.find
        assert call is not None
        async with self.server.session(ctx, [call.tool]) as session:
            reply = await _read(session, call, scope_of(ctx, args))
        # A server may ignore a filter that it does not know, so only a hit that shows the key counts.
        if reply is None or ctx.key not in f"{reply.text} {reply.structured}":
            return None
        found = reply.value(call)
        hits = [hit for hit in (found if isinstance(found, list) else [found]) if _shows(hit, ctx.key)]
        return self._receipt(scope_of(ctx, args, result=hits[0])) if hits else None

    def _as_text(self, reply: Reply | None, after: JsonObject) -> JsonObject:
        """Where a write replaces the whole answer with text, that is text too, even if it reads as JSON."""
        record = self.settings.record
        if reply is None or record is None or record.pattern or record.select:
            return {}
        if reply.structured is not None or reply.parts:
            return {}
        whole = [name for name, part in self.settings.before.items() if part == "{record}"]
        return {name: reply.text for name in whole if isinstance(after.get(name), str)}

    async def _send(self, session: Session, tool: str, args: JsonObject) -> Reply:
        reply = await session.call(tool, args, writes=True)
        if reply.is_error:  # A tool may fail halfway, so only the config can say that nothing happened.
            certain = any(pattern.search(reply.text) for pattern in self.settings.refusals)
            raise (Refused if certain else InDoubt)(f"{tool} answered: {reply.text}")
        return reply

    def _receipt(self, scope: JsonObject) -> JsonObject:
        receipt = {"result": without_data(scope["result"])}
        for name, template in self.settings.receipt.items():
            with suppress(Missing):
                receipt[name] = fill_text(template, scope, target=name == "target")
        return receipt


def write_class(mapped: MappedWrite, arguments: Arguments) -> type[Write]:
    class McpWrite(Write):
        model_config = ConfigDict(extra="allow")  # The payload is whatever the server's schema lets through.

        @model_validator(mode="before")
        @classmethod
        def _check(cls, given: Any) -> JsonObject:
            return arguments.check(given)

        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> JsonObject:
            return arguments.schema

    settings = mapped.settings
    McpWrite.shares_target = not any(slots(settings.target))
    has_current = settings.current or settings.before
    optional = {"undo": settings.undo, "current": has_current, "find": settings.find}
    for name in ("preview", "apply", *(name for name, declared in optional.items() if declared)):
        setattr(McpWrite, name, _as_method(getattr(mapped, name)))
    return McpWrite


def _as_method(function: Any) -> Any:
    async def method(write: Write, *given: Any) -> Any:
        return await function(dict(write.model_extra or {}), *given)

    return method


def _with_result(ctx: Context, args: JsonObject, receipt: JsonObject) -> JsonObject:
    return scope_of(ctx, args, **({"result": receipt["result"]} if "result" in receipt else {}))


async def _read(session: Session, call: ServerCall, scope: JsonObject) -> Reply | None:
    reply = await session.call(call.tool, fill(call.args, scope), writes=False)
    if reply.is_error and not (call.gone and call.gone.search(reply.text)):
        raise Refused(f"{call.tool} answered: {reply.text}")
    return None if reply.is_error else reply


def _shows(hit: Json, key: str) -> bool:
    """The key of step 1 begins that of step 10, so no digit may follow it."""
    return any(not rest[:1].isdigit() for rest in str(hit).split(key)[1:])
