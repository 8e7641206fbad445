"""Rademacher complexities, E sup (1/m) Σ σᵢ f(xᵢ) over random signs σ, as plain numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from softmargin._runtime.arrays import Floats
from softmargin._runtime.public import public
from softmargin.bounds._numbers import count, finite, non_negative, positive, probability


def linear_rademacher(*, n_samples: int, radius: float, weight_norm: float = 1.0) -> float:
    """Theorem 1.4 of the notes: at most radius · weight_norm / √m, without an intercept.

    It bounds the mean over samples only if `radius` holds for the whole distribution.
    """
    reach = positive("radius", radius) * non_negative("weight_norm", weight_norm)
    return reach / math.sqrt(count("n_samples", n_samples))


def kernel_rademacher(*, n_samples: int, trace: float, weight_norm: float = 1.0) -> float:
    """Theorem 2.1 of the notes: at most weight_norm · √trace / m on this sample.

    `trace` is Σ k(xᵢ, xᵢ) for a positive semidefinite kernel, or Σ‖xᵢ‖².
    """
    root = math.sqrt(non_negative("trace", trace))
    return non_negative("weight_norm", weight_norm) * root / count("n_samples", n_samples)


def contracted_rademacher(*, rademacher: float, lipschitz: float) -> float:
    """Lemma 1.7 of the notes (Talagrand): at most λ times as much after a λ-Lipschitz map."""
    return non_negative("lipschitz", lipschitz) * non_negative("rademacher", rademacher)


@public
@dataclass(frozen=True)
class RademacherEstimate:
    """What `monte_carlo_rademacher` returns.

    Attributes
    ----------
    estimate : float
        The mean over the draws. It is as likely too low as too high.
    deviation : float
        The confidence term.
    """

    estimate: float
    deviation: float

    @property
    def upper_bound(self) -> float:
        """The number to use in a bound, whose delta then adds to the estimate's."""
        return max(0.0, self.estimate + self.deviation)


def monte_carlo_rademacher(
    *,
    n_samples: int,
    supremum: Callable[[Floats], float],
    output_range: float,
    delta: float,
    n_draws: int = 100,
    random_state: Any = 0,
) -> RademacherEstimate:
    """Estimate a class's empirical Rademacher complexity from random signs.

    One sign moves the mean of n draws by at most 2a/(mn), so by McDiarmid's inequality the truth
    exceeds it by more than a · √(2 ln(1/delta) / mn) with probability at most `delta`.

    Parameters
    ----------
    n_samples : int
    supremum : function
        Given m signs, returns the largest (1/m) Σ σᵢ f(xᵢ) in the class, or more. A local optimum,
        such as a trained network's, is too low and voids the result.
    output_range : float
        a, a bound on |f(xᵢ)| for every function in the class.
    delta : float
    n_draws : int, default=100
    random_state : int, Generator or None, default=0

    Examples
    --------
    >>> X = np.eye(4)  # linear functions of norm 1
    >>> monte_carlo_rademacher(
    ...     n_samples=4, supremum=lambda s: np.linalg.norm(s @ X) / 4, output_range=1, delta=0.05
    ... ).estimate
    0.5
    """
    m, n = count("n_samples", n_samples), count("n_draws", n_draws)
    a, delta = non_negative("output_range", output_range), probability("delta", delta)
    random = np.random.default_rng(random_state)
    draws = [finite("supremum", supremum(random.choice([-1.0, 1.0], m))) for _ in range(n)]
    if max(map(abs, draws)) > a * (1 + 1e-9):
        raise ValueError(f"supremum returned more than output_range={a:g} allows.")
    return RademacherEstimate(math.fsum(draws) / n, a * math.sqrt(-2 * math.log(delta) / (m * n)))
