"""An imported model answers as scikit-learn's does, and claims nothing that is not known."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from tests.formats.samples import answers
from tests.naming import stable_name

pytestmark = pytest.mark.filterwarnings("ignore:The `probability` parameter")

RANDOM = np.random.default_rng(0)
X, NEW = (RANDOM.normal(size=(n, 4)) * (RANDOM.random((n, 4)) < 0.8) for n in (90, 300))
QUANTITY = X[:, 0] + np.sin(2 * X[:, 1]) + RANDOM.normal(0, 0.3, len(X))
TWO = np.where(QUANTITY > 0, "yes", "no")
FIVE = np.array([7, -2, 30, 0, 4])[np.digitize(QUANTITY, [-1, -0.3, 0.3, 1])]
CASES = [
    *((svm.SVC(kernel=k, coef0=0.5), FIVE) for k in ("rbf", "linear", "poly", "sigmoid")),
    (svm.SVC(kernel="linear"), TWO),
    (svm.SVC(probability=True, random_state=0), TWO),
    (svm.SVC(probability=True, random_state=0, class_weight="balanced", break_ties=True), FIVE),
    (svm.NuSVC(nu=0.3, gamma="auto", decision_function_shape="ovo"), FIVE),
    (svm.SVR(), QUANTITY),
    (svm.SVR(epsilon=50), QUANTITY),
    (svm.NuSVR(kernel="linear"), QUANTITY),
    (svm.OneClassSVM(gamma=0.3), None),
    (svm.LinearSVC(), FIVE),
    (svm.LinearSVC(penalty="l1", fit_intercept=False), TWO),
    (svm.LinearSVR(max_iter=100_000, random_state=0), QUANTITY),
    *((KernelRidge(kernel=k), QUANTITY) for k in ("linear", "rbf", "laplacian", "cosine")),
    (KernelRidge(kernel="poly", alpha=[1, 2]), np.c_[QUANTITY, X[:, 2]]),
]


def assert_same_answers(ours, theirs, rows, tolerance=1e-10):
    found, wanted = answers(ours, rows), answers(theirs, rows)
    assert found.keys() == wanted.keys()
    for method, values in wanted.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[method], values, rtol=0, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(found[method], values, strict=True)


@pytest.mark.parametrize("container", [np.asarray, sp.csr_matrix], ids=["dense", "sparse"])
@pytest.mark.parametrize(("estimator", "y"), CASES, ids=[stable_name(each) for each, _ in CASES])
def test_the_answers_are_scikit_learns_and_survive_a_file(estimator, y, container, tmp_path):
    theirs = clone(estimator).fit(container(X), y)
    before = pickle.dumps(theirs)
    ours = sm.from_sklearn(theirs)
    assert (type(ours), pickle.dumps(theirs)) == (getattr(sm, type(theirs).__name__), before)
    assert_same_answers(ours, theirs, container(NEW))
    assert_same_answers(ours, theirs, NEW)
    sm.save(ours, tmp_path / "model")
    assert_same_answers(sm.load(tmp_path / "model"), ours, container(NEW), tolerance=0)


def test_tied_votes_are_among_those_rows():
    scores = sm.from_sklearn(svm.SVC(kernel="sigmoid", coef0=0.5).fit(X, FIVE)).decision_function(
        NEW
    )
    votes = np.sort(scores.round(), axis=1)
    assert (votes[:, -1] == votes[:, -2]).any()


def test_precomputed_and_callable_kernels():
    for estimator, y in (svm.SVC(), FIVE), (svm.SVR(), QUANTITY), (KernelRidge(), QUANTITY):
        theirs = estimator.set_params(kernel="precomputed").fit(X @ X.T, y)
        assert_same_answers(sm.from_sklearn(theirs), theirs, NEW @ X.T)

    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A], float)

    theirs = svm.SVC(kernel=shared_letters).fit(["ab", "abc", "xy", "xyz"], [0, 0, 1, 1])
    assert_same_answers(sm.from_sklearn(theirs), theirs, ["a", "yz", "cz"])
    theirs = KernelRidge(kernel="chi2", gamma=1).fit(abs(X), QUANTITY)
    assert_same_answers(sm.from_sklearn(theirs), theirs, abs(NEW))


def test_float32_and_zero_weights():
    theirs = KernelRidge(kernel="rbf").fit(X.astype(np.float32), QUANTITY)
    assert_same_answers(sm.from_sklearn(theirs), theirs, NEW, tolerance=1e-5)
    theirs = svm.SVC().fit(X, FIVE, sample_weight=np.arange(len(X)) % 3)
    assert_same_answers(sm.from_sklearn(theirs), theirs, NEW)
    with pytest.raises(ValueError, match="removed a whole class"):
        sm.from_sklearn(svm.SVC().fit(X, FIVE, sample_weight=FIVE != 0))


@pytest.mark.parametrize(
    "wrapper",
    [
        make_pipeline(StandardScaler(), svm.SVC()),
        GridSearchCV(
            make_pipeline(StandardScaler(), svm.SVC()), {"svc": [svm.SVC(), svm.NuSVC()]}, cv=2
        ),
        CalibratedClassifierCV(svm.SVC(), cv=2),
        BaggingClassifier(svm.SVC(), n_estimators=3, random_state=0),
    ],
    ids=lambda wrapper: type(wrapper).__name__,
)
def test_every_machine_inside_another_model_is_converted(wrapper):
    ours = sm.from_sklearn(wrapper.fit(X, TWO))
    assert_same_answers(ours, wrapper, NEW)
    assert b"sklearn.svm" not in pickle.dumps(ours)
    assert b"softmargin" not in pickle.dumps(wrapper)


def test_a_certified_fit_keeps_its_certificate_and_can_then_be_saved(tmp_path):
    fit = sm.fit_certified(svm.SVC(), X, TWO)
    sm.save(sm.from_sklearn(fit), tmp_path / "model")
    loaded = sm.load(tmp_path / "model")
    assert loaded.certificate == fit.certificate
    assert_same_answers(loaded, fit, NEW)


def test_what_was_not_recorded_is_absent_until_a_new_fit():
    ours = sm.from_sklearn(svm.SVC(probability=True, random_state=0).fit(X, FIVE))
    unknown = ["slack_", "weight_norm_", "objective_", "duality_gap_"]
    assert not any(hasattr(ours, name) for name in unknown)
    fresh = sm.SVC(probability=True, random_state=0).fit(X, TWO)
    assert vars(ours.fit(X, TWO)).keys() == vars(fresh).keys()
    assert_same_answers(ours, fresh, NEW, tolerance=0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "theirs",
    [
        svm.SVC(gamma=0.5),
        svm.SVC(gamma=0.5, max_iter=5),
        svm.SVC(),
        svm.SVC(gamma=0.5, class_weight="balanced"),
        svm.LinearSVC(),
        make_pipeline(StandardScaler(), svm.SVC(gamma=0.5)),
        GridSearchCV(svm.SVC(), {"gamma": [0.1, 0.5], "C": [1, 10]}, cv=2),
    ],
    ids=["plain", "cut-short", "gamma-from-rows", "balanced", "linear", "scaled", "search"],
)
def test_margin_bounds_say_of_the_copy_what_they_say_of_the_original(theirs, tmp_path):
    """They recompute slacks and the gap from the rows, and still see what the rows chose."""
    sm.save(sm.from_sklearn(theirs.fit(X, TWO)), tmp_path / "model")
    found, wanted = (
        sm.margin_bounds(each, X, TWO) for each in (sm.load(tmp_path / "model"), theirs)
    )
    assert str(found) == str(wanted)


class Flipped(svm.SVC):
    def predict(self, X):
        return super().predict(-X)


def test_refusals():
    with pytest.raises(TypeError, match="Cannot convert Ridge"):
        sm.from_sklearn(Ridge().fit(X, QUANTITY))
    with pytest.raises(TypeError, match="the class SVC"):
        sm.from_sklearn(svm.SVC)
    with pytest.raises(TypeError, match=r"Flipped.*subclass"):
        sm.from_sklearn(Flipped().fit(X, TWO))
    with pytest.raises(NotFittedError, match="SVC is not fitted"):
        sm.from_sklearn(make_pipeline(StandardScaler(), svm.SVC()))
    altered = svm.SVC().fit(X, TWO)
    altered.intercept_ += 1  # which scikit-learn's predict does not read
    with pytest.raises(ValueError, match="altered"):
        sm.from_sklearn(altered)
