"""Sending a search's jobs to a cluster, where the user has chosen joblib's Dask back end."""

import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import joblib


def is_spreading() -> bool:
    """Whether this is inside `joblib.parallel_config(backend="dask")`."""
    kind = getattr(sys.modules.get("joblib._dask"), "DaskDistributedBackend", ())
    return isinstance(joblib.parallel.get_active_backend()[0], kind)


def spread(function: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]) -> list[Any]:
    """`function(*job)` for each job, in order."""
    with warnings.catch_warnings():
        # Its advice is to scatter the rows, but what is scattered dies with its worker.
        warnings.filterwarnings("ignore", "Sending large graph")
        parallel = joblib.Parallel(n_jobs=-1, batch_size=1, pre_dispatch="all")
        return list(parallel(joblib.delayed(function)(*job) for job in jobs))
