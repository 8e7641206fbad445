"""What KernelRidge and GaussianProcessRegressor both promise."""

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import softmargin as sm
from softmargin import GaussianProcessRegressor, KernelRidge, kernels
from tests.squared_loss.problems import sample

each = pytest.mark.parametrize
MODELS = {
    "linear": KernelRidge(fit_intercept=True),
    "rbf": KernelRidge(0.1, kernel="rbf"),
    "chi2": KernelRidge(kernel="chi2", fit_intercept=True),
    "process": GaussianProcessRegressor(),
}
each_model = each("model", MODELS.values(), ids=MODELS)


def positive_sample(seed=0):
    X, y = sample(seed)
    return np.abs(X), y


def outputs(model, X):
    if isinstance(model, KernelRidge):
        return model.predict(X)[None]
    return np.array(model.predict(X, return_std=True))


@parametrize_with_checks(
    [
        KernelRidge(),
        KernelRidge(kernel="rbf", fit_intercept=True, leave_one_out=True),
        GaussianProcessRegressor(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_model
@settings(derandomize=True, deadline=None, max_examples=5, database=None)
@given(seed=st.integers(0, 10_000))
def test_order_repeats_sparsity_and_sign_change_nothing(model, seed):
    X, y = positive_sample(seed)
    random = np.random.default_rng(seed)
    weights = random.integers(0, 4, len(y))
    rows = random.permutation(np.repeat(np.arange(len(y)), weights))
    model = clone(model)
    expected = outputs(model.fit(X, y, weights), X)
    assert_allclose(outputs(model.fit(X[rows], y[rows]), X), expected, atol=1e-9)
    sparse = sp.csc_array(X)
    assert_allclose(outputs(model.fit(sparse, y, weights), sparse), expected, atol=1e-6)
    assert_allclose(model.fit(X, -y, weights).predict(X), -expected[0], atol=1e-6)


@each_model
def test_layout_and_batch_change_nothing(model, tmp_path):
    X, y = positive_sample()
    y.flags.writeable = False
    model = clone(model)
    expected = outputs(model.fit(X, y), X)
    assert_allclose(np.hstack([outputs(model, [row]) for row in X]), expected, atol=1e-11)
    joblib.dump(model, tmp_path / "model")
    assert_allclose(outputs(joblib.load(tmp_path / "model", mmap_mode="r"), X), expected)

    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    unsorted = sp.csr_array((X[:, ::-1].ravel(), np.tile([2, 1, 0], 50), np.arange(0, 151, 3)))
    for part in (unsorted.data, unsorted.indices, unsorted.indptr):
        part.flags.writeable = False
    for A in (np.asfortranarray(X), X.repeat(2, 1)[:, ::2], X.astype("f4"), mapped, unsorted):
        assert_allclose(outputs(model.fit(A, y), A), expected, atol=1e-9)


@each_model
def test_the_model_does_not_follow_later_edits_of_the_rows(model):
    X, y = positive_sample()
    model, rows = clone(model).fit(X, y), X.copy()
    expected = outputs(model, rows)
    X[:] = 0
    assert_array_equal(outputs(model, rows), expected)


@each(("dtype", "offset"), [("float32", 4096), ("float64", 1.7e9)])
@each(
    "model",
    [
        KernelRidge(1e-3, kernel="rbf"),
        KernelRidge(1e-3, kernel="laplacian"),
        GaussianProcessRegressor(optimizer=None),
    ],
    ids=repr,
)
def test_an_offset_costs_no_precision(model, dtype, offset):
    X, y = sample()
    shifted = (X + offset).astype(dtype)
    near, far = (outputs(clone(model).fit(A, y), A) for A in (X, shifted))
    assert_allclose(far, near, atol=1e-10, rtol=0)


@each_model
@each("container", [np.array, sp.csr_array])
def test_a_saved_model_predicts_the_same(model, container, tmp_path):
    X, y = positive_sample()
    model = clone(model).fit(container(X), np.c_[y, y**2])
    sm.save(model, tmp_path / "model")
    assert_array_equal(outputs(sm.load(tmp_path / "model"), X), outputs(model, X))


@each("estimator", [KernelRidge, GaussianProcessRegressor])
def test_a_matrix_beyond_memory_is_refused_before_any_kernel_work(estimator):
    X = np.arange(2e6)[:, None]
    kernel = kernels.Function(lambda A, B: pytest.fail("the kernel was evaluated"))
    with pytest.raises(MemoryError, match=r"2,000,000 x 2,000,000 .* 32,000.0 GB.*NystromRidge"):
        estimator(kernel=kernel).fit(X, X[:, 0])
