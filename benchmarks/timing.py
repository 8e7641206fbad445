"""Timing rivals fairly on a noisy machine."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median
    result: Any  # of the last call
    repeats: int


def interleaved(
    rivals: Mapping[str, Callable[[], Any]],
    repeats: int,
    patience: float = math.inf,
    pause: float = 0.15,
) -> dict[str, Timing]:
    """Call each rival in turn, `repeats` times over, so that a slow spell hits them all.

    One that took over `patience` seconds is not called again. The `pause` lets the last rival's
    spinning threads go to sleep.
    """
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    results = {}
    for _ in range(repeats):
        for name, rival in rivals.items():
            if seconds[name] and seconds[name][-1] > patience:
                continue
            time.sleep(pause)
            start = time.perf_counter()
            results[name] = rival()
            seconds[name].append(time.perf_counter() - start)
    return {
        name: Timing(statistics.median(seconds[name]), results[name], len(seconds[name]))
        for name in rivals
    }
