"""The time that a fit may still take."""

import math
import time
from typing import Any


class OutOfTime(Exception):
    """Abandons a long step. The solver that began the step catches it."""


class Deadline:
    """`seconds` from now, or never."""

    def __init__(self, seconds: float | None = None) -> None:
        self._end = math.inf if seconds is None else time.monotonic() + seconds

    @property
    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def passed(self) -> bool:
        return time.monotonic() >= self._end

    def check(self) -> None:
        if self.passed:
            raise OutOfTime

    def cancel(self) -> None:
        """Expire now. After Ctrl-C, this stops the solvers on other threads."""
        self._end = -math.inf

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickled as a time of day, since monotonic clocks differ between machines.
        return _at, (time.time() + self.remaining,)


def _at(moment: float) -> Deadline:
    return Deadline(moment - time.time())
