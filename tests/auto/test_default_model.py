"""`AutoSVC` and `AutoSVR`, on simulated rows whose best possible error is known."""

import itertools

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score

import softmargin as sm
from softmargin._auto import design, learner
from softmargin._auto.curves import Curves
from softmargin._auto.descent import Descent
from softmargin._auto.sample import Sample
from softmargin._estimators.ridge import least_squares
from softmargin._solvers.ridge import clustered


def checkerboard(n, seed=0, n_noise=15):
    """Two columns decide the class exactly, and the others are noise."""
    X = np.random.default_rng(seed).normal(size=(n, 2 + n_noise))
    return X, X[:, 0] * X[:, 1] > 0


def error(model, X, y):
    return np.mean(model.predict(X) != y)


def test_the_metric_finds_the_columns_that_matter():
    train, test = checkerboard(600), checkerboard(2000, seed=1)
    assert error(sm.AutoSVC().fit(*train), *test) < 0.05
    assert error(sm.AutoSVC("svc").fit(*train), *test) > 0.15


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_descent_follows_the_gradient_of_the_leave_one_out_loss(n_classes):
    """The loss is recomputed here in float64, by leaving out each row in turn."""
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 3))
    y = np.digitize(X[:, 0], [-0.5, 0.5]) if n_classes else np.sin(2 * X[:, 0]) + X[:, 1]
    sample, rows = Sample(X, y, np.ones(40), None, n_classes), np.arange(40)
    descent = Descent(sample, Curves.of(X), 0)
    targets = descent._targets.astype(float)

    def loss():
        blend = descent.blend
        K = blend.matrix(descent.bent(rows), 40).astype(float) + blend.amplitudes.sum()
        residuals = targets.copy()
        for row in rows:
            rest = rows != row
            system = K[np.ix_(rest, rest)] + descent.noise * np.eye(39)
            residuals[row] -= K[row, rest] @ np.linalg.solve(system, targets[rest])
        counts = residuals * np.sign(sample.targets) > 0 if n_classes else 1
        return (counts * residuals**2).sum()

    gradients, unit = descent.gradients(rows), 2 * loss() / 40
    for name in "weights", "widths", "block", "round", "slopes", "mixing":
        value = descent._parameters[name].value
        step = 0.01 * np.sign(gradients[name])
        value += step
        above = loss()
        value -= 2 * step
        below = loss()
        value += step
        assert (above - below) / 2 / unit == pytest.approx(np.vdot(gradients[name], step), rel=0.05)


@pytest.mark.parametrize("most_direct", [10_000, 100])
def test_the_final_machine_is_kernel_ridge_with_an_intercept(most_direct, monkeypatch):
    monkeypatch.setattr(clustered, "_MOST_ROWS_DIRECT", most_direct)
    X, _ = checkerboard(1500, n_noise=1)
    y, kernel = 5 + X[:, 0] * X[:, 1], sm.kernels.Exponential(0.3)
    ours = least_squares.LeastSquaresSVR(kernel, 0.1).fit(X, y)
    theirs = KernelRidge(0.1, kernel="precomputed").fit(kernel(X, X) + 1e5, y)
    np.testing.assert_allclose(ours.predict(-X), theirs.predict(kernel(-X, X) + 1e5), atol=0.02)


@pytest.mark.parametrize("where", [design, least_squares], ids=["chosen", "after a pilot"])
def test_many_rows_have_few_centers(where, monkeypatch):
    monkeypatch.setattr(where, "MOST_EXACT_ROWS", 500)
    monkeypatch.setattr(where, "N_CENTERS", 200)
    model = sm.AutoSVC().fit(*checkerboard(1200, n_noise=4))
    assert len(model.pipeline_[-1].estimator_.centers_) == 200
    assert error(model, *checkerboard(2000, seed=1, n_noise=4)) < 0.05


@pytest.mark.parametrize("spoil", ["sentinels", "log-normal"])
def test_odd_features_cost_little(spoil):
    (X, y), (new, truth) = checkerboard(800, n_noise=3), checkerboard(3000, seed=1, n_noise=3)
    clean = error(sm.AutoSVC().fit(X, y), new, truth)
    if spoil == "sentinels":
        X[:10, 0] = 99999
    else:
        X, new = np.exp(2 * X), np.exp(2 * new)
    assert error(sm.AutoSVC().fit(X, y), new, truth) < clean + 0.015


