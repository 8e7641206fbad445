"""The default model on text, sequences, genes, sentinels and long tails.

    python -m benchmarks.odd_tables --data DIR [files] [genes] [damage]

`files` runs `softmargin fit` with no flag but the target. The other parts give the mean error of
stratified or shuffled folds.
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold, ShuffleSplit, cross_val_score

import softmargin as sm
from benchmarks import datasets

_FILES = {"raw/sms.tsv": ["--target", "label"], "raw/splice.csv": [], "news20.svm.gz": []}


def files(folder: Path) -> None:
    for name, flags in _FILES.items():
        start = time.perf_counter()
        command = [sys.executable, "-m", "softmargin", "fit", folder / name, *flags, "--json"]
        result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        claim = result["certificate"]
        print(
            f"{name}: {claim['estimate']:.2%} wrong, limit {claim['upper_bound']:.2%}, "
            f"{time.perf_counter() - start:.0f} s, {result['machine']}"
        )


def genes(folder: Path) -> None:
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=0)
    for name in "colon", "leukemia", "khan":
        data = datasets.load(name, folder)
        for model in "auto", "linear":
            scores = cross_val_score(sm.AutoSVC(model), data.X, data.y, cv=folds)
            print(f"{name}, {model}: {1 - scores.mean():.1%} wrong")


def _with_sentinels(values: Any) -> Any:
    damaged = values.copy()
    rows = np.random.default_rng(0).choice(len(values), 10, replace=False)
    damaged[(rows, 0) if values.ndim == 2 else rows] = 99999
    return damaged


def damage(folder: Path) -> None:
    """Regression is scored by the miss that nine rows in ten stay within."""
    for name in "magic", "twonorm", "satimage", "concrete", "abalone":
        data, is_regression = datasets.load(name, folder), name in ("concrete", "abalone")
        rows = np.random.default_rng(0).permutation(len(data.y))[:4000]
        X, y = data.X[rows], data.y[rows]
        forms = {
            "clean": (X, y),
            "sentinels": (_with_sentinels(X), y),
            "log-normal": (np.exp(1.5 * datasets.standardized(X)), y),
        }
        if is_regression:
            forms["sentinels in the target"] = X, _with_sentinels(y)
        for form, (features, targets) in forms.items():
            errors = []
            for train, test in ShuffleSplit(3, test_size=0.4, random_state=0).split(X):
                model = sm.AutoSVR() if is_regression else sm.AutoSVC()
                answers = model.fit(features[train], targets[train]).predict(features[test])
                misses = abs(answers - y[test])
                errors.append(
                    np.quantile(misses, 0.9) if is_regression else 100 * np.mean(misses > 0)
                )
            print(f"{name}, {form}: {np.mean(errors):.2f}")


def main() -> None:
    parts = {part.__name__: part for part in (files, genes, damage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, required=True)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.parts:
        parts[name](options.data)


if __name__ == "__main__":
    main()
