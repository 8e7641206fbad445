"""LinearSVC against scikit-learn's at default settings: time, objective and memory.

    python -m benchmarks.linear_fit [--data DIR] [--n-jobs N] [--repeats N] [--memory] [CASE ...]

Exits with status 1 if our objective is worse in any case, or the mean speed-up is under target.
"""

import argparse
import statistics
import sys
import tracemalloc
import warnings
from typing import Any

import numpy as np
import sklearn.svm
from sklearn.exceptions import ConvergenceWarning

import softmargin as sm
from benchmarks import datasets
from benchmarks.timing import interleaved

CASES = ("news20", "a9a", "w8a", "covtype15k")
TARGET = 1.5
TIE = 1e-12  # objectives this close differ only by the rounding of their sums


def objective(model: Any, X: Any, y: Any) -> float:
    """The squared-hinge primal at C = 1, summed over the one-vs-rest problems."""
    positives = model.classes_[-len(model.coef_) :]
    signs = np.where(y[:, None] == positives, 1.0, -1.0)
    slacks = np.maximum(0, 1 - signs * (X @ model.coef_.T + model.intercept_))
    return (np.sum(model.coef_**2) + np.sum(model.intercept_**2)) / 2 + np.sum(slacks**2)


def compare(name: str, options: argparse.Namespace) -> tuple[float, bool]:
    """The speed-up, and whether our objective is at least as good."""
    data = datasets.load(name, options.data)
    X, y = datasets.standardized(data.X) if name == "covtype15k" else data.X, data.y
    ours = sm.LinearSVC(random_state=0, n_jobs=options.n_jobs)
    theirs = sklearn.svm.LinearSVC(random_state=0)
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        ours.fit(X, y)  # also compiles
    timings = interleaved(
        {"ours": lambda: ours.fit(X, y), "theirs": lambda: theirs.fit(X, y)}, options.repeats
    )
    our_time, their_time = timings["ours"].seconds, timings["theirs"].seconds
    excess = objective(ours, X, y) / objective(theirs, X, y) - 1
    print(
        f"{name:12}{our_time:11.3f}{their_time:14.3f}{their_time / our_time:9.1f}x{excess:+17.1e}"
        + ("" if excess <= TIE else "  WORSE")
    )
    return their_time / our_time, excess <= TIE


def report_memory(n_rows: int = 2_000_000, n_columns: int = 50) -> None:
    """What a fit allocates, beside read-only float32 rows."""
    X = np.random.default_rng(0).standard_normal((n_rows, n_columns), dtype=np.float32)
    y = X[:, 0] + X[:, 1] > X[::-1, 2]
    X.flags.writeable = False
    print(f"\n{n_rows:,} x {n_columns} float32 rows: {X.nbytes / 1e6:.0f} MB")
    for model in (sm.LinearSVC(), sm.LinearSVC(loss="hinge"), sm.LinearSVC(penalty="l1")):
        model.fit(X[:2000], y[:2000])
        tracemalloc.start()
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{model!r:26} adds {peak / n_rows:3.0f} bytes a row, {peak / X.nbytes:.2f} of them")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CASE")
    parser.add_argument(
        "--data", metavar="DIR", help="a folder of data sets; else they are fetched"
    )
    parser.add_argument("--n-jobs", type=int, help="our threads (default: all cores)")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--memory", action="store_true", help="also measure a fit's memory")
    options = parser.parse_args()

    print(
        f"{'seconds':12}{'softmargin':>11}{'scikit-learn':>14}{'speed-up':>10}  objective ratio-1"
    )
    speedups, good = zip(*(compare(name, options) for name in options.cases), strict=True)
    mean = statistics.geometric_mean(speedups)
    print(f"geometric mean {mean:.1f}x (target {TARGET}x)")
    if options.memory:
        report_memory()
    return 0 if all(good) and mean >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
