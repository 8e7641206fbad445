import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit, softmax
from sklearn.linear_model import LogisticRegression

import softmargin as sm
from softmargin._predictors.coupling import Sigmoids
from softmargin._problems import calibration
from softmargin._solvers.qp import RowSets
from tests.kernel_machines.problems import overlapping


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("model", [sm.SVC(kernel="linear"), sm.NuSVC(nu=0.6, gamma=0.02)])
def test_probabilities_approach_the_known_truth(model, n_classes):
    rng, means = np.random.default_rng(0), 1.5 * np.eye(n_classes)
    y = rng.integers(n_classes, size=3000)
    X = means[y] + rng.normal(size=(3000, n_classes))
    model.set_params(probability=True, random_state=0).fit(X, y)
    assert np.abs(model.predict_proba(X) - softmax(X @ means, axis=1)).mean() < 0.025


def test_a_model_that_memorizes_noise_is_not_confident():
    X, _, y = overlapping(n=600, noise=1000)
    model = sm.SVC(C=100, gamma=30, probability=True, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.98
    assert model.predict_proba(X).max() < 0.8  # a sigmoid fitted to the training scores gives 0.997


@pytest.mark.parametrize("kind", [sm.SVC, sm.NuSVC])
@pytest.mark.parametrize("n", [100, 900])
def test_warm_folds_score_as_separate_fits_do(kind, n, monkeypatch):
    X, _, y = overlapping(n=n)
    folds, calibrate = [], calibration.calibrate

    def watched(train, *others):
        def noted(included, start):
            folds.append((included > 0, train(included, start)))
            return folds[-1][1]

        return calibrate(noted, *others)

    monkeypatch.setattr("softmargin._estimators.svm.kernel_classifier.calibrate", watched)
    kind(gamma=0.5, tol=1e-7, probability=True).fit(X, y)
    assert_array_equal(sum(~kept for kept, _ in folds), 1)
    for kept, machine in folds:
        alone = kind(gamma=0.5, tol=1e-7).fit(X[kept], y[kept])
        assert_allclose(-machine.values[~kept], alone.decision_function(X[~kept]), atol=2e-3)


def test_the_seed_decides_the_folds_and_nothing_else():
    X, _, y = overlapping(n_classes=3)
    first, again, other = (sm.SVC(probability=True, random_state=s).fit(X, y) for s in (0, 0, 1))
    assert_array_equal(first.predict_proba(X), again.predict_proba(X))
    assert (first.probA_ != other.probA_).all()
    assert_array_equal(first.dual_coef_, sm.SVC().fit(X, y).dual_coef_)


def test_a_class_of_one_row():
    X, _, y = overlapping()
    y[0] = 2
    assert_allclose(sm.SVC(probability=True).fit(X, y).predict_proba(X).sum(axis=1), 1)


def test_the_sigmoid_is_logistic_regression_on_softened_labels():
    X, _, y = overlapping(n=200)
    soft = np.where(y, 101 / 102, 1 / 102)
    peer = LogisticRegression(C=np.inf, tol=1e-10)
    peer.fit(np.tile(X[:, :1], (2, 1)), np.repeat([1, 0], 200), np.r_[soft, 1 - soft])
    found = calibration.fit_sigmoids(RowSets.single(np.arange(200)), X[:, 0], y > 0, np.ones(200))
    assert_allclose(np.ravel(found), [-peer.coef_[0, 0], -peer.intercept_[0]], atol=1e-5)


def test_coupling_recovers_consistent_pairs():
    truth = np.random.default_rng(0).dirichlet(np.ones(5), size=20)
    first, second = np.triu_indices(5, 1)
    scores = logit(truth[:, first] / (truth[:, first] + truth[:, second]))
    assert_allclose(Sigmoids(-np.ones(10), np.zeros(10)).probabilities(scores, 5), truth)
