"""Weighted moments of dense or sparse columns."""

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Rows


def column_moments(X: Rows, weights: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and variance, from deviations so that an offset costs nothing."""
    shares = weights / weights.sum()
    means = shares @ X
    if not sp.issparse(X):
        return means, shares @ (X - means) ** 2
    entry_shares, width = np.repeat(shares, np.diff(X.indptr)), X.shape[1]
    stored = np.bincount(X.indices, entry_shares * (X.data - means[X.indices]) ** 2, width)
    has_zeros = np.bincount(X.indices, minlength=width) < X.shape[0]
    share_of_zeros = has_zeros * np.maximum(0, 1 - np.bincount(X.indices, entry_shares, width))
    return means, stored + share_of_zeros * means**2
