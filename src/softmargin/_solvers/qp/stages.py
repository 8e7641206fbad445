"""A cold start on growing samples of the rows.

A rough solution on a sample shows which further rows lie far from the margin, on its good side.
They are set aside unseen by the many early rounds, which would each have updated them.
"""

import math

import numpy as np

from softmargin._gram.shifted import ShiftedGram
from softmargin._solvers.qp.descent import Descent, Options, Outcome
from softmargin._solvers.qp.iterate import Iterate
from softmargin._solvers.qp.program import scattered

_GROWTH, _SMALLEST_SAMPLE = 3, 1000
# Both are shares of the targets' range.
_STAGE_TOL, _BAND = 0.4, 0.1


def begin(iterate: Iterate, hessian: ShiftedGram, options: Options) -> None:
    """Make every variable active, by way of samples if the search starts at zero."""
    program, gram = iterate.program, hessian.gram
    n_rows, scale = len(gram.diagonal), float(np.ptp(program.targets))
    n_stages = int(math.log(n_rows / _SMALLEST_SAMPLE, _GROWTH))
    # A cached operator computes each row once in any case.
    if n_stages > 0 and options.shrinking and scale and not gram.is_cached and iterate.is_cold:
        draw = scattered(n_rows) if program.rows is None else scattered(n_rows)[program.rows]
        for stage in range(n_stages, -1, -1):
            levels = program.summary(iterate.beta, iterate.known_residual())[0]
            iterate.admit(hessian, draw < _GROWTH**-stage)
            if iterate.beta.any():
                active = iterate.active
                slope = iterate.residual[active] - levels[program.group_of[active]]
                may_rise = (iterate.beta < program.upper)[active] & (slope > -_BAND * scale)
                may_fall = (iterate.beta > program.lower)[active] & (slope < _BAND * scale)
                iterate.set_aside(may_rise | may_fall)
            tol = max(options.tol, _STAGE_TOL * scale)
            if Descent(iterate, hessian, options).by_smo(tol) is not Outcome.REACHED:
                break
    iterate.catch_up(hessian)
