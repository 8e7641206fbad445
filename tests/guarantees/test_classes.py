"""Limits for classes, the balanced objective, and probabilities that agree with the label."""

import json

import numpy as np
import pytest
from scipy.stats import beta
from sklearn import svm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import Ridge
from sklearn.metrics import recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from softmargin._guarantees.holdout.splitting import row_splits
from softmargin._guarantees.holdout.training import train

pytestmark = pytest.mark.filterwarnings("ignore:The model:UserWarning")


class FirstColumn(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, 0].astype(int)


def noisy_labels(n_rows, shares, seed=0):
    """The first column is the label, or in a fifth of the rows a random one."""
    rng = np.random.default_rng(seed)
    y, guess = rng.choice(len(shares), (2, n_rows), p=shares)
    return np.c_[np.where(rng.random(n_rows) < 0.2, guess, y), rng.random(n_rows)], y


def rare_class(n_rows, seed=0, shift=1.2):
    rng = np.random.default_rng(seed)
    ill = rng.random(n_rows) < 0.15
    return rng.normal(size=(n_rows, 4)) + shift / 2 * ill[:, None], np.where(ill, "ill", "well")


def clopper_pearson(right, delta):
    return beta.ppf(delta, right.sum(), len(right) - right.sum() + 1)


@pytest.mark.parametrize(
    ("claim", "n_claims"),
    [({"positive": 2}, 3), ({"per_class": True}, 4), ({"per_class": True, "positive": 2}, 5)],
    ids=["positive", "per class", "both"],
)
@pytest.mark.usefixtures("fixed_splits")
def test_each_limit_is_the_binomial_one_at_its_share(claim, n_claims):
    X, y = noisy_labels(600, [0.5, 0.3, 0.2])
    model = FirstColumn().fit(X, y)
    held_out = min((rows for _, rows in row_splits(600, 0)), key=lambda r: sum(X[r, 0] != y[r]))
    for certificate, rows, delta in (
        (sm.fit_certified(model, X, y, **claim).certificate, held_out, 0.05 / 3 / n_claims),
        (sm.certify(model, X, y, **claim), np.arange(600), 0.05 / n_claims),
    ):
        predicted, actual, limits = X[rows, 0], y[rows], certificate.limits
        right = predicted == actual
        assert 1 - certificate.upper_bound == pytest.approx(clopper_pearson(right, delta))
        pairs = [(limit, right[actual == k]) for k, limit in limits.get("recall", {}).items()]
        if "positive" in claim:
            pairs += [(limits["sensitivity"], right[actual == 2])]
            pairs += [(limits["specificity"], predicted[actual != 2] != 2)]
        assert len(pairs) == 3 * ("per_class" in claim) + 2 * ("positive" in claim)
        for limit, hits in pairs:
            assert limit["lower_bound"] == pytest.approx(clopper_pearson(hits, delta))
            assert limit["n_units"] == len(hits)


@pytest.mark.usefixtures("fixed_splits")
def test_held_out_labels_have_no_say_in_the_number_of_claims():
    X, y = noisy_labels(300, [0.5, 0.5])
    X[:, 0], (first, second, _) = y, (rows for _, rows in row_splits(300, 0))
    X[second[:9], 0] = X[row_splits(300, 0)[2][1][:9], 0] = 5  # so that the first split wins
    y[first[:2]] = X[first[:2], 0] = 7, 8  # right by luck, though never trained on
    y[second[0]] = 9
    certificate = sm.fit_certified(FirstColumn(), X, y, per_class=True).certificate
    assert 1 - certificate.upper_bound == pytest.approx((0.05 / 3 / 4) ** (1 / 90))
    recall = certificate.limits["recall"]
    assert [recall[k]["lower_bound"] for k in (7, 8, 9)] == [0, 0, 0]
    assert [recall[k]["n_units"] for k in (7, 8, 9)] == [1, 1, 0]


def test_a_class_that_fresh_rows_lack_gets_the_trivial_limit():
    X, y = noisy_labels(300, [0.5, 0.3, 0.2])
    certificate = sm.certify(FirstColumn().fit(X, y), X[y < 2], y[y < 2], per_class=True)
    assert certificate.limits["recall"][2] == {"lower_bound": 0, "estimate": None, "n_units": 0}
    assert json.loads(certificate.to_json()) == certificate.to_dict()
    assert "at least 0% (no estimate) for 2" in str(certificate)


