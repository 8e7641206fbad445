"""The test error of the model that each tuning criterion chooses, beside 5-fold cross-validation.

python -m benchmarks.criteria --data DIR
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from benchmarks.datasets import load

N_ROWS, N_SAMPLES = 500, 4
CLASSES = ["pima", "spambase", "magic", "banana", "ringnorm", "twonorm"]
QUANTITIES = ["concrete", "abalone", "cpu_act", "california"]
SQUARED, TUBE = {"loss": "squared_hinge"}, {"loss": "squared_epsilon_insensitive"}
TOLERANCE = 0.5  # standard deviations of the target
# The first of each family is what the others are compared with.
FAMILIES = {
    "SVCCV": (CLASSES, {c: sm.SVCCV(criterion=c) for c in ("cv", "span")}),
    "SVCCV, 2-norm": (
        CLASSES,
        {c: sm.SVCCV(criterion=c, **SQUARED) for c in ("cv", "span", "bound")},
    ),
    "SVRCV, 2-norm": (
        QUANTITIES,
        {"cv": sm.SVRCV(**TUBE), "bound": sm.SVRCV(criterion="bound", tolerance=TOLERANCE, **TUBE)},
    ),
    "KernelRidgeCV": (QUANTITIES, {c: sm.KernelRidgeCV(criterion=c) for c in ("cv", "loo")}),
}


def compare(family: str, folder: Path) -> None:
    names, tuners = FAMILIES[family]
    errors, seconds = defaultdict(list), defaultdict(float)
    for name in names:
        data = load(name, folder)
        target = data.y if name in CLASSES else (data.y - data.y.mean()) / data.y.std()
        for seed in range(N_SAMPLES):
            X, X_test, y, y_test = train_test_split(
                data.X, target, train_size=N_ROWS, random_state=seed
            )
            for criterion, tuner in tuners.items():
                start = time.process_time()
                model = make_pipeline(StandardScaler(), tuner).fit(X, y)
                seconds[criterion] += time.process_time() - start
                errors[criterion].append(
                    100 * np.mean(np.abs(model.predict(X_test) - y_test) > TOLERANCE)
                )
    for criterion in list(tuners)[1:]:
        excess = np.subtract(errors[criterion], errors["cv"])
        spread = excess.std(ddof=1) / np.sqrt(len(excess))
        share = seconds[criterion] / seconds["cv"]
        print(
            f"{family}, {criterion}: {excess.mean():+.2f} points (s.e. {spread:.2f}),",
            f"{share:.0%} of the time",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    for each in FAMILIES:
        compare(each, parser.parse_args().data)
