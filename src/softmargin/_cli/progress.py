"""Showing how far the work has come: a bar on a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable
from datetime import timedelta

from softmargin._cli.printing import tell

_QUIET_SECONDS, _SECONDS_BETWEEN_LINES = 1.0, 30.0
_LEAST_SHARE_TO_ESTIMATE = 0.05


class ProgressDisplay:
    """`report` is for the thread that works, and the other methods for the one that waits."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        self._clock, self._console = clock, Console(stderr=True)
        stage = TextColumn("{task.description}", markup=False)
        times = TextColumn("{task.fields[times]}")
        self._bar = Progress(
            stage, BarColumn(), times, console=self._console, transient=True, auto_refresh=False
        )
        self._task = self._bar.add_task("", total=1.0, times="")
        self._start = self._last_line = clock()
        self._first: tuple[float, float] | None = None  # the first report's time and share
        self._latest = "Reading", 0.0

    def report(self, stage: str, share: float) -> None:
        self._first = self._first or (self._clock(), share)
        self._latest = stage, share

    def refresh(self) -> None:
        now, (stage, share) = self._clock(), self._latest
        if self._console.is_interactive:
            if now > self._start + _QUIET_SECONDS:
                times = self._times(now, share)
                self._bar.update(self._task, description=stage, completed=share, times=times)
                self._bar.start()
                self._bar.refresh()
        elif now >= self._last_line + _SECONDS_BETWEEN_LINES:
            self._last_line = now
            tell(f"{stage}: {self._times(now, share)}.")

    def close(self) -> None:
        if self._bar.live.is_started:
            self._bar.stop()

    def _times(self, now: float, share: float) -> str:
        """The pace is taken from the first report on, which leaves out the reading."""
        text = f"{timedelta(seconds=round(now - self._start))} so far"
        since, first_share = self._first or (now, share)
        if share - first_share < _LEAST_SHARE_TO_ESTIMATE or share >= 1:
            return text
        left = (now - since) * (1 - share) / (share - first_share)
        return f"{text}, about {timedelta(seconds=round(left))} left"
