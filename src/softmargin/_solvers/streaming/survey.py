"""Passes that need no kernel tiles: the statistics that a fit needs before it starts."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from softmargin._gram.low_rank import Features
from softmargin._runtime.arrays import Floats
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.shards import Shard, Shards
from softmargin._runtime.threads import Workers
from softmargin._solvers.streaming.losses import Loss

_CHUNK_VALUES = 1 << 18


def _chunks(shard: Shard, per_row: float) -> Iterator[slice]:
    step = max(1, int(_CHUNK_VALUES / max(per_row, 1)))
    return (slice(start, start + step) for start in range(0, len(shard.y), step))


def _row_chunks(shard: Shard) -> Iterator[slice]:
    return _chunks(shard, shard.X.size / len(shard.y))


def entry_variance(shards: Shards, origin: float) -> float:
    """The variance of all entries of X, with a row counted as often as its weight says.

    `origin` is one of the entries. Measuring from it keeps an offset from costing digits.
    """
    count, total, squares = shards.sum(_entry_moments, origin)
    with np.errstate(over="ignore", invalid="ignore"):
        return float(squares / count - (total / count) ** 2)


def _entry_moments(shard: Shard, _: Workers, origin: float) -> tuple[Floats, ...]:
    moments, width = np.zeros(3), shard.X.shape[1]
    for part in _row_chunks(shard):
        X = shard.X[part]
        weights = np.ones(X.shape[0]) if shard.weight is None else shard.weight[part]
        moments[0] += width * weights.sum()
        with np.errstate(over="ignore", invalid="ignore"):
            if sp.issparse(X):
                filled = np.diff(X.indptr)
                gaps = np.append(X.data[: X.nnz].astype(np.float64), 0.0) - origin
                counts = np.append(weights.repeat(filled), weights @ (width - filled))
                moments[1:] += counts @ gaps, counts @ gaps**2
            else:
                gaps = np.subtract(X, origin, dtype=np.float64)
                moments[1:] += (weights @ gaps).sum(), (weights @ gaps**2).sum()
    return tuple(moments)


def target_moments(shards: Shards, loss: Loss, centered: bool) -> tuple[Floats, Floats, Floats]:
    """For each machine: the total curvature, the best constant (or 0), and the error's rms."""
    center = np.zeros(loss.n_machines)
    mass, total, squares = shards.sum(_target_moments, loss, center)
    if centered:
        center = total / mass
        _, total, squares = shards.sum(_target_moments, loss, center)
    if not np.isfinite(squares).all():
        raise ValueError("The loss overflows float64. Scale the target and the weights.")
    return mass, center + centered * total / mass, np.sqrt(squares / mass)


def _target_moments(shard: Shard, _: Workers, loss: Loss, center: Floats) -> tuple[Floats, ...]:
    moments = np.zeros((3, loss.n_machines))
    with np.errstate(over="ignore", invalid="ignore"):
        for part in _chunks(shard, loss.n_machines):
            targets, curvatures = loss.terms(shard, part)
            moments += [(curvatures * (targets - center) ** k).sum(axis=0) for k in range(3)]
    return tuple(moments)


def largest_length(shards: Shards, features: Features) -> float:
    """The radius of a ball that holds every row's whitened features."""
    squared = np.max(shards.map(_largest_squared_length, features))
    if not squared < np.inf:
        raise UnfittableError(
            "The kernel gives NaN or overflows float64 on these rows. "
            "Scale the features, or lower gamma or degree."
        )
    return float(np.sqrt(squared))


def _largest_squared_length(shard: Shard, _: Workers, features: Features) -> float:
    largest = [0.0]
    with np.errstate(over="ignore", invalid="ignore"):
        for part in _row_chunks(shard):
            squares = features.squared_lengths(shard.X[part])
            counted = squares if shard.weight is None else squares[shard.weight[part] > 0]
            largest.append(counted.max(initial=0))
    return float(np.max(largest))


def target_summary(shards: Shards) -> tuple[tuple[int, ...], float]:
    """The shape of one row's target, and the rows' total weight."""
    shapes, weights = zip(*shards.map(_target_summary), strict=True)
    return shapes[0], sum(weights)


def _target_summary(shard: Shard, _: Workers) -> tuple[tuple[int, ...], float]:
    return shard.y.shape[1:], len(shard.y) if shard.weight is None else float(shard.weight.sum())
