"""The ±1 classifiers that a vote combines. `outputs(X)` has a column for each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Rows, dense


@dataclass(frozen=True)
class Stumps:
    """+1 where the feature is above the threshold."""

    features: Indices
    thresholds: Floats

    def outputs(self, X: Rows) -> Floats:
        return np.where(dense(X[:, self.features]) > self.thresholds, 1.0, -1.0)


@dataclass(frozen=True)
class Trees:
    """All trees' nodes, end to end. A child comes after its parent; a leaf is its own child."""

    roots: Indices
    children: Indices  # of shape (n_nodes, 2)
    features: Indices
    thresholds: Floats
    leaves: Floats

    def outputs(self, X: Rows) -> Floats:
        used, places = np.unique(self.features, return_inverse=True)
        values = dense(X[:, used]).astype(np.float32)  # as scikit-learn's trees compare them
        tables = places, self.thresholds, self.children.ravel()
        nodes = np.tile(self.roots, (X.shape[0], 1))
        while True:
            lower = descend(nodes, lambda at: np.take_along_axis(values, at, axis=1), *tables)
            if (lower <= nodes).all():
                return self.leaves[nodes]
            nodes = np.maximum(nodes, lower)  # so that a faulty file cannot loop for ever

    def are_within(self, depth: int) -> bool:
        nodes = self.roots
        for _ in range(min(depth, len(self.children))):
            nodes = np.unique(self.children[nodes])
        return bool((self.children[nodes, 0] == nodes).all())


def descend(
    nodes: Any, values_of: Callable[[Any], Any], features: Any, thresholds: Any, children: Any
) -> Any:
    """One step down each tree for each row, on arrays or on the tensors of an ONNX graph."""
    is_above = values_of(features.take(nodes, axis=0)) > thresholds.take(nodes, axis=0)
    return children.take(2 * nodes + is_above.astype(np.int64), axis=0)


@dataclass(frozen=True)
class Learners:
    """Any fitted classifiers. For each label in turn, each gives +1 where it predicts it."""

    estimators: list[Any]
    labels: Any = (1,)

    def outputs(self, X: Rows) -> Floats:
        X = with_short_indices(X)
        predicted = np.column_stack([each.predict(X) for each in self.estimators])
        return np.hstack([np.where(predicted == label, 1.0, -1.0) for label in self.labels])


def with_short_indices(X: Rows) -> Rows:
    """Most of scikit-learn refuses 64-bit sparse indices."""
    if isinstance(X, np.ndarray) or max(X.nnz, *X.shape) >= 2**31:
        return X
    return type(X)((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)


Hypotheses = Stumps | Trees | Learners
