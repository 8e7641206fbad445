"""The subproblem of the L1 solver: minimize gradientᵀd + ½‖Md‖² + ‖start + d‖₁."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack, qr, qr_delete, qr_insert

from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._solvers.linear.design import Design
from softmargin._solvers.linear.records import ROUNDING
from softmargin._solvers.linear.row_loops import sweep_lasso


def violations(gradient: Floats, x: Floats) -> Floats:
    """How far each slope is from being balanced by ‖x‖₁."""
    return np.where(x == 0, np.abs(gradient) - 1, np.abs(gradient + np.sign(x)))


def by_coordinates(
    M: Rows, gradient: Floats, start: Floats, goal: float, max_passes: int, deadline: Deadline
) -> tuple[Floats, bool]:
    """Return start + d, and whether its conditions came to hold within `goal`."""
    columns = Design(M.T.tocsr() if sp.issparse(M) else M.T, 0.0, deadline)
    norms, _ = columns.squares(np.ones(len(start)))
    x, image, order = start.copy(), np.zeros(columns.n_columns), np.arange(len(start))
    random = np.random.default_rng(0)  # cyclic order is far slower on correlated columns
    for _ in range(max_passes):
        random.shuffle(order)
        worst = max(
            sweep_lasso(columns.storage, order[first:last], norms, gradient, x, image)
            for first, last in columns.spans(len(order))
        )
        # A step on one coordinate can undo the others, so a quiet pass alone proves nothing.
        if worst <= goal and violations(gradient + columns.dot(image), x).max() <= goal:
            return x, True
    return x, False


def by_active_set(
    M: Floats, gradient: Floats, start: Floats, goal: float, deadline: Deadline
) -> Floats:
    """Return d, for a square M of full rank, however badly conditioned.

    Each step solves for the non-zero coordinates at fixed signs. One that would change sign
    leaves, or else the worst violator enters (Osborne, Presnell and Turlach, 2000).
    """
    d, image, signs = np.zeros(len(start)), np.zeros(len(start)), np.sign(start)
    support = np.flatnonzero(start)
    Q, R = qr(M[:, support], check_finite=False)
    Q, R, refined = np.asfortranarray(Q), np.asfortranarray(R), False
    for _ in range(10 * len(start) + 20):
        deadline.check()
        if size := len(support):
            slopes = (gradient + M.T @ image + signs)[support]
            half = lapack.dtrtrs(R, -slopes, trans=1)[0][:size]
            step = lapack.dtrtrs(R, half)[0][:size]
            inward = step * signs[support] < 0
            room = np.where(inward, np.abs((start + d)[support] / step), np.inf)
            blocking = int(room.argmin())
            length = min(1.0, room[blocking])
            d[support] += length * step
            image += length * (Q[:, :size] @ half)
            if length < 1:
                leaving = support[blocking]
                d[leaving], signs[leaving] = -start[leaving], 0
                support = np.delete(support, blocking)
                Q, R = qr_delete(Q, R, blocking, which="col", overwrite_qr=True, check_finite=False)
                if length == 0 and blocking == size - 1:  # it entered on rounding error alone
                    break
                refined = False
                continue
            if not refined:  # a second solve removes the first one's error from the slopes
                refined = True
                continue
        slopes = np.where(signs == 0, gradient + M.T @ image, 0.0)
        entering = int(np.abs(slopes).argmax())
        if not abs(slopes[entering]) > 1 + max(goal, ROUNDING):
            break
        signs[entering], refined = -np.sign(slopes[entering]), False
        support = np.append(support, entering)
        Q, R = qr_insert(
            Q, R, M[:, entering].copy(), size, which="col", overwrite_qru=True, check_finite=False
        )
    return d
