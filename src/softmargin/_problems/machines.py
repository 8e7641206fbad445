"""From a solved dual to a machine f(x) = Σ coef·k(row, x) + intercept."""

import math
from dataclasses import dataclass, replace

import numpy as np

from softmargin._gram.operator import Gram
from softmargin._problems import kernel_programs as programs
from softmargin._runtime.arrays import Floats, summed_by
from softmargin._runtime.errors import UnfittableError
from softmargin._solvers.qp import Options, QuadraticProgram, Solution, solve
from softmargin._solvers.status import Status

# A ν machine's margin below this share of the scores' natural size is zero to float64.
_NO_MARGIN = 1e-11


@dataclass(frozen=True)
class Machine:
    """Arrays have one entry a training row."""

    coef: Floats
    intercept: float
    values: Floats  # f at the rows
    slack: Floats
    weight_norm: float
    objective: float
    duality_gap: float
    solution: Solution
    has_margin: bool = True
    epsilon: float = 0.0
    weights: Floats | None = None  # w, where it cannot be recovered from `coef`


def _read(solution: Solution, n_rows: int, scale: float = 1.0) -> Machine:
    """The machine, divided by `scale`; its slacks are left to the caller."""
    rows = solution.program.rows
    coef, scores = solution.beta, solution.scores
    if rows is not None:
        coef, scores = summed_by(rows, coef, n_rows), np.empty(n_rows)
        scores[rows] = solution.scores
    intercept = float(solution.levels.mean())
    squared_norm = solution.squared_norm
    # Rounding can take a norm of 0 just below it; only an indefinite kernel takes it far.
    is_real = squared_norm >= -1e-6 * np.abs(coef).sum()
    return Machine(
        coef / scale,
        intercept / scale,
        (scores + intercept) / scale,
        np.zeros(n_rows),
        math.sqrt(max(squared_norm, 0)) / scale if is_real else math.nan,
        solution.objective / scale**2,
        solution.duality_gap / scale**2,
        solution,
        weights=None if solution.weights is None else solution.weights / scale,
    )


def _refuse_indefinite(solution: Solution) -> None:
    if solution.status is Status.UNBOUNDED and not solution.program.may_be_unbounded:
        raise UnfittableError(
            "The squared loss has no optimum here, because the kernel is not positive "
            "semidefinite. Lower C, or use the unsquared loss or another kernel."
        )


def untrained_classifier(signs: Floats, weights: Floats) -> Machine:
    """For a pair that there was no time to begin: it answers the larger class."""
    zeros, unknown = np.zeros(len(signs)), np.full(len(signs), np.nan)
    majority = 1.0 if weights @ signs > 0 else -1.0
    program = QuadraticProgram(signs, zeros, zeros, zeros)
    solution = Solution(program, zeros, unknown, Status.MAX_TIME, 0)
    return Machine(zeros, majority, unknown, unknown, 0.0, 0.0, math.nan, solution)


def train_classifier(
    gram: Gram,
    signs: Floats,
    costs: Floats,
    squared: bool,
    options: Options,
    start: Solution | None = None,
) -> Machine:
    solution = solve(programs.classification(signs, costs, squared), gram, options, start)
    _refuse_indefinite(solution)
    if solution.status is Status.UNBOUNDED:
        raise UnfittableError(
            "C=inf asks for a hard margin, but this kernel cannot separate the classes within "
            "float64's precision. Use a finite C, or look for equal rows with different labels."
        )
    machine = _read(solution, len(signs))
    margins = signs * machine.values
    machine = replace(machine, slack=np.maximum(0, 1 - margins))
    if (
        solution.status is Status.TOO_SLOW
        and np.isinf(costs).any()
        and margins[costs > 0].min() <= 0
    ):
        raise UnfittableError(
            "C=inf asks for a hard margin, but a long search could not separate the classes: "
            "if there is a margin, it is too thin to be of use. Use a finite C."
        )
    if np.isinf(costs).any() and (margin := margins[costs > 0].min()) > 0:
        # Stretched until its smallest margin is 1, the machine is feasible for the primal.
        primal = 0.5 * (machine.weight_norm / margin) ** 2
        machine = replace(machine, duality_gap=max(0.0, primal + machine.objective))
    return machine


