"""From Dask arrays and data frames to partitions, with each row beside its target and weight."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from dask.task_spec import DataNode, List, Task
from dask.utils import key_split

from softmargin._runtime.cluster.blocks import Part, joined, rows_of
from softmargin._runtime.cluster.checksums import with_checksums
from softmargin._runtime.cluster.partitions import Partitions
from softmargin._runtime.cluster.pieces import Pieces, row_blocks
from softmargin._runtime.dask_input import is_dask

# Tasks whose rows come out in the order in which they happened to arrive.
_UNORDERED = ("p2pshuffle", "diskshuffle", "hashjoinp2p")
_TAKE_BOTH = (
    "Take both from one Dask data frame and pass them as they are, or persist() that frame first."
)


def partitions(
    X: Any, y: Any, sample_weight: Any = None, weight_name: str = "sample_weight"
) -> Partitions:
    """Rows are paired by position. `y` and `sample_weight` are cut where X is."""
    if isinstance(X, Partitions):
        return X
    if not is_dask(X):
        raise TypeError("X must be a Dask array or data frame if y or sample_weight is one.")
    if y is None:
        raise ValueError("The target y is needed, but it is None.")
    given = {"X": X, "y": y, weight_name: sample_weight}
    lazy = {name: row_blocks(each, name)[0] for name, each in given.items() if is_dask(each)}
    _refuse_separate_shuffles(lazy)
    graph = {key: task for each in lazy.values() for key, task in each.graph.items()}
    nodes = [node for each in lazy.values() for node in each.nodes]
    known = X.nbytes if type(getattr(X, "_meta", None)) is np.ndarray else 0
    known = 0 if math.isnan(known) else known
    # X, y and the weights are computed together, so that their common steps run once.
    blocks, shapes, n_bytes = with_checksums(Pieces.over(graph, nodes), known)

    found = iter(zip(blocks.nodes, shapes, strict=True))
    columns = {name: [next(found) for _ in each.nodes] for name, each in lazy.items()}
    sizes = [shape[0] for _, shape in columns["X"]]
    widths = {shape[1:] for _, shape in columns["X"] if shape[0]} or {(0,)}
    if len(widths) > 1 or len(width := min(widths)) != 1:
        raise ValueError(f"The partitions of X have rows of unequal shapes: {sorted(widths)}.")
    edges = np.cumsum([0, *sizes])
    beside = [
        _recut(columns[name], edges, name) if name in lazy else _cut(given[name], edges, name)
        for name in ("y", weight_name)
    ]
    parts = [
        Task(None, _paired, node, *others)
        for (node, _), *others in zip(columns["X"], *beside, strict=True)
    ]
    return Partitions.of(replace(blocks, nodes=parts), sizes, width[0], n_bytes)


def _refuse_separate_shuffles(lazy: dict[str, Pieces]) -> None:
    def shuffles(pieces: Pieces) -> set[str]:
        names = {key[0] if isinstance(key, tuple) else key for key in pieces.graph}
        return {name for name in names if key_split(name).startswith(_UNORDERED)}

    of_X = shuffles(lazy["X"])
    for name, pieces in lazy.items():
        if of_X and shuffles(pieces) - of_X:
            raise ValueError(
                f"X and {name} come from separate shuffles, so their rows may be in different "
                f"orders. {_TAKE_BOTH}"
            )


def _require_length(name: str, length: int, n_rows: int) -> None:
    if length != n_rows:
        raise ValueError(f"{name} has {length:,} rows, but X has {n_rows:,}.")


def _cut(values: Any, edges: Any, name: str) -> list[Any]:
    """Split values held in this process at the row positions `edges`."""
    spans = list(map(slice, edges[:-1], edges[1:]))
    if values is None:
        return [None] * len(spans)
    if isinstance(values, Real) and name == "sample_weight":
        return [Task(None, np.full, span.stop - span.start, values) for span in spans]
    if isinstance(values, list | tuple) and any(isinstance(value, str) for value in values):
        values = np.array(values, dtype=object)  # or NumPy would turn NaN into "nan"
    values = np.atleast_1d(np.asanyarray(values))
    _require_length(name, len(values), edges[-1])
    return [DataNode(None, values[span]) for span in spans]


def _recut(column: list[tuple[Any, tuple[int, ...]]], edges: Any, name: str) -> list[Any]:
    """Repartition a Dask column at the row positions `edges`."""
    column = [(node, shape) for node, shape in column if shape[0]]
    own = np.cumsum([0, *(shape[0] for _, shape in column)])
    _require_length(name, own[-1], edges[-1])
    nodes = []
    for start, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        places = range(own.searchsorted(start, "right") - 1, own.searchsorted(stop))
        slices = [
            Task(None, rows_of, column[at][0], slice(max(start - own[at], 0), stop - own[at]))
            for at in places
        ]
        nodes.append(Task(None, joined, List(*slices)) if slices else None)
    return nodes


def _paired(X: Any, y: Any, weight: Any) -> Part:
    for other in y, weight:
        are_indexed = hasattr(X, "iloc") and hasattr(other, "iloc")
        is_other_order = are_indexed and not X.index.equals(other.index)
        if is_other_order and X.index.sort_values().equals(other.index.sort_values()):
            raise ValueError(
                "A partition of X has the index of its targets or weights in another order. "
                + _TAKE_BOTH
            )
    return Part(X, np.asanyarray(y), None if weight is None else np.asanyarray(weight))
