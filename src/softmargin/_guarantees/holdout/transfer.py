"""Carrying a hold-out's bound over to a model fitted on all rows, through unlabeled inputs."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc
from sklearn.utils import indexable

from softmargin._guarantees.certified_fit import kernel_against
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.losses import RowwiseProbe, predictions, row_losses
from softmargin._guarantees.margins.evidence.forms import canonical
from softmargin._runtime.arrays import Indices, Mask
from softmargin._runtime.sklearn_private import num_samples, safe_indexing
from softmargin.bounds import disagreement

UNLABELED_SOURCE = (
    "The unlabeled rows are further independent draws from that distribution, and played no part "
    "in making the model."
)
_BEYOND_CHANCE = 1e-9


def checked_unlabeled(X_unlabeled: Any, X: Any, method: str, regression: bool) -> Any:
    if regression or method != "holdout":
        raise ValueError('X_unlabeled is for a classifier, with method="holdout".')
    if isinstance(X_unlabeled, str | dict):
        raise TypeError(f"X_unlabeled must hold rows like X's, not a {type(X_unlabeled).__name__}.")
    (X_unlabeled,) = indexable(X_unlabeled)
    if not num_samples(X_unlabeled):
        raise ValueError("X_unlabeled has no rows.")
    if _are_reused(_row_keys(X), _row_keys(X_unlabeled)):
        raise ValueError(
            "The unlabeled rows include the training rows themselves, or some of them. They must "
            "be fresh, or the certificate could be false."
        )
    return X_unlabeled


def _are_reused(training: Indices, unlabeled: Indices) -> bool:
    """Fresh rows may repeat, but no more readily between the two sets than within them."""
    if np.array_equal(training, unlabeled):
        return True
    m, n = len(training), len(training) + len(unlabeled)
    _, kinds, counts = np.unique(
        np.concatenate([training, unlabeled]), return_inverse=True, return_counts=True
    )
    in_training = np.bincount(kinds[:m], minlength=len(counts))[counts == 2]
    n_across, chance = np.count_nonzero(in_training == 1), 2 * m * (n - m) / (n * (n - 1))
    return bool(n_across and bdtrc(n_across - 1, len(in_training), chance) < _BEYOND_CHANCE)


def _row_keys(X: Any) -> Indices:
    """Equal for equal rows."""
    if sp.issparse(X):
        X = canonical(X)
        entries = np.c_[X.indices, X.data]
        return np.array([hash(entries[a:b].tobytes()) for a, b in pairwise(X.indptr)])
    values = np.asarray(X, dtype=object if isinstance(X, list) else None)
    try:
        return np.array([hash(np.asarray(row, dtype=np.float64).tobytes()) for row in values])
    except (TypeError, ValueError):
        return np.array([hash(repr(row)) for row in values.tolist()])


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
        n = num_samples(X)
        answers = []
        for model, rows in (
            (refitted, X),
            (tested, X if columns is None else kernel_against(X, columns)),
        ):
            probe = RowwiseProbe(rows, n)
            # A copy, since some models overwrite their input.
            answers.append(predictions(model.predict, safe_indexing(rows, np.arange(n)), n))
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