def test_sentinels_in_the_target_are_not_learned():
    X, _ = checkerboard(600, n_noise=2)
    y = X[:, 0] * X[:, 1]
    spoiled = np.where(np.arange(600) < 8, -9999, y)
    model = sm.AutoSVR().fit(X, spoiled)
    assert model.n_rows_ == 592
    assert model.score(-X, y) > 0.97


def messages(n, seed):
    """Urgent if it says so and the amount is large. Neither alone is enough."""
    random = np.random.default_rng(seed)
    words = random.choice(
        list(map("".join, itertools.product("bdkmst", "aeiou", "glnprxz"))), (n, 6)
    )
    says_so, amount = random.random(n) < 0.5, random.lognormal(3, 1, n)
    words[:, 2] = np.where(says_so, "срочно", words[:, 2])
    table = {
        "text": list(map(" ".join, words)),
        "amount": amount,
        "shop": random.choice(list("abc"), n),
    }
    return table, np.where(says_so != (amount > 20), "urgent", "usual")


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_works_beside_other_columns(frame):
    (table, y), (new, truth) = messages(700, 0), messages(700, 1)
    y[np.array(table["amount"]) > 20], truth[np.array(new["amount"]) > 20] = "large", "large"
    model = sm.AutoSVC().fit(frame(table), y)
    assert error(model, frame(new)[["shop", "amount", "text"]], truth) < 0.03


def test_wide_data_gets_a_linear_machine():
    random = np.random.default_rng(0)
    y = np.arange(60) % 2
    genes = random.normal(size=(60, 2000)) + 0.3 * y[:, None] * random.normal(size=2000)
    words = sp.random(600, 20_000, density=0.001, format="csr", rng=0)
    for X, labels in (genes, y), (words, np.arange(600) % 2):
        assert sm.AutoSVC().fit(X, labels).description_ == "a linear machine"


@pytest.mark.parametrize("n_rows", [2, 3, 9, 20])
def test_a_few_rows_are_enough_to_fit(n_rows):
    X, y = np.arange(2.0 * n_rows).reshape(-1, 2) ** 1.5, np.arange(n_rows) >= n_rows / 2
    assert sm.AutoSVC().fit(X, y).predict(X[[0, -1]]).tolist() == [False, True]
    assert np.diff(sm.AutoSVR().fit(X, 1.0 * y).predict(X[[0, -1]])) > 0


def test_it_is_an_ordinary_estimator():
    X, y = checkerboard(200, n_noise=1)
    model = sm.AutoSVC(class_weight={True: 2})
    assert cross_val_score(model, X, y, cv=2, scoring="roc_auc").min() > 0.95
    scores = [clone(model).fit(X, y).decision_function(X) for _ in range(2)]
    np.testing.assert_array_equal(*scores)


def test_the_margin_theorems_apply_with_a_metric_from_the_pilot():
    X, y = checkerboard(500, n_noise=1)
    fit = sm.fit_certified(sm.AutoSVC(), X, y, method="margin")
    assert fit.certificate.n_units == 400
    assert "metric" in fit.model.named_steps
    with_pilot, without = (
        {bound.status for bound in sm.margin_bounds(model, X, y).values()} - {"vacuous"}
        for model in (fit, sm.AutoSVC().fit(X, y))
    )
    assert with_pilot <= {"guarantee"}
    assert without == {"diagnostic"}


@pytest.mark.parametrize(
    ("model", "message"),
    [(sm.AutoSVC("svr"), "must be one of"), (sm.AutoSVC(settings={"C": 1}), "one kind of model")],
)
def test_refusals(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*checkerboard(30))


def test_few_rows_on_dask_give_the_model_that_they_give_in_memory():
    X, y = checkerboard(300, n_noise=1)
    lazy = da.from_array(X, chunks=(100, -1))
    on_dask, in_memory = (sm.AutoSVC().fit(rows, y) for rows in (lazy, X))
    assert on_dask.description_ == in_memory.description_
    assert np.mean(on_dask.predict(lazy).compute() == in_memory.predict(X)) > 0.98


def test_many_rows_stay_on_dask(monkeypatch):
    monkeypatch.setattr(learner, "MOST_EXACT_ROWS", 500)
    monkeypatch.setattr(design, "N_CENTERS", 100)
    X, y = checkerboard(800, n_noise=1)
    model = sm.AutoSVC().fit(da.from_array(X, chunks=(400, -1)), y)
    assert "Nyström" in model.description_
    assert error(model, *checkerboard(2000, seed=1, n_noise=1)) < 0.06
