"""Small problems, and the same rows as Dask collections in awkward partitions."""

import dask.array as da
import numpy as np
from scipy.special import ndtr

UNEVEN = (0.0, 0.05, 0.05, 0.3, 0.301, 0.7, 1.0, 1.0)  # with empty partitions, first and last too


def classes(n_rows=1200, n_classes=2, n_features=4, seed=0):
    """Sorted by class, so that most partitions have only one."""
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(n_classes, size=n_rows))
    return rng.normal(size=(n_rows, n_features)) + 2 * np.eye(n_classes, n_features)[y], y


def true_error(model):
    """Of a linear classifier, on the distribution of `classes` with two of them."""
    (w,), (b,) = model.coef_, model.intercept_
    return float(ndtr(np.array([2 * w[0] + b, -2 * w[1] - b]) / np.linalg.norm(w)).mean())


def quantities(n_rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, np.sin(X[:, 0]) + X[:, 1] / 2 + rng.normal(0, 0.1, n_rows)


def lazy(values, cuts=UNEVEN):
    sizes = np.diff([0, *np.round(np.multiply(cuts, values.shape[0])).astype(int)])
    return da.from_array(values, chunks=(tuple(sizes.tolist()), *values.shape[1:]), asarray=False)


def of_unknown_sizes(values):
    array = lazy(values)
    sizes = ((np.nan,) * array.numblocks[0], *array.chunks[1:])
    return array.map_blocks(np.copy, chunks=sizes, dtype=array.dtype)


def never_twice(values):
    """Each computation of a partition has its rows in a new order."""
    return lazy(values).map_blocks(_shuffled, dtype=values.dtype)


def _shuffled(block):
    return np.random.default_rng().permutation(block)
