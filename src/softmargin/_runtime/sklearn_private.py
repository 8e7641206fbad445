"""The private names of scikit-learn that we use. When a release moves one, fix it here."""

from sklearn.base import BaseEstimator
from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions, validate_params
from sklearn.utils.validation import _check_n_features as check_n_features
from sklearn.utils.validation import _num_samples as num_samples

__all__ = [
    "HasMethods",
    "Interval",
    "StrOptions",
    "check_n_features",
    "check_parameters",
    "num_samples",
    "safe_indexing",
    "validate_params",
]


def check_parameters(estimator: BaseEstimator) -> None:
    """Raise a ValueError if a constructor argument is out of range."""
    estimator._validate_params()
