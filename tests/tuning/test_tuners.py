"""The tuners score as a plain search over separate fits does."""

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.kernel_ridge
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
)

import softmargin as sm
from softmargin._estimators.search.span import left_out_changes
from softmargin._runtime.deadline import Deadline
from tests.kernel_machines.problems import overlapping

CS, GAMMAS = [0.3, 3.0, 30.0], [0.05, 0.5]


def assert_same_search(ours, peer, atol):
    theirs = peer.cv_results_
    places = [theirs["params"].index(candidate) for candidate in ours.cv_results_["params"]]
    for key in ("mean_test_score", "std_test_score", "split1_test_score"):
        assert_allclose(ours.cv_results_[key], theirs[key][places], atol=atol)
    assert ours.best_score_ == pytest.approx(peer.best_score_, abs=atol)


@pytest.mark.parametrize(
    ("n", "n_classes", "scoring", "settings"),
    [
        (150, 2, None, {}),
        (900, 2, "roc_auc", {}),
        (900, 2, "f1", {"cache_size": 1}),
        (1200, 3, "balanced_accuracy", {"class_weight": "balanced"}),
    ],
)
def test_classifier(n, n_classes, scoring, settings):
    X, _, y = overlapping(n=n, n_classes=n_classes)
    shared, groups = {"cv": GroupKFold(3), "scoring": scoring}, np.arange(n) % 7
    ours = sm.SVCCV(Cs=CS, gammas=GAMMAS, tol=1e-6, **shared, **settings).fit(X, y, groups=groups)
    peer = GridSearchCV(sklearn.svm.SVC(tol=1e-6, **settings), {"C": CS, "gamma": GAMMAS}, **shared)
    assert_same_search(ours, peer.fit(X, y, groups=groups), atol=1e-4)
    assert_array_equal(ours.predict(X), peer.predict(X))


def test_wide_rows_share_their_distances():
    X, _, y = overlapping(n=600, d=300)
    X[:, 1:-1] /= 20
    gammas, shared = [0.01, 0.1, 0.3, 1.0], {"cv": 4, "scoring": "roc_auc"}
    ours = sm.SVCCV(Cs=[1.0], gammas=gammas, **shared).fit(X + 1e6, y)
    peer = GridSearchCV(sm.SVC(tol=1e-6), {"C": [1.0], "gamma": gammas}, **shared).fit(X, y)
    assert_same_search(ours, peer, atol=1e-3)


def test_regressor():
    X, y, _ = overlapping(n=600)
    cv, grid = (
        ShuffleSplit(2, train_size=0.7, test_size=0.2, random_state=0),
        {"C": CS[:2], "gamma": GAMMAS, "epsilon": [0.1, 0.5]},
    )
    ours = sm.SVRCV(cv=cv, tol=1e-6, **{f"{k}s": v for k, v in grid.items()}).fit(
        sp.csr_array(X), y
    )
    assert_same_search(ours, GridSearchCV(sklearn.svm.SVR(tol=1e-6), grid, cv=cv).fit(X, y), 1e-5)


def test_ridge_by_folds():
    X, y, _ = overlapping()
    Y = np.column_stack([y, X[:, 1]])
    ours = sm.KernelRidgeCV(alphas=CS, gammas=GAMMAS, criterion="cv", fit_intercept=False).fit(X, Y)
    peer = GridSearchCV(
        sklearn.kernel_ridge.KernelRidge(kernel="rbf"), {"alpha": CS, "gamma": GAMMAS}
    )
    assert_same_search(ours, peer.fit(X, Y), atol=1e-10)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_ridge_leave_one_out_is_exact(fit_intercept):
    X, y, _ = overlapping(n=25)
    weights, settings = np.linspace(0.5, 2, 25), {"kernel": "rbf", "fit_intercept": fit_intercept}
    tuner = sm.KernelRidgeCV(alphas=CS, gammas=[0.5], scoring="neg_mean_absolute_error", **settings)
    results = tuner.fit(X, y + 3, weights).cv_results_
    for candidate, score in zip(results["params"], results["mean_test_score"], strict=True):
        model, params = sm.KernelRidge(**candidate, **settings), {"sample_weight": weights}
        left_out = cross_val_predict(model, X, y + 3, cv=LeaveOneOut(), params=params)
        assert -score == pytest.approx(np.average(np.abs(left_out - y - 3), weights=weights))


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_the_span_is_exact_where_no_other_row_changes_status(loss, monkeypatch):
    X, _, y = overlapping(n=60)
    seen, settings = [], {"loss": loss, "tol": 1e-10}

    def watched(machine, *others):
        seen.append(machine.values - left_out_changes(machine, *others))
        return machine.values - seen[0]

    monkeypatch.setattr("softmargin._estimators.search.svc_cv.left_out_changes", watched)
    full = sm.SVCCV(Cs=[1], gammas=[0.5], criterion="span", **settings).fit(X, y).best_estimator_

    def status(model):
        size = np.zeros(60)
        size[model.support_] = np.abs(model.dual_coef_[0])
        return np.sign(size) + (size == 1)

    n_exact = 0
    for row in full.support_:
        others = np.arange(60) != row
        without = sm.SVC(gamma=0.5, **settings).fit(X, y, 1.0 * others)
        if (status(without) == status(full))[others].all():
            assert -seen[0][row] == pytest.approx(without.decision_function(X[[row]])[0], abs=1e-6)
            n_exact += 1
    assert n_exact >= 3


