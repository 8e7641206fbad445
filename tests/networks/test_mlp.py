import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes, load_iris, make_circles, make_friedman1
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

import softmargin as sm
from softmargin._runtime.deadline import Deadline

X, Y = load_iris(return_X_y=True)
X = scale(X)
BOTH = pytest.mark.parametrize("kind", [sm.MarginMLPClassifier, sm.MarginMLPRegressor])


def assert_same_weights(first, second):
    for a, b in zip(*(m.coefs_ + m.intercepts_ for m in (first, second)), strict=True):
        np.testing.assert_array_equal(a, b)


@parametrize_with_checks([sm.MarginMLPClassifier(8), sm.MarginMLPRegressor(8)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def scores_by_hand(model, X):
    activate = np.tanh if model.activation == "tanh" else lambda z: np.maximum(z, 0)
    for W, b in zip(model.coefs_[:-1], model.intercepts_[:-1], strict=True):
        X = activate(X @ W + b)
    return X @ model.coefs_[-1] + model.intercepts_[-1]


@pytest.mark.parametrize("margin", [1.0, 0.5])
@pytest.mark.parametrize(("loss", "power"), [("squared_hinge", 2), ("hinge", 1)])
@pytest.mark.parametrize(("activation", "squash"), [("relu", True), ("tanh", False)])
def test_the_classifiers_objective_is_the_documented_one(margin, loss, power, activation, squash):
    weights = np.linspace(0, 2, len(Y))
    model = sm.MarginMLPClassifier(
        (6, 5), activation=activation, loss=loss, margin=margin, squash=squash, alpha=0.5
    ).fit(X, Y, weights)
    outputs = np.tanh(scores_by_hand(model, X)) if squash else scores_by_hand(model, X)
    slacks = np.maximum(0, margin - (2 * np.eye(3)[Y] - 1) * outputs)
    decay = 0.25 * sum(np.sum(W**2) for W in model.coefs_)
    assert model.objective_ == pytest.approx(weights @ np.sum(slacks**power, axis=1) + decay)
    np.testing.assert_allclose(model.decision_function(X), outputs)
    assert model.score(X, Y) > 0.95


@pytest.mark.parametrize("power", [1, 2])
def test_without_hidden_layers_it_reaches_clarabels_optimum(power):
    rows, w, b = X * [1, 10, 100, 0.5] + 50, cp.Variable(4), cp.Variable()
    options = {"hidden_layer_sizes": (), "alpha": 2, "tol": 1e-9}

    def optimum(slacks):
        objective = cp.sum(cp.pos(slacks) ** power) + cp.sum_squares(w)
        return cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)

    signs, prefix = np.where(Y == 2, 1, -1), "squared_" * (power - 1)
    model = sm.MarginMLPClassifier(loss=prefix + "hinge", margin=0.5, squash=False, **options)
    expected = optimum(0.5 - cp.multiply(signs, rows @ w + b))
    assert model.fit(rows, signs).objective_ == pytest.approx(expected, rel=1e-4)

    y = 7 * Y + 100
    model = sm.MarginMLPRegressor(loss=prefix + "epsilon_insensitive", epsilon=1, **options)
    expected = optimum(cp.abs(rows @ w + b - y / y.std()) - 1 / y.std())
    assert model.fit(rows, y).objective_ == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(model.predict(rows), (rows @ w.value + b.value) * y.std(), atol=0.05)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_the_defaults_learn_curved_problems(activation):
    rows, y = make_circles(600, noise=0.05, factor=0.6, random_state=0)
    model = sm.MarginMLPClassifier(activation=activation).fit(scale(rows)[:300], y[:300])
    assert model.score(scale(rows)[300:], y[300:]) > 0.98
    rows, y = make_friedman1(800, 5, random_state=0)
    model = sm.MarginMLPRegressor(activation=activation).fit(scale(rows)[:400], y[:400])
    assert model.score(scale(rows)[400:], y[400:]) > 0.95  # a plane gets 0.75


def test_no_class_is_lost_to_a_saturated_output():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(12), [200] + [10] * 11)
    rows = scale(3 * rng.normal(size=(12, 6))[y] + rng.normal(size=(len(y), 6)))
    model = sm.MarginMLPClassifier(30, loss="hinge", alpha=1).fit(rows, y)
    assert model.score(rows, y) > 0.97  # 0.68, with five classes lost, if squashed from the start


def test_squashed_outputs_stay_inside_the_interval_and_do_not_decide_ties():
    model = sm.MarginMLPClassifier(8).fit(X, Y)
    assert np.abs(model.decision_function(1e6 * X)).max() < 1
    np.testing.assert_array_equal(model.predict(1e6 * X), scores_by_hand(model, 1e6 * X).argmax(1))


