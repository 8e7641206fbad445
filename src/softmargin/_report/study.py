"""All that the page may know of one run of `softmargin fit`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._runtime.arrays import Indices, Mask


@dataclass(frozen=True, kw_only=True)
class Study:
    """`account` is what --json prints. Indices are positions in `X` and `y`.

    A classifier's `y` and `predicted` are text, which `spellings` turns into the user's own.
    `predicted` is for `held_out`, by the hold-out's winner. That is not `fit` if there were
    unlabeled rows.
    """

    fit: CertifiedFit
    account: dict[str, Any]
    version: str
    file_name: str
    spellings: dict[str, str]
    X: Any
    y: Any
    is_readable: Mask
    training: Indices
    n_fitted: int
    held_out: Indices | None
    predicted: Any
    n_pilot: int
    n_unlabeled: int | None
    n_disagreements: int | None
    tuning: Sequence[Any]  # the stages of the search, as the workflow records them
    # What the user fixed.
    fixed: tuple[str, ...]
    tolerance: float | None
    seed: int

    @property
    def certificate(self) -> Certificate:
        return self.fit.certificate

    @property
    def is_regression(self) -> bool:
        return self.certificate.tolerance is not None

    @property
    def uses_holdout(self) -> bool:
        return self.held_out is not None

    @property
    def was_cut_short(self) -> bool:
        """Whether a time limit kept some of the training rows out of the fit."""
        return bool(self.n_fitted < self.is_readable[self.training].sum())

    def as_the_model_has_them(self, rows: Indices) -> tuple[Any, Any]:
        """X and y, without the rows whose label is unreadable or unknown to the model."""
        rows = rows[self.is_readable[rows]]
        if self.is_regression:
            return self.X[rows], self.y[rows]
        classes = self.fit.model.classes_
        places = {key: place for place, key in enumerate(classes.astype(str).tolist())}
        found = np.array([places.get(key, -1) for key in self.y[rows].tolist()], dtype=np.intp)
        return self.X[rows[found >= 0]], classes[found[found >= 0]]

    def spelled(self, key: Any) -> str:
        return self.spellings.get(str(key), str(key))
