"""Bounds on the true error, as functions of numbers.

Arguments are keyword-only. Each function takes `delta`, the probability that the sample is so
unlucky that the bound is false, and returns a `Bound`.
"""

from softmargin.bounds._binomial import binomial_holdout
from softmargin.bounds._bound import Bound

__all__ = ["Bound", "binomial_holdout"]
