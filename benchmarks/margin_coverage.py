"""How often a margin bound that is marked as a guarantee is false, where the truth is known.

    python -m benchmarks.margin_coverage [--samples 200] [--confidence 0.9] [--case NAME ...]

Rows are drawn with replacement from a finite population, so a model's true error is a count over
it. The exit status is 1 if a guarantee fails too often, or if the control is not caught: a
pipeline that memorizes its labels, whose numbers are false and must be marked as diagnostics.
"""

import argparse
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.stats import binomtest
from sklearn import ensemble, linear_model, svm
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_regressor
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm

POPULATION = 20_000
CONTROL = "control"


def classes(n_classes=2, noise=0.05):
    """Clusters around the unit circle, with a share of the labels moved to the next class."""
    random = np.random.default_rng(n_classes)
    y = random.integers(n_classes, size=POPULATION)
    angles = 2 * np.pi * y / n_classes
    X = np.c_[np.cos(angles), np.sin(angles)] + random.normal(0.1, 0.15, (POPULATION, 2))
    return X, (y + (random.random(POPULATION) < noise)) % n_classes


def quantities():
    """A gentle slope with heavy-tailed noise."""
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (POPULATION, 2))
    return X, 0.1 + 0.4 * X[:, 0] + 0.3 * random.standard_t(3, POPULATION)


def separable():
    """Two tight clusters, and 4 rows in 20,000 under the wrong label: often none is drawn."""
    X, y = classes(noise=0)
    X = np.c_[1 - 2.0 * y, np.zeros(POPULATION)] + 0.05 * (X - X.round())
    return X, np.where(np.arange(POPULATION) < 4, 1 - y, y)


class Memorizer(TransformerMixin, BaseEstimator):
    """Replaces each row by the label of the nearest training row."""

    def fit(self, X, y):
        self.nearest_ = KNeighborsRegressor(1).fit(X, 2 * y - 1)
        return self

    def transform(self, X):
        return self.nearest_.predict(X)[:, None]


@dataclass(frozen=True)
class Case:
    population: tuple[Any, Any]
    estimator: Any
    n_samples: int = 2000
    method: str | None = None  # of fit_certified; None is margin_bounds
    options: dict[str, Any] = field(default_factory=dict)


def cases():
    two, three, real = classes(), classes(3, 0.02), quantities()
    rbf, wide = sm.SVC(gamma=0.5, C=0.3, tol=1e-8), {"tolerance": 1.0}
    scaled = make_pipeline(StandardScaler(), sm.SVC(C=0.3))
    search = GridSearchCV(scaled, {"svc__gamma": [0.1, "scale"]}, cv=2)
    tube = sm.SVR(gamma=0.2, C=0.1, epsilon=0.95, tol=1e-8)
    return {
        "linear": Case(two, sm.LinearSVC()),
        "linear, scaled": Case(two, make_pipeline(StandardScaler(), svm.LinearSVC())),
        "linear, separable": Case(separable(), sm.LinearSVC(fit_intercept=False), 3000),
        "kernel": Case(two, rbf),
        "kernel, searched": Case(two, GridSearchCV(rbf, {"gamma": [0.1, 1]}, cv=2)),
        "one against the rest": Case(three, sm.LinearSVC(), 4000),
        "one against one": Case(three, rbf, 3000),
        "ReLU network": Case(two, sm.MarginMLPClassifier(3, tol=0.02), 4000),
        "tanh network": Case(two, sm.MarginMLPClassifier(3, activation="tanh", tol=0.02), 4000),
        "AdaBoost": Case(two, ensemble.AdaBoostClassifier(n_estimators=3)),
        "LPBoost": Case(two, sm.LPBoostClassifier(nu=0.3)),
        "LPBoost, kernel": Case(two, sm.LPBoostClassifier(kernel="rbf", gamma=0.5, nu=0.3), 1000),
        "ridge": Case(real, linear_model.Ridge(), options=wide),
        "kernel ridge": Case(real, sm.KernelRidge(10, kernel="rbf", gamma=0.2), 1000, options=wide),
        "SVR": Case(real, tube, options=wide),
        "network regression": Case(real, sm.MarginMLPRegressor(3, tol=0.02), 4000, options=wide),
        "certified, margin": Case(two, scaled, method="margin"),
        "certified, support": Case(two, search, 1000, "support"),
        "certified, support, 3 classes": Case(three, rbf, 600, "support"),
        "certified, support, SVR": Case(real, tube, 500, "support"),
        "certified, unlabeled": Case(two, scaled, 500, "holdout"),
        CONTROL: Case(classes(noise=0.4), make_pipeline(Memorizer(), sm.LinearSVC()), 1000),
    }


