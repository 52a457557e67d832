"""95% intervals for what the benchmarks measure."""

import math
import random
from collections.abc import Sequence
from statistics import fmean, quantiles

_Z = 1.96
_RESAMPLES = 10_000


def wilson(hits: int, total: int) -> tuple[float, float]:
    """Of a share."""
    spread = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4)
    return max(0, (hits + _Z**2 / 2 - spread) / (total + _Z**2)), (hits + _Z**2 / 2 + spread) / (
        total + _Z**2
    )


def paired(new: Sequence[float], old: Sequence[float]) -> tuple[float, float]:
    """Of the mean gain on the same cases, by a seeded bootstrap."""
    gains, chance = [one - other for one, other in zip(new, old, strict=True)], random.Random(0)  # noqa: S311
    cuts = quantiles((fmean(chance.choices(gains, k=len(gains))) for _ in range(_RESAMPLES)), n=40)
    return cuts[0], cuts[-1]
