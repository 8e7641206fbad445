"""KernelRidge where its matrix is too large, which a machine of little memory brings about."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from softmargin import KernelRidge
from softmargin._solvers.ridge import iterative, symmetric
from tests.squared_loss.problems import sample, uneven_weights


def shrink_memory(monkeypatch):
    monkeypatch.setattr(iterative, "total_memory", lambda: 1e6)
    monkeypatch.delattr(symmetric, "empty_matrix")


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "cosine"])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_it_finds_the_direct_solution(kernel, fit_intercept, monkeypatch):
    X, y = sample(n_rows=450)
    X = sp.csr_array(X) if fit_intercept else X
    y, weights = np.c_[y + 100, y**2, 0 * y], uneven_weights(len(y))
    settings = {"alpha": [0.05, 2, 2], "kernel": kernel, "fit_intercept": fit_intercept}
    direct = KernelRidge(**settings).fit(X, y, weights)
    shrink_memory(monkeypatch)
    model = KernelRidge(**settings).fit(X, y, weights)
    assert_allclose(model.predict(X), direct.predict(X), atol=2e-5)
    assert_allclose(model.dual_coef_, direct.dual_coef_, atol=2e-4)


def test_a_penalty_so_heavy_that_it_needs_no_preconditioner(monkeypatch):
    X, y = sample(n_rows=450)
    expected = KernelRidge(1e4, kernel="rbf").fit(X, y).dual_coef_
    shrink_memory(monkeypatch)
    assert_allclose(KernelRidge(1e4, kernel="rbf").fit(X, y).dual_coef_, expected, atol=1e-10)


def test_running_out_of_passes_is_reported(monkeypatch):
    shrink_memory(monkeypatch)
    monkeypatch.setattr(iterative, "MOST_PRODUCTS", 3)
    with pytest.warns(ConvergenceWarning, match="after 3 passes.*NystromRidge"):
        KernelRidge(1e-4, kernel="laplacian").fit(*sample(n_rows=450))


def test_a_matrix_that_fits_is_factored_if_iterating_fails(monkeypatch):
    X, y = sample(n_rows=450)
    expected = KernelRidge(1e-4, kernel="laplacian").fit(X, y).dual_coef_
    monkeypatch.setattr(iterative, "allowance", lambda *_: 3)
    assert_allclose(KernelRidge(1e-4, kernel="laplacian").fit(X, y).dual_coef_, expected)


@pytest.mark.parametrize(
    "settings", [{"alpha": 0}, {"kernel": "sigmoid"}, {"leave_one_out": True}], ids=str
)
def test_what_needs_the_matrix_is_refused(settings):
    X = np.arange(1e6)[:, None]
    with pytest.raises(MemoryError, match="NystromRidge"):
        KernelRidge(**{"kernel": "rbf"} | settings).fit(X, X[:, 0])
