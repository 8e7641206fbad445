"""Telling Dask input from other input without importing Dask, and predicting on it lazily."""

import copy
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np


class Partitioned:
    """The base class of `Partitions`, which `is_dask` can test for without importing Dask."""


def is_dask(*values: Any) -> bool:
    """Whether any of the values is a Dask collection."""
    return any(isinstance(value, Partitioned) or _is_collection(type(value)) for value in values)


def _is_collection(kind: type) -> bool:
    """The module is checked too, since xarray has `__dask_graph__` even for data in memory."""
    has_graph = hasattr(kind, "__dask_graph__")
    return has_graph and any(base.__module__.startswith("dask.") for base in kind.__mro__)


def require_dask(what: str) -> None:
    """Raise a ValueError that says what to install, unless the extra is there."""
    if not all(map(find_spec, ("dask", "distributed"))):
        raise ValueError(
            f"{what} needs Dask. Install it with: pip install 'dask[array,dataframe,distributed]'"
        )


def lazily(method: Callable[[Any], Any], X: Any, dtype: Any, n_columns: int | None = None) -> Any:
    """A Dask array of what a fitted model's bound `method` gives for each partition of X."""
    import dask.array as da

    from softmargin._runtime.cluster.pieces import row_blocks

    empty = np.empty((0,) if n_columns is None else (0, n_columns), dtype)
    blocks, sizes = row_blocks(X, "X")
    # Copy the model, or refitting it would change predictions that are not yet computed.
    answers = blocks.map(_predict, copy.deepcopy(method), empty)
    graph, keys = answers.named(*[0] * (empty.ndim - 1))
    return da.Array(graph, keys[0][0], (sizes, *((n,) for n in empty.shape[1:])), meta=empty)


def _predict(block: Any, method: Callable[[Any], Any], empty: Any) -> Any:
    return np.asarray(method(block)) if block.shape[0] else empty
