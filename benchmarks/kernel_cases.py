"""The kernel problems that are timed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.datasets import Dataset, standardized


@dataclass(frozen=True)
class Case:
    dataset: str
    prepare: Callable[[Dataset], tuple[Any, Any]]
    settings: dict[str, float]
    estimator: str = "SVC"


def _scaled(data: Dataset) -> tuple[Any, Any]:
    return standardized(data.X), data.y


def _dense(data: Dataset) -> tuple[Any, Any]:
    return data.X.toarray() if hasattr(data.X, "toarray") else data.X, data.y


def _as_given(data: Dataset) -> tuple[Any, Any]:
    return data.X, data.y


def _alphabet_halves(data: Dataset) -> tuple[Any, Any]:
    return standardized(data.X), data.y < 13


def _tops_or_not(data: Dataset) -> tuple[Any, Any]:
    return data.X[:15000] / 255, np.isin(data.y[:15000], (0, 2, 4, 6))


def _scaled_target_too(data: Dataset) -> tuple[Any, Any]:
    return standardized(data.X), (data.y - data.y.mean()) / data.y.std()


BINARY = {
    "pima": Case("pima", _scaled, {"C": 1, "gamma": 1 / 8}),
    "spambase": Case("spambase", _scaled, {"C": 10, "gamma": 1 / 57}),
    "magic": Case("magic", _scaled, {"C": 10, "gamma": 0.1}),
    "letter": Case("letter", _alphabet_halves, {"C": 10, "gamma": 0.25}),
    "ijcnn1": Case("ijcnn1", _dense, {"C": 32, "gamma": 2}),
    "a9a": Case("a9a", _dense, {"C": 1, "gamma": 0.05}),
    "fashion": Case("fashion_mnist", _tops_or_not, {"C": 10, "gamma": 0.02}),
}
CASES = BINARY | {
    "w8a": Case("w8a", _as_given, {"C": 8, "gamma": 0.05}),
    "shuttle": Case("shuttle", _scaled, {"C": 100, "gamma": 1 / 9}),
    "usps": Case("usps", _as_given, {"C": 10, "gamma": 1 / 128}),
    "magic1000": Case("magic", _scaled, {"C": 1000, "gamma": 0.1}),
    "fashion10": Case("fashion_mnist", _scaled, {"C": 10, "gamma": 1 / 784}),
    "letter26": Case("letter", _scaled, {"C": 10, "gamma": 0.25}),
    "california": Case(
        "california", _scaled_target_too, {"C": 10, "gamma": 0.25, "epsilon": 0.1}, "SVR"
    ),
}
