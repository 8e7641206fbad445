"""Ways in which a certificate could come out too small. Each is refused or counted as error."""

import functools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, OneClassSVM

import softmargin as sm

X, Y = make_classification(200, 6, random_state=0)
NOISE = np.random.default_rng(0).integers(2, size=200)
SCALER = StandardScaler().fit(X)


class Echo(BaseEstimator):
    """Predicts its input, so that a test can choose the predictions."""

    def fit(self, X, y):
        return self

    def predict(self, X):
        return X


class EchoRegressor(RegressorMixin, Echo):
    pass


class EchoClassifier(ClassifierMixin, Echo):
    pass


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_prediction_that_is_no_number_is_a_miss(bad):
    predicted = np.where(np.arange(200) < 50, bad, 0.0)
    assert sm.certify(EchoRegressor(), predicted, np.zeros(200), tolerance=1).estimate == 0.25
    certificate = sm.certify(EchoRegressor(), predicted, np.zeros(200), miss_rate=0.2)
    assert (certificate.tolerance, certificate.upper_bound) == (np.inf, 1)
    assert "NaN or infinite" in str(certificate)


@pytest.mark.parametrize("bad", [None, np.nan, pd.NA])
def test_a_missing_label_is_an_error(bad):
    predicted = np.array([bad] * 50 + ["a"] * 150, dtype=object)
    assert sm.certify(EchoClassifier(), predicted, ["a"] * 200).estimate == 0.25


def test_columns_do_not_broadcast():
    y = np.arange(200.0)
    for predicted, truth in [(y[:, None], y), (y, y[:, None]), (y[:, None], y[:, None])]:
        assert sm.certify(EchoRegressor(), predicted, truth, tolerance=0).estimate == 0
        assert sm.certify(EchoClassifier(), predicted + 1, truth).estimate == 1


def test_integers_neither_wrap_nor_round():
    zeros = np.zeros(50, dtype=np.uint8)
    assert sm.certify(EchoRegressor(), zeros, zeros + 255, tolerance=1).estimate == 1
    assert sm.certify(EchoClassifier(), np.full(9, 2.0**53), np.full(9, 2**53 + 1)).estimate == 1


def test_labels_of_another_type_are_named():
    model = RidgeClassifier().fit(X, Y)
    with pytest.raises(ValueError, match=r"No label in y \('0', '1'\).*\(0, 1\)"):
        sm.certify(model, X, Y.astype(str))
    assert sm.certify(model, X, Y.astype(float)) == sm.certify(model, X, Y)


def test_a_new_class_counts_as_errors():
    model = KNeighborsClassifier(1).fit(X, Y)
    certificate = sm.certify(model, X, np.where(np.arange(200) < 20, 7, Y))
    assert certificate.estimate == 0.1
    assert "not trained on 7" in str(certificate)


@pytest.mark.parametrize("claim", [{"miss_rate": 0.1}, {"tolerance": 0.7 + 0.1}])
def test_targets_tied_at_the_tolerance_lie_inside_the_interval(claim):
    predicted, y = np.full(200, -0.7), np.full(200, 0.1)
    assert predicted[0] + abs(predicted[0] - y[0]) < y[0]
    fit = sm.fit_certified(EchoRegressor(), predicted, y, **claim)
    assert fit.certificate.estimate == 0
    assert (y <= fit.predict_interval(predicted)[:, 1]).all()


def test_a_certified_tolerance_survives_rounding_in_the_predictions():
    predicted, y = np.full(200, 1000.1), np.full(200, 1000.0)
    fit = sm.fit_certified(EchoRegressor(), predicted, y, miss_rate=0.1)
    assert sm.certify(fit, np.nextafter(predicted, np.inf), y).estimate == 0


def test_several_outputs_are_refused():
    both = np.column_stack([Y, NOISE])
    for model in (Ridge().fit(X, both), KNeighborsClassifier().fit(X, both)):
        with pytest.raises(ValueError, match=r"one prediction a row|one target"):
            sm.certify(model, X, Y)


class Stubborn(RidgeClassifier):
    def __sklearn_clone__(self):
        return self


def after(function):
    return make_pipeline(FunctionTransformer(function), RidgeClassifier())


STEPS = {"scale": [SCALER]}


def nested(X):
    def inner():
        return (lambda: SCALER.transform(X))()

    return inner()


class Holder:
    def __call__(self, X):
        return nested(X)


def closure(scaler):
    return lambda X: scaler.transform(X)


