"""Margins and norms, against each model's own scores and textbook formulas."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import ensemble, kernel_ridge, linear_model, neural_network, svm, tree
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics.pairwise import rbf_kernel

import softmargin as sm
from tests.naming import stable_name

REFERENCE = json.loads((Path(__file__).parents[1] / "bounds/reference_values.json").read_text())
X, LABELS = make_blobs(240, n_features=3, centers=4, cluster_std=2.5, random_state=0)
X /= 5
SIGNS, TARGETS = 2 * (LABELS % 2) - 1, np.sin(X[:, 0]) + X[:, 1] + 3
STUMPS = tree.DecisionTreeClassifier(max_depth=2)


def network(kind, activation):
    settings = {"solver": "lbfgs", "tol": 3e-3, "max_iter": 9000, "random_state": 0}
    return kind(hidden_layer_sizes=(5, 4), activation=activation, **settings)


CLASSIFIERS = [
    sm.SVC(),
    sm.SVC(kernel="linear", loss="squared_hinge"),
    sm.SVC(kernel=rbf_kernel),
    sm.NuSVC(kernel=sm.kernels.RBF() + sm.kernels.Linear()),
    sm.LinearSVC(),
    sm.LinearSVC(multi_class="crammer_singer"),
    sm.LPBoostClassifier(nu=0.6),
    sm.LPBoostClassifier(STUMPS, nu=0.6, tol=0.05, random_state=0),
    sm.LPBoostClassifier(kernel="rbf", nu=0.6),
    sm.MarginMLPClassifier(4),
    svm.SVC(kernel="poly", coef0=1),
    svm.SVC(kernel=rbf_kernel),
    svm.SVC(kernel="linear"),
    svm.LinearSVC(),
    linear_model.LogisticRegression(),
    linear_model.RidgeClassifier(),
    ensemble.AdaBoostClassifier(n_estimators=8),
    *(network(neural_network.MLPClassifier, name) for name in ("logistic", "identity", "relu")),
]
REGRESSORS = [
    sm.SVR(),
    sm.NuSVR(kernel="linear"),
    sm.LinearSVR(),
    sm.KernelRidge(fit_intercept=True),
    sm.KernelRidge(kernel="poly", degree=2.0),
    sm.KernelRidge(kernel="laplacian", fit_intercept=True),
    sm.GaussianProcessRegressor(optimizer=None),
    sm.MarginMLPRegressor(4, activation="tanh"),
    svm.SVR(),
    svm.LinearSVR(loss="squared_epsilon_insensitive"),
    kernel_ridge.KernelRidge(kernel="rbf"),
    kernel_ridge.KernelRidge(),
    linear_model.Ridge(),
    network(neural_network.MLPRegressor, "logistic"),
]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=stable_name)
def test_binary_margins_are_the_models_own_scores(model):
    model = clone(model).fit(X, SIGNS)
    found = sm.margins(model, X, SIGNS).functional
    if hasattr(model, "decision_function"):
        scores = model.decision_function(X)
    else:
        scores = np.diff(model.predict_log_proba(X))[:, 0]
    if hasattr(model, "estimator_weights_"):  # a vote is rescaled
        scores *= np.abs(found).max() / np.abs(scores).max()
    moderate = np.abs(scores) < 10
    np.testing.assert_allclose(found[moderate], (SIGNS * scores)[moderate], atol=1e-8)
    assert sm.margin_bounds(model, X, SIGNS).to_json()


@pytest.mark.parametrize("model", CLASSIFIERS, ids=stable_name)
def test_a_positive_margin_means_the_right_class(model):
    y = np.array(["d", "b", "a", "c"])[LABELS]
    model = clone(model).fit(X, y)
    positive = sm.margins(model, X, y).functional > 1e-12
    assert positive.mean() > 0.25
    assert (model.predict(X) == y)[positive].all()
    assert sm.margin_bounds(model, X, y).to_json()


@pytest.mark.parametrize("model", REGRESSORS, ids=stable_name)
def test_regression_margins_are_the_room_left_in_the_tolerance(model):
    model = clone(model).fit(X, TARGETS)
    found = sm.margins(model, X, TARGETS, tolerance=0.5).functional
    np.testing.assert_allclose(found, 0.5 - np.abs(model.predict(X) - TARGETS), atol=1e-9)
    assert sm.margin_bounds(model, X, TARGETS, tolerance=0.5).to_json()


@pytest.mark.parametrize("kind", [sm.SVC, svm.SVC])
@pytest.mark.parametrize("layout", ["dense", "sparse", "precomputed", "reordered"])
def test_pair_norms_match_machines_trained_alone(kind, layout):
    kernel, rows, y = "rbf", sp.csr_matrix(X) if layout == "sparse" else X, LABELS
    if layout == "precomputed":
        kernel, rows = layout, rbf_kernel(X, gamma=1)
    model = kind(kernel=kernel, gamma=1, tol=1e-8).fit(rows, y)
    if layout == "reordered":
        rows, y = rows[::-1], y[::-1]
    expected = []
    for pair in zip(*np.triu_indices(4, 1), strict=True):
        kept = np.isin(LABELS, pair)
        alone = svm.SVC(gamma=1, tol=1e-8).fit(X[kept], LABELS[kept])
        coef = alone.dual_coef_[0]
        expected.append(np.sqrt(coef @ rbf_kernel(alone.support_vectors_, gamma=1) @ coef))
    np.testing.assert_allclose(sm.margins(model, rows, y).weight_norm, expected, rtol=1e-5)


def test_slacks_obey_the_two_norm_machines_identities():
    model = sm.SVC(loss="squared_hinge", C=2, tol=1e-10).fit(X, SIGNS)
    found, alpha = sm.margins(model, X, SIGNS), np.abs(model.dual_coef_[0])
    norm = found.weight_norm[0]
    np.testing.assert_allclose(found.slacks()[model.support_], alpha / 4, atol=1e-7)
    assert alpha.sum() == pytest.approx(norm**2 + 4 * found.slack_norm() ** 2)
    assert found.slack_sum(1 / norm, geometric=True) == pytest.approx(found.slack_sum() / norm)
    assert np.mean(found.functional <= 0) <= found.loss() <= found.slack_sum() / len(X)


def test_reference_geometric_margins():
    for w, b, x, y, expected in REFERENCE["1.1"][1:]:
        model = svm.LinearSVC().fit(X[:, :2], SIGNS)
        model.coef_, model.intercept_ = np.array([w], dtype=float), np.array([b], dtype=float)
        found = sm.margins(model, [x], [y]).geometric
        assert found is None if expected is None else found[0] == pytest.approx(expected, rel=1e-9)


def test_reference_regression_slacks():
    model = linear_model.Ridge().fit([[0.0], [1.0]], [0.0, 0.0])
    for residuals, tolerance, margin, expected in REFERENCE["VIII-slack"][1:]:
        found = sm.margins(model, [[0.0]] * len(residuals), residuals, tolerance=tolerance)
        if expected is None:
            with pytest.raises(ValueError, match="leaves no tube"):
                found.slack_norm(margin)
        else:
            assert found.slack_norm(margin) == pytest.approx(expected, rel=1e-9)


def test_forms_no_square_matrix():
    rows, y = make_blobs(6000, centers=2, cluster_std=5, random_state=0)
    model = sm.SVC(C=0.01, gamma=1).fit(rows, y)
    sm.margin_bounds(model, rows[:100], y[:100])
    tracemalloc.start()
    sm.margin_bounds(model, rows[::-1], y[::-1])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.support_) > 5000
    assert peak < 6000**2 * 8 / 10


def test_refusals_name_their_cause():
    model, regressor = sm.SVC().fit(X, SIGNS), sm.SVR().fit(X, TARGETS)
    frame = pd.DataFrame(X, columns=list("abc"))
    altered = sm.LinearSVC().fit(X, SIGNS)
    altered.predict = lambda rows: np.ones(len(rows))
    gap = np.where(np.arange(len(X))[:, None] == 7, np.nan, X)
    square = sm.SVC(kernel="precomputed").fit(X @ X.T, SIGNS)
    for message, arguments, options in [
        ("needs a tolerance", (regressor, X, TARGETS), {}),
        ("tolerance must be more than 0", (regressor, X, TARGETS), {"tolerance": 0}),
        ("is a classifier", (model, X, SIGNS), {"tolerance": 1}),
        ("not fitted", (sm.SVC(), X, SIGNS), {}),
        ("not one of the model's classes", (model, X, LABELS), {}),
        ("inconsistent numbers", (model, X, SIGNS[1:]), {}),
        ("NaN", (model, gap, SIGNS), {}),
        ("features", (model, X[:, :2], SIGNS), {}),
        ("same order", (sm.SVC().fit(frame, SIGNS), frame[list("cba")], SIGNS), {}),
        ("do not follow", (altered, X, SIGNS), {}),
        ("square matrix", (square, X[::-1] @ X.T, SIGNS), {}),
        ("one target", (linear_model.Ridge().fit(X, X), X, TARGETS), {"tolerance": 1}),
        ("confidence", (model, X, SIGNS), {"confidence": 95}),
        ("n_candidates", (model, X, SIGNS), {"n_candidates": 0}),
    ]:
        with pytest.raises(ValueError, match=message):
            sm.margin_bounds(*arguments, **options)
    for other in STUMPS.fit(X, SIGNS), sm.OneClassSVM().fit(X), sm.SVC:
        with pytest.raises(TypeError, match=r"No margin theorem|Pass a fitted model"):
            sm.margin_bounds(other, X, SIGNS)
