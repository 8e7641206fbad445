"""How often `check_rows` calls rows different: from the same source, and with one column changed.

python -m benchmarks.different_rows [--fits 40]
"""

import argparse
import warnings
from collections import Counter

import numpy as np
import polars as pl
from sklearn.dummy import DummyClassifier

import softmargin as sm


def normal(random, n):
    return {f"x{j}": random.normal(10, 1, n) for j in range(10)}


def heavy_tails(random, n):
    columns = {f"x{j}": random.lognormal(0, 2, n) for j in range(1, 8)}
    return columns | {"x0": random.normal(10, 1, n), "ratio": random.standard_cauchy(n)}


def coarse(random, n):
    """Rare values, gaps and a long tail of categories."""
    return {
        "x0": random.normal(10, 1, n).round(),
        "flag": random.random(n) < 0.005,
        "count": random.poisson(0.3, n),
        "gaps": np.where(random.random(n) < 0.01, np.nan, random.random(n)),
        "town": [f"town {each}" for each in random.zipf(2, n)],
    }


def wide(random, n):
    return {f"x{j}": random.normal(10, 1, n) for j in range(100)}


def _grouped(random, n, sizes, slope):
    """Whole groups, until there are n rows. `slope` makes large groups unlike small ones."""
    group = np.repeat(np.arange(n), sizes)[:n]
    centers = random.normal(10, 1, (n, 5)) + slope * np.log(sizes)[:, None]
    rows = centers[group] + random.normal(0, 0.2, (n, 5))
    return {f"x{j}": rows[:, j] for j in range(5)} | {"group": group}


def grouped(random, n):
    return _grouped(random, n, np.full(n, 6), 0)


def uneven_groups(random, n):
    return _grouped(random, n, random.geometric(0.2, n), 0.5)


SOURCES = {
    each.__name__: each for each in (normal, heavy_tails, coarse, wide, grouped, uneven_groups)
}


def n_alarms(source, n_training, sizes, n_fits, n_files, factor=1.0):
    """By the size of the new file. Half of the grouped files come without their groups."""
    alarms = Counter(dict.fromkeys(sizes, 0))
    for seed in range(n_fits):
        random = np.random.default_rng([seed, n_training])
        columns = SOURCES[source](random, n_training)
        groups = columns.pop("group", None)
        y = random.integers(0, 2, n_training)
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            fit = sm.fit_certified(DummyClassifier(), pl.DataFrame(columns), y, groups=groups)
        for size in sizes:
            for number in range(n_files):
                new = SOURCES[source](random, size)
                groups = new.pop("group", None)
                rows = pl.DataFrame(new | {"x0": new["x0"] * factor})
                alarms[size] += fit.check_rows(rows, groups if number % 2 else None).differs
    return alarms


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fits", type=int, default=40)
    n_fits, sizes, n_files = parser.parse_args().fits, (1, 10, 100, 3000), 6
    print(f"Percent of {n_fits * n_files} files called different, at {sizes} rows")
    for source in SOURCES:
        for n_training in 120, 400, 5000:
            same = n_alarms(source, n_training, sizes, n_fits, n_files)
            changed = n_alarms(source, n_training, sizes, 5, 2, factor=1 / 18)
            rates = " ".join(f"{100 * same[size] / n_fits / n_files:4.1f}" for size in sizes)
            power = " ".join(f"{10 * changed[size]:3}" for size in sizes)
            print(f"{source:14}{n_training:6}  same source {rates}   a column / 18: {power}")


if __name__ == "__main__":
    main()
