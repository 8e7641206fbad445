"""The default model's error beside boosted trees', on the same rows.

    python -m benchmarks.accuracy --data DIR --results DIR [--suite main|large|other] [SET ...]

Each learner goes through `fit_certified`, so it is fitted on the same three splits. Each split's
model is then tested on up to 4,000 rows that it did not see. The error is the percentage wrong, or
the RMSE as a percentage of the target's standard deviation. A ratio is (error + 0.5) /
(CatBoost's + 0.5), and its mean is geometric. Results are kept, so a second run adds only what is
missing; delete a learner's files to run it again.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import softmargin as sm
from benchmarks import datasets

# The most training rows, and the sets. No design choice was made on the "other" ones.
SUITES = {
    "main": (
        2100,
        "spambase magic adult covtype15k dna satimage waveform titanic pima ijcnn1 shuttle "
        "ringnorm letter housing concrete cpu_act diamonds abalone wine_quality_white",
    ),
    "large": (10_000, "magic adult covtype15k housing diamonds ijcnn1 letter"),
    "other": (
        2100,
        "banana twonorm svmguide1 svmguide3 heart_scale a9a w8a penguins wine_quality_red "
        "california cpusmall",
    ),
}
_QUANTITIES = {
    *("housing", "concrete", "cpu_act", "diamonds", "abalone", "wine_quality_white"),
    *("wine_quality_red", "california", "cpusmall"),
}
# File, target and how to read it.
_TABLES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "adult": ("adult-test.csv", "14", {"has_header": False, "new_columns": [*map(str, range(15))]}),
    "titanic": ("titanic.csv", "Survived", {}),
    "housing": ("housing.csv", "median_house_value", {}),
    "penguins": ("penguins.csv", "species", {"null_values": "NA"}),
    "wine_quality_red": ("winequality-red.csv", "quality", {"separator": ";"}),
}
_MOST_LEVELS = 50  # names and ticket numbers are left out for every learner
_MOST_TEST_ROWS = 4000


def table(name: str, folder: Path) -> tuple[pl.DataFrame, Any]:
    """The shuffled rows of a set, and their targets."""
    if name in _TABLES:
        file, target, options = _TABLES[name]
        text = (folder / "raw" / file).read_bytes().replace(b", ", b",").strip()
        X = pl.read_csv(text, infer_schema_length=None, **options)
        y = X.drop_in_place(target).to_numpy()
        X = X.select(c for c in X if c.dtype != pl.String or c.n_unique() <= _MOST_LEVELS)
    else:
        data = datasets.load(name, folder)
        X, y = pl.DataFrame(data.X.toarray() if sp.issparse(data.X) else data.X), data.y
    y = y.astype(float) if name in _QUANTITIES else np.unique(y, return_inverse=True)[1]
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def one_hot(X: pl.DataFrame) -> Any:
    parts = [c.to_dummies().to_numpy() if c.dtype == pl.String else c.to_numpy() for c in X]
    return np.column_stack(parts).astype(float)


def _catboost(regression: bool) -> Any:
    import catboost

    kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
    return kind(verbose=False, thread_count=1, allow_writing_files=False)


def _plain_rbf(regression: bool) -> Any:
    return sm.AutoSVR("svr") if regression else sm.AutoSVC("svc")


def _histogram_trees(regression: bool) -> Any:
    kind = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
    return kind(random_state=0)


LEARNERS: dict[str, Callable[[bool], Any]] = {
    "auto": lambda regression: sm.AutoSVR() if regression else sm.AutoSVC(),
    "rbf": _plain_rbf,
    "catboost": _catboost,
    "histogram": _histogram_trees,
}
_TAKE_FRAMES = ("auto", "rbf")


@dataclass
class Run:
    """One learner on one set. It is shared by the clones that `fit_certified` makes."""

    make: Callable[[], Any]
    X: Any
    y: Any
    errors: list[float] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)

    def __deepcopy__(self, memo: Any) -> "Run":
        return self

    def fitted(self, training: Any) -> Any:
        start = time.process_time()
        model = self.make().fit(self.X[training], self.y[training])
        self.seconds.append(time.process_time() - start)
        test = np.setdiff1d(np.arange(len(self.y)), training)[:_MOST_TEST_ROWS]
        predicted, y = np.ravel(model.predict(self.X[test])), self.y[test]
        if y.dtype.kind == "f":
            self.errors.append(100 * float(np.mean((predicted - y) ** 2) ** 0.5 / self.y.std()))
        else:
            self.errors.append(100 * float(np.mean(predicted != y)))
        return model


class _ByRowNumber(BaseEstimator):
    def __init__(self, run: Run) -> None:
        self.run = run

    def fit(self, X: Any, y: Any) -> Any:
        self.model_, self.classes_ = self.run.fitted(X[:, 0]), np.unique(y)
        return self

    def predict(self, X: Any) -> Any:
        return np.ravel(self.model_.predict(self.run.X[X[:, 0]]))


class _Classifier(ClassifierMixin, _ByRowNumber):
    pass


class _Regressor(RegressorMixin, _ByRowNumber):
    pass


def measure(learner: str, name: str, folder: Path, most_rows: int) -> dict[str, Any]:
    (X, y), regression = table(name, folder), name in _QUANTITIES
    run = Run(
        lambda: LEARNERS[learner](regression), X if learner in _TAKE_FRAMES else one_hot(X), y
    )
    n_rows = min(len(y), most_rows * 10 // 7)
    estimator = (_Regressor if regression else _Classifier)(run)
    with warnings.catch_warnings(action="ignore"):
        certificate = sm.fit_certified(
            estimator, np.arange(n_rows)[:, None], y[:n_rows], independent=True
        ).certificate
    limit = certificate.tolerance / y.std() if regression else certificate.upper_bound
    return {"errors": run.errors, "seconds": run.seconds, "limit": 100 * limit}


def show(results: dict[str, dict[str, dict[str, Any]]], learners: list[str]) -> None:
    def line(title: str, cells: Any) -> None:
        print(f"| {title} | {' | '.join(cells)} |")

    def each(key: str) -> Any:
        return np.array([[np.mean(row[by][key]) for by in learners] for row in results.values()])

    errors, seconds, limits = each("errors"), each("seconds"), each("limit")
    line("Set", learners)
    line("---", ["--:"] * len(learners))
    for name, row in zip(results, errors, strict=True):
        line(name, (f"{error:.1f}" for error in row))
    if "catboost" in learners:
        peer = [learners.index("catboost")]
        ratios = (errors + 0.5) / (errors[:, peer] + 0.5)
        line("Mean ratio to CatBoost", (f"{r:.3f}" for r in np.exp(np.log(ratios).mean(axis=0))))
        line("Worst ratio", (f"{ratio:.2f}" for ratio in ratios.max(axis=0)))
        line("Lower limit than CatBoost's", map(str, (limits < limits[:, peer]).sum(axis=0)))
    line("CPU seconds a fit", (f"{s:.2f}" for s in np.exp(np.log(seconds).mean(axis=0))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--results", type=Path, required=True)
    parser.add_argument("--suite", choices=SUITES, default="main")
    parser.add_argument("--learners", default=",".join(LEARNERS))
    options = parser.parse_args()
    (most_rows, names), learners = SUITES[options.suite], options.learners.split(",")
    options.results.mkdir(parents=True, exist_ok=True)
    results: dict[str, dict[str, Any]] = {}
    for name in options.sets or names.split():
        for learner in learners:
            path = options.results / f"{learner}-{name}-{most_rows}.json"
            if not path.exists():
                path.write_text(json.dumps(measure(learner, name, options.data, most_rows)))
            results.setdefault(name, {})[learner] = json.loads(path.read_text())
    show(results, learners)


if __name__ == "__main__":
    main()
