"""The kernel whose metric is learned, on a batch of rows in float32, and its derivatives.

For bent inputs b, it is a₁ exp(−‖u − u′‖₁) + a₂ exp(−‖v − v′‖) + a₃ exp(−γ‖v − v′‖²), where u
scales each input, and v scales each input and then mixes them. The first term suits effects that
add up column by column, the second those along oblique directions, and the third smooth ones.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from softmargin._runtime.arrays import Floats
from softmargin._runtime.jit import compiled

_NEAREST = np.float32(3e-3)  # a distance from float32 products is mostly rounding below this
_FARTHEST = np.float32(30)  # keeps slow subnormal numbers out of the sums


@dataclass(frozen=True)
class Blend:
    """`amplitudes` are a₁, a₂ and a₃. A term whose amplitude is 0 is not computed."""

    block_scales: Floats
    scales: Floats
    mixing: Floats | None
    gamma: float
    amplitudes: Floats

    def views(self, bent: Floats) -> tuple[Floats, Floats]:
        """u and v, centered so that products lose few digits."""
        bent = bent - bent.mean(axis=0)
        scaled = bent * self.scales
        return bent * self.block_scales, scaled if self.mixing is None else scaled @ self.mixing

    def matrix(self, bent: Floats, n_columns: int) -> Floats:
        """The kernel between all the rows and the first `n_columns` of them."""
        u, v = self.views(bent)
        out = np.empty((len(bent), n_columns), np.float32)
        for start in range(0, len(bent), 128):
            some = slice(start, start + 128)
            stop = min(start + 128, n_columns)
            own = Terms.between(self, u[some], v[some], u[:stop], v[:stop]).total()
            out[some, :stop] = own
            out[: min(start, n_columns), start:stop] = own[: max(stop - start, 0), :start].T
        np.fill_diagonal(out, self.amplitudes.sum())
        return out


@dataclass(frozen=True)
class Terms:
    """The three terms between two sets of rows, and the squared and plain distances in v."""

    blend: Blend
    values: list[Any]
    squares: Floats
    distances: Floats

    @classmethod
    def between(cls, blend: Blend, u: Floats, v: Floats, other_u: Floats, other_v: Floats) -> Self:
        squares = squared_distances(v, other_v)
        if v is other_v:
            np.fill_diagonal(squares, 0)
        distances, blocks = np.sqrt(squares), np.empty_like(squares)
        if blend.amplitudes[0]:
            _city_block(u, other_u.T.copy(), blocks)
        exponents = blocks, distances, np.float32(blend.gamma) * squares
        values = [
            decayed(exponent, amplitude) if amplitude else np.float32(0)
            for exponent, amplitude in zip(exponents, blend.amplitudes, strict=True)
        ]
        return cls(blend, values, squares, distances)

    def total(self) -> Floats:
        total: Floats = self.values[2] + self.values[1]
        total += self.values[0]
        return total

    def gradients(
        self, u: Floats, v: Floats, weights: Floats
    ) -> tuple[Floats, Floats, list[Floats]]:
        """Of Σⱼ weights[i, j] k(rowᵢ, rowⱼ) by uᵢ and by vᵢ, and the weighted terms."""
        weighted, by_u = [term * weights for term in self.values], np.zeros_like(u)
        if self.blend.amplitudes[0]:
            _city_block_slopes(u.T.copy(), weighted[0], by_u)
        pulls = weighted[1] / np.maximum(self.distances, _NEAREST)
        pulls += np.float32(2 * self.blend.gamma) * weighted[2]
        np.fill_diagonal(pulls, 0)
        return by_u, pulls @ v - pulls.sum(axis=1)[:, None] * v, weighted


def squared_distances(A: Floats, B: Floats) -> Floats:
    squares = A @ (-2 * B.T)
    squares += np.einsum("ij,ij->i", A, A)[:, None]
    squares += np.einsum("ij,ij->i", B, B)
    return np.maximum(squares, 0, out=squares)


def decayed(exponent: Floats, amplitude: float = 1.0) -> Floats:
    """amplitude · exp(−exponent), as a new array."""
    values = np.minimum(exponent, _FARTHEST)
    np.subtract(np.float32(np.log(amplitude)), values, out=values)
    return np.exp(values, out=values)


@compiled
def _city_block(rows: Floats, others_by_column: Floats, out: Floats) -> None:
    for i in range(len(rows)):
        line = out[i]
        for j in range(len(line)):
            line[j] = 0
        for column in range(rows.shape[1]):
            value, others = rows[i, column], others_by_column[column]
            for j in range(len(line)):
                line[j] += abs(value - others[j])


@compiled
def _city_block_slopes(by_column: Floats, weights: Floats, out: Floats) -> None:
    """out[i, c] = Σⱼ weights[i, j] · sign(rowⱼ[c] − rowᵢ[c])."""
    zero = np.float32(0)
    for i in range(len(weights)):
        line = weights[i]
        for column in range(len(by_column)):
            others, total = by_column[column], zero
            value = others[i]
            for j in range(len(line)):
                weight, other = line[j], others[j]
                total += (weight if other > value else zero) - (weight if other < value else zero)
            out[i, column] = total
