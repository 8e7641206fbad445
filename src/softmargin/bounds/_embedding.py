"""The construction of section IV, which turns a soft margin into a hard one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats
from softmargin._runtime.public import public
from softmargin.bounds._numbers import count, finite_values, positive
from softmargin.bounds._slacks import slacks


@public
@dataclass(frozen=True, kw_only=True)
class Embedding:
    """Gives each training row a coordinate of its own: row i becomes (xᵢ, Δeᵢ), with Δ = `shift`.

    Lemma IV.4 of Shawe-Taylor and Cristianini, "On the Generalisation of Soft Margin Algorithms":
    any f, extended by its `auxiliary_function`, has the target margin on every embedded training
    row, and is unchanged on new rows. Coordinates go by row number. By the value of x, as printed,
    the lemma fails where one x occurs under both labels.

    Examples
    --------
    >>> import numpy as np
    >>> X, y, w = np.array([[1.0], [1.0], [-1.0]]), np.array([1, -1, -1]), np.array([1.0])
    >>> embedding = Embedding(shift=0.5)
    >>> g = embedding.auxiliary_function(scores=X @ w, labels=y, margin=1)
    >>> y * (embedding.training_rows(X) @ np.r_[w, g])
    array([1., 1., 1.])
    """

    shift: float

    def __post_init__(self) -> None:
        positive("shift", self.shift)

    def training_rows(self, X: Any) -> sp.csr_array:
        """Definition IV.2: [X, ΔI], as a sparse matrix."""
        X = _rows(X)
        return sp.hstack([X, self.shift * sp.eye_array(X.shape[0])], format="csr")

    def new_rows(self, X: Any, *, n_samples: int) -> sp.csr_array:
        """[X, 0], for `n_samples` training rows.

        A new row's own coordinate is left out, as no fitted function has weight there.
        """
        X = _rows(X)
        return sp.hstack([X, sp.csr_array((X.shape[0], count("n_samples", n_samples)))], "csr")

    def auxiliary_function(self, *, scores: Any, labels: Any, margin: float) -> Floats:
        """The weights gᵢ = yᵢξᵢ / Δ on the new coordinates, for labels ±1. Their norm is D / Δ."""
        scores, labels = finite_values("scores", scores), finite_values("labels", labels)
        if scores.shape != labels.shape or (np.abs(labels) != 1).any():
            raise ValueError("labels must hold -1 or +1 for each of the scores.")
        return labels * slacks(margins=labels * scores, margin=margin) / self.shift

    def training_kernel(self, kernel_matrix: Any) -> Floats:
        """Section VI: K + Δ²I. New rows keep the plain kernel.

        The hard margin on it is the 2-norm soft margin on K, with C = 1/(2Δ²) as `SVC` counts it.
        """
        matrix = np.array(kernel_matrix, dtype=np.float64)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not np.isfinite(matrix).all():
            raise ValueError("kernel_matrix must be square and finite.")
        matrix[np.diag_indices_from(matrix)] += self.shift**2
        return matrix


def _rows(X: Any) -> sp.csr_array:
    if np.ndim(X) != 2:
        raise ValueError(f"X must have two dimensions, not shape {np.shape(X)}.")
    rows = sp.csr_array(X if sp.issparse(X) else np.asarray(X), dtype=np.float64)
    if not np.isfinite(rows.data).all():
        raise ValueError("X holds NaN or infinity.")
    return rows
