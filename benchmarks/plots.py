"""Each display's time and size on a million rows and 1,000 classes: python -m benchmarks.plots"""

import io
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge, RidgeClassifier

import softmargin as sm
from softmargin._cli.report import write_report
from softmargin._runtime.deadline import Deadline
from softmargin._workflow.choices import Options
from softmargin._workflow.data.dataset import read_training
from softmargin._workflow.fitting import fit_dataset


def measure(case, display, *arguments, **options):
    start, figure, file = time.process_time(), Figure(layout="constrained"), io.BytesIO()
    display.from_estimator(*arguments, **options, ax=figure.add_subplot())
    figure.savefig(file, format="svg")
    seconds = time.process_time() - start
    print(
        f"| {case} | `{display.__name__}` | {seconds:.1f} | {file.tell() / 1000:.0f} |", flush=True
    )


def measure_report(rng, n_rows):
    X = rng.normal(size=(n_rows, 10)).round(4)
    table = pl.DataFrame(X).with_columns(label=pl.Series(X[:, 0] + rng.normal(size=n_rows) > 0))
    with tempfile.TemporaryDirectory() as folder:
        table.write_csv(data := Path(folder, "rows.csv"))
        options = Options(model="linear", settings={"C": 1.0})
        result = fit_dataset(read_training(data, None), options, Deadline(None))
        start = time.process_time()
        write_report(page := Path(folder, "report.html"), result)
        seconds, size = time.process_time() - start, page.stat().st_size / 1000
    print(f"| {n_rows:,} rows, 10 columns | the report | {seconds:.1f} | {size:.0f} |")


def main():
    rng = np.random.default_rng(0)
    print("| Data | Display | CPU seconds | kB |\n|---|---|---|---|")
    sm.MarginDisplay([1.0]).plot(Figure().add_subplot()).figure_.savefig(io.BytesIO())  # imports
    for n_rows, n_classes in (1_000_000, 2), (20_000, 1000):
        y = np.arange(n_rows) % n_classes
        X = 2 * rng.normal(size=(n_classes, 2))[y] + rng.normal(size=(n_rows, 2))
        model, case = RidgeClassifier().fit(X, y), f"{n_rows:,} rows, {n_classes:,} classes"
        for name in "Margin", "MarginBounds", "Confusion", "Boundary":
            measure(case, getattr(sm, f"{name}Display"), model, X, y)
    X = rng.normal(size=(1_000_000, 2))
    y = X[:, 0] + rng.normal(size=len(X))
    measure("1,000,000 rows", sm.ResidualDisplay, Ridge().fit(X, y), X, y, tolerance=2)
    measure_report(rng, 200_000)


if __name__ == "__main__":
    main()
