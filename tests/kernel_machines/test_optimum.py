"""Every machine reaches the optimum that Clarabel finds for its primal problem."""

import cvxpy as cp
import numpy as np
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels

import softmargin as sm
from tests.kernel_machines.problems import (
    MACHINES,
    coefficients,
    features_of,
    margin_loss,
    overlapping,
    primal_optimum,
    rbf,
    scores,
    target_for,
    tube_loss,
    worst_violation,
)

KERNELS = ["linear", "poly", "rbf", "laplacian"]
SETTINGS = {"gamma": 0.5, "coef0": 1.0, "degree": 2}


def problem(kernel, seed):
    X, quantity, labels = overlapping(n=60, seed=seed)
    rng = np.random.default_rng(seed)
    if kernel == "exponential":
        K = np.exp(-SETTINGS["gamma"] * cdist(X, X))
    else:
        K = pairwise_kernels(X, metric=kernel, filter_params=True, **SETTINGS)
    settings = {"kernel": kernel, "tol": 1e-8, **SETTINGS}
    return X, quantity, labels, K, rng.uniform(0.5, 2, 60), 10 ** rng.uniform(-1, 2), settings


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("loss", "power"), [("hinge", 1), ("squared_hinge", 2)])
def test_classifier(loss, power, kernel, seed):
    X, _, labels, K, weights, C, settings = problem(kernel, seed)
    model = sm.SVC(C=C, loss=loss, **settings).fit(X, labels, weights)
    optimum = primal_optimum(features_of(K), margin_loss(labels, C * weights, power))
    beta = coefficients(model)
    dual = np.abs(beta).sum() - beta @ K @ beta / 2 - (power - 1) * beta**2 @ (0.25 / C / weights)
    assert dual == pytest.approx(optimum, rel=1e-6)
    assert -model.objective_[0] == pytest.approx(dual, rel=1e-9)
    slack = np.maximum(0, 1 - (2 * labels - 1) * model.decision_function(X))
    assert_allclose(model.slack_[0], slack, atol=1e-9)
    assert model.weight_norm_[0] ** 2 == pytest.approx(beta @ K @ beta)
    assert beta @ K @ beta / 2 + C * weights @ slack**power == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("power", [1, 2])
def test_regressor(power, kernel):
    X, y, _, K, weights, C, settings = problem(kernel, seed=power)
    loss = "squared_" * (power - 1) + "epsilon_insensitive"
    model = sm.SVR(C=C, epsilon=0.2, loss=loss, **settings).fit(X, y, weights)
    optimum = primal_optimum(features_of(K), tube_loss(y, C * weights, 0.2, power))
    beta, slack = coefficients(model), np.maximum(0, np.abs(model.predict(X) - y) - 0.2)
    assert beta @ K @ beta / 2 + C * weights @ slack**power == pytest.approx(optimum, rel=1e-6)
    assert -model.objective_[0] == pytest.approx(optimum, rel=1e-6)
    assert_allclose(model.slack_[0], slack, atol=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
def test_nu_regressor(kernel):
    X, y, _, K, weights, C, settings = problem(kernel, seed=4)
    model = sm.NuSVR(C=C, nu=0.4, **settings).fit(X, y, weights)

    def loss(f, b):
        epsilon = cp.Variable(nonneg=True)
        return C * weights @ (0.4 * epsilon + cp.pos(cp.abs(f + b - y) - epsilon)), []

    beta, slack = coefficients(model), np.maximum(0, np.abs(model.predict(X) - y) - model.epsilon_)
    reached = beta @ K @ beta / 2 + C * weights @ (0.4 * model.epsilon_ + slack)
    assert reached == pytest.approx(primal_optimum(features_of(K), loss), rel=1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
def test_nu_classifier(kernel):
    X, _, labels, K, weights, _, settings = problem(kernel, seed=5)
    model = sm.NuSVC(nu=0.7, **settings).fit(X, labels, weights)

    def loss(f, b):
        margin = cp.Variable()
        return weights @ (cp.pos(margin - cp.multiply(2 * labels - 1, f + b)) - 0.7 * margin), []

    beta = coefficients(model)
    margin = 0.7 * weights.sum() / np.abs(beta).sum()  # the model was divided by it
    slack = np.maximum(0, 1 - (2 * labels - 1) * model.decision_function(X))
    reached = margin**2 * beta @ K @ beta / 2 + margin * weights @ (slack - 0.7)
    assert reached == pytest.approx(primal_optimum(features_of(K), loss), rel=1e-6)


@pytest.mark.parametrize(("nu", "tol", "accuracy"), [(0.3, 1e-8, 1e-6), (1e-6, 1e-3, 1e-2)])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "exponential", "poly"])
def test_one_class(kernel, nu, tol, accuracy):
    X, _, _, K, weights, _, settings = problem(kernel, seed=6)
    model = sm.OneClassSVM(nu=nu, **settings | {"tol": tol}).fit(X, sample_weight=weights)
    total = nu * weights.sum()
    optimum = primal_optimum(features_of(K), lambda f, b: (weights / total @ cp.pos(b - f) - b, []))
    beta = coefficients(model) / total
    assert -beta @ K @ beta / 2 == pytest.approx(optimum, rel=accuracy)


