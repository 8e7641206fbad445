"""What `margin_bounds` costs, against a budget of two predictions and 0.2 s per 100,000 rows.

python -m benchmarks.margin_bounds_cost [--case NAME ...]
"""

import argparse

import numpy as np
from sklearn import ensemble, svm

import softmargin as sm
from benchmarks.timing import interleaved

# The estimator, and the numbers of rows, features and classes (0 for regression).
CASES = {
    "linear": (sm.LinearSVC(), 500_000, 20, 2),
    "linear-10-classes": (sm.LinearSVC(), 100_000, 20, 10),
    "linear-26-classes": (sm.LinearSVC(), 20_000, 20, 26),
    "linear-325-pairs": (sm.SVC(kernel="linear", C=0.1), 8_000, 20, 26),
    "linear-svr": (sm.LinearSVR(loss="squared_epsilon_insensitive"), 500_000, 20, 0),
    "rbf": (sm.SVC(gamma=0.05), 20_000, 20, 2),
    "rbf-26-classes": (sm.SVC(gamma=0.05), 16_000, 20, 26),
    "rbf-scikit-learn": (svm.SVC(gamma=0.05), 5_000, 20, 2),
    "kernel-ridge": (sm.KernelRidge(kernel="rbf"), 5_000, 20, 0),
    "network": (sm.MarginMLPClassifier(50, tol=0.3), 100_000, 20, 2),
    "adaboost": (ensemble.AdaBoostClassifier(n_estimators=10), 50_000, 10, 2),
    "small": (sm.SVC(gamma=0.05), 500, 20, 2),
}


def measure(estimator, n_samples, n_features, n_classes):
    random = np.random.default_rng(0)
    labels = random.integers(max(n_classes, 1), size=n_samples)
    centers = random.normal(0, 0.5, (max(n_classes, 1), n_features))
    X = centers[labels] + random.normal(size=(n_samples, n_features))
    y = labels if n_classes else X[:, 0] + random.normal(0, 0.1, n_samples)
    claim, model = {} if n_classes else {"tolerance": 1.0}, estimator.fit(X, y)
    rivals = {
        "predict": lambda: model.predict(X),
        "table": lambda: sm.margin_bounds(model, X, y, **claim),
    }
    return [timing.seconds for timing in interleaved(rivals, repeats=3).values()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--case", nargs="+", choices=CASES, default=CASES)
    print("| Case | Rows | predict (s) | margin_bounds (s) | Share of the budget |")
    print("|---|---|---|---|---|")
    for name in parser.parse_args().case:
        (predict, table), n = measure(*CASES[name]), CASES[name][1]
        share = table / (2 * predict + 0.2 * n / 100_000)
        print(f"| {name} | {n:,} | {predict:.3f} | {table:.3f} | {share:.2f} |", flush=True)


if __name__ == "__main__":
    main()
