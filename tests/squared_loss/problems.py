import numpy as np


def sample(seed=0, n_rows=50, n_columns=3):
    """Rows on a grid of 1/64, so that adding an offset loses no bits, and a noisy wave."""
    random = np.random.default_rng(seed)
    X = np.round(64 * random.normal(size=(n_rows, n_columns))) / 64
    X[:, 1:] *= random.random((n_rows, n_columns - 1)) < 0.7
    return X, 2 + X[:, 0] + np.sin(2 * X[:, -1]) + random.normal(scale=0.2, size=n_rows)


def uneven_weights(n_rows):
    """Some of them are 0."""
    return np.random.default_rng(1).exponential(size=n_rows) * (np.arange(n_rows) % 7 > 0)