def test_hard_margin():
    X, _, labels = overlapping(n=40)
    model = sm.SVC(C=np.inf, gamma=0.5, tol=1e-8).fit(X, labels)
    optimum = primal_optimum(features_of(rbf(X, X)), margin_loss(labels, np.inf))
    assert model.weight_norm_[0] ** 2 / 2 == pytest.approx(optimum, rel=1e-6)
    assert ((2 * labels - 1) * model.decision_function(X)).min() == pytest.approx(1)


@pytest.mark.parametrize("n", [60, 900])
def test_two_norm_identities(n):
    """ξ = Δ²α and Σα = ‖w‖² + ‖ξ‖²/Δ², and the machine is the hard margin on K + Δ²I."""
    X, _, labels = overlapping(n=n)
    model = sm.SVC(C=3, loss="squared_hinge", gamma=0.5, tol=1e-9).fit(X, labels)
    alpha, shift, slack = np.abs(coefficients(model)), 1 / 6, model.slack_[0]
    assert_allclose(slack, shift * alpha, atol=1e-8)
    assert alpha.sum() == pytest.approx(
        model.weight_norm_[0] ** 2 + slack @ slack / shift, rel=1e-8
    )
    hard = sm.SVC(C=np.inf, kernel="precomputed", tol=1e-9).fit(
        rbf(X, X) + shift * np.eye(n), labels
    )
    assert_allclose(hard.decision_function(rbf(X, X)), model.decision_function(X), atol=1e-7)


@pytest.mark.parametrize("settings", [{}, {"loss": "squared_hinge"}, {"C": np.inf, "gamma": 5.0}])
def test_the_gap_of_a_loose_fit_brackets_the_optimum(settings):
    X, _, labels = overlapping(n=300, d=5)
    loose, tight = (sm.SVC(tol=tol, **settings).fit(X, labels) for tol in (0.2, 1e-9))
    assert 0 < loose.objective_[0] - tight.objective_[0] <= loose.duality_gap_[0] < np.inf
    assert tight.duality_gap_[0] < 1e-6


@pytest.mark.parametrize(
    ("n", "d", "C", "tol", "settings"),
    [
        (1200, 4, 10.0, 1e-3, {}),  # one float32 block
        (4000, 4, 10.0, 1e-3, {}),  # stages and shrinking
        (4000, 4, 10.0, 1e-3, {"shrinking": False}),
        (4000, 4, 10.0, 1e-8, {}),  # finished in float64
        (2500, 2, 1e5, 1e-3, {}),  # beyond float32
        (2500, 150, 10.0, 1e-3, {}),  # cached rows
        (2500, 150, 10.0, 1e-3, {"cache_size": 7}),  # evicted and narrowed
        (2500, 150, 10.0, 1e-3, {"cache_size": 0.001}),
        (2500, 150, 10.0, 1e-3, {"cache_size": 1e6}),
    ],
)
@pytest.mark.usefixtures("each_method")
def test_converged_means_optimal_on_the_true_kernel(n, d, C, tol, settings):
    X, _, labels = overlapping(n=n, d=d)
    X[:, 1:-1] /= d
    model = sm.SVC(C=C, gamma=0.5, tol=tol, **settings).fit(X, labels)
    assert worst_violation(model, rbf(X, X[model.support_]), labels, C) <= tol


def test_more_kernel_values_than_32_bits_can_count():
    X, _, labels = overlapping(n=70_000, d=2, noise=0)
    X[:, 0] += 10 * labels
    model = sm.SVC(gamma=0.02).fit(X, labels)
    assert worst_violation(model, rbf(X, X[model.support_], 0.02), labels, 1.0) <= 1e-3


@pytest.mark.parametrize("n", [150, 1700])
@pytest.mark.parametrize("kind", MACHINES)
@pytest.mark.usefixtures("each_method")
def test_the_answers_are_scikit_learns(kind, n):
    X, quantity, labels = overlapping(n=n, n_classes=4)
    y, peer = target_for(kind, quantity, labels), getattr(sklearn.svm, kind.__name__)
    settings = {"tol": 1e-7} | ({"nu": 0.8} if kind is sm.NuSVC else {})
    if kind in (sm.SVC, sm.NuSVC):
        settings["decision_function_shape"] = "ovo"
    ours, theirs = kind(**settings).fit(X, y), peer(**settings).fit(X, y)
    assert_allclose(scores(ours, X + 0.1), scores(theirs, X + 0.1), atol=2e-4)
    assert ours.gamma_ == pytest.approx(theirs._gamma, rel=1e-12)
    if n == 150:
        assert_array_equal(ours.support_, theirs.support_)
        assert_array_equal(ours.n_support_, theirs.n_support_)
        assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=5e-3)
