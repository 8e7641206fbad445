"""The private names of scikit-learn that we use. When a release moves one, mend it here."""

from sklearn.utils import _safe_indexing as safe_indexing
from sklearn.utils._param_validation import HasMethods, Interval, StrOptions, validate_params
from sklearn.utils.validation import _num_samples as num_samples

__all__ = [
    "HasMethods",
    "Interval",
    "StrOptions",
    "num_samples",
    "safe_indexing",
    "validate_params",
]
