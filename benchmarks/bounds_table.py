"""Every bound against the test error on real data, as Markdown tables.

    python -m benchmarks.bounds_table [--data DIR] [--task TASK] [--set NAME ...]

Each set is shuffled. A tenth of its rows fix the scaling, 60% (at most 15,000) are for training,
and the rest give the test error. No setting is tuned, so every bound is a guarantee.
"""

import argparse
from collections import defaultdict

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_regressor
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from benchmarks import datasets

SETS = {
    "classification": ["pima", "svmguide1", "spambase", "magic", "a9a", "ijcnn1", "satimage"],
    "regression": ["abalone", "cpu_act", "california", "diamonds"],
}
TOLERANCE = 1.0  # in standard deviations of the target


def models(task):
    """For rows whose mean squared norm is about 1."""
    if task == "classification":
        return {
            "linear": sm.LinearSVC(C=1),
            "RBF": sm.SVC(C=1, gamma=1, tol=1e-9),
            "network": sm.MarginMLPClassifier(20),
            "stumps": sm.LPBoostClassifier(nu=0.5),
        }
    return {
        "linear": sm.LinearSVR(loss="squared_epsilon_insensitive"),
        "RBF": sm.SVR(C=1, gamma=1, epsilon=0.95 * TOLERANCE, tol=1e-9),
        "network": sm.MarginMLPRegressor(20),
    }


def split(data, task):
    X, y = data.X.toarray() if sp.issparse(data.X) else data.X, data.y
    order, n = np.random.default_rng(0).permutation(len(y)), len(y)
    scaling, training, testing = np.split(order, [n // 10, n // 10 + min(6 * n // 10, 15_000)])
    X = StandardScaler().fit(X[scaling]).transform(X) / np.sqrt(X.shape[1])
    if task == "regression":
        y = (y - y[scaling].mean()) / y[scaling].std()
    return X[training], y[training], X[testing], y[testing]


def column(estimator, X, y, X_test, y_test):
    claim = {"tolerance": TOLERANCE} if is_regressor(estimator) else {}
    model = clone(estimator).fit(X, y)
    predicted = model.predict(X_test)
    error = np.mean(abs(predicted - y_test) > TOLERANCE if claim else predicted != y_test)
    table = sm.margin_bounds(model, X, y, fixed_in_advance=True, **claim)
    holdout = sm.fit_certified(estimator, X, y, **claim).certificate.upper_bound
    cells = {"**test error**": f"**{100 * error:.1f}**", "hold-out": cell(holdout)}
    return cells | {name: cell(row.raw) for name, row in table.items()}


def cell(raw):
    if raw is None:
        return "–"
    return f"{np.ceil(1000 * raw) / 10:.1f}" if raw < 1 else f"({float(f'{raw:.2g}'):,.9g})"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data")
    parser.add_argument("--task", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--set", nargs="+")
    given = parser.parse_args()
    for task in given.task:
        names, rows = given.set or SETS[task], defaultdict(list)
        for name in names:
            parts = split(datasets.load(name, given.data), task)
            rows["", "training rows"].append(f"{len(parts[1]):,}")
            for kind, estimator in models(task).items():
                for bound, text in column(estimator, *parts).items():
                    rows[kind, bound].append(text)
        print(f"| Model | Bound | {' | '.join(names)} |\n|{'---|' * (2 + len(names))}")
        for labels, cells in rows.items():
            print(f"| {' | '.join([*labels, *cells])} |")
        print()


if __name__ == "__main__":
    main()
