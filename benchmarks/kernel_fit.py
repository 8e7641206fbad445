"""Fits and predictions of the kernel machines, beside scikit-learn and scikit-learn-intelex.

    python -m benchmarks.kernel_fit [--data DIR] [--cases NAME ...] [--json FILE]

All have the same `tol` and cache size and may use all cores. intelex is timed on float32 and on
float64 rows, and credited with the faster. The objectives are recomputed in float64 and must agree.
"""

import argparse
import json
import statistics
import warnings
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn.svm

import softmargin as sm
from benchmarks import datasets
from benchmarks.kernel_cases import BINARY, CASES, Case
from benchmarks.timing import Timing, interleaved
from softmargin._gram.compiled_tiler import CompiledTiler, Survey
from softmargin._gram.evaluate import kernel_product
from softmargin._gram.operator import Gram, Resources
from softmargin._runtime.threads import Workers
from softmargin.kernels import RBF

SHARED = {"tol": 1e-3, "cache_size": 2000}
AGREEMENT = 1e-4
N_PREDICTED = 2000


def peers() -> dict[str, tuple[Any, type]]:
    found: dict[str, tuple[Any, type]] = {"scikit-learn": (sklearn.svm, np.float64)}
    try:
        import sklearnex.svm
    except ImportError:
        print("scikit-learn-intelex is not installed, and is left out.")
        return found
    return found | {
        "intelex64": (sklearnex.svm, np.float64),
        "intelex32": (sklearnex.svm, np.float32),
    }


def objective(model: Any, case: Case, X: Any, y: Any) -> float:
    """The dual objective, summed over the machines."""
    coef = model.dual_coef_.toarray() if sp.issparse(model.dual_coef_) else model.dual_coef_
    coef, support = coef.astype(np.float64), model.support_.astype(int).ravel()
    machines = [coef[0]]
    if len(coef) > 1:
        label = np.unique(y, return_inverse=True)[1][support]
        pairs = combinations(range(len(coef) + 1), 2)
        machines = [coef[j - 1] * (label == i) + coef[i] * (label == j) for i, j in pairs]
    total = 0.0
    with Workers(None) as workers:
        for beta in machines:
            rows, beta = support[beta != 0], beta[beta != 0]
            scores = kernel_product(RBF(case.settings["gamma"]), X[rows], X[rows], beta, workers)
            gain = np.abs(beta).sum()
            if case.estimator == "SVR":
                gain = y[rows] @ beta - case.settings["epsilon"] * gain
            total += beta @ scores / 2 - gain
    return total


def floor(case: Case, X: Any, n_support: int) -> float:
    """Seconds for rows x support vectors kernel values, at the best rate of the bare tile loop."""
    kernel, rows = RBF(case.settings["gamma"]), np.arange(X.shape[0])
    with Workers(None) as workers:
        tiler = CompiledTiler(kernel, Survey.of(kernel, X), np.float32)
        gram = Gram(tiler, X, np.ones(len(rows)), Resources(0, workers))
        call = partial(gram.product, rows, rows[:512], np.ones(512))
        best = min(interleaved({"": call}, 1, pause=0)[""].seconds for _ in range(7))
    return best * n_support / 512


def seconds(timings: dict[str, Timing]) -> dict[str, float]:
    return {name: timing.seconds for name, timing in timings.items()}


def measure(case: Case, arguments: argparse.Namespace, libraries: dict[str, Any]) -> dict[str, Any]:
    X, y = case.prepare(datasets.load(case.dataset, arguments.data))
    fits: dict[str, Callable[[], Any]] = {}
    for name, (library, dtype) in libraries.items():
        kind, rows = getattr(library, case.estimator), X.astype(dtype, copy=False)
        fits[name] = lambda kind=kind, rows=rows: kind(**case.settings, **SHARED).fit(rows, y)
        some = slice(None, None, len(y) // 1200 + 1)
        kind(**case.settings, **SHARED).fit(rows[some], y[some])  # loads and compiles
    fitted = interleaved(fits, arguments.repeats, arguments.patience)
    models = {name: timing.result for name, timing in fitted.items()}
    models["softmargin"].predict(X[:2])
    batch = X[:: max(1, len(y) // N_PREDICTED)][:N_PREDICTED]
    predictions = {
        name: partial(model.predict, batch) for name, model in models.items() if name != "intelex32"
    }
    return {
        "fit": seconds(fitted),
        "fit_repeats": {name: timing.repeats for name, timing in fitted.items()},
        "predict": seconds(interleaved(predictions, 3, patience=1.0)),
        "floor": floor(case, X, len(models["softmargin"].support_)),
        "objective": {name: objective(model, case, X, y) for name, model in models.items()},
    }


def ratios(result: dict[str, Any]) -> dict[str, float]:
    found = {}
    for work in ("fit", "predict"):
        for peer in ("scikit-learn", "intelex"):
            if times := [value for name, value in result[work].items() if name.startswith(peer)]:
                found[f"{work} vs {peer}"] = min(times) / result[work]["softmargin"]
    return found | {"floors": result["fit"]["softmargin"] / result["floor"]}


def listed(values: dict[str, float], form: str) -> str:
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="a folder of data sets; otherwise they are fetched"
    )
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(BINARY))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument(
        "--patience", type=float, default=np.inf, help="seconds past which a fit is not repeated"
    )
    parser.add_argument("--without", nargs="+", default=[], help="peers to leave out")
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    libraries = {"softmargin": (sm, np.float64)} | peers()
    libraries = {name: each for name, each in libraries.items() if name not in arguments.without}
    results, disagreements = {}, []
    for name in arguments.cases:
        results[name] = result = measure(CASES[name], arguments, libraries)
        print(
            name,
            f"seconds: {listed(result['fit'], '.4g')}",
            f"ratios: {listed(ratios(result), '.1f')}",
            sep="\n  ",
        )
        print(f"  objective: {listed(result['objective'], '.8g')}", flush=True)
        best = min(result["objective"].values())
        if result["objective"]["softmargin"] > best + AGREEMENT * abs(best):
            disagreements.append(name)
        if arguments.json:
            arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    if rows := [ratios(results[name]) for name in results if name in BINARY]:
        means = {key: statistics.geometric_mean(row[key] for row in rows) for key in rows[0]}
        print(f"geometric means over {len(rows)} binary cases: {listed(means, '.1f')}")
    if disagreements:
        raise SystemExit(f"Our objective is worse than a peer's on {', '.join(disagreements)}.")


if __name__ == "__main__":
    main()