def test_limits_are_saved_and_certify_follows_them(tmp_path):
    fit = sm.fit_certified(sm.SVC(), *rare_class(300), positive="ill", balanced=True)
    sm.save(fit, tmp_path / "model")
    loaded, fresh = sm.load(tmp_path / "model"), rare_class(500, seed=1)
    assert loaded.certificate == fit.certificate
    assert sm.certify(loaded, *fresh) == sm.certify(fit.model, *fresh, positive="ill")
    assert sm.certify(loaded, *fresh, per_class=False).limits == {}


def test_a_lower_limit_is_printed_rounded_down():
    X, y = np.c_[np.arange(200) % 2, np.arange(200)], np.arange(200) % 2
    certificate = sm.certify(FirstColumn().fit(X, y), X, y, positive=1)
    assert 0.9598 < certificate.limits["sensitivity"]["lower_bound"] < 0.96
    assert "sensitivity for 1 is at least 95.9% (estimate 100%)" in str(certificate)


def test_a_model_that_misses_the_rare_class_says_so():
    with pytest.warns(UserWarning, match="misses most rows of 'ill'.*balanced=True"):
        fit = sm.fit_certified(sm.SVC(), *rare_class(400))
    assert "misses most rows of 'ill'" in str(fit.certificate)


def test_a_model_that_barely_beats_the_baseline_says_so():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    X = np.c_[np.where(rng.random(5000) < 0.56, y, 1 - y), rng.random(5000)]
    with pytest.warns(UserWarning, match="barely beats the baseline"):
        sm.certify(FirstColumn().fit(X, y), X, y)


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(StandardScaler(), sm.SVCCV(Cs=[0.01, 1, 100], gammas=[0.05, 5], cv=3)),
        GridSearchCV(make_pipeline(sm.SVC()), {"svc__gamma": [0.05, 50]}, cv=3),
        make_pipeline(StandardScaler(), GaussianNB()),
        GridSearchCV(make_pipeline(sm.SVC()), {"svc": [sm.SVC(), sm.LinearSVC()]}, cv=3),
    ],
    ids=["our search", "their search", "sample weights", "a search over classifiers"],
)
def test_balanced_finds_the_rare_class(estimator):
    before, (X, y) = repr(estimator), rare_class(3000, seed=1)
    plain, balanced = (
        recall_score(y, fit.predict(X), average=None)
        for balanced in (False, True)
        for fit in [sm.fit_certified(estimator, *rare_class(400), balanced=balanced)]
    )
    assert plain[0] < 0.35
    assert balanced.min() > 0.55
    assert repr(estimator) == before


@pytest.mark.usefixtures("fixed_splits")
def test_balanced_picks_the_hold_out_with_the_best_limits():
    class Weighted(FirstColumn):
        def fit(self, X, y, sample_weight=None):
            return super().fit(X, y)

    y = (np.arange(600) % 5 == 0).astype(int)
    X, (first, second, third) = np.c_[y, np.arange(600)], (r for _, r in row_splits(600, 0))
    X[first[y[first] == 1][:10], 0] = 0  # the fewest errors, but all in the rare class
    X[second[y[second] == 0][:15], 0] = X[third[y[third] == 0][:40], 0] = 1
    for balanced, winner in (False, first), (True, second):
        fit = sm.fit_certified(Weighted(), X, y, positive=1, balanced=balanced)
        right = X[winner, 0] == y[winner]
        assert 1 - fit.certificate.upper_bound == pytest.approx(clopper_pearson(right, 0.05 / 9))


