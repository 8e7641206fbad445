"""The block solver's strategy: float32 while that is safe, SMO while it makes headway."""

import numpy as np

from softmargin._gram.operator import Gram, LinearGram
from softmargin._gram.shifted import ShiftedGram
from softmargin._runtime.arrays import Floats, summed_by
from softmargin._runtime.deadline import OutOfTime
from softmargin._solvers.qp.descent import Descent, Options, Outcome
from softmargin._solvers.qp.interior_point import interior_point
from softmargin._solvers.qp.iterate import Iterate
from softmargin._solvers.qp.precision import (
    MAX_AUDIT,
    MAX_SHIFT,
    ROUGH_SHARE,
    SAFETY,
    choose_audit,
    is_doubtful,
)
from softmargin._solvers.qp.program import QuadraticProgram, Solution
from softmargin._solvers.qp.selection import violations
from softmargin._solvers.qp.stages import begin
from softmargin._solvers.status import Status

__all__ = ["Options", "solve"]

_PATIENCE, _PATIENCE_A_VARIABLE = 1e11, 1e7  # nanoseconds
_TALL = 2000  # variables


def solve(
    program: QuadraticProgram, gram: Gram, options: Options, start: Solution | None = None
) -> Solution:
    """`Solver.solve` for a program of one problem, of any size."""
    iterate = Iterate(program, program.feasible_point(None if start is None else start.beta))
    if start is not None and not start.weights and not np.isnan(start.residual).any():
        iterate.resume(start.beta, start.scores)
    exact = ShiftedGram(gram, program.rows, program.shift)
    try:
        status = None
        if gram.rough is not None and program.shift.max() < MAX_SHIFT:
            rough = ShiftedGram(gram.rough, program.rows, program.shift)
            status = _in_float32(iterate, rough, exact, options)
            del rough
            if status is None:
                gram.drop_rough()
        if status is None:
            status = _in_float64(iterate, exact, options, is_warm=start is not None)
        is_lost = status is Status.STALLED and isinstance(gram, LinearGram) and gram.has_all_columns
        if is_lost and (solution := _through_weights(iterate, gram, options)):
            return solution
        if status is not Status.UNBOUNDED:
            iterate.catch_up(exact)
    except OutOfTime:
        status = Status.MAX_TIME
    return _ended(iterate, status, {})


def _ended(iterate: Iterate, status: Status, weights: dict[int, Floats]) -> Solution:
    ending = np.array([status]), np.array([iterate.n_steps])
    return Solution(iterate.program, iterate.beta, iterate.known_residual(), *ending, weights)


def _in_float32(
    iterate: Iterate, rough: ShiftedGram, exact: ShiftedGram, options: Options
) -> Status | None:
    """None leaves the rest of the work to float64."""
    begin(iterate, rough, options)
    descent = Descent(iterate, rough, options)
    outcome = descent.by_smo(ROUGH_SHARE * options.tol)
    if outcome is Outcome.OUT_OF_STEPS:
        iterate.catch_up(rough)
        return Status.MAX_ITER
    if outcome is Outcome.REACHED:
        error = SAFETY * _audit(iterate, exact)
        if descent.violation + 2 * error <= options.tol:
            return Status.CONVERGED
        if _polish(iterate, rough, exact, options, error):
            return Status.CONVERGED
    ran_away = outcome is Outcome.RUNAWAY
    iterate.jump(iterate.program.feasible_point() if ran_away else iterate.beta)
    return None


def _audit(iterate: Iterate, exact: ShiftedGram) -> float:
    """The largest error in a sample of residuals: some spread evenly, some likely to be worst."""
    chosen, rows = np.empty(MAX_AUDIT, np.int64), iterate.program.rows
    lengths = exact.gram.lengths if rows is None else exact.gram.lengths[rows]
    sample = np.unique(chosen[: choose_audit(iterate.beta, lengths, chosen)])
    return float(np.abs(iterate.fresh_residual(exact, sample) - iterate.residual[sample]).max())


def _polish(
    iterate: Iterate, rough: ShiftedGram, exact: ShiftedGram, options: Options, error: float
) -> bool:
    """Finish in float64 on the variables so near their level that `error` could matter."""
    is_exact = np.zeros(len(iterate.beta), bool)
    while True:
        found = violations(iterate)
        violation = np.maximum(found.rising, found.falling)
        new = np.flatnonzero(is_doubtful(violation, iterate.beta, error, options.tol) & ~is_exact)
        if len(new) == 0:
            return found.worst <= options.tol
        iterate.residual[new] = iterate.fresh_residual(exact, new)
        is_exact[new] = True
        iterate.set_aside(is_exact)
        if _descend(iterate, exact, options) is not Status.CONVERGED:
            return False
        iterate.catch_up(rough)


