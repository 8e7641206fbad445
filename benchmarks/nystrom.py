"""The machines for large data: python -m benchmarks.nystrom PART [--data DIR]

peers    test error, time and memory against the exact machines and scikit-learn's Nystroem
scaling  one fit and one prediction of 500,000 to 5,000,000 made-up rows
certify  peak memory of `fit_certified` on the largest of those
exact    KernelRidge on all of diamonds

Each measurement has a fresh process, whose peak resident size Linux reports.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import softmargin as sm
from benchmarks import datasets
from benchmarks.ridge_fit import resident_bytes

# The penalty (C, or alpha for diamonds), gamma, and the number of centers.
CASES = {"ijcnn1": (32, 2, 2000), "a9a": (1, 0.05, 2000), "diamonds": (0.1, 0.1, 2000)}
RIVALS = ("softmargin", "scikit-learn", "exact")
LARGE = {"n_centers": 2000, "gamma": 0.05, "random_state": 0}


def in_fresh_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def timed(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def split(name, folder):
    """The standard test rows, or else a random fifth."""
    data = datasets.load(name, folder)
    if data.X_test is not None:
        return data.X, data.y, data.X_test, data.y_test
    X = datasets.standardized(data.X) if name == "diamonds" else data.X
    X = X.toarray() if hasattr(X, "toarray") else X
    test, train = np.split(np.random.default_rng(0).permutation(len(X)), [len(X) // 5])
    return X[train], data.y[train], X[test], data.y[test]


def rival(who, name, n_centers):
    penalty, gamma, _ = CASES[name]
    shared, regression = {"gamma": gamma, "random_state": 0}, name == "diamonds"
    if who == "scikit-learn":
        linear = Ridge(penalty, copy_X=False) if regression else LinearSVC(C=penalty)
        return make_pipeline(Nystroem(n_components=n_centers, **shared), linear)
    if who == "exact" and regression:
        return sm.KernelRidge(penalty, kernel="rbf", gamma=gamma, fit_intercept=True)
    if who == "exact":
        return sm.SVC(C=penalty, gamma=gamma, loss="squared_hinge")
    if regression:
        return sm.NystromRidge(penalty, n_centers=n_centers, **shared)
    return sm.NystromSVC(C=penalty, n_centers=n_centers, **shared)


def one_fit(who, name, n_centers, folder):
    X, y, X_test, y_test = split(name, folder)
    rival(who, name, 50).fit(X[:500], y[:500])  # loads compiled code
    before = resident_bytes("VmRSS")
    model, seconds = timed(rival(who, name, n_centers).fit, X, y)
    peak, predicted = resident_bytes("VmHWM"), model.predict(X_test)
    is_regression = name == "diamonds"
    error = np.mean((predicted - y_test) ** 2) ** 0.5 if is_regression else None
    return error or 100 * np.mean(predicted != y_test), seconds, (peak - before) / 1e6, peak / 1e6


def peers(arguments):
    print("| data | centers | machine | error | seconds | MB for the fit | MB in all |")
    print("|---" * 7 + "|")
    for name in arguments.cases:
        n_centers = arguments.centers or CASES[name][2]
        for who in arguments.rivals:
            error, seconds, rise, peak = in_fresh_process(
                one_fit, who, name, n_centers, arguments.data
            )
            cells = name, n_centers, who, f"{error:.2f}", f"{seconds:.1f}", round(rise), round(peak)
            print("|", " | ".join(map(str, cells)), "|", flush=True)
    print("\nError is a percentage, or the RMSE for diamonds. Targets: within 0.5 points (2%) of")
    print("exact; 3x scikit-learn's speed, or a quarter of its memory at no loss of time.")


def made_up(n_rows, regression):
    """20 normal columns and a noisy nonlinear target, so that most rows are inside the margin."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, 20))
    y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + random.normal(0, 0.5, n_rows)
    return X, y if regression else y > 0


def large_model(regression):
    model = (sm.NystromRidge if regression else sm.NystromSVC)(**LARGE)
    return model.fit(*made_up(200, regression))  # loads compiled code


def one_size(n_rows, regression):
    model, (X, y) = large_model(regression), made_up(n_rows, regression)
    fit = timed(model.fit, X, y)[1]
    return fit, timed(model.predict, X)[1], resident_bytes("VmHWM") / 1e9, model.fit_status_


def scaling(arguments):
    print("| machine | rows | fit, s | µs a row | predict, s | fit in predictions | peak GB |")
    print("|---" * 7 + "|")
    for kind in arguments.machines:
        for n_rows in arguments.rows:
            fit, predict, peak, status = in_fresh_process(one_size, n_rows, kind == "ridge")
            print(
                f"| {kind} | {n_rows:,} | {fit:.1f} | {1e6 * fit / n_rows:.1f} | {predict:.2f} "
                f"| {fit / predict:.1f} | {peak:.2f} |" + " not converged" * status,
                flush=True,
            )
    print("\nTargets: at most 40 predictions, and no more time a row as the rows grow.")


def one_certificate(n_rows, regression):
    model, (X, y) = large_model(regression), made_up(n_rows, regression)
    fit, seconds = timed(sm.fit_certified, model, X, y)
    return fit.certificate.upper_bound, seconds, resident_bytes("VmHWM") / 1e9


def certify(arguments):
    n_rows, kind = max(arguments.rows), arguments.machines[0]
    bound, seconds, peak = in_fresh_process(one_certificate, n_rows, kind == "ridge")
    print(f"{kind}, {n_rows:,} rows ({160 * n_rows / 1e9:.1f} GB): three fits and a bound of")
    print(f"{bound:.2%} in {seconds:.0f} s, peak {peak:.2f} GB with the rows (target 3 GB)")


def all_diamonds(folder):
    data, model = datasets.load("diamonds", folder), rival("exact", "diamonds", 0)
    X, y = datasets.standardized(data.X), data.y
    seconds, peak = timed(model.fit, X, y)[1], resident_bytes("VmHWM") / 1e9
    some = slice(None, None, 100)  # by the kernel's plain formula
    fitted = sm.kernels.RBF(model.gamma)(X[some], X) @ model.dual_coef_ + model.intercept_
    residual = np.abs(y[some] - fitted - model.alpha * model.dual_coef_[some]).max() / y.std()
    return len(y), seconds, peak, residual


def exact(arguments):
    n_rows, seconds, peak, residual = in_fresh_process(all_diamonds, arguments.data)
    print(f"{n_rows:,} rows, a matrix of {8 * n_rows**2 / 1e9:.1f} GB: {seconds:.0f} s, peak")
    print(f"{peak:.2f} GB (target 4 GB); the equations hold to {residual:.1e} of y's spread")


def main():
    parts = {part.__name__: part for part in (peers, scaling, certify, exact)}
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=layout)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", help="a folder of data sets; without it they are downloaded")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rivals", nargs="+", choices=RIVALS, default=RIVALS)
    parser.add_argument("--centers", type=int, help="for peers, in place of each case's own")
    parser.add_argument("--machines", nargs="+", choices=("svc", "ridge"), default=("svc", "ridge"))
    parser.add_argument("--rows", nargs="+", type=int, default=(500_000, 1_500_000, 5_000_000))
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
