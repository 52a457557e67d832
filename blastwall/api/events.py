"""A run as server-sent events."""

import json
from collections.abc import AsyncIterator

from sse_starlette import EventSourceResponse, ServerSentEvent

from blastwall.service.access.caller import Caller
from blastwall.service.runs import following, lookups
from blastwall_client.views import Event, PartialAnswer

_LINE_END = "\n"  # Simple clients split the stream at this alone.


async def event_stream(
    caller: Caller, run_id: str, after: int, *, partial: bool = False
) -> EventSourceResponse:
    """`trace` events have their `seq` as id, for resuming. A `status` event follows each change of it."""
    run = await lookups.run(caller, run_id)  # A refusal must come before the stream's 200.

    async def events() -> AsyncIterator[ServerSentEvent]:
        async for news in following.follow(caller, run.id, after, partial=partial):
            if isinstance(news, Event):
                data = json.dumps(news.model_dump(mode="json"))
                yield ServerSentEvent(data, event="trace", id=str(news.seq), sep=_LINE_END)
            elif isinstance(news, PartialAnswer):
                yield ServerSentEvent(json.dumps(news.model_dump()), event="partial", sep=_LINE_END)
            else:
                yield ServerSentEvent(json.dumps({"status": news}), event="status", sep=_LINE_END)

    return EventSourceResponse(events(), sep=_LINE_END)
