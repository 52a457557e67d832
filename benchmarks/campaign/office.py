"""What all the simulated people share: the installation, the diary, and their patience."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import psycopg

from benchmarks.campaign.deployment import Site
from benchmarks.campaign.diary import Diary
from blastwall_client.errors import Unavailable

_T = TypeVar("_T")
PAUSE_SECONDS = 0.5


class GaveUp(Exception):
    """The campaign has waited long enough. The judge reports whatever is still open."""


class Office:
    def __init__(self, site: Site) -> None:
        self.site, self.clients, self.outside = site, site.clients, site.ground.outside
        self.diary, self.giving_up = Diary(), threading.Event()

    def did(self, deed: str) -> None:
        self.diary.deeds.append(deed)

    def insist(self, ask: Callable[[], _T]) -> _T:
        while not self.giving_up.is_set():
            try:
                return ask()
            except (Unavailable, psycopg.OperationalError):
                time.sleep(PAUSE_SECONDS)
        raise GaveUp


def together(*deeds: Callable[[], _T]) -> list[_T]:
    with ThreadPoolExecutor(len(deeds)) as pool:
        return [done.result() for done in [pool.submit(deed) for deed in deeds]]
