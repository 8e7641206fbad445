"""A feed-forward network's outputs, and the gradient of a loss on their slacks."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.threads import Workers

Layer = tuple[Floats, Floats]  # weights of shape (inputs, outputs), and biases

_BLOCK_ROWS, _MAX_BLOCK_ROWS = 512, 16384


@dataclass(frozen=True)
class SlackLoss:
    """ξ² or ξ, where the slack ξ is how far an output f falls short.

    With a `margin`, targets are ±1 and ξ = max(0, margin − y f); without one,
    ξ = max(0, |f − y| − epsilon). If `squashed`, f is the tanh of the last layer's score.
    """

    squared: bool
    margin: float | None = None
    epsilon: float = 0.0
    squashed: bool = False

    def __call__(self, scores: Floats, targets: Floats, weights: Floats) -> tuple[float, Floats]:
        """The weighted sum of the losses, and its derivative by each score."""
        outputs = np.tanh(scores) if self.squashed else scores
        if self.margin is None:
            misses = outputs - targets
            shortfall: Floats = np.abs(misses) - self.epsilon
            slopes: Floats = np.sign(misses)
        else:
            shortfall, slopes = self.margin - targets * outputs, -targets
        slacks = np.maximum(shortfall, 0)
        slopes = slopes * (2 * slacks if self.squared else slacks > 0)
        if self.squashed:
            slopes *= 1 - outputs**2
        losses = slacks**2 if self.squared else slacks
        return float(weights @ losses.sum(axis=1)), slopes * weights[:, None]


@dataclass(frozen=True)
class NetworkProblem:
    """Minimize Σᵢ weightsᵢ · loss(row i) + decay/2 · Σ ‖W‖² over the layers. Biases are free."""

    X: Rows
    targets: Floats  # a column for each output
    weights: Floats
    hidden_sizes: tuple[int, ...]
    activation: str
    loss: SlackLoss
    decay: float

    @property
    def shapes(self) -> list[tuple[int, int]]:
        return list(pairwise([self.X.shape[1], *self.hidden_sizes, self.targets.shape[1]]))


def _forward(layers: list[Layer], activation: str, X: Rows) -> list[Floats]:
    """The input to each layer, then the scores."""
    signals = [X]
    for depth, (weights, biases) in enumerate(layers, start=1):
        signal = signals[-1] @ weights
        signal += biases
        if depth < len(layers) and activation == "tanh":
            np.tanh(signal, out=signal)
        elif depth < len(layers):
            np.maximum(signal, 0, out=signal)
        signals.append(signal)
    return signals


def _blocks(X: Rows) -> list[slice]:
    """Few enough rows that their signals stay in the cache.

    Sparse rows take more, since each block pays for a dense gradient of the first layer.
    """
    size = _BLOCK_ROWS
    if sp.issparse(X):
        size = int(np.clip(32 * X.shape[0] * X.shape[1] / max(X.nnz, 1), size, _MAX_BLOCK_ROWS))
    return [slice(start, start + size) for start in range(0, X.shape[0], size)]


def objective_and_gradient(
    problem: NetworkProblem, layers: list[Layer], workers: Workers, deadline: Deadline
) -> tuple[float, list[Layer]]:
    """Blocks are added in one order, so the number of threads does not change the result."""

    def backward(block: slice) -> tuple[float, list[Layer]]:
        deadline.check()
        with np.errstate(over="ignore", invalid="ignore"):
            return _block_gradient(problem, layers, block)

    objective = problem.decay / 2 * sum(float(np.vdot(W, W)) for W, _ in layers)
    gradient: list[Layer] = [(problem.decay * W, np.zeros_like(b)) for W, b in layers]
    blocks, at_once = _blocks(problem.X), 4 * workers.count
    for first in range(0, len(blocks), at_once):
        for loss, parts in workers.map(backward, blocks[first : first + at_once]):
            objective += loss
            for (by_W, by_b), (part_W, part_b) in zip(gradient, parts, strict=True):
                by_W += part_W
                by_b += part_b
    return objective, gradient


def _block_gradient(
    problem: NetworkProblem, layers: list[Layer], block: slice
) -> tuple[float, list[Layer]]:
    *inputs, scores = _forward(layers, problem.activation, problem.X[block])
    loss, slopes = problem.loss(scores, problem.targets[block], problem.weights[block])
    gradient: list[Layer] = []
    for depth in reversed(range(len(layers))):
        signal = inputs[depth]
        gradient.append((signal.T @ slopes, slopes.sum(axis=0)))
        if depth > 0:
            slopes = np.dot(slopes, layers[depth][0].T)
            slopes *= 1 - signal**2 if problem.activation == "tanh" else signal > 0
    return loss, gradient[::-1]
