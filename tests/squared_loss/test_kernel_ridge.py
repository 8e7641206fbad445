import tracemalloc
import warnings
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import kernel_ridge
from sklearn.base import clone
from sklearn.gaussian_process import kernels as gp_kernels
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import kernel_metrics

from softmargin import KernelRidge, kernels
from tests.squared_loss.problems import sample, uneven_weights

each = pytest.mark.parametrize


def decay(a, b, rate):
    return np.exp(-rate * np.abs(a - b).sum())


@each(
    "arguments",
    [
        *({"kernel": name, "gamma": 0.3} for name in kernel_metrics()),
        {"kernel": "rbf"},
        {"kernel": "rbf", "gamma": 0},
        {"kernel": "poly", "degree": 2.5, "coef0": 2},
        {"kernel": "poly", "degree": 2.0},
        {"kernel": decay, "kernel_params": {"rate": 0.2}},
        {"kernel": gp_kernels.Matern() + gp_kernels.WhiteKernel(0.3)},
    ],
    ids=lambda arguments: "-".join(getattr(v, "__name__", str(v)) for v in arguments.values()),
)
def test_scikit_learns_answer(arguments):
    X, y = sample(n_rows=40 if arguments["kernel"] is decay else 530)
    X, Y, weights = np.abs(X), np.c_[y, y**2], uneven_weights(len(y))
    ours = KernelRidge(0.7, **arguments).fit(X, Y, weights)
    with warnings.catch_warnings(action="ignore"):  # it calls any indefinite matrix singular
        theirs = kernel_ridge.KernelRidge(0.7, **arguments).fit(X, Y, weights)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-7)
    assert_allclose(ours.predict(X[:20] + 0.1), theirs.predict(X[:20] + 0.1), atol=1e-7)


@each("kernel", ["rbf", "linear", "sigmoid"])
def test_each_target_has_its_own_alpha(kernel):
    X, y = sample(n_rows=300)
    Y, alphas = np.c_[y, y**2, -y], [3, 0.01, 3]
    model = KernelRidge(alphas, kernel=kernel, fit_intercept=True, leave_one_out=True)
    together = clone(model).fit(X, Y)
    for target, alpha in enumerate(alphas):
        alone = model.set_params(alpha=alpha).fit(X, Y[:, target])
        assert_allclose(together.predict(X)[:, target], alone.predict(X), atol=1e-8)
        assert_allclose(together.loo_residuals_[:, target], alone.loo_residuals_, atol=1e-6)


@each("fit_intercept", [False, True])
@each("kernel", [kernels.Linear(), kernels.RBF(0.5) + 0.1 * kernels.Polynomial(2, coef0=1)])
def test_clarabels_optimum(kernel, fit_intercept):
    X, y = sample()
    K, weights = kernel(X), uneven_weights(len(y))
    eigenvalues, vectors = np.linalg.eigh(K)
    features = vectors * np.sqrt(eigenvalues.clip(0))
    w, b = cp.Variable(len(y)), cp.Variable() if fit_intercept else 0
    objective = weights @ cp.square(y - features @ w - b) + 0.3 * cp.sum_squares(w)
    best = cp.Problem(cp.Minimize(objective)).solve(solver=cp.CLARABEL)

    model = KernelRidge(0.3, kernel=kernel, fit_intercept=fit_intercept).fit(X, y, weights)
    c = model.dual_coef_
    assert_allclose(model.predict(X), K @ c + model.intercept_, atol=1e-10)
    assert_allclose(weights @ (y - model.predict(X)) ** 2 + 0.3 * c @ K @ c, best, rtol=1e-7)


@each("fit_intercept", [False, True])
@each(
    ("kernel", "alpha", "n_columns"),
    [
        ("rbf", 0.1, 3),
        ("laplacian", 0, 3),
        ("sigmoid", 0.1, 3),
        ("linear", 0.1, 3),
        ("linear", 0, 3),
        ("linear", 0.1, 40),
        ("linear", 0, 40),
    ],
)
def test_leave_one_out_residuals_equal_refits(kernel, alpha, n_columns, fit_intercept):
    X, y = sample(n_rows=20, n_columns=n_columns)
    weights = uneven_weights(20)
    model = KernelRidge(alpha, kernel=kernel, fit_intercept=fit_intercept)
    refitted = [model.fit(X, y, weights * (np.arange(20) != i)).predict(X)[i] for i in range(20)]
    residuals = model.set_params(leave_one_out=True).fit(X, y, weights).loo_residuals_
    assert_allclose(residuals, y - refitted, atol=1e-8)
    assert not hasattr(model.set_params(leave_one_out=False).fit(X, y), "loo_residuals_")


@each("container", [np.array, np.asfortranarray, sp.csr_array])
def test_an_indefinite_precomputed_matrix_is_solved_and_left_alone(container):
    X, y = sample(n_rows=300)
    K = np.tanh(X @ X.T - 1)
    given = container(K.copy())
    model = KernelRidge(kernel="precomputed").fit(given, y)
    assert np.linalg.eigvalsh(K)[0] < -10
    assert_allclose(model.dual_coef_, np.linalg.solve(K + np.eye(300), y), atol=1e-8)
    assert_allclose(model.predict(given), K @ model.dual_coef_, atol=1e-10)
    assert_array_equal(sp.csr_array(given).toarray(), K)


