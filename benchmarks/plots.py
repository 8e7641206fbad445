"""Each display's time and size on a million rows and 1,000 classes: python -m benchmarks.plots"""

import io
import time

import numpy as np
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge, RidgeClassifier

import softmargin as sm


def measure(case, display, *arguments, **options):
    start, figure, file = time.perf_counter(), Figure(layout="constrained"), io.BytesIO()
    display.from_estimator(*arguments, **options, ax=figure.add_subplot())
    figure.savefig(file, format="svg")
    seconds = time.perf_counter() - start
    print(
        f"| {case} | `{display.__name__}` | {seconds:.1f} | {file.tell() / 1000:.0f} |", flush=True
    )


def main():
    rng = np.random.default_rng(0)
    print("| Data | Display | Seconds | SVG, kB |\n|---|---|---|---|")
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


if __name__ == "__main__":
    main()
