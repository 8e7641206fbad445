"""What our estimators tell the rest of the package."""

from dataclasses import dataclass
from typing import Any

from softmargin._predictors.predictor import Predictor


@dataclass(frozen=True)
class FitFacts:
    """What a model's training aims at and learns, which its predictor does not show.

    An estimator that is not fitted gives those that its parameters settle.
    """

    has_intercept: bool = True
    margin: float | None = None  # that a classifier's training aims at
    learns_kernel: bool = False  # its parameters are fitted to the rows
    slack_cost: float | None = None  # C, if it minimizes ½‖w‖² + C Σ ξᵢ with a kernel
    limits_coef_sum: bool = False  # it limits the 1-norm of a kernel expansion, and not ‖w‖
    ignores_class_weight: bool = False  # though it takes the argument
    max_depth: int | None = None  # of a vote's hypotheses, if they are trees of limited depth
    routes_missing: bool = False  # a tree's split may send a missing value either way
    svm_type: str | None = None  # LIBSVM's name for the problem
    libsvm_file: dict[str, Any] | None = None  # what only the file that it was read from holds


class Fitted:
    """The base of our estimators."""

    def to_predictor(self) -> Predictor:
        """The function that the fitted attributes now describe."""
        raise NotImplementedError

    def fit_facts(self) -> FitFacts:
        """What the training aims at and learns, besides that function."""
        return FitFacts()


class FittedSearch:
    """The base of our tuners: each lists its candidates before it scores any."""

    best_estimator_: Any
