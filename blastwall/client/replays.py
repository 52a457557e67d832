"""The client's calls about recordings and replays."""

from datetime import datetime

from blastwall.evals.replay.figures import Stats
from blastwall.evals.replay.records import Recording, Replay, ReplayRequest, RunTrace
from blastwall_client.connection import operation
from blastwall_client.exchanges import Exchange, get, path_of, post


class ReplayCalls:
    @operation
    def recording(self, run: str) -> Exchange[Recording]:
        return get(Recording, path_of("runs", run, "recording"))

    @operation
    def replay(self, /, run: str, **variation: str | None) -> Exchange[Replay]:
        """Under another agent, planner or model, or the text of other instructions or of another policy."""
        return post(Replay, path_of("runs", run, "replay"), **variation)

    @operation
    def rehearse(self, request: ReplayRequest) -> Exchange[RunTrace]:
        return post(RunTrace, "/rehearsals", **request.model_dump(mode="json", exclude_defaults=True))

    @operation
    def stats(self, /, **chosen: str | datetime | None) -> Exchange[Stats]:
        """Of live traffic, by user, agent, since and until."""
        return get(Stats, "/stats", **chosen)
