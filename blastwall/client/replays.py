"""The client's calls about recordings and replays."""

from datetime import datetime

from blastwall.client.connection import Connected
from blastwall.evals.replay.figures import Stats
from blastwall.evals.replay.records import Recording, Replay, ReplayRequest, RunTrace
from blastwall_client.exchanges import path_of


class ReplayCalls(Connected):
    def recording(self, run: str) -> Recording:
        return self._get(Recording, path_of("runs", run, "recording"))

    def replay(self, run: str, **variation: str | None) -> Replay:
        """Under another agent, planner or model, or the text of other instructions or of another policy."""
        return self._post(Replay, path_of("runs", run, "replay"), **variation)

    def rehearse(self, request: ReplayRequest) -> RunTrace:
        return self._post(RunTrace, "/rehearsals", **request.model_dump(mode="json", exclude_defaults=True))

    def stats(self, **chosen: str | datetime | None) -> Stats:
        """Of live traffic, by user, agent, since and until."""
        return self._get(Stats, "/stats", **chosen)