def train_nu_classifier(
    gram: Gram,
    signs: Floats,
    weights: Floats,
    nu: float,
    options: Options,
    start: Solution | None = None,
) -> Machine:
    """Scaled to a margin of 1, with `tol` met at that scale."""
    program = programs.nu_classification(signs, weights, nu)
    solution = solve(program, gram, options, start)
    floor = _NO_MARGIN * np.abs(gram.diagonal).mean() * np.linalg.norm(solution.beta)
    tol, n_iter = options.tol, solution.n_iter
    while solution.status is Status.CONVERGED:
        margin = _half_spread(solution, -1)
        if tol <= options.tol * margin or margin + tol <= floor or margin < -2 * tol:
            break
        tol = max(options.tol * margin / 2, tol / 1000)
        finer = replace(options, tol=tol, max_iter=options.max_iter - n_iter)
        solution = solve(program, gram, finer, solution)
        n_iter += solution.n_iter
    solution = replace(solution, n_iter=n_iter)
    if (margin := _half_spread(solution, -1)) > floor:
        machine = _read(solution, len(signs), scale=margin)
    else:
        majority, zeros = (1.0 if weights @ signs > 0 else -1.0), np.zeros(len(signs))
        if solution.status is Status.STALLED:  # it was only chasing a margin that is not there
            solution = replace(solution, status=Status.CONVERGED)
        machine = Machine(zeros, majority, zeros + majority, zeros, 0.0, 0.0, 0.0, solution, False)
    return replace(machine, slack=np.maximum(0, 1 - signs * machine.values))


def _half_spread(solution: Solution, sign: int) -> float:
    """A ν form's two levels lie either side of the intercept, by its margin or its tube's width."""
    return sign * float(solution.levels[0] - solution.levels[1]) / 2


def _centered(y: Floats, options: Options) -> tuple[Floats, float, Options]:
    """An offset in the targets must cost no precision, nor tiny units all of the fit."""
    center, span = float(np.median(y)), float(np.ptp(y))
    return y - center, center, replace(options, tol=options.tol * min(1.0, span or 1.0))


def _read_tube(solution: Solution, y: Floats, center: float, epsilon: float) -> Machine:
    machine = _read(solution, len(y))
    return replace(
        machine,
        intercept=machine.intercept + center,
        values=machine.values + center,
        slack=np.maximum(0, np.abs(y - machine.values) - epsilon),
        epsilon=epsilon,
    )


def train_regressor(
    gram: Gram,
    y: Floats,
    costs: Floats,
    epsilon: float,
    squared: bool,
    options: Options,
    start: Solution | None = None,
) -> Machine:
    y, center, options = _centered(y, options)
    solution = solve(programs.regression(y, costs, epsilon, squared), gram, options, start)
    _refuse_indefinite(solution)
    if solution.status is Status.UNBOUNDED:
        raise UnfittableError(
            f"C=inf asks for every target to lie within epsilon={epsilon:g} of the fit, which this "
            "kernel cannot do within float64's precision. Use a finite C or a larger epsilon."
        )
    return _read_tube(solution, y, center, epsilon)


def train_nu_regressor(
    gram: Gram, y: Floats, costs: Floats, nu: float, options: Options, start: Solution | None = None
) -> Machine:
    y, center, options = _centered(y, options)
    solution = solve(programs.nu_regression(y, costs, nu), gram, options, start)
    return _read_tube(solution, y, center, max(0.0, _half_spread(solution, 1)))


def train_one_class(gram: Gram, weights: Floats, nu: float, options: Options) -> Machine:
    # Scores differ by about the coefficients' sum times the rows' variance in feature space,
    # and that may be below `tol`.
    sample = gram.block(np.arange(0, len(weights), len(weights) // 64 + 1))
    variance = max(sample.diagonal().mean() - sample.mean(), 1e-10 * np.abs(sample).max())
    options = replace(options, tol=options.tol * min(1.0, nu * weights.sum() * variance or 1.0))
    machine = _read(solve(programs.one_class(weights, nu), gram, options), len(weights))
    # Free support vectors lie on the boundary, where rounding would make outliers of half of them
    # and break ν's promise. The boundary moves out, by about `tol` at most, to take them in.
    inside = machine.values[machine.coef < weights]
    nudge = options.tol / 8 - np.nan_to_num(inside).min(initial=0.0)
    nudge = min(nudge, 1.125 * options.tol)
    values = machine.values + nudge
    machine = replace(machine, has_margin=not abs(machine.intercept) <= options.tol)
    return replace(
        machine, intercept=machine.intercept + nudge, values=values, slack=np.maximum(0, -values)
    )
