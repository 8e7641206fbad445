"""The time of `softmargin fit` with its defaults, start-up included.

    python -m benchmarks.main_job --data DIR --against OTHER_CHECKOUT
    python -m benchmarks.main_job --rows 10000 100000 1000000

The first takes turns with another checkout, on the sets and rows of `benchmarks.accuracy`. The
second shows the growth with the rows, on a simulated table.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import accuracy


def seconds(file: Path, checkout: Path, *flags: str) -> float:
    command, start = [sys.executable, "-m", "softmargin", "fit", file, *flags], time.perf_counter()
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    subprocess.run(command, env=environment, capture_output=True, check=True)
    return time.perf_counter() - start


def compare(file: Path, folder: Path, other: Path) -> None:
    most_rows, names = accuracy.SUITES["main"]
    ratios = []
    for at, name in enumerate(names.split()):
        X, y = accuracy.table(name, folder)
        target = y + 0.5 if y.dtype.kind == "f" else [f"class {label}" for label in y]
        X.with_columns(target=pl.Series(target)).head(most_rows * 10 // 7).write_csv(file)
        for _ in range(2 if at == 0 else 1):  # the first run compiles
            ours, theirs = seconds(file, Path.cwd()), seconds(file, other)
        ratios.append(ours / theirs)
        print(f"{name}: {ours:.1f} s against {theirs:.1f} s", flush=True)
    print(f"Mean ratio {np.exp(np.log(ratios).mean()):.2f}, worst {max(ratios):.2f}")


def grow(file: Path, sizes: list[int]) -> None:
    for n_rows in sizes:
        random = np.random.default_rng(0)
        X = random.normal(size=(n_rows, 10))
        y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + random.normal(0, 0.3, n_rows) > 0
        pl.DataFrame(X.round(4)).with_columns(target=y).write_csv(file)
        print(f"{n_rows:,} rows: {seconds(file, Path.cwd()):.0f} s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--against", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.against:
            compare(Path(folder, "table.csv"), options.data, options.against)
        grow(Path(folder, "table.csv"), options.rows)


if __name__ == "__main__":
    main()