def claims(case, confidence, random):
    """A model's true error, and each claim about it as (name, status, bound)."""
    X, y = case.population
    rows = random.integers(POPULATION, size=case.n_samples)
    options = case.options | {"confidence": confidence}
    if case.method is None:
        model = clone(case.estimator).fit(X[rows], y[rows])
        table = sm.margin_bounds(model, X[rows], y[rows], fixed_in_advance=True, **options)
        tolerance, named = table.tolerance, {**table, "best": table.best}
        found = [(name, row.status, row.upper_bound) for name, row in named.items() if row]
    else:
        if case.method == "holdout":
            options["X_unlabeled"] = X[random.integers(POPULATION, size=5000)]
        options |= {"method": case.method, "random_state": random, "independent": True}
        fit = sm.fit_certified(case.estimator, X[rows], y[rows], **options)
        model, tolerance = fit.model, fit.certificate.tolerance
        found = [(case.method, "guarantee", fit.certificate.upper_bound)]
    predicted = model.predict(X)
    return np.mean(abs(predicted - y) > tolerance if is_regressor(model) else predicted != y), found


def simulate(case, n_runs, confidence, status="guarantee"):
    """The mean true error, and for each theorem the (bound, truth) of the runs with `status`."""
    random, truths, outcomes = np.random.default_rng(0), [], defaultdict(list)
    for _ in range(n_runs):
        truth, found = claims(case, confidence, random)
        truths.append(truth)
        for name, marked, bound in found:
            if marked == status:
                outcomes[name].append((bound, truth))
    return np.mean(truths), {name: np.array(pairs) for name, pairs in outcomes.items()}


def most_failures(outcomes):
    return max(int(np.sum(pairs[:, 0] < pairs[:, 1])) for pairs in outcomes.values())


def fails_too_often(outcomes, n_runs, confidence):
    test = binomtest(most_failures(outcomes), n_runs, 1 - confidence, alternative="greater")
    return test.pvalue < 0.001


def main():
    everything = cases()
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--confidence", type=float, default=0.9)
    parser.add_argument("--case", nargs="+", choices=everything, default=everything)
    given = parser.parse_args()
    print("| Case | Rows | True error | Bounds below 1 | Tightest | Its mean | Most false |")
    print("|---|---|---|---|---|---|---|")
    is_sound = True
    for name in given.case:
        case, status = everything[name], "diagnostic" if name == CONTROL else "guarantee"
        truth, outcomes = simulate(case, given.samples, given.confidence, status)
        means = {key: pairs[:, 0].mean() for key, pairs in outcomes.items() if key != "best"}
        tightest, n_useful = min(means, key=means.get), sum(mean < 1 for mean in means.values())
        print(
            f"| {name} | {case.n_samples:,} | {truth:.2%} | {n_useful} | {tightest} "
            f"| {means[tightest]:.2%} | {most_failures(outcomes) / given.samples:.1%} |",
            flush=True,
        )
        is_sound &= fails_too_often(outcomes, given.samples, given.confidence) == (name == CONTROL)
    return int(not is_sound)


if __name__ == "__main__":
    sys.exit(main())
