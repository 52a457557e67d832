"""Rates on what callers ask of one process. They are kept in memory, so a refusal writes nothing."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cachetools import LRUCache

from blastwall.domain.durations import Rate
from blastwall.infra.settings import LimitSettings
from blastwall_client.errors import TooManyRequests, Unauthenticated

_MOST_KEYS = 100_000


class TokenBuckets:
    """Each key may take the rate's whole count at once, and gets it back evenly over the rate's period."""

    def __init__(self, rate: str, clock: Callable[[], float] = time.monotonic) -> None:
        self.rate, self._clock = Rate.parse(rate), clock
        self._buckets: LRUCache[str, tuple[float, float]] = LRUCache(_MOST_KEYS)
        self._lock = threading.Lock()  # Transactions run in threads.

    def take(self, key: str) -> int:
        """Zero if it took a token, and otherwise the whole seconds until there is one."""
        count, per_second = self.rate.count, self.rate.count / self.rate.seconds
        with self._lock:
            now = self._clock()
            tokens, then = self._buckets.get(key, (count, now))
            tokens = min(tokens + (now - then) * per_second, count)
            if tokens < 1:
                return math.ceil((1 - tokens) / per_second)
            self._buckets[key] = tokens - 1, now
            return 0


class RateLimits:
    def __init__(self, settings: LimitSettings) -> None:
        self._starts = TokenBuckets(settings.run_starts)
        self._failures = TokenBuckets(settings.failed_sign_ins)

    def count_start(self, user: str) -> None:
        if seconds := self._starts.take(user):
            raise TooManyRequests(
                f"{user} has reached the rate of {self._starts.rate.text} for starting runs "
                f"(limits.run_starts); try again in {seconds:,} s",
                retry_after=seconds,
            )

    @contextmanager
    def signing_in(self, address: str) -> Iterator[None]:
        """Only a failure is refused, as many people may share one address."""
        try:
            yield
        except Unauthenticated as error:
            if not (seconds := self._failures.take(address)):
                raise
            raise TooManyRequests(
                f"{error.message}; sign-ins from this address have failed more often than "
                f"{self._failures.rate.text} (limits.failed_sign_ins)",
                retry_after=seconds,
            ) from None
