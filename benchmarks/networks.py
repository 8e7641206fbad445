"""Test error of the margin networks beside scikit-learn's MLP, each at its defaults.

    python -m benchmarks.networks [--data DIR] [NAME ...]

Each of three seeded splits trains on 2,000 rows, or two thirds of a smaller set, and tests on up
to 5,000 others. Columns and regression targets are standardized by the training rows.
"""

import argparse
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from benchmarks.datasets import load

CLASSIFICATION = ["pima", "spambase", "magic", "waveform", "dna", "satimage", "letter"]
REGRESSION = ["concrete", "abalone", "california", "cpu_act"]
N_SPLITS = 3


def split(data, seed, regression):
    order = np.random.default_rng(seed).permutation(len(data.y))
    size = min(2000, 2 * len(order) // 3)
    train, test = order[:size], order[size : size + 5000]
    X, y = StandardScaler().fit(data.X[train]).transform(data.X), data.y
    if regression:
        y = (y - y[train].mean()) / y[train].std()
    return X[train], y[train], X[test], y[test]


def error_and_warnings(model, X, y, X_test, y_test):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model.fit(X, y)
    return 1 - model.score(X_test, y_test), len(caught)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", metavar="DIR")
    parser.add_argument("names", nargs="*", default=CLASSIFICATION + REGRESSION)
    options = parser.parse_args()
    print("Error rate, or 1 - R² in regression; in brackets, the fits that warned")
    print(f"{'':<12}{'softmargin':>12}{'scikit-learn':>14}")
    for name in options.names:
        data, regression = load(name, options.data), name in REGRESSION
        splits = [split(data, seed, regression) for seed in range(N_SPLITS)]
        rivals = (sm.MarginMLPClassifier, MLPClassifier)
        if regression:
            rivals = (sm.MarginMLPRegressor, MLPRegressor)
        cells = []
        for rival in rivals:
            results = np.array([error_and_warnings(rival(random_state=0), *s) for s in splits])
            cells.append(f"{results[:, 0].mean():.1%} ({np.count_nonzero(results[:, 1])})")
        print(f"{name:<12}{cells[0]:>12}{cells[1]:>14}", flush=True)


if __name__ == "__main__":
    main()
