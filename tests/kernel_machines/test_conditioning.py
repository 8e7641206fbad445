"""Problems on which plain SMO crawls, and those that have no answer."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import softmargin as sm
from tests.kernel_machines.problems import (
    MACHINES,
    coefficients,
    margin_loss,
    overlapping,
    primal_optimum,
    rbf,
    scores,
    target_for,
    tube_loss,
    worst_violation,
)


@pytest.mark.parametrize("n", [80, 2500])
@pytest.mark.parametrize(("C", "units"), [(1e8, [1, 1, 1]), (1.0, [1, 1e-2, 2e4])])
@pytest.mark.parametrize("power", [1, 2])
def test_linear_classifier_with_huge_C_or_mixed_units(power, C, units, n):
    X, _, labels = overlapping(n=n)
    X = X * units
    loss = "squared_" * (power - 1) + "hinge"
    model = sm.SVC(kernel="linear", C=C, loss=loss).fit(X, labels)
    slack = np.maximum(0, 1 - (2 * labels - 1) * model.decision_function(X))
    reached = (model.coef_**2).sum() / 2 / C + (slack**power).sum()
    optimum = primal_optimum(X * np.sqrt(C), margin_loss(labels, np.ones(n), power))
    assert reached == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix])
def test_tall_linear_regression(container):
    X, y, _ = overlapping(n=2500, d=6)
    X = np.where(X > 0.5, X, 0) * [1, 1, 1, 1, 1, 1e3]
    model = sm.SVR(kernel="linear", C=10).fit(container(X), y)
    slack = np.maximum(0, np.abs(model.predict(X) - y) - 0.1)
    reached = model.weight_norm_[0] ** 2 / 2 + 10 * slack.sum()
    assert reached == pytest.approx(
        primal_optimum(X, tube_loss(y, np.full(2500, 10), 0.1)), rel=1e-5
    )


@pytest.mark.parametrize("n", [80, 2500])
def test_polynomial_on_unscaled_columns(n):
    X, _, labels = overlapping(n=n, d=2)
    X = 15 * X + 60
    model = sm.SVC(kernel="poly", degree=2, gamma=1, coef0=1).fit(X, labels)
    assert worst_violation(model, (X @ X[model.support_].T + 1) ** 2, labels, 1.0) <= 1e-3


def test_a_kernel_beyond_float64_ends_and_says_so():
    X, _, labels = overlapping(d=2)
    with pytest.warns(ConvergenceWarning, match="rounding error.*Scale the features"):
        model = sm.SVC(kernel="poly", degree=7, gamma=1000.0).fit(X + 5, labels)
    assert model.fit_status_ == 1


def test_a_kernel_that_overflows_is_refused():
    X, _, labels = overlapping()
    with pytest.raises(ValueError, match="overflows float64"):
        sm.SVC(kernel="poly", gamma=1.0).fit(X * 1e110, labels)


@pytest.mark.parametrize("n", [80, 900])
@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 4096), (np.float64, 1.7e9)])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
@pytest.mark.parametrize("kind", MACHINES[:4])
def test_an_offset_changes_nothing(kind, kernel, dtype, offset, n):
    X, quantity, labels = overlapping(n=n)
    y, moved = target_for(kind, quantity, labels), (X + offset).astype(dtype)
    settings = {"kernel": kernel, "gamma": 0.5, "tol": 1e-7} | (
        {"nu": 0.8} if kind is sm.NuSVC else {}
    )
    plain, shifted = (kind(**settings).fit(Z, y) for Z in (X, moved))
    assert_allclose(scores(shifted, moved), scores(plain, X), atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_clusters_far_apart_lose_no_precision(container):
    X, _, labels = overlapping(n=900)
    X[::2] += 1e9
    model = sm.SVC(gamma=0.5).fit(container(X), labels)
    assert worst_violation(model, rbf(X, X[model.support_]), labels, 1.0) <= 1e-3


@pytest.mark.parametrize("kind", [sm.SVR, sm.NuSVR])
@pytest.mark.parametrize(("unit", "offset"), [(1e-7, 0), (1, 1e11), (1e6, 0)])
def test_targets_in_any_unit(kind, unit, offset):
    X, y, _ = overlapping()
    tube = {"epsilon": 0.1 * unit} if kind is sm.SVR else {}
    model = kind(C=unit, **tube).fit(X, unit * y + offset)
    assert_allclose(
        (model.predict(X) - offset) / unit, kind(tol=1e-8).fit(X, y).predict(X), atol=5e-3
    )


def test_an_indefinite_kernel_ends_at_a_stationary_point():
    X, _, labels = overlapping()
    model = sm.SVC(kernel="sigmoid", gamma=1, coef0=-1, C=10).fit(X, labels)
    assert worst_violation(model, np.tanh(X @ X[model.support_].T - 1), labels, 10) <= 1e-3


@pytest.mark.parametrize("n", [80, 2500])
@pytest.mark.parametrize("trouble", ["overlap", "outliers", "contradiction", "all equal"])
def test_inseparable_rows_have_no_hard_margin(trouble, n):
    X, _, labels = overlapping(n=n, d=1)
    if trouble == "outliers":
        X[:3] *= 300
    if trouble == "contradiction":
        X = np.where(labels[:, None], X + 20, X)
        X[labels.argmax()] = X[labels.argmin()]
    kernel = "rbf" if trouble == "contradiction" else "linear"
    with pytest.raises(ValueError, match="cannot separate"):
        sm.SVC(kernel=kernel, C=np.inf).fit(X * (trouble != "all equal"), labels)


def test_a_tube_that_cannot_hold_the_targets_is_refused():
    X, y, _ = overlapping()
    with pytest.raises(ValueError, match="larger epsilon"):
        sm.SVR(kernel="linear", C=np.inf).fit(X, y)


def test_equal_rows_with_opposite_labels_give_a_constant():
    X = np.tile(overlapping(n=20)[0], (2, 1))
    model = sm.SVC().fit(X, np.repeat([0, 1], 20))
    assert_allclose(np.abs(coefficients(model)), 1)
    assert np.ptp(model.decision_function(X)) < 1e-9


def test_no_support_vectors():
    X, y, _ = overlapping()
    model = sm.SVR(epsilon=100).fit(X, y)
    assert len(model.support_) == 0
    assert_allclose(model.predict(X), (y.min() + y.max()) / 2)


def test_nu_past_its_limit_is_refused_before_any_kernel_work():
    def kernel(A, B):
        raise AssertionError

    with pytest.raises(ValueError, match=r"nu can be at most 0\.5,"):
        sm.NuSVC(nu=0.51, kernel=kernel).fit(overlapping()[0], np.arange(80) < 20)


def test_nu_at_its_limit():
    X, y, _ = overlapping()
    rare = y > np.quantile(y, 0.75)
    beta = coefficients(sm.NuSVC(nu=0.5).fit(X, rare))
    assert_allclose(beta[rare], np.abs(beta).max())
    assert_allclose(sm.OneClassSVM(nu=1, gamma=0.5).fit(X).score_samples(X), rbf(X, X).sum(axis=1))


def test_nu_too_small_for_any_margin_is_blamed():
    X, y, _ = overlapping()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = sm.NuSVC(nu=0.05, kernel="linear").fit(X, y > -0.5)
    assert ["nu leaves no margin" in str(warning.message) for warning in caught] == [True]
    assert model.predict(X).all()


@pytest.mark.parametrize("n", [80, 900])
def test_at_most_a_share_nu_of_the_training_rows_are_outliers(n):
    X = overlapping(n=n, d=10)[0]
    assert np.mean(sm.OneClassSVM(nu=0.05, gamma=0.3).fit_predict(X) == -1) <= 0.05


@pytest.mark.parametrize("n", [80, 1600])
@pytest.mark.parametrize(("kind", "loss"), [(sm.SVC, "hinge"), (sm.SVR, "epsilon_insensitive")])
def test_a_squared_loss_on_an_indefinite_kernel_is_refused(kind, loss, n):
    X, _, y = overlapping(n=n)
    with pytest.raises(ValueError, match="not positive semidefinite"):
        kind(kernel="sigmoid", gamma=1, C=10, loss=f"squared_{loss}").fit(X, y)


# The model is still right, but float64 may be unable to show that.
UNPROVABLE = pytest.param(1.0, 1e8, marks=pytest.mark.filterwarnings("ignore:.*rounding error"))


@pytest.mark.parametrize("n", [80, 2500])
@pytest.mark.parametrize(("C", "unit"), [(1.0, 1e6), (1000.0, 1e5), UNPROVABLE])
@pytest.mark.parametrize("kind", [sm.SVC, sm.SVR])
def test_a_column_too_large_for_the_dual(kind, C, unit, n):
    """So large a column's weight is all but free, as it already is at a thousandth of the size."""
    X, quantity, labels = overlapping(n=n)
    y, huge, large = target_for(kind, quantity, labels), X * [unit, 1, 1], X * [1e3, 1, 1]
    model, wanted = (kind(kernel="linear", C=C).fit(rows, y) for rows in (huge, large))
    assert_allclose(scores(model, huge), scores(wanted, large), atol=0.01)


