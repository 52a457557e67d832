"""The routes of replay, evaluation and figures."""

from typing import Annotated

from fastapi import Query

from blastwall.api.routing import SignedIn, v1_router
from blastwall.evals.replay import recording, replaying, stats
from blastwall.evals.replay.figures import Stats, Traffic
from blastwall.evals.replay.records import Recording, Replay, ReplayRequest, RunTrace, Variation

router = v1_router()


@router.get("/runs/{run_id}/recording")
async def get_recording(caller: SignedIn, run_id: str) -> Recording:
    """Get an ended run, with all that it takes to play it again."""
    return await recording.recording_of(caller, run_id)


@router.post("/runs/{run_id}/replay")
async def replay_run(caller: SignedIn, run_id: str, request: Variation) -> Replay:
    """Play an ended run again with its reads frozen and its writes simulated, and compare the two."""
    return await replaying.replay(caller, run_id, request)


@router.post("/rehearsals")
async def rehearse(caller: SignedIn, request: ReplayRequest) -> RunTrace:
    """Play a task against a recording that comes with the request."""
    return await replaying.simulate(caller, request)


@router.get("/stats")
async def get_stats(caller: SignedIn, chosen: Annotated[Traffic, Query()]) -> Stats:
    """Count how live runs went: endings, missteps, writes, routes, hops, tokens and cost."""
    return await stats.stats(caller, chosen)
