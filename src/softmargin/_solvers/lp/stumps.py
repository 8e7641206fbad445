"""Every decision stump on a set of rows, searched exactly."""

import numpy as np
import scipy.sparse as sp
from scipy.ndimage import maximum_filter1d

from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.deadline import Deadline
from softmargin._solvers.lp.master import Column

_PEAK_WIDTH = 9  # neighbouring splits are so alike that only the best of them is proposed


class Stumps:
    """The hypotheses (feature, threshold): +1 where the feature exceeds the threshold, else -1.

    The non-zero entries are sorted once, by feature and then by value. The side of any split that
    does not contain zero is then a run of those entries, so one cumulative sum gives every edge.
    Dense and sparse rows take the same path, at a cost a round of one pass over the non-zeros.
    """

    exact = True

    def __init__(self, X: Rows, deadline: Deadline) -> None:
        self._n_rows = X.shape[0]
        entries = sp.csc_array(X, dtype=np.float64, copy=True)
        entries.eliminate_zeros()
        bounds, values, self._rows = entries.indptr, entries.data, entries.indices
        counts = np.diff(bounds)
        for feature in np.flatnonzero(counts > 1):
            deadline.check()
            run = slice(bounds[feature], bounds[feature + 1])
            order = np.argsort(values[run])
            values[run], self._rows[run] = values[run][order], self._rows[run][order]

        # Each entry proposes the split between itself and its neighbour on the side of zero.
        features = np.repeat(np.arange(len(counts), dtype=self._rows.dtype), counts)
        positive = values > 0
        neighbour = np.where(positive, np.roll(values, 1), np.roll(values, -1))
        shares_feature = np.where(
            positive,
            np.diff(features, prepend=-1) == 0,
            np.diff(features, append=-1) == 0,
        )
        has_zeros = (counts < self._n_rows)[features]
        meets_zero = has_zeros & (~shares_feature | ((neighbour > 0) != positive))
        neighbour[meets_zero] = 0
        splits = np.flatnonzero((meets_zero | shares_feature) & (neighbour != values))

        self._features, self._above = features[splits], positive[splits]
        self._thresholds = _between(values[splits], neighbour[splits])
        self._starts = np.where(self._above, splits, bounds[self._features])
        self._stops = np.where(self._above, bounds[self._features + 1], splits + 1)
        # Features are set apart, so that no peak hides another feature's.
        self._places = np.arange(len(splits)) + _PEAK_WIDTH // 2 * np.cumsum(
            np.diff(self._features, prepend=-1) > 0
        )

    def search(self, signed_weights: Floats, count: int) -> list[Column]:
        """The best stumps among those that beat their neighbours."""
        if not len(self._features):
            return []
        sums = np.zeros(len(self._rows) + 1)
        np.cumsum(signed_weights[self._rows], out=sums[1:])
        edges = np.abs(sums[self._stops] - sums[self._starts] - signed_weights.sum() / 2)
        spaced = np.full(self._places[-1] + 1, -1.0)
        spaced[self._places] = edges
        is_peak = (spaced == maximum_filter1d(spaced, _PEAK_WIDTH)) & (spaced != np.roll(spaced, 1))
        peaks = np.flatnonzero(is_peak[self._places])
        return [self._column(j) for j in peaks[np.argsort(-edges[peaks], kind="stable")[:count]]]

    def _column(self, split: int) -> Column:
        side = 1 if self._above[split] else -1
        outputs = np.full(self._n_rows, -side, dtype=np.int8)
        outputs[self._rows[self._starts[split] : self._stops[split]]] = side
        return Column((int(self._features[split]), float(self._thresholds[split])), outputs)


def _between(a: Floats, b: Floats) -> Floats:
    """The midpoints, or the lower end where the two are neighbouring floats."""
    low, high = np.minimum(a, b), np.maximum(a, b)
    middle = low / 2 + high / 2
    return np.where((low <= middle) & (middle < high), middle, low)
