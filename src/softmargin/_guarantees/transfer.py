"""Carrying a hold-out's bound over to a model fitted on all rows, through unlabeled inputs."""

from dataclasses import dataclass
from typing import Any, Self

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import _num_samples

from softmargin._guarantees.certified_fit import kernel_against
from softmargin._guarantees.claims import Claim
from softmargin._guarantees.losses import RowwiseProbe, predictions, row_losses
from softmargin._runtime.arrays import Mask
from softmargin.bounds import disagreement

UNLABELED_SOURCE = (
    "The unlabeled rows are further independent draws from that distribution, and played no part "
    "in making the model."
)


def checked_unlabeled(X_unlabeled: Any, X: Any, method: str, regression: bool) -> Any:
    if regression or method != "holdout":
        raise ValueError('X_unlabeled is for a classifier, with method="holdout".')
    if isinstance(X_unlabeled, str | dict):
        raise TypeError(f"X_unlabeled must hold rows like X's, not a {type(X_unlabeled).__name__}.")
    (X_unlabeled,) = indexable(X_unlabeled)
    if not _num_samples(X_unlabeled):
        raise ValueError("X_unlabeled has no rows.")
    if _num_samples(X_unlabeled) == _num_samples(X) and _digest(X_unlabeled) == _digest(X):
        raise ValueError(
            "The unlabeled rows are the training rows themselves. They must be fresh, or the "
            "certificate could be false."
        )
    return X_unlabeled


def _digest(X: Any) -> Any:
    if sp.issparse(X):
        return joblib.hash((X.data, X.indices.astype(np.int64)))
    values = np.asarray(X, dtype=object if isinstance(X, list) else None, order="C")
    return joblib.hash(values.astype(str) if values.dtype == object else values)


@dataclass(frozen=True)
class Transfer:
    """How often the tested model and the refitted one differ on the unlabeled rows."""

    n_disagreements: int
    n_unlabeled: int
    claim: Claim

    @classmethod
    def between(
        cls, tested: Any, columns: Mask | None, refitted: Any, X: Any, claim: Claim
    ) -> Self:
        n = _num_samples(X)
        answers = []
        for model, rows in (
            (refitted, X),
            (tested, X if columns is None else kernel_against(X, columns)),
        ):
            probe = RowwiseProbe(rows, n)
            # A copy, since some models overwrite their input.
            answers.append(predictions(model.predict, _safe_indexing(rows, np.arange(n)), n))
            probe.check(model.predict, answers[-1], regression=False)
        return cls(int(row_losses(claim, *answers).sum()), n, claim)

    def bound(self, n_errors: int, n_rows: int) -> float:
        """For the refitted model, from the tested one's errors on its hold-out."""
        return disagreement(
            n_errors=n_errors,
            n_samples=n_rows,
            n_disagreements=self.n_disagreements,
            n_unlabeled=self.n_unlabeled,
            delta=1 - self.claim.confidence,
            n_candidates=self.claim.n_candidates,
        ).upper_bound

    def describe(self) -> str:
        return (
            f"It differs from the best hold-out's model on {self.n_disagreements:,} of "
            f"{self.n_unlabeled:,} unlabeled rows."
        )