@BOTH
@settings(derandomize=True, deadline=None, max_examples=5)
@given(seed=st.integers(0, 1000), container=st.sampled_from([np.asarray, sp.csr_matrix]))
def test_weights_are_repeats_in_any_order(kind, seed, container):
    rng = np.random.default_rng(seed)
    counts = rng.integers(0, 4, len(Y))
    repeated = rng.permutation(np.repeat(np.arange(len(Y)), counts))
    weighted = kind(5).fit(container(X), Y, counts)
    assert_same_weights(weighted, kind(5).fit(container(X[repeated]), Y[repeated]))


def test_class_weights_are_sample_weights():
    rows, y = X[30:], Y[30:]
    by_row = sm.MarginMLPClassifier(5).fit(rows, y, np.array([2, 0.8, 0.8])[y])
    for class_weight in ("balanced", {0: 2, 1: 0.8, 2: 0.8}):
        assert_same_weights(
            by_row, sm.MarginMLPClassifier(5, class_weight=class_weight).fit(rows, y)
        )


def test_a_class_of_weight_zero_is_absent():
    model = sm.MarginMLPClassifier(5).fit(X, Y, Y != 1)
    assert model.classes_.tolist() == [0, 2]
    assert_same_weights(model, sm.MarginMLPClassifier(5).fit(X[Y != 1], Y[Y != 1]))


@BOTH
@pytest.mark.parametrize("change", [sp.csc_array, lambda X: X + 1e6], ids=["sparse", "offset"])
def test_sparse_or_shifted_rows_take_the_same_steps(kind, change):
    rows = np.where(X > 0, 3 * X, 0)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        plain, other = (kind(5, max_iter=12).fit(A, Y) for A in (rows, change(rows)))
    assert plain.n_iter_ == 12
    found = other.to_predictor().scores(change(rows))
    np.testing.assert_allclose(found, plain.to_predictor().scores(rows), atol=1e-5)


def test_the_targets_unit_does_not_matter():
    rows, y = load_diabetes(return_X_y=True)
    plain = sm.MarginMLPRegressor(5, epsilon=8).fit(scale(rows), y)
    for unit in (2.0**-40, 2.0**600):
        other = sm.MarginMLPRegressor(5, epsilon=8 * unit).fit(scale(rows), y * unit)
        assert other.objective_ == pytest.approx(plain.objective_, rel=0.02)
        assert np.std(other.predict(scale(rows)) / unit - plain.predict(scale(rows))) < y.std() / 5
    constant = sm.MarginMLPRegressor(5).fit(X, np.full(len(X), 0.1))
    np.testing.assert_allclose(constant.predict(X), 0.1, atol=1e-3)


@BOTH
def test_the_seed_decides_and_the_threads_do_not(kind):
    rows = np.random.default_rng(0).normal(size=(2500, 3))
    y = rows.prod(axis=1) > 0
    one, two, reseeded = (
        kind(5, tol=0.1, **options).fit(rows, y)
        for options in ({"n_jobs": 1}, {"n_jobs": 2}, {"random_state": 1})
    )
    assert_same_weights(one, two)
    assert not np.allclose(one.coefs_[0], reseeded.coefs_[0])


@BOTH
@pytest.mark.parametrize("n_passes", [0, 8])
def test_max_time_keeps_the_weights_reached(kind, n_passes, monkeypatch):
    clock = iter([False] * n_passes)
    monkeypatch.setattr(Deadline, "passed", property(lambda _: next(clock, True)))
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = kind(5, max_time=1).fit(X, Y)
    assert n_passes / 4 <= model.n_iter_ <= n_passes
    assert np.isfinite(model.predict(X)).all()


@BOTH
def test_a_failed_fit_leaves_the_last_model(kind):
    model = kind(5).fit(X, Y)
    with pytest.raises(ValueError, match="overflows"):
        model.fit(X[:, :2] * 1e200, Y + 5)
    np.testing.assert_array_equal(model.predict(X), kind(5).fit(X, Y).predict(X))


@pytest.mark.parametrize(
    "options",
    [{"hidden_layer_sizes": (4, 0)}, {"hidden_layer_sizes": [2.5]}, {"class_weight": {0: -1}}],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sm.MarginMLPClassifier(**options).fit(X, Y)


def test_a_network_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="smaller hidden layers"):
        sm.MarginMLPClassifier((10**6, 10**6)).fit(X, Y)
