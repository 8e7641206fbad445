"""One level of threads: ours, with BLAS held to a single thread beneath them."""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Any, Self, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before threadpoolctl looks for it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


@functools.cache
def _usable_cores() -> int:
    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: None is every core, or the share that a joblib worker was given."""
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning: use None for all cores or 1 for one thread.")
    if n_jobs is None:
        share = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(int(share), _usable_cores())) if share.isdigit() else _usable_cores()
    return n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)


class _SerialBlas:
    """Counts its users, since BLAS's setting is process-wide and fits may overlap in threads."""

    def __init__(self) -> None:
        self._libraries: list[Any] | None = None
        self._original: list[int] = []
        self._users = 0
        self._lock = threading.Lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew_lock)

    def _renew_lock(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._lock:
            if self._libraries is None:
                self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            if self._users == 0:
                # Ctrl-C may have cut the last restoration short, and then those counts still stand.
                self._original = self._original or [each.num_threads for each in self._libraries]
                for library in self._libraries:
                    library.set_num_threads(1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                for library, count in zip(self._libraries or [], self._original, strict=True):
                    library.set_num_threads(count)
                self._original = []


serial_blas = _SerialBlas()


class Workers:
    """A pool that lives for one `with` block, so that no thread outlives a fit or meets a fork.

    Outside a block, and with one thread, `map` is a plain loop.
    """

    def __init__(self, n_jobs: int | None = 1) -> None:
        self.count = thread_count(n_jobs)
        self._pool: ThreadPoolExecutor | None = None

    def __enter__(self) -> Self:
        serial_blas.__enter__()
        if self.count > 1:
            self._pool = ThreadPoolExecutor(self.count - 1, thread_name_prefix="softmargin")
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        try:
            if self._pool is not None:
                self._pool.shutdown()
        finally:
            self._pool = None
            serial_blas.__exit__()

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        on_error: Callable[[], None] = lambda: None,
    ) -> list[Result]:
        """Results in order. The caller works too, so Ctrl-C lands between two of its items.

        After an error no item is begun; `on_error` can ask those under way to stop.
        """
        pending = list(enumerate(items))[::-1]
        if self._pool is None or len(pending) < 2:
            return [function(item) for _, item in reversed(pending)]
        results: list[Any] = [None] * len(pending)

        def drain() -> None:
            while True:
                try:
                    position, item = pending.pop()
                except IndexError:
                    return
                results[position] = function(item)

        def guarded(work: Callable[[], object]) -> None:
            try:
                work()
            except BaseException:
                pending.clear()
                on_error()
                raise

        n_helpers = min(self.count, len(pending)) - 1
        helpers = [self._pool.submit(guarded, drain) for _ in range(n_helpers)]
        guarded(drain)
        for helper in helpers:
            if not helper.cancel():
                guarded(helper.result)
        return results
