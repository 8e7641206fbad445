"""The one form that every fitted model takes."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, kernel_ridge, linear_model, neural_network, svm
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_regressor
from sklearn.tree import DecisionTreeClassifier

import softmargin as sm
from softmargin._estimators.lpboost.hypotheses import LearnerFamily
from softmargin._predictors.adapters import predictor_of
from softmargin._predictors.fitted import Fitted
from softmargin._predictors.functions import Linear
from softmargin._predictors.hypotheses import Trees
from softmargin._predictors.predictor import Predictor
from softmargin._predictors.rules import LargestScore
from tests.formats.samples import PAIR, QUANTITY, THREE, TWO, X

NEW = np.random.default_rng(1).normal(size=(50, 3))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("model", "y"),
    [
        (svm.SVC(), THREE),
        (svm.SVC(kernel="linear", decision_function_shape="ovo"), THREE),
        (svm.NuSVC(kernel=lambda A, B: (A @ B.T + 1) ** 2), TWO),
        (svm.SVR(kernel="poly"), QUANTITY),
        (svm.OneClassSVM(), None),
        (svm.LinearSVC(multi_class="crammer_singer"), THREE),
        (linear_model.Ridge(), PAIR),
        (linear_model.LogisticRegression(), TWO),
        (kernel_ridge.KernelRidge(kernel="laplacian"), PAIR),
        (neural_network.MLPClassifier(4, "logistic", max_iter=20, random_state=0), THREE),
        (neural_network.MLPRegressor(activation="identity", max_iter=20), QUANTITY),
        (ensemble.AdaBoostClassifier(n_estimators=7, random_state=0), THREE),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, BaseEstimator) else "",
)
def test_an_adapter_answers_as_scikit_learn_does(model, y):
    predictor = predictor_of(model.fit(X, y))
    if is_regressor(model):
        assert_allclose(predictor.predict(NEW), model.predict(NEW), atol=1e-10)
        return
    assert_array_equal(predictor.predict(NEW), model.predict(NEW))
    if hasattr(model, "decision_function") and not hasattr(model, "estimators_"):
        assert_allclose(predictor.decision_function(NEW), model.decision_function(NEW), atol=1e-10)


def test_the_walk_through_trees_agrees_with_scikit_learn():
    signs = np.where(TWO, 1, -1)
    trees = [DecisionTreeClassifier(max_depth=d, random_state=0).fit(X, signs) for d in (1, 3, 9)]
    stored = LearnerFamily(X, trees[0]).store([(None, tree) for tree in trees])
    assert_array_equal(Trees(**stored).outputs(NEW).T, [tree.predict(NEW) for tree in trees])


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (sm.SVR(), "dual_coef_"),
        (sm.LinearSVR(random_state=0), "coef_"),
        (sm.KernelRidge(kernel="rbf", fit_intercept=True), "dual_coef_"),
        (sm.NystromRidge(n_centers=9, random_state=0), "dual_coef_"),
    ],
    ids=lambda value: type(value).__name__ if isinstance(value, BaseEstimator) else "",
)
def test_assigning_to_a_fitted_attribute_changes_the_answers(model, name):
    before = model.fit(X, QUANTITY).predict(NEW)
    model.intercept_ += 1
    assert_allclose(model.predict(NEW), before + 1)
    setattr(model, name, 2 * getattr(model, name))
    assert_allclose(model.predict(NEW) - model.intercept_, 2 * (before + 1 - model.intercept_))


def test_a_parameter_that_is_set_after_the_fit_changes_the_answers():
    model = sm.SVC().fit(X, np.arange(36) % 4)
    assert model.decision_function(NEW).shape == (50, 4)
    assert model.set_params(decision_function_shape="ovo").decision_function(NEW).shape == (50, 6)


@pytest.mark.parametrize("model", [sm.LinearSVC(C=100), sm.MarginMLPClassifier(5, alpha=0.01)])
def test_a_score_that_overflows_is_refused(model):
    with pytest.raises(ValueError, match="row 1 overflows"):
        clone(model).fit(X / 10, TWO).predict([[0, 0, 0], [1e308, 1e308, 0]])


class NearestMean(ClassifierMixin, Fitted, BaseEstimator):
    __module__ = "softmargin"

    def fit(self, X, y):
        self.classes_, self.n_features_in_ = np.unique(y), X.shape[1]
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        return self

    def to_predictor(self):
        function = Linear(self.means_, -np.square(self.means_).sum(axis=1) / 2)
        return Predictor(function, LargestScore(self.classes_, is_joint=True))

    def predict(self, X):
        return self.to_predictor().predict(X)

    def decision_function(self, X):
        return self.to_predictor().decision_function(X)


def test_a_new_estimator_gets_margins_and_onnx_from_its_predictor():
    model = NearestMean().fit(X, THREE)
    assert_array_equal(sm.margins(model, X, THREE).functional > 0, model.predict(X) == THREE)
    session = pytest.importorskip("onnxruntime").InferenceSession(
        sm.to_onnx(model).SerializeToString()
    )
    assert_array_equal(session.run(["prediction"], {"X": NEW})[0], model.predict(NEW))


def test_a_predictor_is_evaluated_without_scikit_learn():
    models = sm.SVC(), sm.LinearSVC(), sm.LPBoostClassifier(), sm.MarginMLPClassifier(3)
    cases = [(model.fit(X, THREE).to_predictor(), NEW, model.predict(NEW)) for model in models]
    program = (
        "import pickle, sys\n"
        "for predictor, X, wanted in pickle.load(sys.stdin.buffer):\n"
        "    assert (predictor.predict(X) == wanted).all()\n"
        "assert 'sklearn' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(cases), check=True)
