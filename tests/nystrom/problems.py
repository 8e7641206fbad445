import numpy as np

import softmargin as sm
from softmargin._estimators.nystrom import base as nystrom_base
from softmargin._runtime.shards import LocalShards

MACHINES = [sm.NystromSVC, sm.NystromRidge]


def waves(n_rows=150, n_columns=3, seed=0):
    """Rows on a grid of 1/64, so that float32 and an offset lose no bits, and a noisy target."""
    random = np.random.default_rng(seed)
    X = np.round(64 * random.standard_t(5, size=(n_rows, n_columns))) / 64
    X[:, 1:] *= random.random((n_rows, n_columns - 1)) < 0.7
    return X, np.sin(2 * X[:, 0]) + X[:, -1] / 2 + random.normal(scale=0.3, size=n_rows)


def target_for(kind, quantity, n_classes=2):
    if kind is sm.NystromRidge:
        return quantity
    return np.quantile(quantity, np.arange(1, n_classes) / n_classes).searchsorted(quantity)


def uneven_weights(n_rows):
    """Some of them are 0."""
    return np.random.default_rng(1).exponential(size=n_rows) * (np.arange(n_rows) % 7 > 0)


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def cut_rows(monkeypatch, length, *, forgetful=False):
    """Fits then see shards of this length, perhaps with nothing kept between passes."""

    class Cut(LocalShards):
        def __init__(self, *arguments):
            super().__init__(*arguments, shard_rows=length)

        def sum(self, task, *arguments):
            if forgetful:
                self._memos.clear()
            return super().sum(task, *arguments)

    monkeypatch.setattr(nystrom_base, "LocalShards", Cut)
