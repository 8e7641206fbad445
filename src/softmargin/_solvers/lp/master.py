"""LPBoost's dual over the hypotheses found so far, kept in HiGHS from round to round."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np

from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.deadline import Deadline

_PATIENCE = 3  # solves for which a hypothesis may go unused before it leaves the program
_OPTIONS = {
    "output_flag": False,
    "threads": 1,
    "solver": "simplex",
    "presolve": "off",
    "simplex_scale_strategy": 0,  # every entry is of order 1 already
    "small_matrix_value": 1e-12,
}


@dataclass(frozen=True)
class Column:
    """A hypothesis, in whatever form its class describes it, and its outputs on the rows."""

    hypothesis: Any
    outputs: Floats


@dataclass(frozen=True)
class Vote:
    """The function intercept + Σ coef[j]·columns[j], with |intercept| + Σ|coef| ≤ 1."""

    columns: list[Column]
    coef: Floats
    intercept: float

    def scores(self, n_rows: int) -> Floats:
        scores = np.full(n_rows, self.intercept)
        for column, coef in zip(self.columns, self.coef, strict=True):
            scores += coef * column.outputs
        return scores


@dataclass(eq=False)
class _Constraint:
    """orientation·column has an edge of at most β. Its row is written relative to `parent`'s."""

    column: Column
    orientation: int
    bits: Any  # where orientation·outputs is +1, packed; None unless every output is ±1
    parent: "_Constraint | None"
    idle: int = 0


class Master:
    """Minimise β subject to Σ uᵢyᵢh(xᵢ) + t = β and t ≥ 0 for each h, Σu = 1 and 0 ≤ u ≤ caps.

    In this form a basis has one row a hypothesis, not one a sample, and neither a new hypothesis
    nor a new cap spoils its dual feasibility, so the dual simplex method goes on from where it was.
    The variables are u, β and each t, times m to be of order 1, as HiGHS's tolerances expect.
    A row is stored less a multiple of the most similar earlier row, which makes stumps and trees
    sparse. The first two hypotheses are the constants +1 and -1.
    """

    def __init__(self, signs: Floats, deadline: Deadline) -> None:
        self._signs = signs
        self._deadline = deadline
        self._constraints: list[_Constraint] = []
        self._abandoned = False
        # HiGHS runs on a thread of its own, which leaves this one free to receive Ctrl-C.
        self._runner = ThreadPoolExecutor(1, thread_name_prefix="softmargin")
        self._highs = highspy.Highs()
        for option, value in _OPTIONS.items():
            self._highs.setOptionValue(option, value)
        self._highs.cbSimplexInterrupt.subscribe(self._interrupt_if_due)

        m = len(signs)
        self._beta, self._first_slack = m, m + 1
        self._highs.addVars(m + 1, np.zeros(m + 1), np.full(m + 1, np.inf))
        self._highs.changeColCost(self._beta, 1.0)
        self._add_equation(np.arange(m), np.ones(m), total=m)
        for orientation in (1, -1):
            self.add(Column(None, np.ones(m, np.int8)), orientation)

    def close(self) -> None:
        self._abandoned = True
        self._runner.shutdown()
        self._highs.cbSimplexInterrupt.clear()

    def _interrupt_if_due(self, event: Any) -> None:
        if self._abandoned or self._deadline.passed:
            event.interrupt()

    def _add_equation(self, variables: Indices, values: Floats, total: float = 0) -> None:
        self._highs.addRow(total, total, len(variables), variables.astype(np.int32), values)

    def set_caps(self, caps: Floats) -> None:
        m = len(caps)
        self._highs.changeColsBounds(m, np.arange(m, dtype=np.int32), np.zeros(m), m * caps)

    def add(self, column: Column, orientation: int) -> None:
        """Limit the edge of the hypothesis (orientation 1) or of its negation (-1)."""
        outputs = orientation * column.outputs.astype(np.float64)
        bits = np.packbits(outputs > 0) if (np.abs(outputs) == 1).all() else None
        slacks, parent, multiple = {len(self._constraints): 1.0}, None, 0.0
        if self._constraints:
            place, multiple = self._most_similar(outputs, bits)
            parent, slacks[place] = self._constraints[place], -multiple
            outputs -= multiple * parent.orientation * parent.column.outputs
        samples = np.flatnonzero(outputs)
        self._highs.addVar(0, np.inf)
        self._add_equation(
            np.r_[samples, self._beta, self._first_slack + np.array([*slacks])],
            np.r_[(self._signs * outputs)[samples], multiple - 1, [*slacks.values()]],
        )
        self._constraints.append(_Constraint(column, orientation, bits, parent))

    def _most_similar(self, outputs: Floats, bits: Any) -> tuple[int, float]:
        """The place of an earlier hypothesis, and the multiple of it that is nearest to these."""
        if bits is None:
            return 0, float(np.median(outputs))
        places = [j for j, other in enumerate(self._constraints) if other.bits is not None]
        others = np.array([self._constraints[j].bits for j in places])
        agreement = len(outputs) - 2 * np.bitwise_count(others ^ bits).sum(axis=1, dtype=np.int64)
        best = np.abs(agreement).argmax()
        return places[best], 1.0 if agreement[best] > 0 else -1.0

    def solve(self) -> tuple[Floats, Vote] | None:
        """The optimal u and vote; None if time ran out or rounding error defeated HiGHS."""
        if not self._run(tolerance=1e-9):
            if self._deadline.passed:
                return None
            self._highs.clearSolver()  # an ill-conditioned basis: once more, from scratch
            if not self._run(tolerance=1e-7):
                return None
        solution, m = self._highs.getSolution(), len(self._signs)
        values = np.array(solution.col_value) / m
        for constraint, slack in zip(self._constraints, values[self._first_slack :], strict=True):
            constraint.idle = constraint.idle + 1 if slack > 1e-9 else 0
        shares = np.array(solution.col_dual)[self._first_slack :]
        shares[shares < 1e-12] = 0
        coef = shares / max(shares.sum(), 1.0) * [each.orientation for each in self._constraints]
        used = 2 + np.flatnonzero(coef[2:])
        columns = [self._constraints[j].column for j in used]
        return values[:m], Vote(columns, coef[used], float(coef[:2].sum()))

    def _run(self, tolerance: float) -> bool:
        # The limit is far above what a solve needs. It ends cycling among nearly equal rows.
        limit = 1000 + 10 * len(self._signs) + 100 * len(self._constraints)
        self._highs.setOptionValue("simplex_iteration_limit", limit)
        for side in ("primal", "dual"):
            self._highs.setOptionValue(f"{side}_feasibility_tolerance", tolerance)
        self._runner.submit(self._highs.run).result()
        return bool(self._highs.getModelStatus() == highspy.HighsModelStatus.kOptimal)

    def drop_idle(self) -> None:
        """Forget hypotheses that have long been slack. The search finds them again if need be."""
        needed = set(self._constraints[:2])
        for constraint in reversed(self._constraints[2:]):
            if constraint.idle < _PATIENCE or constraint in needed:
                needed |= {constraint, constraint.parent or constraint}
        idle = np.flatnonzero([each not in needed for each in self._constraints]).astype(np.int32)
        if len(idle):
            self._highs.deleteRows(len(idle), 1 + idle)
            self._highs.deleteCols(len(idle), self._first_slack + idle)
            self._constraints = [each for each in self._constraints if each in needed]