def test_an_asymmetric_matrix_is_averaged_with_a_warning():
    X, y = sample(n_rows=300)
    K = kernels.RBF()(X) + np.triu(np.full((300, 300), 0.01))
    with pytest.warns(UserWarning, match="not symmetric"):
        model = KernelRidge(kernel="precomputed").fit(K, y)
    assert_allclose(model.dual_coef_, np.linalg.solve((K + K.T) / 2 + np.eye(300), y))


@each("fit_intercept", [False, True])
@each("seed", range(6))
def test_a_singular_system_gets_the_least_squares_fit(seed, fit_intercept):
    X, y = sample(seed, n_rows=12)
    copies = 1 + 2 * seed
    model = KernelRidge(0, kernel="rbf", gamma=1, fit_intercept=fit_intercept)
    rows, targets = np.vstack([X, X[:copies]]), np.r_[y, y[:copies] + 2]
    with pytest.warns(UserWarning, match="singular.*Raise alpha"):
        model.fit(rows, targets)
    assert_allclose(model.predict(X), y + (np.arange(12) < copies), atol=1e-9)
    with pytest.raises(ValueError, match="not determined"):
        model.set_params(leave_one_out=True).fit(rows, targets)


def test_alpha_that_cancels_a_negative_eigenvalue_is_singular():
    with pytest.warns(UserWarning, match="singular"):
        model = KernelRidge(kernel="precomputed").fit(np.diag([-1.0, 1, -3]), [1, 1, 1])
    assert_allclose(model.dual_coef_, [0, 0.5, -0.5])


def test_a_row_that_alone_fixes_a_coefficient_has_no_leave_one_out_residual():
    X, y = sample()
    with pytest.raises(ValueError, match="not determined"):
        KernelRidge(0, leave_one_out=True).fit(np.c_[X, np.arange(50) == 3], y)


@each("n_columns", [3, 80])
def test_an_intercept_absorbs_offsets_in_rows_and_targets(n_columns):
    X, y = sample(n_columns=n_columns)
    y = np.round(64 * y) / 64
    model = KernelRidge(fit_intercept=True).fit(X + 1.7e9, y + 1e9)
    assert_allclose(model.predict(X + 1.7e9) - 1e9, Ridge().fit(X, y).predict(X), atol=1e-5)


def test_a_timestamp_column_without_an_intercept_agrees_with_exact_arithmetic():
    X, y = sample(n_columns=2)
    X[:, 1] += 1.7e9
    A, b = (np.vectorize(Fraction)(each) for each in (X, y))
    (p, q), (_, r) = A.T @ A + np.eye(2, dtype=object)
    coef = np.array([[r, -q], [-q, p]]) @ (A.T @ b) / (p * r - q * q)
    assert_allclose(KernelRidge().fit(X, y).predict(X), (A @ coef).astype(float), atol=1e-6)


@each("unit", [1e4, 1e12, 1e18])
@each("alpha", [0, 1])
def test_a_column_in_huge_units_does_not_drown_the_others(unit, alpha):
    X, y = sample(n_rows=200, n_columns=40)
    units = np.where(np.arange(40) == 20, unit, 1)
    centered = X - X.mean(axis=0)
    coef = np.linalg.solve(centered.T @ centered + np.diag(alpha / units**2), centered.T @ y)
    rows = np.c_[X * units, np.full(200, 0.1)]
    model = KernelRidge(alpha, fit_intercept=True).fit(rows, y)
    assert_allclose(model.predict(rows), centered @ coef + y.mean(), atol=1e-9)


def test_huge_units_among_more_columns_than_rows():
    X, y = sample(n_rows=20, n_columns=40)
    # In such units a column is as good as unpenalized, like the intercept that it imitates.
    rows = np.c_[X, np.full(20, 1e15)]
    assert_allclose(KernelRidge().fit(rows, y).predict(rows), Ridge().fit(X, y).predict(X))


@each("unit", [1, 1e9])
def test_repeated_columns_without_a_penalty_are_least_squares(unit):
    X, y = sample()
    rows = np.c_[X, X[:, :2], X[:, 2] * unit]
    expected = X @ np.linalg.lstsq(X, y)[0]
    assert_allclose(KernelRidge(0).fit(rows, y).predict(rows), expected, atol=1e-6)


def test_the_linear_kernel_needs_no_matrix():
    X, y = sample(n_rows=300_000)
    expected = Ridge(fit_intercept=False).fit(X, y).predict(X[:9])
    assert_allclose(KernelRidge().fit(X, y).predict(X[:9]), expected)


@each("kernel", ["rbf", "sigmoid"])
def test_a_fit_holds_one_matrix(kernel):
    X, y = sample(n_rows=1400)
    model = KernelRidge([0.1, 1], kernel=kernel, fit_intercept=True, leave_one_out=kernel == "rbf")
    model.fit(X[:600], np.c_[y, y][:600])  # compiles
    tracemalloc.start()
    model.fit(X, np.c_[y, y], np.linspace(1, 2, len(y)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.9 * 8 * len(y) ** 2


@each(
    ("arguments", "complaint"),
    [
        ({"alpha": [1, 2]}, "2 values, but y has 1 targets"),
        ({"alpha": [-1]}, "none negative"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": "poly", "degree": 2.5}, "NaN or infinity"),
        ({"kernel": "poly", "degree": 900}, "NaN or infinity"),
    ],
)
def test_a_refused_fit_names_the_cause_and_keeps_the_old_model(arguments, complaint):
    X, y = sample()
    model = KernelRidge(kernel="rbf").fit(X, y)
    before = model.predict(X)
    with pytest.raises(ValueError, match=complaint):
        model.set_params(**arguments).fit(3 * X[:, :2], y)
    assert_array_equal(model.predict(X), before)
