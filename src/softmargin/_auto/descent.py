"""Learning the kernel by stochastic gradient descent on the machine's leave-one-out loss.

The inputs' weights start from the machine's own gradients, as in Radhakrishnan, Beaglehole, Pandit
and Belkin's recursive feature machines. Each step then fits kernel ridge regression to a batch of
rows. One inverse gives every row's leave-one-out residual, and the loss's derivative by every entry
of the kernel matrix (Sundararajan and Keerthi, "Predictive Approaches for Choosing Hyperparameters
in Gaussian Processes"). A step takes the same time however many rows there are.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from softmargin._auto.blend import Blend, Terms, squared_distances
from softmargin._auto.curves import Curves
from softmargin._auto.sample import Sample
from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.deadline import Deadline

_BATCH_ROWS = 384
_STEPS, _ROWS_FOR_STEPS = 60, 2000  # more rows get more steps
_RATE, _MOMENTUM, _MEMORY = 0.15, 0.7, 0.9  # of Adam
_MOST_INPUTS_MIXED = 200  # with more, only each input's weight is learned
_LEAST_NOISE = 3e-4  # as a share of the kernel's diagonal; float32 can factor that
_NEARBY_EVERY = 2
_START = 0.5  # the power of the gradients' mean square that gives the first weights
_PRIORS = {"weights": 1.0, "block": 3.0, "round": 3.0, "slopes": 4.0, "mixing": 10.0, "widths": 0.1}


@dataclass
class _Parameter:
    """A value with a Gaussian prior about where it starts, and Adam's running means."""

    value: Floats
    precision: float
    rate: float = 1.0
    moves_as_one: bool = False

    def __post_init__(self) -> None:
        self.start = self.value.copy()
        self._mean, self._square = np.zeros_like(self.value), np.zeros_like(self.value)

    def step(self, gradient: Floats, rate: float, count: int) -> None:
        gradient = gradient + self.precision * (self.value - self.start)
        square = np.square(gradient)
        self._mean += (1 - _MOMENTUM) * (gradient - self._mean)
        self._square += (1 - _MEMORY) * (
            (square.mean() if self.moves_as_one else square) - self._square
        )
        size = np.sqrt(self._square / (1 - _MEMORY**count)) + 1e-8
        self.value -= rate * self.rate * self._mean / (1 - _MOMENTUM**count) / size


