"""Bounds that count dimensions and ignore margins."""

import math

from softmargin.bounds._bound import Bound, capped, summed, trivial
from softmargin.bounds._numbers import count, hoeffding, part_count, positive, probability, share
from softmargin.bounds._sources import notes, paper


def vc_zero_error(
    *, n_samples: int, vc_dimension: int, delta: float, prior: float = 1.0, n_errors: int = 0
) -> Bound:
    """Theorem III.2: (4/m) · (d ln(2em/d) + ln(1/prior) + ln(4/delta)).

    It needs d ≤ m and no training error. The class may be chosen from a list that was fixed
    beforehand, with `prior` weights that sum to at most 1. (Shawe-Taylor and Cristianini.)
    """
    m, d = count("n_samples", n_samples), count("vc_dimension", vc_dimension, least=0)
    surprise = -math.log(positive("prior", share("prior", prior)))
    surprise += math.log(4) - math.log(probability("delta", delta))
    source = paper("Theorem III.2")
    if part_count("n_errors", n_errors, "n_samples", m):
        return trivial(source, "It needs a model that makes no training error.", capacity=d)
    if d > m:
        return trivial(source, f"The VC dimension, {d:,}, exceeds the {m:,} rows.", capacity=d)
    complexity = 4 * d * math.log(2 * math.e * m / d) / m if d else 0.0
    deviation = 4 * surprise / m
    return capped(
        source, complexity + deviation, complexity=complexity, deviation=deviation, capacity=d
    )


def hyperplane_vc(*, n_samples: int, n_features: int, training_error: float, delta: float) -> Bound:
    """Corollary 1.2 of the notes: training_error + √(2d ln(em/d) / m) + √(ln(1/delta) / 2m).

    It holds for every hyperplane, with its intercept, in features that were fixed beforehand, and
    needs m ≥ d = n_features + 1. `training_error` is a rate.
    """
    m, d = count("n_samples", n_samples), count("n_features", n_features, least=0) + 1
    loss, delta = share("training_error", training_error), probability("delta", delta)
    source = notes("Corollary 1.2")
    if d > m:
        return trivial(source, f"The VC dimension, {d:,}, exceeds the {m:,} rows.", capacity=d)
    complexity = math.sqrt(2 * d * math.log(math.e * m / d) / m)
    return summed(
        source, loss=loss, complexity=complexity, deviation=hoeffding(m, 1, delta), capacity=d
    )
