"""One machine for each pair of classes, in LIBSVM's layout.

Pairs run (0, 1), (0, 2), …, (1, 2), …, and a positive score favors the first class. A packed array
has n_classes − 1 lines: pair (i, j) uses line j − 1 for the rows of class i and line i for those of
class j. With no classes there is one machine and one line.
"""

import math

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Mask


def pair_numbers(n_classes: int) -> Indices:
    """The machine that judges classes i and j, at [i, j] and at [j, i]."""
    numbers = np.zeros((n_classes, n_classes), np.intp)
    numbers[np.triu_indices(n_classes, 1)] = np.arange(math.comb(n_classes, 2))
    return numbers + numbers.T


def pair_table(n_classes: int) -> Indices:
    """table[c, l] is the machine in which class c meets the l-th of the other classes."""
    return pair_numbers(n_classes)[~np.eye(n_classes, dtype=bool)].reshape(n_classes, -1)


def packed_layout(n_support: Indices) -> tuple[list[int], Indices]:
    """The `edges` and `machines` of an expansion whose centers are sorted by class."""
    edges = [0, *np.cumsum(n_support).tolist()]
    if len(n_support) <= 2:
        return [0, edges[-1]], np.zeros((1, 1), np.intp)
    return edges, pair_table(len(n_support))


def reordered_pairs(order: Indices) -> tuple[Indices, Floats]:
    """For each pair of the classes in this order: its machine, and −1 if the two swap places."""
    first, second = (order[places] for places in np.triu_indices(len(order), 1))
    return pair_numbers(len(order))[first, second], np.where(first < second, 1.0, -1.0)


def _totals(for_first: Floats | Mask, for_second: Floats | Mask, n_classes: int) -> Floats:
    totals, start = np.zeros((len(for_first), n_classes)), 0
    for first in range(n_classes - 1):
        part = slice(start, start + n_classes - 1 - first)
        totals[:, first] += for_first[:, part].sum(axis=1)
        totals[:, first + 1 :] += for_second[:, part]
        start = part.stop
    return totals


def votes(scores: Floats, n_classes: int) -> Floats:
    return _totals(scores > 0, scores <= 0, n_classes)


def one_vs_rest(scores: Floats, n_classes: int) -> Floats:
    """Votes, plus summed scores squeezed into (−⅓, ⅓) so that they only break ties."""
    summed = _totals(scores, -scores, n_classes)
    # At a score of exactly 0, scikit-learn's scores favor the first class and its votes the second.
    return _totals(scores >= 0, scores < 0, n_classes) + summed / (3 * (np.abs(summed) + 1))
