"""A small run of benchmarks/coverage.py, at a large delta so that few samples tell."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

import softmargin as sm
from benchmarks.coverage import FinitePopulation, NoisyPlane, TwoGaussians, measure
from softmargin._guarantees.holdout.claims import Claim

DELTA = 0.2


class LeastSquares(BaseEstimator):
    """Without scikit-learn's input checks, which would take most of the time."""

    def fit(self, X, y):
        self.coef_ = np.linalg.lstsq(np.column_stack([X, np.ones(len(X))]), y)[0]
        return self

    def decision_function(self, X):
        return X @ self.coef_[:-1] + self.coef_[-1]


class Regressor(RegressorMixin, LeastSquares):
    def predict(self, X):
        return self.decision_function(X)


class Classifier(ClassifierMixin, LeastSquares):
    def predict(self, X):
        return np.where(self.decision_function(X) > 0, 1, -1)


CASES = {
    "classification": (TwoGaussians(), Classifier(), {}),
    "tolerance": (NoisyPlane(), Regressor(), {"tolerance": 1.2}),
    "miss rate": (NoisyPlane(), Regressor(), {"miss_rate": 0.2}),
    "ties": (FinitePopulation(regression=True), Regressor(), {"miss_rate": 0.2}),
}


def coverage(case):
    world, estimator, claim = CASES[case]
    return measure(world, estimator, 200, n_rows=400, confidence=1 - DELTA, **claim)


@pytest.mark.parametrize("case", CASES)
def test_certificates_are_false_no_more_often_than_delta(case):
    result = coverage(case)
    assert not result.exceeds(DELTA)
    # A bound that is always true because it is loose would prove nothing.
    assert result.n_false >= 0.25 * DELTA * result.n_samples


@pytest.mark.parametrize("case", CASES)
def test_the_same_check_catches_an_undivided_delta(case, monkeypatch):
    monkeypatch.setattr(Claim, "delta", property(lambda claim: 1 - claim.confidence))
    assert coverage(case).exceeds(DELTA)


@pytest.mark.parametrize("case", ["classification", "tolerance", "miss rate"])
def test_the_closed_forms_agree_with_a_large_sample(case):
    world, estimator, claim = CASES[case]
    rng = np.random.default_rng(0)
    fit = sm.fit_certified(estimator, *world.draw(rng, 100), **claim)
    observed = sm.certify(fit, *world.draw(rng, 200_000)).estimate
    assert world.true_error(fit) == pytest.approx(observed, abs=0.003)
