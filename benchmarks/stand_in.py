"""Running the real planner and read tools on replay's turn loop, with no Temporal, ledger or gate."""

import asyncio
import gzip
import json
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from blastwall.documents.destinations import Destination
from blastwall.documents.ingest import TableOptions
from blastwall.documents.library import Library
from blastwall.documents.retrieval.state import Label, State
from blastwall.documents.tools import knowledge_toolkit
from blastwall.domain import limits
from blastwall.domain.planning import Briefing, Call, Exchange, Outcome, Plan, Planner, ToolCard, Turn
from blastwall.domain.values import as_json
from blastwall.evals.replay.turn_loop import TurnLoop
from blastwall.tools import Context
from blastwall_client.errors import BlastwallError
from blastwall_client.verdicts import Notice

_BUDGET = {"turns": 8, "seconds": None, "tokens": None}


@dataclass(frozen=True)
class Run:
    last: Plan
    turns: Sequence[Turn]
    seconds: float

    @property
    def exchanges(self) -> list[Exchange]:
        return [exchange for turn in self.turns for exchange in turn.exchanges]

    @property
    def hops(self) -> int:
        return sum(any(made.call.tool != "describe" for made in turn.exchanges) for turn in self.turns)

    def label(self, turn: int) -> Label:
        """The route as it stood in a turn: 0 for the router's own, -1 for the last."""
        state = State.last_of([[*self.turns, Turn(memo=self.last.memo)][turn]])
        assert state is not None
        return state.route.label


class Reads:
    """A library's read tools, for one reader."""

    def __init__(self, library: Library, collections: Sequence[str] | None = None) -> None:
        self._tools = knowledge_toolkit(library).reads
        self._context = Context(user="reader", run_id="run", key="key", collections=collections)
        self.cards = [
            replace(tool.card, builtin=name) for name, tool in self._tools.items() if name != "search_uploads"
        ]

    async def __call__(self, call: Call) -> Outcome:
        if call.error:
            return Outcome(error=call.error)
        tool = self._tools[call.tool]
        try:
            result = await tool.function(self._context, **tool.parse(call.args))
        except BlastwallError as error:
            return Outcome(error=Notice(code=error.code, message=error.message))
        return Outcome(result=as_json(result, "the result", limits.RESULT_BYTES))


async def run(
    planner: Planner,
    task: str,
    cards: Sequence[ToolCard],
    make: Callable[[Call], Awaitable[Outcome]],
    **more: Any,
) -> Run:
    async def make_calls(_turn: int, calls: Sequence[Call]) -> tuple[list[Outcome], None]:
        return await asyncio.gather(*map(make, calls)), None

    loop, began = TurnLoop(planner, make_calls, _BUDGET), time.perf_counter()
    await loop.run(Briefing(task=task, user="reader", tools=cards, **more))
    return Run(loop.plans[-1], loop.turns, time.perf_counter() - began)


def lines_of(path: Path) -> list[dict[str, Any]]:
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


async def ingest(library: Library, collection: str, name: str, data: bytes, *, table: bool = False) -> None:
    to, digest = Destination.shared(collection), await library.stage(data)
    result = await library.ingest(to, name, digest, TableOptions() if table else None)
    assert result.outcome != "failed", result


async def ingest_passages(library: Library, folder: Path) -> None:
    """Each as a Markdown file named for its id, in a collection named for the folder."""
    for passage in lines_of(folder / "corpus.jsonl.gz"):
        text = f"# {passage['title']}\n\n{passage['text']}"
        await ingest(library, folder.name, f"{passage.get('id') or passage['_id']}.md", text.encode())
