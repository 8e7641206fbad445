"""KernelRidge against scikit-learn's on california: python -m benchmarks.ridge_fit [--data DIR]

Memory is the rise in peak resident size during one fit in a fresh process, in kernel matrices.
"""

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from sklearn import kernel_ridge
from sklearn.metrics.pairwise import rbf_kernel

import softmargin as sm
from benchmarks import datasets
from benchmarks.timing import interleaved

ALPHA, GAMMA = 0.1, 0.25
RIVALS = {"softmargin": sm.KernelRidge, "scikit-learn": kernel_ridge.KernelRidge}
STATUS = Path("/proc/self/status")


def fit(name, X, y):
    return RIVALS[name](alpha=ALPHA, kernel="rbf", gamma=GAMMA).fit(X, y)


def objective(coef, K, y):
    fitted = K @ coef
    return ((y - fitted) ** 2).sum() + ALPHA * coef @ fitted


def resident_bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", STATUS.read_text())[1])


def peak_matrices(name, X, y):
    fit(name, X[:200], y[:200])
    before = resident_bytes("VmRSS")
    fit(name, X, y)
    return (resident_bytes("VmHWM") - before) / (8 * len(y) ** 2)


def measured_memory(name, X, y):
    if not STATUS.exists():
        return "needs Linux"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return f"{process.submit(peak_matrices, name, X, y).result():.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder of data sets; without it they are downloaded")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rows", type=int, default=8000)
    arguments = parser.parse_args()
    data = datasets.load("california", arguments.data)
    X = datasets.standardized(data.X)[: arguments.rows]
    y = datasets.standardized(data.y[:, None])[: arguments.rows, 0]

    fit("softmargin", X[:200], y[:200])  # compiles
    timings = interleaved({name: partial(fit, name, X, y) for name in RIVALS}, arguments.repeats)
    K = rbf_kernel(X, gamma=GAMMA)
    values = {name: objective(each.result.dual_coef_, K, y) for name, each in timings.items()}
    del K
    print("| | seconds | objective | peak memory, in matrices |\n|---|---|---|---|")
    for name, timing in timings.items():
        memory = measured_memory(name, X, y)
        print(f"| {name} | {timing.seconds:.2f} | {values[name]:.10f} | {memory} |", flush=True)
    ours, peer = timings.values()
    print(f"\nSpeed-up: {peer.seconds / ours.seconds:.2f}x (target 1.5x)")
    if values["softmargin"] > values["scikit-learn"] * (1 + 1e-9):
        raise SystemExit("The objective is worse than scikit-learn's.")


if __name__ == "__main__":
    main()