@pytest.mark.parametrize("weight", [1e-9, 1e-38, 1e-320])
@pytest.mark.parametrize(("kind", "loss"), [(sm.SVC, "hinge"), (sm.SVR, "epsilon_insensitive")])
def test_a_tiny_weight_under_a_squared_loss_is_nearly_none(kind, loss, weight):
    X, _, y = overlapping(n=600)
    tiny, none = (
        kind(loss=f"squared_{loss}").fit(X, y, np.r_[w, np.ones(599)]) for w in (weight, 0)
    )
    assert_allclose(scores(tiny, X), scores(none, X), atol=5e-3)


def test_one_class_on_a_very_wide_kernel_keeps_its_share():
    X = overlapping(n=600)[0]
    assert np.mean(sm.OneClassSVM(nu=0.3, gamma=1e-7).fit_predict(X) == -1) == pytest.approx(
        0.3, abs=0.02
    )


def test_one_class_around_the_origin_says_so():
    with pytest.warns(UserWarning, match="surround the origin"):
        sm.OneClassSVM(kernel="linear", nu=0.3).fit(overlapping()[0])


def test_a_hard_margin_too_thin_to_finish_is_refused(monkeypatch):
    monkeypatch.setattr("softmargin._solvers.qp.active_set.MAX_BASIS", 150)  # as if on many rows
    X, _, labels = overlapping(n=500, d=3, noise=3)
    with pytest.raises(ValueError, match="too thin"):
        sm.SVC(C=np.inf).fit(X, labels)
