"""An approximate inverse Hessian for each machine, and the choice of when to renew it.

Costs are estimated in nanoseconds of one core, not timed, so that a fit is reproducible.
"""

import numpy as np
from scipy.linalg import lapack

from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.errors import UnfittableError
from softmargin._solvers.streaming import curvature
from softmargin._solvers.streaming.objective import Objective, Point

_N_PROBES = 8
_HELD_BYTES = 1 << 28
_NEGLIGIBLE_COST = 1e7
_EPSILON32 = float(np.finfo(np.float32).eps)
# Rows sampled for each effective dimension. Conjugate gradients then gain its root at each step.
_OVERSAMPLING = 5, 64


class Preconditioner:
    """Cholesky factors of sampled Hessians, for one group of machines at a time."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self._width = objective, objective.features.width
        n_machines, self._is_shared = objective.loss.n_machines, objective.loss.is_quadratic
        self._size = self._width + objective.fit_intercept
        self._factors: dict[int, Floats] = {}
        self._probes: dict[int, tuple[Floats, float]] = {}  # and the load behind them
        self._noise = np.random.default_rng(objective.subsample.seed).normal(
            scale=_N_PROBES**-0.5, size=(self._size, _N_PROBES)
        )
        self._row_cost = self._width**2 / 30
        self._cost, self._wasted, self._effort = 0.0, 0.0, 1
        self.dimensions = np.full(n_machines, float(self._width))
        self.group_size = n_machines if self._is_shared else _HELD_BYTES // (12 * self._size**2)
        self.group_size = max(1, self.group_size)
        self.first_rows = int(np.clip(_NEGLIGIBLE_COST / self._row_cost, self._width, 20_000))
        self.patience, self.is_stale = 0, True

    @property
    def _load(self) -> float:
        """The share of the whole loss that the present stage bears."""
        return self._objective.subsample.share * self._objective.discount

    def _pass_cost(self, point: Point) -> float:
        features = self._objective.features
        per_value = features.cost + 0.5 + 0.2 * len(point.machines)
        algebra = (1 + len(point.machines)) * self._width**2 / 2
        return point.n_rows * features.row_values * per_value + algebra + 1e5

    def _owners(self, machines: Indices) -> list[int]:
        return [0] * len(machines) if self._is_shared else machines.tolist()

    def begin(self, point: Point) -> None:
        """Turn to another group or stage."""
        self._factors.clear()
        self.renew(point)

    def renew(self, point: Point) -> None:
        pass_cost = self._pass_cost(point)
        point = point.only([0]) if self._is_shared else point
        owners, recipe = self._owners(point.machines), self._recipe(point, pass_cost)
        for owner in owners:
            self._factors.pop(owner, None)
        hessians, counts = self._objective.on_active_rows(curvature.sampled_hessian, point, recipe)
        for owner, hessian, mass in zip(owners, hessians, point.mass, strict=True):
            self._objective.deadline.check()
            self._factors[owner] = factor = self._factor(hessian, mass)
            probes = np.zeros((self._width + 1, _N_PROBES))
            probes[: self._size] = lapack.dtrtrs(factor, self._noise)[0]
            self._probes[owner] = self._objective.coef(probes), self._load
            unused = np.square(probes[:-1]).sum() / np.square(self._noise).sum() * self._size
            dimension = max(self._size - unused, 0.02 * self._size)
            self.dimensions[slice(None) if self._is_shared else owner] = dimension
        self._cost = (counts.sum() + len(owners) * self._width / 3) * self._row_cost + pass_cost
        self.patience = self._effort * int(10 + self._cost / pass_cost)
        self._wasted, self.is_stale = 0.0, False
        if (rough := self._objective.rough) is not None:
            self._objective.allows_rough = self._noise_share(point, rough.rounding) < 0.01

    def _noise_share(self, point: Point, rounding: float) -> float:
        """The curvature that such relative errors in the features would add, over the Hessian's."""
        reach = [
            np.square(self._probes[each][0][:-1]).sum() for each in self._owners(point.machines)
        ]
        return float((point.mass * reach).max() * (rounding * self._objective.radius**2) ** 2)

    def _recipe(self, point: Point, pass_cost: float) -> curvature.Recipe:
        objective, owners = self._objective, self._owners(point.machines)
        whitening, whole_cost = objective.whitening, point.n_active.sum() * self._row_cost
        if whole_cost <= _NEGLIGIBLE_COST:
            return curvature.Recipe(objective.features, None, whitening, np.float64)
        probes = None
        if all(owner in self._probes for owner in owners):
            affordable = 3 * pass_cost / (self.dimensions[owners].sum() * self._row_cost)
            rate = self._effort * np.clip(affordable, *_OVERSAMPLING) / self._load
            earlier = [self._probes[owner] for owner in owners]
            probes = np.stack([each * np.sqrt(rate * load) for each, load in earlier], axis=1)
        if self._effort > 1:
            return curvature.Recipe(objective.features, probes, whitening, np.float64)
        # float32 serves where its rounding stays below the penalty's own curvature, which is 1.
        rounding = _EPSILON32 * point.mass.max() * objective.radius**2
        if rounding > 1 or not 1e-6 < objective.radius < 1e6 or not point.mass.min() > 1e-12:
            return curvature.Recipe(objective.features, probes, whitening, np.float64)
        is_mild = rounding * _EPSILON32 * (objective.radius * np.linalg.norm(whitening)) ** 2 < 1
        if is_mild or (probes is not None and self._noise_share(point, _EPSILON32) < 1):
            whitening = whitening.astype(np.float32)
        return curvature.Recipe(objective.features, probes, whitening, np.float32)

    def _factor(self, hessian: Floats, mass: float) -> Floats:
        """The upper triangular U for which UᵀU is the Hessian with its penalty."""
        diagonal = hessian.diagonal().astype(np.float64)
        if not np.isfinite(diagonal).all():
            raise UnfittableError("The fit overflowed float64. Scale the features and the target.")
        diagonal[:-1] += 1
        diagonal[-1] = diagonal[-1] or mass or 1
        jitter = float(np.finfo(hessian.dtype).eps)
        while True:
            matrix = hessian[: self._size, : self._size].astype(np.float64).T
            np.fill_diagonal(matrix, diagonal[: self._size] * (1 + jitter))
            factor, failed = lapack.dpotrf(matrix, overwrite_a=True, clean=False)
            if not failed:
                return factor
            jitter *= 30

    def record(self, point: Point, n_products: int) -> None:
        """Renew once the products that a new estimate would have saved have cost as much as it."""
        self._wasted += max(0, n_products - 2) * self._pass_cost(point)
        self.is_stale = self._wasted >= self._cost or self._cost <= 2 * _NEGLIGIBLE_COST
        if self._is_shared:  # the Hessian is as it was, so only a better estimate can help
            self.is_stale = n_products >= self.patience
            self._effort *= 2 if self.is_stale else 1

    def solve(self, machines: Indices, vectors: Floats) -> Floats:
        out, size = np.zeros(vectors.shape), self._size
        for column, owner in enumerate(self._owners(machines)):
            half = lapack.dtrtrs(self._factors[owner], vectors[:size, column], trans=1)[0]
            out[:size, column] = lapack.dtrtrs(self._factors[owner], half)[0]
        return out
