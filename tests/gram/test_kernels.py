import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise

from softmargin import kernels
from softmargin._gram.binding import KernelRows
from softmargin._gram.evaluate import kernel_matrix, kernel_product
from softmargin._gram.operator import Resources
from softmargin._runtime.threads import Workers

PEERS = [
    (kernels.Linear(), pairwise.linear_kernel),
    (kernels.RBF(0.1), lambda X, Y: pairwise.rbf_kernel(X, Y, 0.1)),
    (kernels.Laplacian(0.1), lambda X, Y: pairwise.laplacian_kernel(X, Y, 0.1)),
    (kernels.Exponential(0.1), lambda X, Y: np.exp(-0.1 * cdist(X, Y))),
    (kernels.Sigmoid(0.1, -1), lambda X, Y: pairwise.sigmoid_kernel(X, Y, 0.1, -1)),
    *(
        (kernels.Polynomial(p, 0.1, 1), lambda X, Y, p=p: (0.1 * X @ Y.T + 1) ** p)
        for p in (0, 2, 3, 5)
    ),
    (kernels.Linear().normalized(), pairwise.cosine_similarity),
    (kernels.Function(lambda X, Y: X @ Y.T), pairwise.linear_kernel),
    (
        1 + 2 * kernels.RBF(0.1) * kernels.Linear(),
        lambda X, Y: 1 + 2 * pairwise.rbf_kernel(X, Y, 0.1) * (X @ Y.T),
    ),
]
SHAPES = {"dense": (7, 1.0), "sparse": (60, 0.08), "wide": (2100, 0.003)}


def rows(shape, n):
    (d, density), rng = SHAPES[shape], np.random.default_rng(n)
    X = rng.normal(size=(n, d)) * (rng.random((n, d)) < density)
    X[0] = 0
    return X


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("kernel", "peer"), PEERS)
def test_values_are_scikit_learns(kernel, peer, shape):
    X, Y = rows(shape, 20), rows(shape, 530)
    wanted, coef = peer(X, Y), np.linspace(-1, 1, 1060).reshape(530, 2)
    assert_allclose(kernel.diagonal(sp.csr_array(X)), peer(X, X).diagonal(), atol=1e-12)
    for A, B in [(X, sp.csr_array(Y)), (sp.csr_matrix(X), Y)]:
        assert_allclose(kernel(A, B), wanted, atol=1e-12)
        assert_allclose(kernel_matrix(kernel, A, B, Workers()), wanted, atol=1e-12)
        assert_allclose(kernel_product(kernel, A, B, coef, Workers()), wanted @ coef, atol=1e-10)


def test_the_exponential_is_accurate_over_its_whole_range():
    X = np.linspace(0, 800, 4001)[:, None]
    found = kernel_matrix(kernels.Laplacian(1.0), X, np.zeros((1, 1)), Workers())
    assert_allclose(found, np.exp(-X), rtol=2e-13, atol=1e-290)


@pytest.mark.parametrize("offset", [1e3, 1e9])
def test_one_large_column_among_sparse_ones_costs_no_precision(offset):
    X = rows("wide", 50)
    X[:, 0] = offset + np.arange(50) / 8
    X[:5, 0] *= offset > 1e3  # an offset that no center removes
    wanted = np.exp(-0.1 * np.square(X[:, None] - X).sum(axis=2))
    found = kernel_matrix(kernels.RBF(0.1), sp.csr_array(X), sp.csr_array(X), Workers())
    assert_allclose(found, wanted, atol=1e-13)


@pytest.mark.parametrize("cached_rows", [0, 40, 300, 10**6])
@pytest.mark.parametrize("lazy", [False, True])
def test_products_and_blocks_are_right_whatever_the_cache_holds(cached_rows, lazy, monkeypatch):
    if lazy:
        monkeypatch.setattr("softmargin._gram.binding._MAX_PREPARED_VALUES", 0)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 150))
    K, everything = pairwise.rbf_kernel(X, gamma=0.005), np.arange(600)
    exact = KernelRows(kernels.RBF(0.005), X).gram(everything, Resources(2400 * cached_rows))
    for gram, accuracy in [(exact.rough, 2e-5), (exact, 1e-12)]:
        assert gram.is_cached
        for n_targets in [600, 600, 350, 350, 100, 100, 500, 30]:
            targets = everything[:n_targets]
            sources, weights = rng.choice(targets, 30, replace=False), rng.normal(size=30)
            for some, recurring in [(targets, True), (everything[::3].copy(), False)]:
                found = gram.product(some, sources, weights, recurring=recurring)
                assert_allclose(found, K[np.ix_(some, sources)] @ weights, atol=accuracy)
            assert_allclose(gram.block(targets), K[:n_targets, :n_targets], atol=accuracy)
            assert gram._cache._store.nbytes <= 2400 * cached_rows
        exact.drop_rough()


def test_only_kernels_known_to_be_semidefinite_say_so():
    assert (2 * kernels.RBF() + kernels.Polynomial(coef0=1).normalized()).is_positive_semidefinite
    for other in (kernels.Sigmoid(), kernels.Polynomial(coef0=-1), kernels.Function(np.inner)):
        assert not (kernels.RBF() * other).is_positive_semidefinite


@pytest.mark.parametrize(
    "make",
    [
        lambda: kernels.RBF(-1),
        lambda: kernels.RBF(np.nan),
        lambda: kernels.Polynomial(1.5),
        lambda: -1 * kernels.RBF(),
    ],
)
def test_bad_parameters_are_refused(make):
    with pytest.raises(ValueError, match="must be"):
        make()


@pytest.mark.parametrize("kernel", [peer[0] for peer in PEERS[:5]])
def test_empty_columns_cost_nothing(kernel):
    def spread_out(X):
        narrow = sp.csr_array(X)
        parts = narrow.data, narrow.indices.astype(np.int64) << 34, narrow.indptr
        return sp.csr_array(parts, shape=(len(X), 2**40))

    X, Y = rows("sparse", 20), rows("sparse", 9)
    found = kernel_matrix(kernel, spread_out(X), spread_out(Y), Workers())
    assert_allclose(found, kernel(X, Y), atol=1e-14)


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="No kernel is called 'matern'"):
        kernels.named("matern", 1.0, 3, 0.0)


def test_a_subclass_does_not_inherit_the_largest_diagonal():
    class Doubled(kernels.RBF):
        def evaluate(self, X, Y):
            return 2 * super().evaluate(X, Y)

    assert (3 * kernels.RBF() + kernels.Linear().normalized()).max_diagonal == 4
    assert (kernels.RBF() + kernels.Linear()).max_diagonal is None
    assert (2 * Doubled()).max_diagonal is None
