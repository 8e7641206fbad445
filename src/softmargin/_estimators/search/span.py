"""Leave-one-out scores of a support vector classifier, estimated from one fit.

After Vapnik and Chapelle, "Bounds on Error Expectation for Support Vector Machines". The estimate
is exact when leaving a row out changes no other row's status as free, bounded or unused.
"""

import numpy as np
import scipy.linalg

from softmargin import kernels
from softmargin._gram.evaluate import Centers
from softmargin._problems.machines import Machine
from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.memory import require_memory
from softmargin._runtime.threads import Workers

_RIDGE = 1e-10  # repeated rows make the matrix singular
_CHUNK = 1024


def left_out_changes(machine: Machine, kernel: kernels.Kernel, X: Rows) -> Floats:
    """How far each row's score falls without it: its coefficient times its squared span.

    The span is the row's distance, in feature space, from the affine hull of the other free
    support vectors.
    """
    program, beta = machine.program, machine.coef
    is_free = (beta > program.lower) & (beta < program.upper)
    free, bounded = np.flatnonzero(is_free), np.flatnonzero((beta != 0) & ~is_free)
    if len(free) < 2:
        return beta * kernel.diagonal(X)
    what = f"The span criterion on {len(free):,} free support vectors"
    require_memory(16 * len(free) ** 2, what, 'Use criterion="cv".')
    centers = Centers(kernel, X[free])
    matrix = centers.matrix(X[free], Workers())
    # A constant added to the kernel moves no distance, and makes the matrix definite.
    constant = float(matrix.diagonal().mean()) or 1.0
    matrix += constant
    matrix.flat[:: len(free) + 1] += program.shift[free] + _RIDGE * constant
    factor = scipy.linalg.cholesky(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    inverse, _ = scipy.linalg.lapack.dtrtri(factor, lower=True, overwrite_c=True)
    ones = inverse.sum(axis=1)
    squared_span = np.zeros(len(beta))
    bordered_diagonal = np.einsum("ij,ij->j", inverse, inverse) - (ones @ inverse) ** 2 / (
        ones @ ones
    )
    squared_span[free] = 1 / bordered_diagonal - program.shift[free]
    for start in range(0, len(bounded), _CHUNK):
        rows = bounded[start : start + _CHUNK]
        solved = (centers.matrix(X[rows], Workers()) + constant) @ inverse.T
        from_linear_hull = kernel.diagonal(X[rows]) + constant - np.square(solved).sum(axis=1)
        squared_span[rows] = from_linear_hull + (1 - solved @ ones) ** 2 / (ones @ ones)
    return beta * squared_span
