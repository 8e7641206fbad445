"""A client for the length of one job."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import version
from typing import Any

import joblib
from distributed import Client, KilledWorker, LocalCluster
from distributed.client import FutureCancelledError

LOCAL = "local"
_CONNECT_SECONDS = 5
_FIRST_WORKER_SECONDS = 120  # a cluster that scales itself must first notice the work


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """The default client, on the scheduler at `address` or on a cluster of this machine's cores."""
    with ExitStack() as stack:
        stack.enter_context(_without_logs())
        if address == LOCAL:
            client = stack.enter_context(Client(stack.enter_context(local_cluster())))
        else:
            client = stack.enter_context(_client(address))
            _require_ready_workers(client, address)
        try:
            yield client
        except KilledWorker as error:
            raise ValueError(
                "One task ended several workers in a row, most likely for lack of memory. Give the "
                "workers more, or write the data in smaller files or row groups."
            ) from error
        except FutureCancelledError as error:
            raise ValueError(f"The scheduler at {address} went away or ended the job.") from error


def local_cluster(n_workers: int | None = None, **options: Any) -> Any:
    """A process for each core. Dask's ports run any code sent to them, so bind to loopback only."""
    with environment_kept():
        return LocalCluster(
            n_workers=n_workers or joblib.cpu_count(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # Even with no dashboard it serves HTTP, and by default on a well-known port.
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
            **options,
        )


@contextmanager
def environment_kept() -> Iterator[None]:
    """Restore os.environ: starting a worker sets OMP_NUM_THREADS=1 in this process too."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def _client(address: str) -> Any:
    if ":" not in address:
        raise ValueError(f"--scheduler takes {LOCAL} or HOST:PORT, not {address!r}.")
    try:
        return Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, TimeoutError) as error:
        raise ValueError(
            f"No Dask scheduler answered at {address} within {_CONNECT_SECONDS} seconds. Check the "
            f"address that `dask scheduler` printed, or use --scheduler {LOCAL}."
        ) from error
    except ValueError as error:
        raise ValueError(f"--scheduler: {address!r} is not an address ({error}).") from error


def _require_ready_workers(client: Any, address: str) -> None:
    own = version("softmargin")
    try:
        first = client.submit(version, "softmargin", pure=False).result(_FIRST_WORKER_SECONDS)
        found = {first, *client.run(version, "softmargin").values()}
    except TimeoutError as error:
        raise ValueError(
            f"The scheduler at {address} has had no free worker for {_FIRST_WORKER_SECONDS} "
            f"seconds. Start some with: dask worker {address}"
        ) from error
    except ImportError:
        found = {"none"}
    if found != {own}:
        raise ValueError(
            f"The scheduler and every worker need softmargin {own}, but a worker has "
            f"{min(found - {own})}."
        )


@contextmanager
def _without_logs() -> Iterator[None]:
    """Silence Dask's log. Its failures also reach us as exceptions."""
    logger = logging.getLogger("distributed")
    before = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(before)