@pytest.mark.parametrize(
    "estimator",
    [
        FrozenEstimator(KNeighborsClassifier(1).fit(X, NOISE)),
        CalibratedClassifierCV(FrozenEstimator(RidgeClassifier().fit(X, NOISE))),
        make_pipeline(FrozenEstimator(SCALER), RidgeClassifier()),
        GridSearchCV(
            Pipeline([("scale", "passthrough"), ("model", RidgeClassifier())]),
            {"scale": [FrozenEstimator(SCALER)]},
        ),
        Stubborn(),
        make_pipeline(Stubborn()),
        after(SCALER.transform),
        after(functools.partial(StandardScaler.transform, SCALER)),
        after(lambda X: SCALER.transform(X)),
        after(lambda X, scaler=SCALER: scaler.transform(X)),
        after(closure(SCALER)),
        after(lambda X: np.vstack([SCALER.transform([row]) for row in X])),
        after(lambda X: next(SCALER.transform(X) for _ in "1")),
        after(nested),
        after(lambda X: nested(X)),
        after(Holder()),
        after(lambda X: STEPS["scale"][0].transform(X)),
    ],
)
def test_a_fit_that_survives_cloning_is_refused(estimator):
    with pytest.raises(ValueError, match="may have seen the held-out rows"):
        sm.fit_certified(estimator, X, NOISE)


def test_a_plain_function_is_no_leak():
    assert sm.fit_certified(after(lambda X: np.tanh(X)), X, Y).certificate.estimate < 0.2


def test_a_warm_start_forgets_its_rows():
    forest = RandomForestClassifier(5, bootstrap=False, warm_start=True, random_state=0)
    assert forest.fit(X, NOISE).score(X, NOISE) == 1
    assert sm.fit_certified(forest, X, NOISE).certificate.upper_bound > 0.5


def test_a_prefit_selector_forgets_its_rows():
    selector = SelectFromModel(RidgeClassifier().fit(X, NOISE), prefit=True)
    with pytest.raises(NotFittedError):
        sm.fit_certified(make_pipeline(selector, RidgeClassifier()), X, NOISE)


@pytest.mark.parametrize(
    "estimator",
    [
        after(lambda X: X - X.mean(axis=0)),
        make_pipeline(FunctionTransformer(lambda X: X / abs(X).max(axis=0)), Ridge()),
        DummyClassifier(strategy="uniform", random_state=0),
    ],
)
def test_predictions_that_depend_on_the_batch_are_refused(estimator):
    with pytest.raises(ValueError, match="changes with the other rows"):
        sm.fit_certified(estimator, X, Y)
    with pytest.raises(ValueError, match="changes with the other rows"):
        sm.certify(estimator.fit(X, Y), X, Y)


def test_float32_rounding_is_no_batch_effect():
    rows = np.random.default_rng(0).normal(100, size=(600, 50)).astype(np.float32)
    fit = sm.fit_certified(Ridge(), rows, (rows[:, ::2] - rows[:, 1::2]).sum(axis=1))
    assert fit.certificate.tolerance < 1


@pytest.mark.parametrize(
    ("estimator", "changes", "message"),
    [
        (SVC(), {"confidence": 95}, "confidence"),
        (SVC(), {"confidence": 1}, "confidence"),
        (SVC(), {"confidence": np.nan}, "confidence"),
        (SVC(), {"method": "bootstrap"}, "method"),
        (SVC(), {"tolerance": 1}, "for regression"),
        (SVC(), {"random_state": "seed"}, "seed"),
        (SVC(), {"y": Y[:-1]}, "inconsistent numbers"),
        (SVC(), {"y": None}, "true targets"),
        (SVC(), {"y": np.ones(200)}, "one class"),
        (SVC(), {"y": X[:, 0]}, "continuous"),
        (SVC(), {"y": ["a", np.nan] * 100}, "row 1,"),
        (SVC(), {"y": ["1", 1] * 100}, "mixes text"),
        (SVC(), {"y": pl.Series(["a", "b", None, "a"] * 50)}, "row 2,"),
        (SVC(), {"y": pd.Series([True, pd.NA] * 100, dtype="boolean")}, "row 1,"),
        (SVC(), {"y": np.ma.masked_array(Y, np.arange(200) == 5)}, "row 5,"),
        (SVC(), {"X": X[:3], "y": [0, 1, 0]}, "too small"),
        (SVC(), {"X": X[:0], "y": []}, "no rows"),
        (SVC(kernel="precomputed"), {}, "square"),
        (Ridge(), {"y": X[:, :2]}, "one target"),
        (Ridge(), {"y": ["a"] * 200}, "needs numbers"),
        (Ridge(), {"y": [0, np.inf] * 100}, "row 1,"),
        (Ridge(), {"tolerance": -1}, "tolerance"),
        (Ridge(), {"tolerance": np.nan}, "tolerance"),
        (Ridge(), {"miss_rate": 10}, "miss_rate"),
        (Ridge(), {"tolerance": 1, "miss_rate": 0.1}, "not both"),
    ],
)
def test_bad_input_is_refused_before_any_fit(estimator, changes, message, monkeypatch):
    monkeypatch.setattr(type(estimator), "fit", lambda *_: pytest.fail("fit was called"))
    with pytest.raises(ValueError, match=message):
        sm.fit_certified(estimator, **{"X": X, "y": Y} | changes)


@pytest.mark.parametrize(
    "estimator",
    [SVC, KMeans(), OneClassSVM(), StandardScaler(), GridSearchCV(SVC(), {}, refit=False), len],
)
def test_only_classifiers_and_regressors_are_taken(estimator):
    with pytest.raises(TypeError, match=r"classifier or regressor|not its class"):
        sm.fit_certified(estimator, X, Y)
