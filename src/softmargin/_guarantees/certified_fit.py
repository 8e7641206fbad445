"""A model together with the claim that covers it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if

from softmargin._guarantees.certificate import Certificate
from softmargin._runtime.arrays import Floats, Mask
from softmargin._runtime.dask_input import is_dask, lazily
from softmargin._runtime.public import public
from softmargin._runtime.sklearn_private import safe_indexing

if TYPE_CHECKING:
    from softmargin._guarantees.shift import RowCheck


@public
@dataclass(frozen=True, eq=False, repr=False)
class CertifiedFit:
    """What `fit_certified` returns.

    Attributes
    ----------
    model : estimator
        The fitted model. Fitting it again, on any rows, voids the certificate.
    certificate : Certificate
    kernel_columns : ndarray of bool or None
        For a precomputed kernel, marks the rows that `model` was fitted on. `predict` takes the
        kernel against all the rows given to `fit_certified`, and picks out these columns.
    """

    model: Any
    certificate: Certificate
    kernel_columns: Mask | None = None
    # What `margin_bounds` must know and `model` does not show: its pilot rows and its grid.
    _history: dict[str, Any] | None = None
    # Lets `certify` recognize the rows that were given to `fit_certified`.
    _fingerprints: dict[str, Any] | None = None
    # A coarse histogram of each column, for `check_rows`.
    _summary: dict[str, Any] | None = None

    def predict(self, X: Any) -> Any:
        """The predictions that the certificate covers."""
        if is_dask(X):
            return lazily(self.predict, X, getattr(self.model, "classes_", np.empty(0)).dtype)
        return self.model.predict(self._for_model(X))

    @available_if(lambda fit: hasattr(fit.model, "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `model.classes_`. The certificate says nothing of probabilities.

        The likeliest class need not be the predicted one, above all after `balanced=True`.
        """
        if is_dask(X):
            return lazily(self.predict_proba, X, np.float64, len(self.model.classes_))
        return np.asarray(self.model.predict_proba(self._for_model(X)), dtype=np.float64)

    def _for_model(self, X: Any) -> Any:
        if self.kernel_columns is None:
            return X
        if np.shape(X)[1:] != self.kernel_columns.shape:
            raise ValueError(
                f"The precomputed kernel has shape {np.shape(X)}, but needs a column for each "
                f"of the {len(self.kernel_columns)} rows that were given to fit_certified."
            )
        return kernel_against(X, self.kernel_columns)

    def predict_interval(self, X: Any) -> Floats:
        """Each prediction minus and plus the certified tolerance, as an (n_samples, 2) array.

        At most `certificate.upper_bound` of new targets fall outside their intervals. That share
        is over all new rows together, and need not hold for one kind of row. Without a
        certified tolerance, the intervals are infinite.
        """
        if self.certificate.tolerance is None:
            raise ValueError("predict_interval is for regression, and this model is a classifier.")
        if is_dask(X):
            return lazily(self.predict_interval, X, np.float64, 2)
        reach = self.certificate.reach or np.inf
        centers = np.asarray(self.predict(X), dtype=np.float64).reshape(-1, 1)
        return centers + np.array([-reach, reach])

    def check_rows(self, X: Any, groups: Any = None) -> "RowCheck":
        """Test, without labels, whether new rows can come from the source of the training rows.

        If they cannot, the certificate does not apply to them. Rows from that source are called
        different in at most 2% of all samples, of any size. Each column is tested alone, and dates
        are not tested. A change in how the label depends on the columns cannot be seen.

        Parameters
        ----------
        X : rows as `predict` takes them, in memory
        groups : array-like of shape (n_samples,), optional
            Each row's group. By default, for a fit on groups, the columns of `X` that named them;
            failing that, the groups are taken to be as large as the training groups.

        Returns
        -------
        RowCheck
            `differs` is the verdict, and `columns` names the columns.
        """
        from softmargin._guarantees.shift import check_rows

        if is_dask(X):
            raise TypeError("check_rows takes rows in memory. Give it a random sample of X.")
        if self._summary is None:
            raise ValueError(
                "This fit has no summary of its training rows: it has a precomputed kernel or no "
                "columns to compare, or an earlier release made it."
            )
        return check_rows(self._summary, X, groups)

    def __repr__(self) -> str:
        return f"CertifiedFit with {self.certificate!r}"

    def _repr_html_(self) -> str:
        return self.certificate._repr_html_()


def kernel_against(kernel: Any, columns: Mask) -> Any:
    """The marked columns of a precomputed kernel."""
    (kernel,) = indexable(np.asarray(kernel) if isinstance(kernel, list | tuple) else kernel)
    return safe_indexing(kernel, np.flatnonzero(columns), axis=1)
