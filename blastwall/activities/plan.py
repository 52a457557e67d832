"""One turn of the planner."""

from functools import partial

from blastwall.activities import calls, endings
from blastwall.activities.advance import advance
from blastwall.activities.briefing import brief, sources_of
from blastwall.activities.engine import Engine
from blastwall.activities.scene import Scene, is_live, unless_overtaken
from blastwall.domain.errors import PlannerError
from blastwall.domain.moves import Move
from blastwall.domain.planning import Briefing, Plan
from blastwall.domain.states import StopReason
from blastwall.domain.values import JsonObject, fingerprint
from blastwall.ledger.book import Book
from blastwall.ledger.rows import TurnRow


async def plan(engine: Engine, move: Move) -> Move:
    scene, briefing = await engine.ledger.resume(move.run_id, partial(brief, engine, move))
    try:
        made = await unless_overtaken(engine, scene, _think(engine, scene, briefing))
    except PlannerError as error:
        return await engine.ledger.change(move.run_id, partial(_stop, move, error.message))
    return await engine.ledger.insist(move.run_id, partial(_record, engine, move, briefing, made))


async def _think(engine: Engine, scene: Scene, briefing: Briefing) -> Plan:
    run, agent = scene.run, engine.agents.get(scene.run.agent)
    if agent is None or run.planner is None or run.planner not in agent.planners:
        raise PlannerError(f"The config no longer has the agent {run.agent} with a {run.planner} planner.")
    return await agent.planners[run.planner].plan(briefing)


def _stop(move: Move, cause: str, book: Book) -> Move:
    if book.run.turns + 1 == move.step:
        endings.end(book, StopReason.ERROR, cause)
    return advance(book)


def _record(engine: Engine, move: Move, briefing: Briefing, made: Plan, book: Book) -> Move:
    # Of two attempts at one turn, the first to get here counts; the other's calls are never made.
    if book.run.turns + 1 != move.step or not is_live(book.run):
        return advance(book)
    first = book.run.last_step + 1
    listed = [{"step": first + index, "tool": call.tool} for index, call in enumerate(made.calls)]
    content = book.seal({"text": made.text, "memo": made.memo, "calls": listed})
    origin = {
        "model": made.model or book.run.planner,
        "instructions": fingerprint(briefing.instructions)[:12],
    }
    book.add_turn(TurnRow(run_id=book.run.id, turn=move.step, plan=content, origin=origin))
    book.set(turns=move.step, tokens=book.run.tokens + made.input_tokens + made.output_tokens)
    tokens = {"input_tokens": made.input_tokens, "output_tokens": made.output_tokens}
    data: JsonObject = origin | tokens
    book.record("planned", content, turn=move.step, **data)
    for index, call in enumerate(made.calls):
        calls.take(engine, book, call, step=first + index, turn=move.step)
    if not made.calls and made.answer is not None:
        cited = [citation.model_dump() for citation in made.citations]
        result: JsonObject = {"value": made.value, "citations": cited, "sources": sources_of(briefing)}
        endings.end(book, made.stop or StopReason.ANSWERED, made.answer, **result)
    return advance(book)
