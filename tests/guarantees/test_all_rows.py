"""Certificates for a model that gives up no rows for a hold-out."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, Normalizer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import softmargin as sm
from softmargin import bounds as b

M = 1000
RANDOM = np.random.default_rng(0)
Y = (RANDOM.random(M) < 0.4).astype(int)
X, FRESH = (np.c_[4 * y, y] + RANDOM.normal(size=(len(y), 2)) for y in (Y, np.tile(Y, 3)))
TARGETS = X[:, 0] / 4 + RANDOM.normal(0, 0.1, M)
SCALED = make_pipeline(StandardScaler(), sm.SVC())


def pilot_of(fit):
    return fit._history["pilot"]


def test_margin_learns_on_the_pilot_trains_on_all_and_counts_the_rest():
    fit = sm.fit_certified(SCALED, X, Y, method="margin")
    pilot, (scaler, machine) = pilot_of(fit), fit.model
    np.testing.assert_allclose(scaler.mean_, X[pilot].mean(axis=0))
    assert machine.gamma == pytest.approx(1 / (2 * scaler.transform(X[pilot]).var()))
    assert (pilot.sum(), machine.shape_fit_[0], fit.certificate.n_units) == (200, M, 800)
    alone = sm.margin_bounds(machine, scaler.transform(X[~pilot]), Y[~pilot])
    assert fit.certificate.upper_bound == pytest.approx(alone.best.upper_bound)
    assert fit.certificate.upper_bound < 0.35
    assert "800 training rows" in repr(fit.certificate)
    assert not hasattr(SCALED[0], "mean_")


@pytest.mark.parametrize("method", ["margin", "support"])
@pytest.mark.usefixtures("fixed_splits")
def test_counted_rows_cannot_move_the_function_class(method):
    estimator = make_pipeline(StandardScaler(), sm.SVC(class_weight="balanced"))
    fit = sm.fit_certified(estimator, X, Y, method=method)
    counted = ~pilot_of(fit)
    other = sm.fit_certified(
        estimator,
        np.where(counted[:, None], 3 * X + 1, X),
        np.where(counted, 1 - Y, Y),
        method=method,
    )
    np.testing.assert_array_equal(other.model[0].scale_, fit.model[0].scale_)
    assert other.model[1].get_params() == fit.model[1].get_params()
    assert isinstance(fit.model[1].class_weight, dict) == (method == "support")


@pytest.mark.parametrize("searched", [False, True])
def test_a_processs_kernel_comes_from_the_pilot_alone(searched):
    process, rows, y = sm.GaussianProcessRegressor(), X[:200], np.sin(X[:200, 0])
    y = y + TARGETS[:200]
    estimator = GridSearchCV(process, {"normalize_y": [True]}, cv=2) if searched else process
    fit = sm.fit_certified(estimator, rows, y, method="margin", tolerance=1)
    pilot = pilot_of(fit)
    alone = clone(process).set_params(normalize_y=fit.model.normalize_y).fit(rows[pilot], y[pilot])
    assert fit.model.kernel_.gamma == pytest.approx(alone.kernel_.gamma)


def test_costs_that_a_nested_tuner_learned_are_remembered(tmp_path):
    search = GridSearchCV(make_pipeline(sm.SVR()), {"svr": [sm.SVRCV(gammas=[0.1], cv=2)]}, cv=2)
    rows, y = X[:300], TARGETS[:300]
    sm.save(sm.fit_certified(search, rows, y, method="margin", tolerance=2), tmp_path / "model")
    assert sm.margin_bounds(sm.load(tmp_path / "model"), rows, y)["support count"].status == (
        "diagnostic"
    )


@pytest.mark.parametrize("container", [np.array, sp.csr_matrix, pd.DataFrame, np.ndarray.tolist])
@pytest.mark.parametrize("reused", [X[::-1], X[:300], np.r_[FRESH, X], np.r_[X[:50], FRESH]])
def test_training_rows_among_the_unlabeled_are_refused(container, reused):
    with pytest.raises(ValueError, match="training rows themselves"):
        sm.fit_certified(RidgeClassifier(), container(X), Y, X_unlabeled=container(reused))


@pytest.mark.parametrize("step", [3, 0.3, 0.1, 0.03, 0.01])
def test_unlabeled_rows_may_repeat_training_rows_by_chance(step):
    rows, fresh = np.round(X / step), np.round(FRESH / step)
    assert set(map(tuple, rows)) & set(map(tuple, fresh))
    fit = sm.fit_certified(RidgeClassifier(), rows, Y, X_unlabeled=fresh)
    assert fit.certificate.upper_bound < 0.2


@pytest.mark.parametrize("kind", [sm.SVC, svm.SVC])
def test_support_neither_trains_on_the_pilot_nor_counts_it(kind):
    fit = sm.fit_certified(make_pipeline(StandardScaler(), kind()), X, Y, method="support")
    rest = ~pilot_of(fit)
    s = np.sum((2 * Y[rest] - 1) * fit.model.decision_function(X[rest]) <= 1 + 1e-6)
    exact = [b.support_vector_count(n_support=k, n_samples=800, delta=0.05).raw for k in (s, s + 4)]
    assert fit.model[1].shape_fit_[0] == fit.certificate.n_units == 800
    assert exact[0] * (1 - 1e-9) <= fit.certificate.upper_bound <= exact[1]


@pytest.mark.parametrize(("method", "size"), [("margin", 2), ("support", 6)])
def test_declared_settings_need_no_pilot_and_their_grid_is_charged(method, size):
    grid = {"svc__C": [0.5, 1, 2], "svc__gamma": [0.1, 0.2]}
    fit = sm.fit_certified(GridSearchCV(make_pipeline(sm.SVC()), grid, cv=2), X, Y, method=method)
    alone = sm.fit_certified(clone(fit.model), X, Y, method=method, confidence=1 - 0.05 / size)
    assert fit.certificate.n_units == M
    assert fit.certificate.upper_bound == pytest.approx(alone.certificate.upper_bound)
    assert sm.margin_bounds(fit, X, Y)["support count"].terms["delta"] == pytest.approx(0.05 / 6)


@pytest.mark.parametrize(
    ("estimator", "rows", "y", "n_counted"),
    [
        (sm.SVCCV(Cs=[1], cv=2), X, Y, 800),
        (
            make_pipeline(Normalizer(), sm.LinearSVC()),
            pd.DataFrame(X - 2, columns=["a", "b"]),
            Y,
            M,
        ),
        (make_pipeline(MaxAbsScaler(), sm.SVC()), sp.csr_matrix(X), np.where(Y, "yes", "no"), 800),
        (sm.SVC(kernel="precomputed"), rbf_kernel(X, gamma=0.1), Y, M),
        (sm.LPBoostClassifier(), X, Y, M),
        (sm.GaussianProcessRegressor(), X, TARGETS, 800),
    ],
    ids=["own search", "frame", "sparse", "precomputed", "vote", "process"],
)
def test_margin_on_other_models(estimator, rows, y, n_counted):
    claim = {"tolerance": 2.0} if y is TARGETS else {}
    fit = sm.fit_certified(estimator, rows, y, method="margin", **claim)
    assert fit.certificate.n_units == n_counted
    assert fit.certificate.estimate < 0.1
    assert fit.certificate.estimate < fit.certificate.upper_bound < 1
    assert len(fit.predict(rows)) == M
    is_unchecked = any("semidefinite" in text for text in fit.certificate.assumptions)
    assert is_unchecked == (rows.shape == (M, M))


def test_support_for_regression_covers_the_tube_and_the_solvers_error():
    estimator = sm.SVR(gamma=0.1, epsilon=0.2)
    least = sm.fit_certified(estimator, X, TARGETS, method="support").certificate
    assert 0.2 < least.tolerance < 0.201
    assert least.upper_bound < 0.1
    given = sm.fit_certified(estimator, X, TARGETS, method="support", tolerance=0.21).certificate
    assert (given.tolerance, given.upper_bound) == (0.21, least.upper_bound)
    tight = sm.fit_certified(estimator, X, TARGETS, method="support", tolerance=0.2 + 1e-12)
    assert tight.certificate.upper_bound == 1


@pytest.mark.parametrize("method", ["margin", "support"])
def test_a_class_seen_only_in_the_pilot_gets_no_claim(method):
    rare = Y.copy()
    rare[pilot_of(sm.fit_certified(SCALED, X, Y, method=method)).argmax()] = 2
    certificate = sm.fit_certified(SCALED, X, rare, method=method).certificate
    assert certificate.upper_bound == 1
    assert "has no rows" in str(certificate)


def shifted_in_place(rows):
    rows -= 1
    return rows


@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(make_pipeline(StandardScaler(copy=False), sm.SVC()), {"svc__C": [1]}, cv=2),
        make_pipeline(FunctionTransformer(shifted_in_place), sm.LinearSVC()),
        RidgeClassifier(copy_X=False),
    ],
    ids=["search", "function", "final"],
)
def test_steps_that_overwrite_their_input_get_a_copy(estimator):
    rows = X.copy()
    fit = sm.fit_certified(estimator, rows, Y, method="margin")
    np.testing.assert_array_equal(rows, X)
    assert np.mean(fit.predict(X.copy()) != Y) < 0.05 < fit.certificate.upper_bound < 0.5


def test_an_unfinished_fit_gets_no_count():
    with pytest.warns(UserWarning, match="max_iter"):
        fit = sm.fit_certified(sm.SVC(gamma=1, max_iter=5), X, Y, method="support")
    assert fit.certificate.upper_bound == 1


def test_margin_bounds_knows_the_pilot_even_from_a_file(tmp_path):
    sm.save(sm.fit_certified(SCALED, X, Y, method="margin"), tmp_path / "model")
    fit = sm.load(tmp_path / "model")
    found = sm.margin_bounds(fit, X, Y)
    assert (found.n_samples, found.best.status) == (800, "guarantee")
    assert found.best.upper_bound == pytest.approx(fit.certificate.upper_bound)
    for model, rows in [
        (fit, slice(None, None, -1)),
        (fit, slice(1, None)),
        (fit.model, slice(None)),
        (dataclasses.replace(fit, _history=None), slice(None)),
    ]:
        assert sm.margin_bounds(model, X[rows], Y[rows])["PAC-Bayes"].status == "diagnostic"


def test_a_holdout_fit_is_declared_only_while_it_is_whole():
    fit = sm.fit_certified(GridSearchCV(sm.SVC(), {"gamma": [0.1, 0.2]}, cv=2), X, Y)
    for model, status in [
        (fit, "guarantee"),
        (dataclasses.replace(fit, model=fit.model.best_estimator_), "diagnostic"),
        (sm.CertifiedFit(fit.model.best_estimator_, fit.certificate), "conditional"),
    ]:
        assert sm.margin_bounds(model, X, Y)["PAC-Bayes"].status == status


@pytest.mark.parametrize("precomputed", [False, True])
def test_unlabeled_rows_carry_the_bound_to_a_refit(precomputed):
    estimator, rows, fresh = DecisionTreeClassifier(random_state=0), X, FRESH
    if precomputed:
        estimator, rows, fresh = sm.SVC(kernel="precomputed"), rbf_kernel(X), rbf_kernel(FRESH, X)
    fit = sm.fit_certified(estimator, rows, Y, X_unlabeled=fresh)
    tested = sm.fit_certified(estimator, rows, Y, confidence=0.96)
    np.testing.assert_array_equal(fit.predict(fresh), clone(estimator).fit(rows, Y).predict(fresh))
    differences = np.sum(fit.predict(fresh) != tested.predict(fresh))
    transfer = b.binomial_holdout(n_errors=differences, n_samples=3 * M, delta=0.01)
    assert differences > 0
    assert fit.certificate.method == "disagreement"
    assert fit.certificate.upper_bound == pytest.approx(
        tested.certificate.upper_bound + transfer.raw
    )


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (sm.SVC(kernel="sigmoid"), {"method": "margin"}, "not positive semidefinite"),
        (sm.SVC(kernel="poly"), {"method": "support"}, "bounded kernel"),
        (sm.SVC(loss="squared_hinge"), {"method": "support"}, "hinge loss"),
        (sm.SVC(C=np.inf), {"method": "support"}, "finite C"),
        (sm.NuSVC(), {"method": "support"}, "is for SVC"),
        (sm.SVR(), {"method": "margin"}, "needs a tolerance"),
        (sm.SVR(), {"method": "support", "tolerance": 0.1}, "must exceed epsilon"),
        (sm.SVR(), {"method": "support", "miss_rate": 0.1}, "miss_rate needs"),
        (sm.SVR(), {"X_unlabeled": FRESH}, "for a classifier"),
        (sm.SVC(), {"X_unlabeled": FRESH, "method": "margin"}, "holdout"),
        (sm.SVC(), {"X_unlabeled": X.copy()}, "training rows themselves"),
        (sm.SVC(), {"X_unlabeled": FRESH[:0]}, "no rows"),
    ],
)
def test_refusals(estimator, options, message):
    with pytest.raises(ValueError, match=message):
        sm.fit_certified(estimator, X, TARGETS if isinstance(estimator, sm.SVR) else Y, **options)


def test_a_model_without_a_theorem_is_refused():
    with pytest.raises(TypeError, match="hold-out certificate covers any model"):
        sm.fit_certified(DecisionTreeClassifier(), X, Y, method="margin")