def _in_float64(iterate: Iterate, exact: ShiftedGram, options: Options, is_warm: bool) -> Status:
    gram = exact.gram
    if isinstance(gram, LinearGram) and not is_warm and _is_tall(gram, options):
        _jump_near_optimum(iterate, gram)
    begin(iterate, exact, options)
    for _ in range(4):
        status = _descend(iterate, exact, options, whole=True)
        if status is not Status.CONVERGED or iterate.noise(exact) < options.tol / 1000:
            return status
        # Rounding gathers as residuals are updated, so near its limit the answer is checked anew.
        iterate.residual = iterate.fresh_residual(exact, iterate.active)
        if violations(iterate).worst <= options.tol:
            return status
    return Status.STALLED


def _curves_down(iterate: Iterate, exact: ShiftedGram) -> bool:
    """Whether an indefinite kernel lets the objective fall for ever along β."""
    support = np.flatnonzero(iterate.beta)
    if not (iterate.program.has_open_limits and len(support)):
        return False
    direction = iterate.beta[support] / np.abs(iterate.beta).max()
    rounding = 1e-12 * len(support) * np.abs(exact.kernel_diagonal).max()
    return not direction @ exact.product(support, support, direction) >= -rounding


def _is_hopeless(iterate: Iterate, exact: ShiftedGram, descent: Descent) -> bool:
    """A hard margin that is far from met, and already under 1e-4 of the rows' length."""
    targets = iterate.program.targets
    scale = np.abs(targets).max()
    is_thin = targets @ iterate.beta * np.abs(exact.kernel_diagonal).max() > 1e8 * scale**2
    return bool(iterate.program.may_be_unbounded and descent.violation > scale and is_thin)


def _is_tall(gram: LinearGram, options: Options) -> bool:
    n_rows, n_features = gram.features.shape
    return n_rows > max(_TALL, 10 * n_features) and options.max_iter >= n_rows


def _jump_near_optimum(iterate: Iterate, gram: Gram) -> bool:
    factor = gram.factor()
    if factor is None:
        return False
    found = interior_point(iterate.program, factor, gram.resources.deadline)
    if found is not None:
        iterate.jump(found[0])
    return found is not None


def _through_weights(iterate: Iterate, gram: Gram, options: Options) -> Solution | None:
    """For a column so large that rounding in β swamps Kβ, but not the interior point's own w."""
    program, X = iterate.program, gram.factor()
    if X is None or (found := interior_point(program, X, gram.resources.deadline)) is None:
        return None
    beta, w = found
    rows = np.arange(len(beta)) if program.rows is None else program.rows
    iterate.jump(beta)
    iterate.resume(beta, (X @ w)[rows])
    iterate.admit(ShiftedGram(gram, program.rows, program.shift), np.ones(len(beta), bool))
    # Besides the violations, the duality gap holds half the squared distance from w to Xᵀβ.
    distance = np.square(w - X.T @ summed_by(rows, beta, X.shape[0])).sum()
    is_near = distance <= options.tol * 1e-3 * (w @ w + abs(program.targets @ beta))
    status = (
        Status.CONVERGED if is_near and violations(iterate).worst <= options.tol else Status.STALLED
    )
    return _ended(iterate, status, {0: w})


def _descend(iterate: Iterate, exact: ShiftedGram, options: Options, whole: bool = False) -> Status:
    """SMO and the active-set method take turns, each turn longer, for as long as SMO crawls."""
    descent = Descent(iterate, exact, options)
    may_jump = whole and len(iterate.beta) > (500 if isinstance(exact.gram, LinearGram) else _TALL)
    earlier = np.inf
    while (outcome := descent.by_smo(options.tol)) is Outcome.CRAWLING:
        if may_jump:
            may_jump = False
            if _jump_near_optimum(iterate, exact.gram):
                iterate.catch_up(exact)
        outcome = descent.by_active_set(options.tol, max_work=max(2 * descent.work, 1e10))
        if outcome is not Outcome.CRAWLING:
            break
        is_long = descent.work > _PATIENCE + _PATIENCE_A_VARIABLE * len(iterate.beta)
        if (is_long and descent.violation > earlier / 2) or _is_hopeless(iterate, exact, descent):
            return Status.TOO_SLOW
        earlier = descent.violation
    if outcome is Outcome.OUT_OF_STEPS:
        return Status.MAX_ITER
    if outcome is Outcome.RUNAWAY:
        is_unbounded = iterate.program.may_be_unbounded or _curves_down(iterate, exact)
        return Status.UNBOUNDED if is_unbounded else Status.STALLED
    is_trusted = descent.violation <= options.tol and SAFETY * iterate.noise(exact) <= options.tol
    return Status.CONVERGED if is_trusted else Status.STALLED
