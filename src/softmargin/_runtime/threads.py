"""One level of threads: ours, with BLAS held to a single thread beneath them."""

import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from types import TracebackType
from typing import Any, Self, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@functools.cache
def _usable_cores() -> int:
    import joblib

    return int(joblib.cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Threads to use: None is every core, or the share that a joblib worker was given."""
    if n_jobs == 0:
        raise ValueError("n_jobs=0 has no meaning: use None for all cores or 1 for one thread.")
    if n_jobs is None:
        share = os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(int(share), _usable_cores())) if share.isdigit() else _usable_cores()
    return n_jobs if n_jobs > 0 else max(1, _usable_cores() + 1 + n_jobs)


def _blas() -> tuple[Any, Any]:
    """Controllers of the libraries whose limit is per thread, and of those with one a process."""
    return _find_blas("scipy.linalg" in sys.modules)


@functools.cache
def _find_blas(has_scipy: bool) -> tuple[Any, Any]:
    """The search is slow, so it is repeated only once SciPy has loaded a BLAS of its own."""
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    per_thread: list[str] = []
    shared: list[str] = []
    for library in blas.info():
        is_local = library["internal_api"] == "mkl" or library.get("threading_layer") == "openmp"
        (per_thread if is_local else shared).append(library["filepath"])
    return blas.select(filepath=per_thread), blas.select(filepath=shared)


class _SerialBlas:
    """A context in which BLAS runs on one thread. It may nest, and overlap between threads.

    Each thread opens threadpoolctl's own context for the per-thread libraries, such as MKL.
    OpenBLAS has one limit for the process, so the first thread in sets it and the last one out
    restores it. threadpoolctl ignores all threads but the one that last set that limit, until that
    thread closes its context. So contexts close under the lock, before another thread can leave.
    """

    def __init__(self) -> None:
        self._original: dict[Any, int] = {}  # the process-wide limits that we have changed
        self._threads: dict[int, tuple[Any, int]] = {}  # each one's context and nesting depth
        self._lock = threading.Lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def _after_fork(self) -> None:
        self._lock, thread = threading.Lock(), threading.get_ident()
        self._threads = {thread: self._threads[thread]} if thread in self._threads else {}

    def __enter__(self) -> None:
        (per_thread, shared), thread = _blas(), threading.get_ident()
        with self._lock:
            context, depth = self._threads.get(thread, (None, 0))
            if depth == 0:
                context = per_thread.limit(limits=1).__enter__()
                for library in shared.lib_controllers:
                    if (count := library.get_num_threads()) != 1:
                        library.set_num_threads(1)
                        if library.get_num_threads() == 1:  # or the user's thread is in control
                            self._original.setdefault(library, count)
            self._threads[thread] = context, depth + 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._lock:
            context, depth = self._threads.pop(thread)
            if depth > 1:
                self._threads[thread] = context, depth - 1
                return
            if not self._threads:
                for library, count in self._original.items():
                    library.set_num_threads(count)
                self._original = {}
            context.__exit__(None, None, None)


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
            self._pool = ThreadPoolExecutor(
                self.count - 1, "softmargin", initializer=lambda: _blas()[0].limit(limits=1)
            )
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

        After an error no item is begun, and `on_error` can ask those under way to stop. The first
        error is the one raised, since that request may cause others.
        """
        pending = list(enumerate(items))[::-1]
        if self._pool is None or len(pending) < 2:
            return [function(item) for _, item in reversed(pending)]
        results: list[Any] = [None] * len(pending)
        errors: list[BaseException] = []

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
            except BaseException as error:
                errors.insert(0 if isinstance(error, KeyboardInterrupt) else len(errors), error)
                pending.clear()
                on_error()

        n_helpers = min(self.count, len(pending)) - 1
        helpers = [self._pool.submit(guarded, drain) for _ in range(n_helpers)]
        guarded(drain)
        for helper in helpers:
            if not helper.cancel() and not errors:
                guarded(helper.result)
        if errors:
            raise errors[0]
        return results
