"""Timing rivals fairly on a noisy machine."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Timing:
    seconds: float  # the median
    result: Any  # of the last call


def interleaved(rivals: Mapping[str, Callable[[], Any]], repeats: int) -> dict[str, Timing]:
    """Call each rival in turn, `repeats` times over, so that a slow spell hits them all."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    results = {}
    for _ in range(repeats):
        for name, rival in rivals.items():
            time.sleep(0.15)  # lets the last rival's spinning BLAS threads go to sleep
            start = time.perf_counter()
            results[name] = rival()
            seconds[name].append(time.perf_counter() - start)
    return {name: Timing(statistics.median(seconds[name]), results[name]) for name in rivals}
