"""Changes to the input that must not change the model."""

import multiprocessing
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info

import softmargin as sm
from softmargin.kernels import RBF, Function
from tests.kernel_machines.problems import MACHINES, overlapping, rbf, scores, target_for

quick = settings(max_examples=12, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 10**6)
kernels = st.sampled_from(["rbf", "laplacian", "poly"])
each_machine = pytest.mark.parametrize("kind", MACHINES)


def fitted(kind, X, y, weights=None, **changes):
    settings = {"gamma": 0.5, "coef0": 1, "tol": 1e-9} | changes
    return kind(**settings).fit(X, y, sample_weight=weights)


def sample(kind, seed=0, n=60):
    X, quantity, labels = overlapping(n=n, seed=seed)
    return X, target_for(kind, quantity, labels)


@each_machine
@quick
@given(seed=seeds, kernel=kernels)
def test_row_order(kind, seed, kernel):
    X, y = sample(kind, seed)
    order = np.random.default_rng(seed).permutation(len(y))
    models = fitted(kind, X, y, kernel=kernel), fitted(kind, X[order], y[order], kernel=kernel)
    assert_allclose(*(scores(model, X) for model in models), atol=1e-5)


@pytest.mark.parametrize("kind", MACHINES[:4])
@quick
@given(seed=seeds, kernel=kernels)
def test_swapped_labels(kind, seed, kernel):
    X, y = sample(kind, seed)
    plain, swapped = fitted(kind, X, y, kernel=kernel), fitted(kind, X, -y, kernel=kernel)
    assert_allclose(scores(swapped, X), -scores(plain, X), atol=1e-5)


@each_machine
@quick
@given(seed=seeds, kernel=kernels)
def test_weights_are_repeats(kind, seed, kernel):
    X, y = sample(kind, seed)
    counts = np.random.default_rng(seed).integers(0, 4, len(y))
    weighted = fitted(kind, X, y, counts, kernel=kernel)
    repeated = fitted(kind, X.repeat(counts, axis=0), y.repeat(counts), kernel=kernel)
    assert_allclose(scores(weighted, X), scores(repeated, X), atol=1e-5)
    assert_array_equal(X[weighted.support_], weighted.support_vectors_)


@each_machine
@quick
@given(seed=seeds, kernel=kernels, padding=st.sampled_from([0, 30, 3000]))
def test_sparse_is_dense(kind, seed, kernel, padding):
    X, y = sample(kind, seed)
    wide = sp.hstack([sp.csr_matrix(X), sp.csr_matrix((len(y), padding))], format="csr")
    sparse, dense = fitted(kind, wide, y, kernel=kernel), fitted(kind, X, y, kernel=kernel)
    assert_allclose(scores(sparse, wide), scores(dense, X), atol=1e-5)


@each_machine
@pytest.mark.parametrize(
    "form", ["precomputed", "callable", "callable in blocks", "Function", "sum"]
)
@pytest.mark.parametrize("n", [60, 600])
def test_every_form_of_a_kernel_agrees_and_drops_rows_of_no_weight(kind, form, n):
    X, y = sample(kind, n=n)
    kept = np.arange(n) % 5 > 0
    kernel = {
        "precomputed": form,
        "Function": Function(rbf),
        "sum": 0.5 * RBF(0.5) + RBF(0.5) * 0.5,
    }
    rows = rbf(X, X) if form == "precomputed" else X
    cache_size = 0.01 if form == "callable in blocks" else 200
    model = fitted(kind, rows, y, 1.0 * kept, kernel=kernel.get(form, rbf), cache_size=cache_size)
    assert_allclose(scores(model, rows), scores(fitted(kind, X[kept], y[kept]), X), atol=1e-5)


@pytest.mark.parametrize("class_weight", [None, "balanced", {0: 2, 1: 3, 2: 1}])
def test_a_class_of_no_weight_is_absent(class_weight):
    X, _, y = overlapping(n=90, n_classes=3)
    model = fitted(sm.SVC, X, y, 1.0 * (y > 0), class_weight=class_weight)
    without = fitted(sm.SVC, X[y > 0], y[y > 0], class_weight=class_weight)
    assert_array_equal(model.classes_, [1, 2])
    assert_allclose(model.decision_function(X), without.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("kind", [sm.SVC, sm.NuSVC])
def test_class_weight_is_sample_weight(kind):
    X, y = sample(kind)
    by_class, by_row = fitted(kind, X, y, class_weight={1: 1.5}), fitted(kind, X, y, 1 + y / 2)
    assert_allclose(by_class.decision_function(X), by_row.decision_function(X))


def layouts(X, folder):
    np.save(folder / "X.npy", X)
    backwards = sp.csr_matrix(X[:, ::-1])
    parts = backwards.data, X.shape[1] - 1 - backwards.indices, backwards.indptr
    unsorted, long = sp.csr_matrix(parts), sp.csr_array(X)
    long.indices, long.indptr = long.indices.astype(np.int64), long.indptr.astype(np.int64)
    for matrix in (unsorted, long):
        for part in (matrix.data, matrix.indices, matrix.indptr):
            part.flags.writeable = False
    yield from (np.asfortranarray(X), X.repeat(2, axis=1)[:, ::2], X.astype(np.float32), X.tolist())
    yield from (np.load(folder / "X.npy", mmap_mode="r"), unsorted, long, sp.coo_array(X))


@each_machine
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_every_layout(kind, kernel, tmp_path):
    X, y = sample(kind)
    X = np.hstack([X, np.zeros((60, 20))])
    X[:, -1] = 1
    model = fitted(kind, X, y, kernel=kernel)
    for rows in layouts(X, tmp_path):
        assert_allclose(
            scores(fitted(kind, rows, y, kernel=kernel), rows), scores(model, X), atol=1e-6
        )
    joblib.dump(model, tmp_path / "model")
    for copy in (joblib.load(tmp_path / "model", mmap_mode="r"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.dual_coef_, model.dual_coef_)
        assert_allclose(scores(copy, X), scores(model, X), rtol=0, atol=1e-12)


def test_a_score_does_not_depend_on_its_batch(monkeypatch):
    X, _, y = overlapping(n=300, n_classes=4)
    model = fitted(sm.SVC, X, y, decision_function_shape="ovo")
    alone = np.vstack([model.decision_function(row[None]) for row in X])
    assert_allclose(model.decision_function(np.vstack([X, X + 1e12]))[:300], alone, atol=1e-12)
    monkeypatch.setattr("softmargin._estimators.svm.fitted.BATCH_VALUES", 1000)
    assert_allclose(model.decision_function(X), alone, atol=1e-12)


def seeded_scores(n_jobs=2, n_classes=2):
    X, _, y = overlapping(n=3200, n_classes=n_classes)
    return sm.SVC(n_jobs=n_jobs).fit(X, y).decision_function(X)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_threads_change_nothing(n_classes):
    wanted, blas = seeded_scores(1, n_classes), threadpool_info()
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(seeded_scores, [2, 3, None], [n_classes] * 3):
            assert_array_equal(found, wanted)
    assert threadpool_info() == blas


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_after_a_fit_can_fit():
    wanted = seeded_scores()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(seeded_scores).get(120), wanted)


def test_joblib_workers_fit_read_only_shared_rows():
    X, _, y = overlapping(n=500)
    jobs = [joblib.delayed(sm.SVC().fit)(X, y)] * 2
    for model in joblib.Parallel(2, max_nbytes=100)(jobs):
        assert_array_equal(model.dual_coef_, sm.SVC().fit(X, y).dual_coef_)