def test_the_span_tracks_leave_one_out_accuracy_over_several_classes():
    X, _, y = overlapping(n=120, n_classes=3, noise=0.3)
    tuner = sm.SVCCV(Cs=[3], gammas=[0.5], criterion="span").fit(X, y)
    left_out = cross_val_predict(sklearn.svm.SVC(C=3, gamma=0.5), X, y, cv=LeaveOneOut())
    assert tuner.best_score_ == pytest.approx(np.mean(left_out == y), abs=0.04)
    assert tuner.score(X, y) > tuner.best_score_ + 0.08


def test_trivial_bounds_fall_back_on_the_capacity_and_say_so():
    X, _, y = overlapping()
    tuner = sm.SVCCV(Cs=CS, gammas=[0.5], loss="squared_hinge", criterion="bound", tol=1e-8).fit(
        X, y
    )
    assert tuner.criterion_ == "capacity heuristic"
    for C, score in zip(CS, tuner.cv_results_["mean_test_score"], strict=True):
        model = sm.SVC(C=C, gamma=0.5, loss="squared_hinge", tol=1e-8).fit(X, y)
        R = np.sqrt(2) * np.hypot(model.weight_norm_[0], model.intercept_[0])
        D = np.linalg.norm(model.slack_)
        assert -score == pytest.approx(65 * ((R + D) ** 2 + R * D / 2), abs=1)


def test_an_informative_bound_is_used():
    y = np.arange(300_000) % 2
    X = (2.0 * y - 1)[:, None] * np.linspace(1, 1.05, len(y))[:, None]
    tuner = sm.SVCCV(Cs=[1e3], kernel="linear", loss="squared_hinge", criterion="bound").fit(X, y)
    assert tuner.criterion_ == "bound"
    assert 0 < -tuner.best_score_ < 1


def test_the_tube_is_chosen_for_a_tolerance():
    X, y, _ = overlapping(noise=0.1)
    settings = {"loss": "squared_epsilon_insensitive", "tol": 1e-8}
    tuner = sm.SVRCV(Cs=[1], gammas=[0.5], criterion="bound", tolerance=1.0, **settings).fit(X, y)

    def capacity(epsilon):
        model = sm.SVR(gamma=0.5, epsilon=epsilon, **settings).fit(X, y)
        size = 2 * (model.weight_norm_[0] ** 2 + model.intercept_[0] ** 2) + (model.slack_**2).sum()
        return size / (1 - epsilon) ** 2

    results = tuner.cv_results_
    assert_allclose(
        -results["mean_test_score"], list(map(capacity, results["param_epsilon"])), 1e-6
    )


def test_halving_scores_few_candidates_on_all_rows_and_finds_a_good_one():
    X, _, y = overlapping(n=1600, noise=0.3)
    grid = {"Cs": [0.01, 1, 10], "gammas": [0.001, 0.3, 30], "cv": 3}
    full = sm.SVCCV(**grid).fit(X, y)
    halved = sm.SVCCV(search="halving", random_state=0, **grid).fit(X, y)
    assert sorted(halved.cv_results_["n_samples"]) == [533] * 6 + [1600] * 3
    assert halved.best_params_ == full.best_params_


