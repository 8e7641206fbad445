"""The share of `softmargin fit` that goes to checking the certificate's assumptions.

python -m benchmarks.checks_cost [--sizes 100000 1000000]
"""

import argparse
import contextlib
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import polars as pl

from softmargin._guarantees.holdout import driver
from softmargin._runtime.deadline import Deadline
from softmargin._workflow import fitting
from softmargin._workflow.choices import Options
from softmargin._workflow.data.dataset import read_training

CHECKS = [(fitting, "examine")] + [
    (driver, name) for name in ("seed_from", "followed_clock", "with_column_checks")
]


def table(n: int) -> pl.DataFrame:
    """Independent rows with something for every check to look at."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n, 20)).round(4)
    return pl.DataFrame(X).with_columns(
        id=np.arange(n),
        date=np.datetime64("2020-01-01") + np.sort(random.integers(0, 1000, n)),
        city=pl.Series(random.integers(0, 40, n)).cast(pl.String).str.pad_start(4, "c"),
        age=random.integers(18, 90, n),
        y=X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=n) > 0,
    )


def measure(path: Path) -> tuple[float, float]:
    """The seconds of the checks, and of the whole job."""
    spent = []

    def timed(check: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            start, result = time.perf_counter(), check(*arguments, **options)
            spent.append(time.perf_counter() - start)
            return result

        return call

    with contextlib.ExitStack() as stack:
        for module, name in CHECKS:
            stack.enter_context(mock.patch.object(module, name, timed(getattr(module, name))))
        start = time.perf_counter()
        fitting.fit_dataset(read_training(path, "y"), Options(), Deadline())
        return sum(spent), time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    print("| Rows | Checks | Whole job | Added |\n|--:|--:|--:|--:|")
    for n in parser.parse_args().sizes:
        with tempfile.TemporaryDirectory() as folder:
            table(n).write_parquet(path := Path(folder, "rows.parquet"))
            checks, job = measure(path)
        print(f"| {n:,} | {checks:.1f} s | {job:.0f} s | {checks / (job - checks):.1%} |")


if __name__ == "__main__":
    main()
