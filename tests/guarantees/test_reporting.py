"""What a certified fit says beside its bound is consistent with it."""

import itertools

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

import softmargin as sm


def test_an_estimate_above_the_limit_is_explained():
    thresholds = itertools.cycle([0.0, 0.5, 0.5])

    class Uneven(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.classes_, self.threshold_ = np.unique(y), next(thresholds)
            return self

        def predict(self, X):
            return X[:, 0] > self.threshold_

    X = np.random.default_rng(0).normal(size=(2000, 1))
    certificate = sm.fit_certified(Uneven(), X, X[:, 0] > 0).certificate
    assert certificate.estimate > certificate.upper_bound
    assert "The estimate exceeds the limit" in str(certificate)
    assert "exceeds" not in str(sm.fit_certified(sm.LinearSVC(), X, X[:, 0] > 0).certificate)
