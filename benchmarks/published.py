"""Published results that `SVC` must reproduce. It exits with an error if one is missed.

    python -m benchmarks.published --data DIR [--fashion]

DIR holds heart_scale, svmguide1 and svmguide3 from LIBSVM's data page, as `datasets` describes.
The accuracies are from Hsu, Chang and Lin, "A Practical Guide to Support Vector Classification",
and Xiao, Rasul and Vollgraf, "Fashion-MNIST".
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import softmargin as sm
from benchmarks.datasets import load

# Data set, whether scaled to [-1, 1], C, gamma, test accuracy.
GUIDE = [
    ("svmguide1", False, 1, "auto", 0.66925),
    ("svmguide1", True, 1, "auto", 0.9615),
    ("svmguide1", True, 2, 2, 0.96875),
    ("svmguide3", False, 1, "auto", 0.02439),
    ("svmguide3", True, 1, "auto", 0.121951),
    ("svmguide3", True, 128, 0.125, 0.878049),
]


def results(folder: Path) -> Iterator[tuple[str, float, float, float]]:
    """Each a name, our value, the published value and the difference allowed."""
    heart = load("heart_scale", folder)
    model = sm.SVC(gamma="auto").fit(heart.X, heart.y)
    yield "heart_scale objective", model.objective_[0], -100.8773, 5e-5
    yield "heart_scale support vectors", len(model.support_), 132, 0
    for name, scaled, C, gamma, accuracy in GUIDE:
        data = load(name, folder)
        model = make_pipeline(MinMaxScaler((-1, 1)) if scaled else None, sm.SVC(C=C, gamma=gamma))
        found = model.fit(data.X.toarray(), data.y).score(data.X_test.toarray(), data.y_test)
        yield f"{name}, scaled={scaled}, C={C}", found, accuracy, 1.001 / len(data.y_test)


def report_fashion(folder: Path) -> None:
    """Shown and not judged: the rows behind the published figure may be scaled otherwise."""
    data = load("fashion_mnist", folder)
    model = make_pipeline(StandardScaler(), sm.SVC(C=10, gamma=1 / 784)).fit(data.X, data.y)
    print(f"Fashion-MNIST: {model.score(data.X_test, data.y_test):.4f}, published 0.897")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--fashion", action="store_true")
    arguments, missed = parser.parse_args(), []
    for name, found, published, allowed in results(arguments.data):
        print(f"{name}: {found:.7g}, published {published}", flush=True)
        if not abs(found - published) <= allowed:
            missed.append(name)
    if arguments.fashion:
        report_fashion(arguments.data)
    if missed:
        raise SystemExit(f"Not reproduced: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
