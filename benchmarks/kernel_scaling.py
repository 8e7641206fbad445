"""Time and peak memory of `SVC` as the rows grow, each fit in a process of its own (Linux).

python -m benchmarks.kernel_scaling
"""

import re
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import softmargin as sm

# Kernel, columns, label noise, rows.
RUNS = [
    *(("rbf", 10, 0.1, n) for n in (5_000, 50_000, 500_000)),
    ("rbf", 500, 0.1, 50_000),
    *(("linear", 20, 1.0, n) for n in (5_000, 50_000, 500_000)),
]


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _sample(n: int, d: int, noise: float) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d))
    X[:, 10:] *= 0.05
    return X, X[:, 0] + np.sin(2 * X[:, 1]) + noise * rng.normal(size=n) > 0


def _measure(kernel: str, d: int, noise: float, n: int) -> str:
    model = sm.SVC(kernel=kernel, gamma=0.1)
    imports = _megabytes("VmRSS")
    model.fit(*_sample(3000, d, noise))
    X, y = _sample(n, d, noise)
    start = time.perf_counter()
    model.fit(X, y)
    seconds, n_support = time.perf_counter() - start, len(model.support_)
    rate = f"{1e9 * seconds / n / n_support:.2f} ns a row and support vector"
    if kernel == "linear":
        rate = f"{1e6 * seconds / n:.1f} µs a row"
    allowed = 2 * X.nbytes / 2**20 + model.cache_size + 300
    return (
        f"{kernel}, {n:,} x {d}: {seconds:.2f} s, {n_support:,} support vectors, {rate}, "
        f"peak {_megabytes('VmHWM') - imports:.0f} MB over the imports (allowed {allowed:.0f})"
    )


def main() -> None:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for run in RUNS:
            print(pool.submit(_measure, *run).result(), flush=True)


if __name__ == "__main__":
    main()
