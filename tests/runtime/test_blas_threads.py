"""A fit holds BLAS to one thread, and leaves the user's limits working."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.linalg  # noqa: F401
import threadpoolctl
from threadpoolctl import ThreadpoolController, threadpool_limits

from softmargin._runtime import threads
from softmargin._runtime.threads import Workers


def counts():
    """Some packages bring a BLAS that was built without threads."""
    libraries = ThreadpoolController().select(user_api="blas").info()
    return {each["num_threads"] for each in libraries if each.get("threading_layer") != "disabled"}


@pytest.fixture
def on():
    """`on(i, function)` runs on thread i, which stays alive. BLAS starts with three threads."""
    before = max(counts(), default=1)
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:

        def on(i, function, *arguments):
            return (first, second)[i].submit(function, *arguments).result()

        def set_all(count):
            for i in range(2):
                on(i, threadpool_limits, count, "blas")
                on(i, threadpoolctl.OpenBLASController.clear_controlling_thread)

        set_all(3)
        if on(0, counts) != {3}:
            pytest.skip("this BLAS has no limit to set")
        yield on
        set_all(before)


def leave(on, i, context):
    on(i, context.__exit__, None, None, None)


def test_after_a_fit_another_thread_can_set_a_limit(on):
    leave(on, 0, on(0, Workers(2).__enter__))
    limit = on(1, lambda: threadpool_limits(1).__enter__())
    assert on(1, counts) == {1}
    leave(on, 1, limit)
    assert on(1, counts) == {3}


@pytest.mark.parametrize("first_out", [0, 1])
def test_overlapping_fits_keep_one_thread_until_the_last_ends(on, first_out):
    fits = [on(i, Workers(1).__enter__) for i in range(2)]
    leave(on, 0, on(0, Workers(1).__enter__))  # nested
    leave(on, first_out, fits[first_out])
    assert on(1 - first_out, counts) == {1}
    leave(on, 1 - first_out, fits[1 - first_out])
    assert on(0, counts) == on(1, counts) == {3}


@pytest.mark.parametrize("count", [1, 2])
def test_a_fit_that_outlasts_the_users_limit_does_not_bring_it_back(on, count):
    limit = on(0, lambda: threadpool_limits(count).__enter__())
    fit = on(1, Workers(1).__enter__)
    leave(on, 0, limit)
    leave(on, 1, fit)
    assert on(0, counts) == on(1, counts) == {3}


class PerThreadLibrary(threading.local):
    """Stands in for MKL."""

    user_api, internal_api, prefix, filepath, num_threads = "blas", "mkl", "libmkl_rt", "mkl", 4

    def set_num_threads(self, count):
        self.num_threads = count

    def info(self, *_, **__):
        names = "user_api", "internal_api", "prefix", "filepath", "num_threads"
        return {name: getattr(self, name) for name in names}


def test_a_limit_that_is_per_thread_is_set_in_every_worker(monkeypatch):
    library, both_at_work = PerThreadLibrary(), threading.Barrier(2, timeout=60)
    monkeypatch.setattr(
        ThreadpoolController, "__init__", lambda self: setattr(self, "lib_controllers", [library])
    )
    controllers = threads._find_blas.__wrapped__(has_scipy=True)
    monkeypatch.setattr(threads, "_blas", lambda: controllers)

    def limit_here(_):
        both_at_work.wait()
        return library.num_threads

    with Workers(2) as workers:
        assert workers.map(limit_here, range(2)) == [1, 1]
    assert library.num_threads == 4
