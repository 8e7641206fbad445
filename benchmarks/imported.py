"""Prediction by a scikit-learn model, by its copy from `from_sklearn`, and by that copy in ONNX.

python -m benchmarks.imported [--data DIR] [--cases spambase magic letter26 california]
"""

import argparse
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import sklearn.svm

import softmargin as sm
from benchmarks import datasets
from benchmarks.kernel_cases import CASES
from benchmarks.timing import interleaved

MOST_ROWS = 8000  # to train on, and again to predict


def compare(name: str, data: Path | None) -> str:
    case = CASES[name]
    X, y = case.prepare(datasets.load(case.dataset, data))
    train, test = (
        rows[:MOST_ROWS] for rows in np.array_split(np.random.default_rng(0).permutation(len(y)), 2)
    )
    theirs = getattr(sklearn.svm, case.estimator)(**case.settings).fit(X[train], y[train])
    sm.from_sklearn(theirs).predict(X[:2])  # compiles
    start = time.perf_counter()
    ours = sm.from_sklearn(theirs)
    converting = time.perf_counter() - start
    session = onnxruntime.InferenceSession(sm.to_onnx(ours).SerializeToString())

    def in_onnx(rows: Any) -> Any:
        return session.run(["prediction"], {"X": rows})[0]

    rows = np.ascontiguousarray(X[test], np.float64)
    predictors = {"theirs": theirs.predict, "ours": ours.predict, "onnx": in_onnx}
    timings = interleaved({key: partial(each, rows) for key, each in predictors.items()}, 5)
    slow, *quick = timings.values()
    cells = [name, f"{len(ours.support_):,}", f"{len(rows):,}", f"{slow.seconds:.3g}"]
    cells += [f"{each.seconds:.3g} ({slow.seconds / each.seconds:.1f}x)" for each in quick]
    gap = max(np.abs(1.0 * each.result - slow.result).max() for each in quick)
    return f"| {' | '.join(cells)} | {converting:.2g} | {gap:.1g} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    usual = ["spambase", "magic", "letter26", "california"]
    parser.add_argument("--cases", nargs="+", choices=CASES, default=usual)
    arguments = parser.parse_args()
    print(
        "| Data | Support vectors | Rows | scikit-learn, s | `from_sklearn`, s | ONNX, s "
        "| Converting, s | Largest difference |"
    )
    print("|---" * 8 + "|")
    for name in arguments.cases:
        print(compare(name, arguments.data), flush=True)


if __name__ == "__main__":
    main()
