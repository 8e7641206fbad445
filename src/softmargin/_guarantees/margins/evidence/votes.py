"""Boosted models as weighted averages of ±1 classifiers."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from softmargin._guarantees.margins.evidence.forms import Vote, dense
from softmargin._runtime.arrays import Floats, Rows


def adaboost_vote(model: Any) -> Vote:
    """With several classes, each class's share of the vote against all the others'."""
    weights = model.estimator_weights_[: len(model.estimators_)]
    classes = model.classes_[1:] if len(model.classes_) == 2 else model.classes_

    def tally(X: Rows) -> Floats:
        won = np.zeros((X.shape[0], len(classes)))
        for weight, learner in zip(weights, model.estimators_, strict=True):
            won += weight * (learner.predict(X)[:, None] == classes)
        return (2 * won - weights.sum()) / np.abs(weights).sum()

    return Vote(tally, np.zeros(len(classes)), len(classes), _depth(model.estimators_[0]), 2)


def linear_program_vote(model: Any) -> Vote:
    """The intercept counts as one more voter, since a constant is a stump."""
    weights, count = model.estimator_weights_, len(model.estimator_weights_)
    by_pair = sp.csr_array(
        (weights, np.arange(count), np.r_[0, model.n_estimators_.cumsum()]),
        shape=(len(model.intercept_), count),
    )
    totals = abs(by_pair).sum(axis=1) + np.abs(model.intercept_)
    totals[totals == 0] = 1

    def tally(X: Rows) -> Floats:
        if not count:
            return np.zeros((X.shape[0], len(totals)))
        return (by_pair @ _outputs(model.hypotheses_, X).T).T / totals

    are_stumps = model.hypotheses_.keys() == {"features", "thresholds"}
    depth = 1 if are_stumps else _stored_depth(model.hypotheses_, _depth(model.estimator))
    return Vote(tally, model.intercept_ / totals, count + len(totals), depth)


def _depth(learner: Any) -> int | None:
    is_tree = type(learner) in (DecisionTreeClassifier, ExtraTreeClassifier)
    return learner.max_depth if is_tree else None


def _stored_depth(stored: dict[str, Any], declared: int | None) -> int | None:
    """None if the trees are deeper than `estimator` says: it may have been changed since."""
    if declared is None or "roots" not in stored:
        return None if stored.get("estimators") else declared
    nodes, children = stored["roots"], stored["children"]
    for _ in range(min(declared, len(children))):
        nodes = np.unique(children[nodes])
    return declared if (children[nodes, 0] == nodes).all() else None


def _outputs(stored: dict[str, Any], X: Rows) -> Floats:
    if "estimators" in stored:
        return np.column_stack([learner.predict(X) for learner in stored["estimators"]])
    used, places = np.unique(stored["features"], return_inverse=True)
    values, thresholds = dense(X[:, used]), stored["thresholds"]
    if "roots" not in stored:
        return np.where(values[:, places] > thresholds, 1.0, -1.0)
    values = values.astype(np.float32)  # as scikit-learn's trees compare them
    nodes, children = np.empty(0, np.intp), np.tile(stored["roots"], (len(values), 1))
    while not np.array_equal(nodes, children):  # a leaf is its own child
        nodes = children
        above = np.take_along_axis(values, places[nodes], axis=1) > thresholds[nodes]
        children = np.maximum(nodes, stored["children"][nodes, above.astype(np.intp)])
    return stored["leaves"][nodes]
