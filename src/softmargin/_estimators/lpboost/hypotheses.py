"""The kinds of hypothesis that LPBoost combines: how each is found and stored.

A stored set of hypotheses is a dictionary of plain data, whose keys tell its kind.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
from sklearn.utils.validation import has_fit_parameter

from softmargin._predictors.hypotheses import with_short_indices
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.errors import UnfittableError
from softmargin._runtime.threads import Workers
from softmargin._solvers.lp.column_generation import Hypotheses
from softmargin._solvers.lp.kernel_columns import KernelColumns
from softmargin._solvers.lp.master import Column
from softmargin._solvers.lp.stumps import Stumps
from softmargin.kernels import Kernel

Stored = dict[str, Any]


@dataclass(frozen=True)
class Pair:
    """The rows of two classes, signed -1 for the first and +1 for the second."""

    rows: Indices
    signs: Floats
    weights: Floats
    seed: int


class Family(Protocol):
    """A set of hypotheses to choose from."""

    exact: bool  # whether its search finds the best one
    scale: float  # the solver's hypotheses are the stored ones divided by this

    def on(self, pair: Pair, workers: Workers, deadline: Deadline) -> Hypotheses: ...

    def store(self, chosen: list[tuple[Pair, Any]]) -> Stored: ...


class StumpFamily:
    exact, scale = True, 1.0

    def __init__(self, X: Rows) -> None:
        self._X = X

    def on(self, pair: Pair, workers: Workers, deadline: Deadline) -> Hypotheses:
        return Stumps(self._X[pair.rows], deadline)

    def store(self, chosen: list[tuple[Pair, Any]]) -> Stored:
        return {
            "features": np.array([stump[0] for _, stump in chosen], dtype=np.int64),
            "thresholds": np.array([stump[1] for _, stump in chosen], dtype=np.float64),
        }


class KernelFamily:
    exact = True

    def __init__(self, X: Rows, kernel: Kernel) -> None:
        self._X, self._kernel = X, kernel
        with np.errstate(over="ignore", invalid="ignore"):
            self.scale = float(np.abs(kernel.diagonal(X)).max()) or 1.0
        if not np.isfinite(self.scale):
            raise UnfittableError("The kernel gave NaN or infinity. Scale the features.")

    def on(self, pair: Pair, workers: Workers, deadline: Deadline) -> Hypotheses:
        return KernelColumns(self._kernel, self.scale, self._X[pair.rows], workers, deadline)

    def store(self, chosen: list[tuple[Pair, Any]]) -> Stored:
        rows = np.array([pair.rows[j] for pair, j in chosen], dtype=np.intp)
        return {"kernel": self._kernel, "centers": self._X[rows]}


class LearnerFamily:
    exact, scale = False, 1.0

    def __init__(self, X: Rows, estimator: Any) -> None:
        if not (is_classifier(estimator) and has_fit_parameter(estimator, "sample_weight")):
            raise ValueError(
                f"estimator must be a classifier whose fit takes sample_weight, not {estimator!r}."
            )
        self._X, self._estimator = with_short_indices(X), estimator

    def on(self, pair: Pair, workers: Workers, deadline: Deadline) -> Hypotheses:
        return _WeakLearner(self._estimator, self._X[pair.rows], pair)

    def store(self, chosen: list[tuple[Pair, Any]]) -> Stored:
        learners = [learner for _, learner in chosen]
        if learners and type(self._estimator) in (DecisionTreeClassifier, ExtraTreeClassifier):
            return _tree_arrays(learners)
        return {"estimators": learners}


class _WeakLearner:
    exact = False

    def __init__(self, estimator: Any, X: Rows, pair: Pair) -> None:
        self._estimator, self._X = estimator, X
        self._labels = pair.signs.astype(np.int8)
        self._total_weight = pair.weights.sum()
        self._seeds = np.random.default_rng(pair.seed)

    def search(self, signed_weights: Floats, count: int) -> list[Column]:
        if not (signed_weights.min() < 0 < signed_weights.max()):
            return []  # one class has all the weight, and nothing beats the constant
        learner = clone(self._estimator)
        unseeded = [
            name
            for name, value in learner.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        learner.set_params(**{name: int(self._seeds.integers(2**31)) for name in unseeded})
        # Weights keep their original total, so that the learner's own penalty keeps its meaning.
        weights = self._total_weight * np.abs(signed_weights)
        learner.fit(self._X, self._labels, sample_weight=weights)
        return [Column(learner, learner.predict(self._X).astype(np.int8))]


def _tree_arrays(learners: list[Any]) -> Stored:
    """The fields of `Trees`."""
    trees = [learner.tree_ for learner in learners]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum(sizes) - sizes
    children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in trees])
    is_leaf = children[:, :1] < 0
    children = np.where(
        is_leaf, np.arange(len(children))[:, None], children + np.repeat(roots, sizes)[:, None]
    )
    leaves = [each.classes_[each.tree_.value[:, 0].argmax(axis=1)] for each in learners]
    return {
        "roots": roots,
        "children": children,
        "features": np.maximum(0, np.concatenate([tree.feature for tree in trees])),
        "thresholds": np.concatenate([tree.threshold for tree in trees]),
        "leaves": np.concatenate(leaves),
    }
