"""The operator, the Hessians and Newton's equations against dense linear algebra."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

from softmargin._runtime.deadline import Deadline
from softmargin._solvers.linear import design as design_module
from softmargin._solvers.linear import hessian
from softmargin._solvers.linear.design import Design, dense, stacked
from softmargin._solvers.linear.multiclass_loss import _TieHessian
from softmargin._solvers.linear.records import Optimality

each_layout = pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])


def rows(n, d):
    random = np.random.default_rng(0)
    X = random.normal(size=(n, d)) * (random.random((n, d)) < 0.1)
    return X, np.c_[X, np.full(n, 2.0)], random


def assert_hessian_is(found, expected):
    v, A = np.arange(len(expected), dtype=float), dense(stacked(list(found.blocks())))
    assert A.shape == (found.n_rows, found.n_columns)
    assert_allclose(A.T @ A, expected, atol=1e-10)
    assert_allclose(found.matrix(), expected, atol=1e-10)
    assert_allclose(found.diagonal(), expected.diagonal(), atol=1e-10)
    assert_allclose(found.product(v), expected @ v, atol=1e-8)


@each_layout
def test_products_cut_into_many_spells(layout, monkeypatch):
    monkeypatch.setattr(design_module, "_ENTRIES_A_CALL", 500)
    X, A, random = rows(300, 30)
    design = Design(layout(X), 2.0, Deadline())
    w, weights = random.normal(size=31), random.integers(3, size=300) * 1.0
    assert_allclose(design.dot(w), A @ w)
    assert_allclose(design.transpose_dot(weights), A.T @ weights)
    assert_hessian_is(hessian.RowHessian(design, weights), A.T @ (weights[:, None] * A))


@each_layout
def test_multiclass_hessian(layout):
    X, A, random = rows(40, 5)
    free, stiffnesses = random.random((40, 4)) < 0.5, random.random(40)
    expected = sum(
        stiffness * np.kron(np.diag(f * 1.0) - np.outer(f, f) / max(1, f.sum()), np.outer(a, a))
        for a, f, stiffness in zip(A, free, stiffnesses, strict=True)
    )
    assert_hessian_is(_TieHessian(Design(layout(X), 2.0, Deadline()), free, stiffnesses), expected)


@each_layout
@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("solve", [hessian._solve_by_columns, hessian._solve_by_rows])
def test_factors_survive_an_offset(layout, offset, solve):
    X, _, random = rows(15, 40)
    X[:, :30] += offset
    A, b = np.c_[X, np.ones(15)], random.normal(size=41)
    expected = np.linalg.lstsq(np.vstack([A, np.eye(41)]), np.r_[np.zeros(15), b], rcond=1e-15)[0]
    found = solve(hessian.RowHessian(Design(layout(X), 1.0, Deadline()), np.ones(15)), b)
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("field", range(4))
def test_nan_never_passes_as_converged(field):
    values = [0.0, 1e-9, 1e-9, 1.0]
    assert Optimality(*values).error < 1e-8
    values[field] = np.nan
    assert Optimality(*values).error == np.inf
