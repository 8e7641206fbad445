"""A squared loss over shards, for the same Newton's method that serves rows in memory.

Each pass recomputes the residuals from the weights. Shards keep no multipliers, so coordinate
descent and the augmented Lagrangian are not available here. The `streaming` solver can fit the same
loss, but it is built for costly kernel features and takes 2 to 7 times as long on plain ones.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.shards import Shard, Shards
from softmargin._solvers.linear.design import Design
from softmargin._solvers.linear.hessian import RowHessian, absorbed
from softmargin._solvers.linear.records import Optimality, ResidualLoss
from softmargin._solvers.linear.residual_loss import SmoothResidualLoss, row_optimality

# Up to here a shard's Hessian is sent whole, in at most 2 MB, and saves a pass for each product.
_LARGEST_MATRIX = 512
_SHORT_MOVE = 1e-6
_overflow_allowed = np.errstate(all="ignore")  # a number that overflows cannot pass as converged


@dataclass(frozen=True)
class ShardedProblem:
    """`loss_of` gives a shard's squared loss, and must be picklable."""

    loss_of: Callable[[Shard], ResidualLoss]
    bias: float

    def design(self, shard: Shard) -> Design:
        return Design(shard.X, self.bias, shard.deadline)

    def at(self, shard: Shard, w: Floats) -> SmoothResidualLoss:
        return SmoothResidualLoss(self.design(shard), self.loss_of(shard), w)


class ShardedLoss:
    """A `newton.SmoothLoss` that starts at zero weights. Each method is at most one pass."""

    def __init__(self, shards: Shards, problem: ShardedProblem, deadline: Deadline) -> None:
        self._shards, self._problem, self._deadline = shards, problem, deadline
        self._w: Floats = np.zeros(shards.n_features + 1)
        self._direction: Floats = np.zeros_like(self._w)
        self._slopes: dict[float, tuple[float, float]] = {}
        self._is_one_piece = False

    def _pass(self, run: Callable[..., Any], task: Callable[..., Any], *arguments: Any) -> Any:
        self._deadline.check()
        return run(task, self._problem, self._w, *arguments)

    def total(self, task: Callable[..., Any], *arguments: Any) -> tuple[Any, ...]:
        return tuple(self._pass(self._shards.sum, task, *arguments))

    def each(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return list(self._pass(self._shards.map, task, *arguments))

    def reach(self) -> tuple[float, float]:
        """The mean of cost · ‖x‖², and the largest cost."""
        sizes, counts, largest = zip(*self.each(_reach), strict=True)
        return sum(sizes) / max(sum(counts), 1), max(largest)

    def derivatives(self) -> tuple[Floats, "ShardedHessian", float]:
        gradient, curvature, n_rows, n_entries = self.total(_derivatives)
        return gradient, ShardedHessian(self, curvature, n_rows, n_entries), 0.0

    def aim(self, direction: Floats) -> float:
        self._direction = direction
        moves, slopes = zip(*self.each(_slopes, direction, (0.0, 1.0)), strict=True)
        start, end = map(tuple, np.sum(slopes, axis=0).tolist())
        self._slopes, move = {0.0: start, 1.0: end}, float(np.max(moves))
        # Along so short a step fresh slopes are mostly rounding error, and each costs a pass.
        self._is_one_piece = move < _SHORT_MOVE and start[1] == end[1]
        return move

    def slope(self, length: float) -> tuple[float, float]:
        if self._is_one_piece:
            first, second = self._slopes[0.0]
            return first + length * second, second
        if length not in self._slopes:
            ((first, second),) = self.total(_slopes, self._direction, (length,))[1].tolist()
            self._slopes[length] = first, second
        return self._slopes[length]

    def advance(self, length: float) -> None:
        self._w = self._w + length * self._direction

    def optimality(self, w: Floats) -> tuple[Optimality, float]:
        self._w = w.copy()
        gap, dual, implied, violation = self.total(_optimality)
        found = Optimality.of(violation.value, gap, dual, w, implied)
        return found, found.violation

    def recenter(self, growth: float) -> None:
        """There is no center, and every pass starts from fresh scores."""


class ShardedHessian:
    """`curvature` is the matrix where that is small, and otherwise its diagonal."""

    has_rows_at_hand = False

    def __init__(self, loss: ShardedLoss, curvature: Floats, n_rows: int, n_entries: float) -> None:
        self._loss, self._curvature = loss, curvature
        self.n_rows, self.n_columns = n_rows, len(curvature)
        self.row_length = n_entries / max(n_rows, 1)
        self.has_matrix = curvature.ndim == 2

    def product(self, v: Floats) -> Floats:
        return self._curvature @ v if self.has_matrix else self._loss.total(_product, v)[0]

    def diagonal(self) -> Floats:
        return self._curvature.diagonal() if self.has_matrix else self._curvature

    def matrix(self) -> Floats:
        return self._curvature.copy()

    def blocks(self) -> Iterator[Rows]:
        """Not the rows of A but a triangular factor of it, which has the same AᵀA."""
        yield self._loss.total(_factor)[0].root


@dataclass(frozen=True)
class _Largest:
    value: float

    def __add__(self, other: "_Largest") -> "_Largest":
        return _Largest(float(np.maximum(self.value, other.value)))


@dataclass(frozen=True)
class _Factor:
    root: Floats

    def __add__(self, other: "_Factor") -> "_Factor":
        return _Factor(absorbed(self.root.copy(order="F"), [other.root]))


@_overflow_allowed
def _reach(shard: Shard, _: Any, problem: ShardedProblem, w: Floats) -> tuple[float, int, float]:
    costs = problem.loss_of(shard).costs
    size = problem.design(shard).squares(costs)[1].sum()
    return float(size), int(np.count_nonzero(costs)), float(costs.max())


def _hessian(shard: Shard, problem: ShardedProblem, w: Floats) -> RowHessian:
    return problem.at(shard, w).hessian()


@_overflow_allowed
def _derivatives(shard: Shard, _: Any, problem: ShardedProblem, w: Floats) -> tuple[Any, ...]:
    gradient, hessian, _ = problem.at(shard, w).derivatives()
    curvature = hessian.matrix() if len(w) <= _LARGEST_MATRIX else hessian.diagonal()
    return gradient, curvature, hessian.n_rows, hessian.n_rows * hessian.row_length


@_overflow_allowed
def _product(shard: Shard, _: Any, problem: ShardedProblem, w: Floats, v: Floats) -> tuple[Floats]:
    return (_hessian(shard, problem, w).product(v),)


@_overflow_allowed
def _factor(shard: Shard, _: Any, problem: ShardedProblem, w: Floats) -> tuple[_Factor]:
    root = np.zeros((len(w), len(w)), order="F")
    return (_Factor(absorbed(root, _hessian(shard, problem, w).blocks())),)


@_overflow_allowed
def _slopes(
    shard: Shard, _: Any, problem: ShardedProblem, w: Floats, direction: Floats, lengths: Any
) -> tuple[float, Floats]:
    loss = problem.at(shard, w)
    return loss.aim(direction), np.array([loss.slope(length) for length in lengths])


@_overflow_allowed
def _optimality(shard: Shard, _: Any, problem: ShardedProblem, w: Floats) -> tuple[Any, ...]:
    design, loss = problem.design(shard), problem.loss_of(shard)
    beta, scores = SmoothResidualLoss(design, loss, w).multipliers_and_scores(w)
    violation, gap, dual = row_optimality(loss, scores, beta)
    return gap, dual, design.transpose_dot(beta), _Largest(violation)