def test_the_default_grid_follows_the_units():
    X, y, _ = overlapping()
    plain, scaled = sm.SVRCV(cv=2).fit(X, y), sm.SVRCV(cv=2).fit(1000 * X + 1e6, y / 100)
    assert_allclose(100 * scaled.predict(1000 * X + 1e6), plain.predict(X), atol=0.02)


def test_a_scorer_may_ask_for_probabilities():
    X, _, y = overlapping()
    settings = {"probability": True, "random_state": 0}
    ours = sm.SVCCV(Cs=[1.0], gammas=GAMMAS, scoring="neg_log_loss", **settings).fit(X, y)
    peer = GridSearchCV(sm.SVC(**settings), {"C": [1.0], "gamma": GAMMAS}, scoring="neg_log_loss")
    assert_same_search(ours, peer.fit(X, y), atol=1e-3)


def test_a_search_out_of_time_keeps_the_best_so_far(monkeypatch):
    X, _, y = overlapping()
    made, start = [], Deadline.__init__
    monkeypatch.setattr(Deadline, "__init__", lambda *a: (start(*a), made.append(a[0]))[0])
    calls = []

    def scorer(model, X, y):
        calls.append(model.C)
        if len(calls) == 2:
            made[1].cancel()
        return model.C

    cv = [(np.arange(40), np.arange(40, 80))]
    with pytest.warns(ConvergenceWarning, match="ended the search early"):
        tuner = sm.SVCCV(Cs=CS, gammas=[0.5], cv=cv, scoring=scorer, max_time=1000).fit(X, y)
    assert tuner.best_params_["C"] == CS[1]


@pytest.mark.parametrize(
    ("tuner", "complaint"),
    [
        (sm.SVCCV(Cs=[]), "Cs must be"),
        (sm.SVCCV(gammas=[-1]), "gammas must be"),
        (sm.SVCCV(kernel="linear", gammas=[1]), "no effect"),
        (sm.SVCCV(criterion="span", scoring="f1"), "own score"),
        (sm.SVCCV(criterion="span", kernel="sigmoid"), "semidefinite"),
        (sm.SVCCV(scoring=lambda *_: np.nan), "No candidate"),
        (sm.KernelRidgeCV(cv=GroupKFold(2)), "would ignore cv and groups"),
        (sm.SVCCV(criterion="span", cv=3), "would ignore cv and groups"),
        (sm.SVRCV(criterion="bound"), "tolerance"),
        (sm.SVRCV(criterion="bound", tolerance=1, epsilons=[1]), "below tolerance"),
    ],
)
def test_refusals(tuner, complaint):
    X, _, y = overlapping()
    with pytest.raises(ValueError, match=complaint):
        tuner.fit(X, y)


def test_the_linear_span_ignores_an_offset():
    X, _, y = overlapping()
    tuners = [sm.SVCCV(criterion="span", kernel="linear", Cs=CS).fit(Z, y) for Z in (X, X + 1e7)]
    assert_allclose(*(tuner.cv_results_["mean_test_score"] for tuner in tuners))


def test_a_penalty_lost_in_rounding_has_no_score():
    X, y, _ = overlapping()
    results = sm.KernelRidgeCV(kernel="linear", alphas=[1e-6, 1e6]).fit(1e5 * X, y).cv_results_
    assert_array_equal(np.isnan(results["mean_test_score"]), results["param_alpha"] < 1)


def test_hinge_machines_are_ranked_by_the_one_norm_theorem():
    random = np.random.default_rng(0)
    y = random.choice([-1, 1], 300)
    X = y[:, None] + random.normal(size=(300, 2))
    Cs = np.geomspace(0.01, 10, 16)
    tuner = sm.SVCCV(Cs=Cs, gammas=[0.5], criterion="bound", tol=1e-8).fit(X, y)
    by_sum, by_norm = [], []
    for C in Cs:  # the bounds are vacuous here, so their capacities decide
        model = sm.SVC(C=C, gamma=0.5, tol=1e-8).fit(X, y)
        slacks = np.maximum(0, 1 - y * model.decision_function(X))
        square = 2 * (model.weight_norm_[0] ** 2 + model.intercept_[0] ** 2)
        by_sum.append(square + slacks.sum())
        by_norm.append(square**0.5 + np.linalg.norm(slacks))
    assert tuner.best_params_["C"] == Cs[np.argmin(by_sum)] != Cs[np.argmin(by_norm)]
