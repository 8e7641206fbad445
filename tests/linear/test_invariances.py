"""What must not change the model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tests.linear.machines import CLASSIFIERS, MACHINES, machine, sample, scores

each_machine = pytest.mark.parametrize("name", MACHINES)
seeded = settings(derandomize=True, deadline=None, max_examples=8, database=None)
cases = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "n": st.integers(9, 50),
        "d": st.integers(2, 15),
        "n_classes": st.integers(2, 3),
        "C": st.sampled_from([0.05, 1, 50]),
    }
)


def prepare(name, case):
    case = dict(case)
    C = case.pop("C")
    X, y = sample(name, **case)

    def fitted_scores(*data):
        return scores(machine(name, C=C).fit(*data), X)

    return X, y, np.random.default_rng(case["seed"]), fitted_scores


def assert_same(a, b):
    assert_allclose(a, b, rtol=0, atol=1e-6)


@each_machine
@seeded
@given(case=cases)
def test_row_order(name, case):
    X, y, random, fitted_scores = prepare(name, case)
    order = random.permutation(len(y))
    assert_same(fitted_scores(X[order], y[order]), fitted_scores(X, y))


@each_machine
@seeded
@given(case=cases)
def test_label_swap(name, case):
    X, y, _, fitted_scores = prepare(name, case)
    swapped = fitted_scores(X, -y)
    assert_same(-swapped if swapped.ndim == 1 else swapped[:, ::-1], fitted_scores(X, y))


@each_machine
@seeded
@given(case=cases)
def test_weights_as_repeats(name, case):
    X, y, random, fitted_scores = prepare(name, case)
    counts = np.r_[1, 2, random.integers(4, size=len(y) - 2)]
    repeated = fitted_scores(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same(fitted_scores(X, y, counts), repeated)


@each_machine
@seeded
@given(case=cases)
def test_sparse_as_dense(name, case):
    X, y, random, fitted_scores = prepare(name, case)
    X *= random.random(X.shape) < 0.7
    assert_same(fitted_scores(sp.csr_array(X), y), fitted_scores(X, y))


@each_machine
def test_rows_of_weight_zero_may_hold_anything(name):
    X, y = sample(name)
    padded = np.r_[X, np.full((2, 4), 1e308)], np.r_[y, 7, 7], np.r_[np.ones(60), 0, 1e-320]
    assert_same(scores(machine(name).fit(*padded), X), scores(machine(name).fit(X, y), X))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_class_of_weight_zero_is_dropped(name):
    X, y = sample(name, n_classes=3)
    model = machine(name, class_weight={1: 0}).fit(X, y)
    assert_array_equal(model.classes_, [0, 2])
    assert_same(scores(model, X), scores(machine(name).fit(X[y != 1], y[y != 1]), X))


def unsorted_read_only_int64(X):
    n, d = X.shape
    A = sp.csr_array(X)
    A.data, A.indices = X[:, ::-1].ravel(), np.tile(np.arange(d)[::-1], n).astype(np.int64)
    A.indptr = A.indptr.astype(np.int64)
    for array in (A.data, A.indices, A.indptr):
        array.flags.writeable = False
    return A


@pytest.mark.parametrize("name", ["hinge", "squared hinge, primal"])
def test_every_layout(name, tmp_path):
    X, y = sample(name)
    X = X.astype(np.float32).astype(np.float64)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    expected = scores(machine(name).fit(X, y), X)
    for rows in (
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        np.asfortranarray(X),
        X.repeat(2, axis=1)[:, ::2],
        unsorted_read_only_int64(X),
        sp.csc_matrix(X, dtype=np.float32),
        sp.coo_array(X),
    ):
        assert_same(scores(machine(name).fit(rows, y), rows), expected)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_threads_give_the_same_bits(name):
    X, y = sample(name, 300, 8, n_classes=4)

    def coef(n_jobs):
        return machine(name, tol=1e-2, n_jobs=n_jobs).fit(X, y).coef_

    expected = coef(1)
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(coef, [1, 2, 3]):
            assert_array_equal(found, expected)