@pytest.mark.parametrize(
    ("estimator", "claim", "message"),
    [
        (sm.SVC(), {"positive": "1"}, "not one of the classes"),
        (sm.SVC(), {"positive": [0, 1]}, "one label"),
        (sm.SVC(), {"per_class": "yes"}, "True or False"),
        (sm.SVC(), {"per_class": True, "method": "margin"}, "plain hold-out"),
        (sm.SVC(), {"balanced": True, "method": "support"}, "plain hold-out"),
        (sm.SVC(), {"positive": 1, "X_unlabeled": np.ones((9, 2))}, "plain hold-out"),
        (sm.SVC(class_weight={0: 2}), {"balanced": True}, "give no class_weight"),
        (KNeighborsClassifier(), {"balanced": True}, "has neither"),
        (Ridge(), {"positive": 1}, "for classification"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(estimator, claim, message):
    with pytest.raises(ValueError, match=message):
        sm.fit_certified(estimator, *noisy_labels(60, [0.5, 0.5]), **claim)


@pytest.mark.parametrize(
    "model", [sm.SVC(probability=True, random_state=0), sm.AutoSVC()], ids=repr
)
@pytest.mark.parametrize("balanced", [False, True])
def test_probabilities_are_those_of_the_rows_own_class_shares(model, balanced):
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.1
    X = rng.normal(size=(6000, 2)) + y[:, None]
    truth = 1 / (1 + 9 * np.exp(1 - X.sum(axis=1)))
    fit = sm.fit_certified(model, X[:1500], y[:1500], balanced=balanced)
    chances, is_called = fit.predict_proba(X)[:, 1], fit.predict(X)
    assert chances.mean() == pytest.approx(0.1, abs=0.025)
    if balanced:
        assert is_called.mean() > 0.2
        assert chances[is_called].mean() == pytest.approx(truth[is_called].mean(), abs=0.06)


def test_a_model_without_probabilities_offers_none():
    assert not hasattr(sm.fit_certified(sm.SVC(), *noisy_labels(60, [0.5, 0.5])), "predict_proba")


def test_scikit_learns_nu_svc_is_weighted_in_the_way_that_it_heeds():
    (X, y), fresh = rare_class(400), rare_class(2000, seed=1)
    plain, balanced = (
        recall_score(fresh[1], model.predict(fresh[0]), pos_label="ill")
        for balanced in (False, True)
        for model in [
            train(svm.NuSVC(nu=0.7 if balanced else 0.2), X, y, balanced=balanced, groups=None)
        ]
    )
    assert plain < 0.35 < 0.45 < balanced  # without weights, nu = 0.7 is not even feasible


def test_a_search_over_classifiers_that_are_weighted_differently_is_refused():
    search = GridSearchCV(make_pipeline(sm.SVC()), {"svc": [sm.SVC(), GaussianNB()]})
    with pytest.raises(ValueError, match="weighted in one way"):
        sm.fit_certified(search, *rare_class(100), balanced=True)


@pytest.mark.parametrize("balanced", [False, True])
def test_a_useless_model_is_a_warning_in_a_small_sample_too(balanced):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 4)), rng.integers(2, size=300)
    message = "barely beats guessing" if balanced else "(barely beats|no better than) the baseline"
    with pytest.warns(UserWarning, match=message):
        sm.fit_certified(sm.SVC(), X, y, balanced=balanced)


def test_a_model_that_finds_every_class_is_not_blamed_for_its_error_rate():
    y = (np.arange(20_000) % 10 == 0).astype(int)
    X = np.c_[y ^ (np.arange(20_000) % 11 == 0), np.arange(20_000)]
    certificate = sm.certify(FirstColumn().fit(X, y), X, y, per_class=True)
    assert 0.8 * certificate.baseline < certificate.upper_bound < certificate.baseline
    assert "Warning" not in str(certificate)


@pytest.mark.usefixtures("fixed_splits")
def test_the_advice_to_balance_names_its_price_and_the_models_own_count():
    X, y = rare_class(400)
    fit = sm.fit_certified(sm.SVC(), X, y, positive="ill")
    (rows,) = (rows for _, rows in row_splits(400, 0) if _is_held_out(fit.model, X[rows]))
    found = fit.predict(X[rows][y[rows] == "ill"]) == "ill"
    assert f"({found.sum()} of {len(found)} in its own hold-out)" in str(fit.certificate)
    assert "confidence of 0.975" in str(fit.certificate)


def _is_held_out(model, X):
    return not np.isin(X[:, 0], model.support_vectors_[:, 0]).any()


def test_no_advice_is_given_that_cannot_help():
    X, y = rare_class(400)
    refit = sm.fit_certified(sm.SVC(), X, y, X_unlabeled=rare_class(400, seed=1)[0])
    assert "misses most rows" in str(refit.certificate)
    y = (np.arange(300) % 2) * (np.arange(300) != 1) + 2 * (np.arange(300) == 1)
    typo = sm.fit_certified(FirstColumn(), np.c_[y % 2, np.arange(300)], y, per_class=True)
    assert "Class 2 has 1 of" in str(typo.certificate)
    assert "=True" not in f"{refit.certificate} {typo.certificate}"
