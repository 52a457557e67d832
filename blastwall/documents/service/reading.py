"""Reading documents, and uploading one to a thread. Rights are checked inside the library's queries."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from blastwall.documents.destinations import Destination
from blastwall.documents.plugin import library_of
from blastwall.documents.results import CollectionInfo, Found, Ingested, Opened
from blastwall.documents.search.opening import GONE
from blastwall.documents.settings import UPLOADS_PREFIX
from blastwall.domain import limits
from blastwall.domain.planning import Outcome
from blastwall.domain.readers import Reader
from blastwall.domain.requests import Search
from blastwall.domain.values import JsonObject
from blastwall.infra.settings import DEFAULT_AGENT
from blastwall.policies.reads import ReadFilter
from blastwall.service.access.caller import Caller
from blastwall.service.runs import lookups
from blastwall_client.citations import Citation
from blastwall_client.errors import Forbidden, NotFound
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


async def passage(caller: Caller, passage_id: str, thread: str | None, run: str | None = None) -> Opened:
    """`run` is the one that cited it."""
    reader, rules = await _reader(caller, "fetch", thread, {"id": passage_id})
    cited: list[Citation] = []
    with suppress(NotFound):
        cited = (
            [one for one in (await lookups.run(caller, run)).citations if one.id == passage_id] if run else []
        )
    try:
        opened = await library_of(caller.engine).fetch(reader, passage_id, cited=[one.quote for one in cited])
    except NotFound as error:
        if error.code != GONE or not cited:
            raise
        is_upload = cited[0].collection.startswith(UPLOADS_PREFIX)
        fate = "was attached to a thread, and has expired or" if is_upload else "has"
        raise NotFound(f"the cited version of {cited[0].document} {fate} been removed", code=GONE) from None
    # The notes of a fetch are instructions to a model.
    found = _filtered(Found(items=opened.items), rules)
    if rules and not found.items:
        raise Forbidden(" ".join(found.notes) or "the policy keeps this passage from you")
    # A note may quote a value that the policy masks.
    left_out = ["parts of this file were not read"] if rules and opened.left_out else opened.left_out
    fields = [] if rules else opened.fields  # They quote other passages, which the policy may keep back.
    return opened.model_copy(update=dict(found) | {"left_out": left_out, "fields": fields})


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
