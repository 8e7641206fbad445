"""How a solver ended."""

from collections.abc import Iterable
from enum import Enum


class Status(Enum):
    """Each value completes the sentence "The solver stopped ..." with the cause and the cure."""

    CONVERGED = "at the optimum."
    MAX_ITER = "at max_iter, short of the optimum. Raise max_iter or scale the features."
    MAX_TIME = "at max_time, short of the optimum. Raise max_time or scale the features."
    STALLED = (
        "short of the optimum, because rounding error in float64 is larger than tol. "
        "Scale the features, lower C or raise tol."
    )
    TOO_SLOW = (
        "short of the optimum, because progress had all but ceased. "
        "Scale the features, lower C or raise tol."
    )
    UNBOUNDED = "because the objective has no lower limit."


def first_failure(statuses: Iterable[Status]) -> Status:
    """The first that is not `CONVERGED`, if there is one."""
    converged = Status.CONVERGED
    return next((status for status in statuses if status is not converged), converged)
