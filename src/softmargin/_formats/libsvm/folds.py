"""The folds that LIBSVM draws on Linux, so that cross-validation prints the same score."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from softmargin._runtime.arrays import Floats, Indices


def label_order(targets: Floats) -> Indices:
    """The labels as they first appear, except that of the two labels ±1, +1 goes first."""
    labels, firsts = np.unique(targets.astype(np.int64), return_index=True)
    return labels[::-1] if labels.tolist() == [-1, 1] else labels[firsts.argsort()]


def folds(targets: Floats, n_folds: int, *, by_class: bool) -> list[Indices]:
    """Each fold's rows: an equal share of the shuffled rows, or of each shuffled class."""
    n_folds, draws = min(n_folds, len(targets)), _c_random_numbers()
    groups = [np.arange(len(targets))]
    if by_class and n_folds < len(targets):
        groups = [np.flatnonzero(targets == label) for label in label_order(targets)]
    shares = [
        np.split(_shuffled(group, draws), np.arange(1, n_folds) * len(group) // n_folds)
        for group in groups
    ]
    return [np.concatenate(parts) for parts in zip(*shares, strict=True)]


def _shuffled(rows: Indices, draws: Iterator[int]) -> Indices:
    """Fisher and Yates's shuffle."""
    items = rows.tolist()
    for place in range(len(items)):
        other = place + next(draws) % (len(items) - place)
        items[place], items[other] = items[other], items[place]
    return np.array(items)


def _c_random_numbers() -> Iterator[int]:
    """What glibc's rand() gives unseeded: rᵢ = rᵢ₋₃ + rᵢ₋₃₁, started from the powers of 16807."""
    state = deque((pow(16807, i % 31, 2**31 - 1) for i in range(34)), maxlen=31)
    n_discarded = 0
    while True:
        state.append((state[-3] + state[0]) % 2**32)
        if n_discarded < 310:
            n_discarded += 1
        else:
            yield state[-1] >> 1
