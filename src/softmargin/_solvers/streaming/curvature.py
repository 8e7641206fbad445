"""Passes that estimate the loss's Hessian, for use as a preconditioner.

Rows are sampled by their leverage under an earlier estimate, which a few random projections
measure (Cohen, Lee, Musco, Musco, Peng and Sidford, "Uniform Sampling for Matrix Approximation").
A uniform sample would miss the few rows that determine a center's weight in a sparse region.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from softmargin._gram.low_rank import Features
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.shards import Shard
from softmargin._runtime.threads import Workers
from softmargin._solvers.streaming.draws import CURVATURE, uniforms
from softmargin._solvers.streaming.passes import Scope, scores
from softmargin._solvers.streaming.tiles import sweep

_BATCH_VALUES = 1 << 21
_BLOCK = 256


@dataclass(frozen=True)
class Recipe:
    """Row i is taken with probability curvatureᵢ · ‖its scores under `probes`‖², or surely.

    `probes` has axes (coefficient, machine, probe). Features are whitened in the precision of
    `whitening`, and their products summed in that of `dtype`.
    """

    features: Features  # in float64, whatever chooses the rows
    probes: Floats | None
    whitening: Floats
    dtype: Any


def sampled_hessian(
    shard: Shard, workers: Workers, scope: Scope, point: Floats, recipe: Recipe
) -> tuple[Floats, Indices]:
    """For each machine, the lower triangle in whitened terms, and how many rows went into it."""
    rows, weights = _sample(shard, workers, scope, point, recipe.probes)
    size = len(point)
    hessians = np.zeros((point.shape[1], size, size), recipe.dtype)
    height = _batch_rows(recipe)
    for start in range(0, len(rows), height):
        part = slice(start, start + height)
        Z = _whitened(shard, workers, rows[part], recipe)
        for hessian, weight in zip(hessians, weights[part].T, strict=True):
            scaled = Z[weight > 0]
            scaled *= np.sqrt(weight[weight > 0, None]).astype(Z.dtype)
            add_products(scaled, hessian, workers, shard.deadline)
    return hessians, np.count_nonzero(weights, axis=0)


def _sample(
    shard: Shard, workers: Workers, scope: Scope, point: Floats, probes: Floats | None
) -> tuple[Indices, Floats]:
    """Rows, and each one's curvature over its chance, or 0 where a machine did not take it."""

    def visit(tile: Rows, rows: Indices) -> tuple[list[Indices], list[Floats]]:
        weights = scope.curvatures(shard, tile, rows, point)
        if probes is not None:
            probed = scores(tile, probes.reshape(len(probes), -1)).reshape(*weights.shape, -1)
            chances = np.fmin(1, weights * np.square(probed).sum(axis=2))
            is_taken = (
                uniforms(shard.start + rows, scope.subsample.seed, CURVATURE)[:, None] < chances
            )
            weights = np.divide(weights, chances, out=np.zeros(weights.shape), where=is_taken)
        return [rows[is_used := weights.any(axis=1)]], [weights[is_used]]

    found = sweep(shard, workers, scope.features, scope.rows(shard), visit)
    rows, weights = found or ([np.empty(0, np.intp)], [np.empty((0, point.shape[1]))])
    return np.concatenate(rows), np.concatenate(weights)


def _whitened(shard: Shard, workers: Workers, rows: Indices, recipe: Recipe) -> Floats:
    """The rows' whitened features, and a column of ones."""
    width, whitening = recipe.features.width, recipe.whitening
    Z = np.ones((len(rows), width + 1), recipe.dtype)
    plain = np.empty((len(rows), width), whitening.dtype)

    def store(tile: Rows, some: Indices) -> tuple[int]:
        plain[rows.searchsorted(some)] = tile
        return (0,)

    def whiten(columns: slice) -> None:
        shard.deadline.check()
        Z[:, columns] = plain[:, : columns.stop] @ whitening[: columns.stop, columns]

    sweep(shard, workers, recipe.features, rows, store)
    workers.map(whiten, _blocks(width))
    return Z


def whitened_rows(
    shard: Shard, workers: Workers, positions: Indices, recipe: Recipe
) -> tuple[list[Floats]]:
    """`_whitened`, in batches, for those of the sorted `positions` that are in this shard."""
    first, last = positions.searchsorted([shard.start, shard.start + len(shard.y)])
    rows, height = positions[first:last] - shard.start, _batch_rows(recipe)
    starts = range(0, len(rows), height)
    return ([_whitened(shard, workers, rows[at : at + height], recipe) for at in starts],)


def _batch_rows(recipe: Recipe) -> int:
    return max(_BLOCK, _BATCH_VALUES // (recipe.features.width + 1))


def add_products(
    Z: Floats, lower: Floats, workers: Workers, deadline: Deadline, sign: int = 1
) -> None:
    """Add sign · ZᵀZ to the lower triangle of a matrix."""

    def add(lines: slice) -> None:
        deadline.check()
        combine = np.add if sign > 0 else np.subtract
        for columns in slice(lines.start), lines:  # BLAS halves the work on the diagonal block
            block = lower[lines, columns]
            combine(block, Z[:, lines].T @ Z[:, columns], out=block)

    if len(Z):
        workers.map(add, _blocks(len(lower)))


def _blocks(size: int) -> list[slice]:
    """The longest parts of a triangle come first, so that the threads end together."""
    return [slice(max(0, stop - _BLOCK), stop) for stop in range(size, 0, -_BLOCK)]