class Descent:
    """The kernel's parameters as they are learned. All but `mixing` are logarithms."""

    def __init__(self, sample: Sample, curves: Curves, seed: int) -> None:
        self._sample, self._curves, self._places = sample, curves, curves.places(sample.X)
        targets = sample.targets
        self._signs = np.sign(targets).astype(np.float32)
        targets = targets - np.average(targets, axis=0, weights=sample.weights)
        self._targets = (targets / (targets.std() or 1.0)).astype(np.float32)
        self._weights = (sample.weights / sample.weights.mean()).astype(np.float32)
        self._random, self._count, self._loss = np.random.default_rng(seed), 0, 0.0
        self._n_steps = round(_STEPS * max(1, sample.n_units / _ROWS_FOR_STEPS) ** 0.4)
        self._share = 0.0
        n_inputs = sample.X.shape[1]
        is_narrow = n_inputs <= _MOST_INPUTS_MIXED
        self._terms = np.array([is_narrow, True, True])
        self._parameters = {
            "weights": _Parameter(np.zeros(n_inputs), _PRIORS["weights"]),
            "widths": _Parameter(np.zeros(3), _PRIORS["widths"]),
            "amplitudes": _Parameter(np.log([0.5, 0.5, 0.3, 0.1]), 0.01),  # the last is the noise
        }
        if is_narrow:
            mixing_rate = 0.2 * min(1, 10 / n_inputs) ** 0.5
            self._parameters |= {
                "block": _Parameter(np.zeros(n_inputs), _PRIORS["block"], 0.5),
                "round": _Parameter(np.zeros(n_inputs), _PRIORS["round"], 0.5),
                "slopes": _Parameter(np.zeros_like(curves.rises), _PRIORS["slopes"]),
                "mixing": _Parameter(
                    np.eye(n_inputs), _PRIORS["mixing"] * n_inputs, mixing_rate, True
                ),
            }
        self._units = self._units_for(np.ones(n_inputs))

    def _value(self, name: str) -> Floats:
        return self._parameters[name].value if name in self._parameters else np.zeros(())

    @property
    def rises(self) -> Floats:
        return self._curves.rises * np.exp(self._value("slopes"))

    @property
    def blend(self) -> Blend:
        weights, widths = self._value("weights"), self._value("widths")
        block_scales = self._units[0] * np.exp(weights + self._value("block") + widths[0])
        scales = self._units[1] * np.exp(weights + self._value("round") + widths[1])
        mixing = self._value("mixing").astype(np.float32) if "mixing" in self._parameters else None
        amplitudes = self._terms * np.exp(self._value("amplitudes")[:3])
        gamma = 2 * float(np.exp(2 * widths[2]))
        return Blend(
            block_scales.astype(np.float32), scales.astype(np.float32), mixing, gamma, amplitudes
        )

    @property
    def noise(self) -> float:
        """The ridge penalty for a row of mean weight."""
        return float(
            np.exp(self._value("amplitudes")[3]) + _LEAST_NOISE * self.blend.amplitudes.sum()
        )

    def bent(self, rows: Indices) -> Floats:
        return self._places[rows].bent(self.rises)

    def run(
        self, rows: Indices, until: float, deadline: Deadline, on_step: Callable[[float], None]
    ) -> None:
        """Learn from these rows, up to this share of the whole descent. Little time hurries it."""
        first, seconds, n_units = self._share, deadline.remaining, self._sample[rows].n_units
        if not self._count and not deadline.passed:
            self._start_from_gradients(rows)
        queue = rows[:0]
        while self._share < until and not deadline.passed:
            if (
                self._share > 0.2
                and self._count % _NEARBY_EVERY == 0
                and self._sample.groups is None
            ):
                batch = self._nearby(rows)
            else:
                queue = queue if len(queue) >= _BATCH_ROWS else self._shuffled(rows)
                batch, queue = queue[:_BATCH_ROWS], queue[_BATCH_ROWS:]
            self._step(batch, n_units, _RATE * min(1, 2 * (1 - self._share)))
            spent = 0.0 if seconds == np.inf else 1 - deadline.remaining / seconds
            self._share = max(self._share + 1 / self._n_steps, first + spent * (until - first))
            on_step(min(1.0, (self._share - first) / (until - first)))

    def _importances(self, rows: Indices) -> Floats:
        """Each input's variance times the mean square of the machine's derivative by it."""
        batch, blend = self._shuffled(rows)[: 2 * _BATCH_ROWS], self.blend
        bent = self.bent(batch)
        u, v = blend.views(bent)
        terms = Terms.between(blend, u, v, u, v)
        coef = self._inverse(terms, batch) @ self._targets[batch]
        if coef.shape[1] > 4:  # random sums of the machines have the same mean square
            coef = coef @ self._random.choice(np.array([-1, 1], np.float32), (coef.shape[1], 4))
        squares = np.zeros(bent.shape[1])
        for line in coef.T:
            by_u, by_v, _ = terms.gradients(u, v, line)
            by_scaled = by_v if blend.mixing is None else by_v @ blend.mixing.T
            squares += np.square(by_u * blend.block_scales + by_scaled * blend.scales).mean(axis=0)
        return squares * bent.var(axis=0)

    def _start_from_gradients(self, rows: Indices) -> None:
        found = self._importances(rows) / np.maximum(self.bent(rows[:2000]).var(axis=0), 1e-12)
        if found.any():
            weights = (found / found.mean() + 0.05) ** _START
            self._parameters["weights"] = _Parameter(np.log(weights), _PRIORS["weights"])
            self._units = self._units_for(weights)

    def _units_for(self, weights: Floats) -> tuple[float, float]:
        """The factors that put two typical rows ½ apart, in each distance."""
        bent = self._places[:1000].bent(self.rises) * weights
        gaps = bent - np.roll(bent, 1, axis=0)
        block, squared = np.abs(gaps).sum(axis=1).mean(), np.square(gaps).sum(axis=1).mean()
        return 0.5 / (block or 1.0), 0.5 / (squared or 1.0) ** 0.5

    def _shuffled(self, rows: Indices) -> Indices:
        """With one row of each group, or the kernel would learn to recognize the groups."""
        rows = self._random.permutation(rows)
        if (groups := self._sample.groups) is None:
            return rows
        return rows[np.sort(np.unique(groups[rows], return_index=True)[1])]

    def _nearby(self, rows: Indices) -> Indices:
        """The neighbors of a random row. They lie as densely as the final machine's rows will."""
        if len(rows) <= _BATCH_ROWS:
            return rows
        v = self.blend.views(self.bent(rows))[1]
        distances = squared_distances(v[[self._random.integers(len(rows))]], v)[0]
        return rows[distances.argpartition(_BATCH_ROWS)[:_BATCH_ROWS]]

    def _inverse(self, terms: Terms, batch: Indices) -> Floats:
        size, noise = terms.blend.amplitudes.sum(), np.exp(self._value("amplitudes")[3])
        floor = _LEAST_NOISE * size
        while True:
            matrix = terms.total()
            matrix += np.float32(size)  # for the intercept
            matrix.flat[:: len(batch) + 1] += noise / self._weights[batch] + floor
            factor, failed = lapack.spotrf(matrix.T, lower=True, overwrite_a=True)
            if not failed:
                break
            floor *= 10  # rounding in the distances of near copies made it indefinite
        lower = lapack.spotri(factor, lower=True, overwrite_c=True)[0]
        inverse: Floats = np.add(lower, lower.T, order="C")
        np.fill_diagonal(inverse, lower.diagonal())
        return inverse

    def _step(self, batch: Indices, n_units: int, rate: float) -> None:
        gradients = self.gradients(batch)
        self._count += 1
        for name, parameter in self._parameters.items():
            parameter.step(gradients[name] * (n_units / len(batch)), rate, self._count)

    def gradients(self, batch: Indices) -> dict[str, Floats]:
        """Of half the batch's leave-one-out loss, in units of a row's recent mean loss."""
        blend, places, rises = self.blend, self._places[batch], self.rises
        bent = places.bent(rises)
        u, v = blend.views(bent)
        terms = Terms.between(blend, u, v, u, v)
        by_entry = self._by_entry(self._inverse(terms, batch), batch)
        by_u, by_v, weighted = terms.gradients(u, v, by_entry)
        by_u, by_v = 2 * by_u, 2 * by_v  # each row is on both sides of the matrix
        by_scaled = by_v if blend.mixing is None else by_v @ blend.mixing.T
        scaled = bent * blend.scales
        block, round_ = (by_u * u).sum(axis=0), (by_scaled * scaled).sum(axis=0)
        noise = (
            np.exp(self._value("amplitudes")[3])
            * (by_entry.diagonal() / self._weights[batch]).sum()
        )
        gaussian_width = -2 * blend.gamma * np.vdot(weighted[2], terms.squares)
        gradients = {
            "weights": block + round_,
            "widths": np.array([block.sum(), round_.sum(), gaussian_width]),
            "amplitudes": np.array([*(term.sum() for term in weighted), noise]),
        }
        if blend.mixing is None:
            return gradients
        by_bent = by_u * blend.block_scales + by_scaled * blend.scales
        slopes = rises * places.rise_gradient(by_bent)
        return gradients | {
            "block": block,
            "round": round_,
            "mixing": scaled.T @ by_v,
            "slopes": slopes,
        }

    def _by_entry(self, inverse: Floats, batch: Indices) -> Floats:
        """The loss's derivative by each entry of the kernel matrix, made symmetric."""
        coef, diagonal = inverse @ self._targets[batch], inverse.diagonal()[:, None]
        residuals = coef / diagonal
        slacks = self._weights[batch, None] * residuals
        if self._sample.n_classes:  # a score beyond the margin costs nothing
            slacks *= residuals * self._signs[batch] > 0
        loss = float(np.vdot(slacks, residuals)) / len(batch) + 1e-9
        self._loss += (loss - self._loss) * (0.2 if self._loss else 1)
        pulls = slacks / diagonal / np.float32(self._loss)
        root = inverse * np.sqrt((pulls * residuals).sum(axis=1))[:, None]
        by_entry: Floats = root.T @ root
        pulled = inverse @ pulls / 2
        by_entry -= np.hstack([pulled, coef]) @ np.hstack([coef, pulled]).T
        return by_entry
