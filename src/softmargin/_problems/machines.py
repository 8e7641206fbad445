"""From a solved dual to machines f(x) = Σ coef·k(row, x) + intercept."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from softmargin._problems import kernel_programs as programs
from softmargin._runtime.arrays import Floats, Indices, Mask, summed_by
from softmargin._runtime.errors import UnfittableError
from softmargin._solvers.qp import Options, QuadraticProgram, RowSets, Solution, Solver
from softmargin._solvers.status import Status

# A ν machine's margin below this share of the scores' natural size is zero to float64.
_NO_MARGIN = 1e-11


@dataclass(frozen=True)
class Machine:
    """One of some `Machines`, for the criteria that judge them one by one."""

    coef: Floats
    intercept: float
    values: Floats
    slack: Floats
    weight_norm: float
    epsilon: float
    program: QuadraticProgram


@dataclass(frozen=True)
class Machines:
    """One machine for each set of rows."""

    sets: RowSets
    solution: Solution
    # An entry for each row of each set:
    coef: Floats
    values: Floats  # f at the rows
    slack: Floats
    # An entry for each machine:
    intercept: Floats
    weight_norm: Floats
    objective: Floats
    duality_gap: Floats
    has_margin: Mask
    weights: dict[int, Floats] = field(default_factory=dict)  # w, where `coef` cannot give it
    epsilon: float = 0.0

    def __iter__(self) -> Iterator[tuple[Indices, Machine]]:
        """Each machine, with its rows."""
        for p in range(len(self.sets)):
            own, program = self.sets.part(p), self.solution.program.problem(p)
            function = self.coef[own], float(self.intercept[p]), self.values[own]
            sizes = self.slack[own], float(self.weight_norm[p]), self.epsilon
            yield self.sets.rows[own], Machine(*function, *sizes, program)


def _read(sets: RowSets, solution: Solution) -> Machines:
    """The slacks are left to the caller."""
    rows, coef, scores = solution.program.rows, solution.beta, solution.scores
    if rows is not None:
        coef, scores = summed_by(rows, coef, len(sets.rows)), np.empty(len(sets.rows))
        scores[rows] = solution.scores
    intercept = solution.levels.sum(axis=1) / solution.program.n_groups
    objective, squared_norm, gap = solution.totals
    # Rounding can take a norm of 0 just below it; only an indefinite kernel takes it far.
    norm = np.sqrt(np.maximum(squared_norm, 0))
    if (squared_norm < 0).any():
        norm[squared_norm < -1e-6 * sets.reduce(np.abs(coef))] = np.nan
    by_row = coef, scores + sets.spread(intercept), np.empty(0)
    by_machine = intercept, norm, objective, gap, np.ones(len(sets), bool)
    return Machines(sets, solution, *by_row, *by_machine, solution.weights)


def _refuse_unbounded(solution: Solution, complaint: str) -> None:
    if (solution.status == Status.UNBOUNDED).any():
        raise UnfittableError(
            complaint
            if solution.program.may_be_unbounded
            else "The squared loss has no optimum here, because the kernel is not positive "
            "semidefinite. Lower C, or use the unsquared loss or another kernel."
        )


def train_classifiers(
    solver: Solver,
    signs: Floats,
    costs: Floats,
    squared: bool,
    options: Options,
    start: Solution | None = None,
) -> Machines:
    sets = solver.sets
    solution = solver.solve(programs.classification(sets, signs, costs, squared), options, start)
    _refuse_unbounded(
        solution,
        "C=inf asks for a hard margin, but this kernel cannot separate the classes within "
        "float64's precision. Use a finite C, or look for equal rows with different labels.",
    )
    machines = _read(sets, solution)
    margins, gap = signs * machines.values, machines.duality_gap
    if costs.max() == np.inf:
        margin = sets.reduce(np.where(costs > 0, margins, np.inf), np.minimum)
        if ((solution.status == Status.TOO_SLOW) & (margin <= 0)).any():
            raise UnfittableError(
                "C=inf asks for a hard margin, but a long search could not separate the classes: "
                "if there is a margin, it is too thin to be of use. Use a finite C."
            )
        # Stretched until its smallest margin is 1, a machine is feasible for the primal.
        primal = 0.5 * (machines.weight_norm / np.where(margin > 0, margin, 1)) ** 2
        gap = np.where(margin > 0, np.maximum(0, primal + machines.objective), gap)
    return replace(machines, slack=np.maximum(0, 1 - margins), duality_gap=gap)


def train_nu_classifiers(
    solver: Solver,
    signs: Floats,
    weights: Floats,
    nu: float,
    options: Options,
    start: Solution | None = None,
) -> Machines:
    """Scaled to a margin of 1, with `tol` met at that scale."""
    sets = solver.sets
    solution = solver.solve(programs.nu_classification(sets, signs, weights, nu), options, start)
    typical = sets.reduce(np.abs(solver.diagonal)) / sets.sizes
    floor = _NO_MARGIN * typical * np.sqrt(sets.reduce(solution.beta**2))
    tols = np.full(len(sets), options.tol)
    while True:
        margin = -_half_spread(solution)
        is_done = (tols <= options.tol * margin) | (margin + tols <= floor) | (margin < -2 * tols)
        if not (goes_on := ~is_done & (solution.status == Status.CONVERGED)).any():
            break
        tols = np.where(goes_on, np.maximum(options.tol * margin / 2, tols / 1000), tols)
        solution = solver.refine(solution, options, tols * goes_on)
    has_margin = margin > floor
    # Where it stalled, it was only chasing a margin that is not there.
    solution.status[~has_margin & (solution.status == Status.STALLED)] = Status.CONVERGED
    found, factor = _read(sets, solution), has_margin / np.where(has_margin, margin, 1)
    majority = np.where(has_margin, 0.0, np.where(sets.reduce(weights * signs) > 0, 1.0, -1.0))

    def scaled(values: Floats, by: Floats) -> Floats:
        return np.where(by > 0, values, 0.0) * by

    values = scaled(found.values, sets.spread(factor)) + sets.spread(majority)
    return Machines(
        sets,
        solution,
        scaled(found.coef, sets.spread(factor)),
        values,
        np.maximum(0, 1 - signs * values),
        scaled(found.intercept, factor) + majority,
        scaled(found.weight_norm, factor),
        scaled(found.objective, factor**2),
        scaled(found.duality_gap, factor**2),
        has_margin,
        {p: w * factor[p] for p, w in found.weights.items()},
    )


def _half_spread(solution: Solution) -> Floats:
    """A ν form's two levels lie either side of the intercept, by its margin or its tube's width."""
    return (solution.levels[:, 0] - solution.levels[:, 1]) / 2


def _centered(y: Floats, options: Options) -> tuple[Floats, float, Options]:
    """An offset in the targets must cost no precision, nor tiny units all of the fit."""
    ordered = np.sort(y)
    center = float(ordered[len(y) // 2] / 2 + ordered[(len(y) - 1) // 2] / 2)
    span = float(ordered[-1] - ordered[0])
    return y - center, center, replace(options, tol=options.tol * min(1.0, span or 1.0))


def _read_tube(
    sets: RowSets, solution: Solution, y: Floats, center: float, epsilon: float
) -> Machines:
    machines = _read(sets, solution)
    return replace(
        machines,
        intercept=machines.intercept + center,
        values=machines.values + center,
        slack=np.maximum(0, np.abs(y - machines.values) - epsilon),
        epsilon=epsilon,
    )


def train_regressor(
    solver: Solver,
    y: Floats,
    costs: Floats,
    epsilon: float,
    squared: bool,
    options: Options,
    start: Solution | None = None,
) -> Machines:
    y, center, options = _centered(y, options)
    solution = solver.solve(programs.regression(y, costs, epsilon, squared), options, start)
    _refuse_unbounded(
        solution,
        f"C=inf asks for every target to lie within epsilon={epsilon:g} of the fit, which this "
        "kernel cannot do within float64's precision. Use a finite C or a larger epsilon.",
    )
    return _read_tube(solver.sets, solution, y, center, epsilon)


def train_nu_regressor(
    solver: Solver,
    y: Floats,
    costs: Floats,
    nu: float,
    options: Options,
    start: Solution | None = None,
) -> Machines:
    y, center, options = _centered(y, options)
    solution = solver.solve(programs.nu_regression(y, costs, nu), options, start)
    epsilon = max(0.0, float(_half_spread(solution)[0]))
    return _read_tube(solver.sets, solution, y, center, epsilon)


def train_one_class(solver: Solver, weights: Floats, nu: float, options: Options) -> Machines:
    # Scores differ by about the coefficients' sum times the rows' variance in feature space,
    # and that may be below `tol`.
    sample = solver.block(solver.sets.rows[:: len(weights) // 64 + 1])
    variance = max(sample.diagonal().mean() - sample.mean(), 1e-10 * np.abs(sample).max())
    options = replace(options, tol=options.tol * min(1.0, nu * weights.sum() * variance or 1.0))
    found = _read(solver.sets, solver.solve(programs.one_class(weights, nu), options))
    # Free support vectors lie on the boundary, where rounding would make outliers of half of them
    # and break ν's promise. The boundary moves out, by about `tol` at most, to take them in.
    inside = found.values[found.coef < weights]
    nudge = options.tol / 8 - np.nan_to_num(inside).min(initial=0.0)
    nudge = min(nudge, 1.125 * options.tol)
    return replace(
        found,
        intercept=found.intercept + nudge,
        values=found.values + nudge,
        slack=np.maximum(0, -found.values - nudge),
        has_margin=~(np.abs(found.intercept) <= options.tol),
    )
