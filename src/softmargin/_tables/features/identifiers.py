"""Telling columns that only name or number the rows from those that measure something."""

import re

import numpy as np

from softmargin._runtime.arrays import Floats

_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?(uu|gu)?id|id[\W_].*)|.*[a-z]I[Dd]")
_COUNTER = re.compile(
    r"index|idx|key|serial|unnamed: \d+|#|(no|nr|number)\.?|(row|sample|subject|patient|"
    r"participant|specimen|record|case|obs|observation|serial|customer)"
    r"([\W_]*(id|number|num|no|nr|code|names?))?\W*",
    re.IGNORECASE,
)
_FEWEST_VALUES = 11
_LOG_ODDS = 7.0  # against a measurement looking like a running number: about 1,000 to 1


def is_identifier_name(name: str) -> bool:
    """Whether the name is like `id`, `patient_id` or `PassengerId`."""
    return bool(_IDENTIFIER.fullmatch(name))


def are_identifiers(name: str, values: Floats, n_distinct: int) -> bool:
    """Whether numbers identify their rows. The vaguer the name, the more the values must show."""
    is_named = is_identifier_name(name)
    if not is_named and n_distinct == len(values):
        is_dense = values.max() / 10 - values.min() / 10 < n_distinct
        is_named = bool(_COUNTER.fullmatch(name) or (is_dense and re.search("(?i)....id$", name)))
    return is_named and n_distinct >= _FEWEST_VALUES and not (values % 1).any()


def is_running_number(values: Floats) -> bool:
    """Whether these are whole numbers that lie too close together to be distinct by chance.

    Measurements that dense would repeat, as birthdays do in a class. The test ignores the order,
    and so holds on any large enough sample of a counter's rows. A few repeats are allowed for
    rows that were entered twice.
    """
    if len(values) < _FEWEST_VALUES or np.abs(values).max() > 2**53 or (values % 1).any():
        return False
    distinct, n = np.unique(values), len(values)
    if len(distinct) < max(_FEWEST_VALUES, 0.9 * n):
        return False
    steps = np.diff(distinct).astype(np.int64)
    # A counter may go up in tens, and may jump between batches.
    steps = np.minimum(steps, np.quantile(steps, 0.95, method="lower")) / np.gcd.reduce(steps)
    n_places = max(float(steps.sum()) + 1, n)
    log_odds = -np.log1p(-np.arange(n) / n_places).sum()
    expected_repeats = n + n_places * np.expm1(-n / n_places)
    return bool(log_odds > _LOG_ODDS and n - len(distinct) <= expected_repeats / 10)
