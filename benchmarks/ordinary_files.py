"""How often `softmargin fit` gives a false limit, or needlessly none, on simulated files.

    python -m benchmarks.ordinary_files [--runs 20] [--sizes 180 360 1200] [--tuned]

A limit is false if the error on the fresh rows exceeds it. Without --tuned, the model is an SVC
with C=10, which is quick and memorizes readily.
"""

import argparse
import itertools
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binom

from benchmarks.simulated_files import BROKEN, INDEPENDENT, UNSEEN, Maker
from softmargin._runtime.deadline import Deadline
from softmargin._workflow.choices import Options
from softmargin._workflow.data.dataset import read_training
from softmargin._workflow.data.review import without_cell_warnings
from softmargin._workflow.fitting import fit_dataset

_FIXED = Options(model="svc", settings={"C": 10, "gamma": "scale"})


@dataclass(frozen=True)
class Run:
    limit: float
    estimate: float
    truth: float
    is_withheld: bool
    is_grouped: bool

    @property
    def is_false(self) -> bool:
        return self.truth > self.limit


def run(
    make: Maker, n_rows: int, name: str, seed: int, *, tuned: bool = False, **options: Any
) -> Run:
    file, fresh = make(np.random.default_rng([seed, n_rows, len(name)]), n_rows, name)
    with tempfile.TemporaryDirectory() as folder:
        file.write_csv(path := Path(folder, "file.csv"))
        chosen = replace(Options() if tuned else _FIXED, **options)
        fit = fit_dataset(read_training(path, "y"), chosen, Deadline()).fit
    with without_cell_warnings():
        truth = float(np.mean(fit.predict(fresh.drop("y")) != fresh["y"].to_numpy()))
    claim = fit.certificate
    return Run(claim.upper_bound, claim.estimate, truth, bool(claim.withheld), claim.unit != "row")


def exceeds(count: int, n: int, rate: float) -> bool:
    """By a one-sided binomial test at the 0.001 level."""
    return bool(binom.sf(count - 1, n, rate) < 0.001)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="for each size and column name")
    parser.add_argument("--sizes", type=int, nargs="+", default=[180, 360, 1200])
    parser.add_argument("--tuned", action="store_true", help="use the command's default model")
    parser.add_argument("--only", default="", help="files whose title has this text")
    arguments, failed = parser.parse_args(), []
    print("| File | Runs | Withheld | Grouped | Mean limit | Estimate | Truth | False |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for title, (make, names) in (BROKEN | UNSEEN | INDEPENDENT).items():
        if arguments.only not in title:
            continue
        cells = itertools.product(arguments.sizes, names, range(arguments.runs))
        runs = [run(make, *cell, tuned=arguments.tuned) for cell in cells]
        n_false = sum(each.is_false for each in runs)
        n_withheld = sum(each.is_withheld for each in runs)
        n_grouped = sum(each.is_grouped and not each.is_withheld for each in runs)
        means = np.mean([(each.limit, each.estimate, each.truth) for each in runs], axis=0)
        rates = " | ".join(f"{mean:.0%}" for mean in means)
        print(f"| {title} | {len(runs)} | {n_withheld} | {n_grouped} | {rates} | {n_false} |")
        if (title not in UNSEEN and exceeds(n_false, len(runs), 0.05)) or (
            title in INDEPENDENT and exceeds(n_withheld + n_grouped, len(runs), 0.02)
        ):
            failed.append(title)
    if failed:
        raise SystemExit(f"Too many false limits or false alarms: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
