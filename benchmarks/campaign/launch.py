"""What runs in the API's and the workers' processes: the product's own commands, behind test-only seams."""

import itertools
import random
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from sqlalchemy import Connection
from sqlalchemy.exc import OperationalError

from benchmarks.campaign.safeguards import SAFEGUARDS
from blastwall.cli import processes
from blastwall.local_stack.ports import HOST

LOST_ACKNOWLEDGEMENT = "campaign: a commit's acknowledgement is lost"
_COMMITS_AT_START = 10


@dataclass(frozen=True)
class Seams:
    seed: int = 0
    lost_commits: float = 0
    """The share of commits that succeed, and are reported as a lost connection."""
    without: tuple[str, ...] = ()


def api(port: int, seams: Seams) -> None:
    _open_seams(seams, "api")
    processes.serve(HOST, port)


def worker(name: str, seams: Seams) -> None:
    _open_seams(seams, name)
    processes.work()


def write_project(folder: Path, model_url: str, tickets_per_user: int, refunds: int) -> None:
    (folder / "campaign_tools.py").write_text(
        f"from benchmarks.campaign.tools import toolkit\n\nkit = toolkit({tickets_per_user}, {refunds})\n"
    )
    (folder / "blastwall.toml").write_text(
        f"""\
toolkits = ["campaign_tools:kit"]
[model]
base_url = "{model_url}"
name = "scripted"
[budget]
seconds = 3600
[approvals]
daily_limit = 1000000
[agents.careful]
on_failure = "roll_back"
[knowledge]
embeddings = false
"""
    )


def _open_seams(seams: Seams, name: str) -> None:
    _lose_acknowledgements(seams, name)
    for safeguard in seams.without:
        SAFEGUARDS[safeguard].remove()


def _lose_acknowledgements(seams: Seams, name: str) -> None:
    dice, commit = random.Random(f"{seams.seed} {name}"), Connection.commit  # noqa: S311 (seeded on purpose)
    commits = itertools.count()

    def commit_and_lose(connection: Connection) -> None:
        commit(connection)
        if next(commits) > _COMMITS_AT_START and dice.random() < seams.lost_commits:
            sys.stderr.write(f"{LOST_ACKNOWLEDGEMENT}\n")
            raise OperationalError("COMMIT", None, ConnectionError("the connection was lost"))

    patch.object(Connection, "commit", commit_and_lose).start()
