"""Reading documents, and uploading one to a thread. Rights are checked inside the library's queries."""

from collections.abc import Awaitable, Callable

from blastwall.documents.destinations import Destination
from blastwall.documents.plugin import library_of
from blastwall.documents.results import CollectionInfo, DocumentInfo, Found, Ingested
from blastwall.domain import limits
from blastwall.domain.planning import Outcome
from blastwall.domain.readers import Reader
from blastwall.domain.requests import Search
from blastwall.domain.values import JsonObject
from blastwall.infra.settings import DEFAULT_AGENT
from blastwall.policies.reads import ReadFilter
from blastwall.service.access.caller import Caller
from blastwall_client.errors import Forbidden
from blastwall_client.views import Page

Body = Callable[[int], Awaitable[bytes]]
"""Reads a file's bytes, up to a limit. It is called only once the caller is known to be allowed."""


async def search(caller: Caller, request: Search) -> Found:
    args = request.model_dump(include={"query", "collection", "limit"})
    reader, rules = await _reader(caller, "search", request.thread, args)
    library = library_of(caller.engine)
    return _filtered(
        await library.search(reader, request.query, request.collection, limit=request.limit), rules
    )


async def passage(caller: Caller, passage_id: str, thread: str | None) -> Found:
    reader, rules = await _reader(caller, "fetch", thread, {"id": passage_id})
    found = _filtered(await library_of(caller.engine).fetch(reader, passage_id), rules)
    if rules and not found.items:
        raise Forbidden(" ".join(found.notes) or "the policy keeps this passage from you")
    return found


async def collections(caller: Caller) -> Page[CollectionInfo]:
    reader, _ = await _reader(caller, "describe")
    return Page(items=await library_of(caller.engine).collections(reader))


async def upload(caller: Caller, thread: str, name: str, body: Body, encoding: str | None = None) -> Ingested:
    library = library_of(caller.engine)
    await _reader(caller, "search_uploads")
    digest = await library.stage(await body(limits.UPLOAD_BYTES))
    return await library.ingest(
        Destination.uploads(caller.user.name, thread), name, digest, encoding=encoding
    )


async def _reader(
    caller: Caller, builtin: str, thread: str | None = None, args: JsonObject | None = None
) -> tuple[Reader, ReadFilter]:
    """The rules about a document tool hold for a person as they do for their agent."""
    engine = caller.engine
    policy = await caller.ledger.read(engine.policy)
    tool = next(tool for tool in engine.catalog.reads.values() if tool.card.builtin == builtin)
    rules = ReadFilter.of(policy, caller.user, DEFAULT_AGENT, tool.card, args and tool.past_fields(args))
    if refusal := rules.refusal({}):
        raise Forbidden(refusal.message)
    return engine.reader(policy, caller.user, thread=thread), rules


def _filtered(found: Found, rules: ReadFilter) -> Found:
    left = rules.apply(Outcome(result=found.model_dump(mode="json")))
    return Found(
        items=left.result["items"], notes=[left.left_out.message] if left.left_out else left.result["notes"]
    )


async def uploads(caller: Caller, thread: str) -> list[DocumentInfo]:
    reader, own = await caller.reader(thread), Destination.uploads(caller.user.name, thread)
    if "search_uploads" not in await library_of(caller.engine).offered_tools(reader):
        return []
    found = await library_of(caller.engine).documents(reader, own.collection)
    return [document for document in found if document.kind == "file"]
