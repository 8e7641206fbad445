"""Whether new rows can come from the source of the training rows, judged without labels.

A fit stores a coarse histogram of each column. New rows are counted into the same bins, and
Fisher's exact test compares the shares. Half of the chance of a false alarm is divided among all
the columns' bins. The other half goes to one test of the rows with a cell where no training row
had one, which can reject a single row.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from softmargin._guarantees.columns import (
    CATEGORY,
    LETTER,
    N_HASHES,
    TEXT,
    Columns,
    Name,
    called,
    named_cells,
    read_columns,
)
from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.public import public

_FALSE_ALARMS = 0.02
# Enough rows show any difference, but shares this close do a certificate little harm.
_LEAST_DIFFERENCE = 0.02
_QUANTILES = np.array([0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.95, 0.98])
# The outer bins begin this share of the training range beyond its ends.
_FENCE = 0.25
_BELOW, _ABOVE, _MISSING = 0, len(_QUANTILES) + 2, N_HASHES
_N_BINS = N_HASHES + 1
# The training rows' share of novel cells is a rough estimate, so it is not tested finely.
_FEW_ROWS = 5
_GROUP_BUCKETS = 1 << 16
_MOST_NAMED = 8
_LARGEST = 1e300  # differences of values must not overflow

# What a model file holds, as plain data:
#   "names", "kinds"   the columns, as in `Columns`
#   "edges"            (columns, edges) between the bins of a number or of a text's length
#   "shares"           (weightings, columns, bins); grouped rows are weighted by row and by group
#   "sizes"            (weightings,) how many independent rows those shares are worth
#   "novel"            (weightings,) the share of rows with a cell unlike all the other groups'
#   "group_size"       the size of a typical row's group
#   "group_columns"    the columns that name the groups, if any do
Summary = dict[str, Any]


@public
@dataclass(frozen=True, repr=False)
class RowCheck:
    """What `CertifiedFit.check_rows` returns. `str` gives the finding in plain words.

    Attributes
    ----------
    columns : dict
        How each differing column differs, such as ``{"glucose": "lower"}``, the clearest first.
        A column without a name is given by its position.
    n_rows : int
        How many rows were checked.
    """

    columns: dict[Name, str]
    n_rows: int

    @property
    def differs(self) -> bool:
        """Whether the certificate does not apply. False is no proof that it does."""
        return bool(self.columns)

    def __str__(self) -> str:
        rows, differ = (
            ("this row", "it differs") if self.n_rows == 1 else ("these rows", "they differ")
        )
        if not self.differs:
            return f"No column tells {rows} from the training rows."
        each = [f"{called(name)} ({how})" for name, how in self.columns.items()]
        rest = f" and {len(each) - _MOST_NAMED:,} more" if each[_MOST_NAMED:] else ""
        return (
            f"The certificate does not apply to {rows}: {differ} from the training rows in "
            f"{', '.join(each[:_MOST_NAMED])}{rest}."
        )

    def __repr__(self) -> str:
        return f"RowCheck({str(self)!r})"


def summarize(
    columns: Columns, groups: Indices | None = None, group_columns: Sequence[str] = ()
) -> Summary:
    """`groups` has a code for each training row, not only for those in `columns`."""
    values = columns.values.clip(-_LARGEST, _LARGEST)
    units: Indices
    units, weightings, group_size = np.arange(len(values)), [np.ones(len(values))], 1.0
    if groups is not None:
        sizes, units = np.bincount(groups), groups[columns.rows]
        weightings.append(1 / sizes[units])
        group_size = len(groups) / _worth(sizes)
    edges, is_category = _edges(values), _is_category(columns.kinds)
    bins = _bins(values, edges, is_category)
    novel = _has_novel_cell(values, bins, is_category, units)
    shares = [_histograms(bins, weights) / weights.sum() for weights in weightings]
    return {
        "names": columns.names,
        "kinds": columns.kinds,
        "edges": edges,
        "shares": np.array(shares, dtype=np.float32),
        "sizes": [_worth(np.bincount(units, weights)) for weights in weightings],
        "novel": [float(np.average(novel, weights=weights)) for weights in weightings],
        "group_size": group_size,
        "group_columns": list(group_columns),
    }


def is_summary(summary: Summary) -> bool:
    """Whether the parts of a summary from a model file fit together."""
    n_columns, n_weightings = len(summary["names"]), len(summary["sizes"])
    return (
        len(summary["kinds"]) == n_columns > 0
        and summary["edges"].shape == (n_columns, _ABOVE)
        and summary["shares"].shape == (len(summary["novel"]), n_columns, _N_BINS)
        and len(summary["novel"]) == n_weightings > 0
        and min(*summary["sizes"], summary["group_size"]) > 0
        and isinstance(summary["group_columns"], list)
    )


def check_rows(summary: Summary, X: Any, groups: Any) -> RowCheck:
    test = ShiftTest(summary)
    if groups is None:
        test.add(X, test.groups_in(X))
        return test.result()
    names = np.asarray(groups, dtype=str).reshape(-1)
    test.add(X, [pl.Series(names)])
    if len(names) != (check := test.result()).n_rows:
        raise ValueError(f"groups has {len(names):,} entries, but X has {check.n_rows:,} rows.")
    return check


class ShiftTest:
    """Counts new rows, a batch at a time, and then compares them with a summary."""

    def __init__(self, summary: Summary) -> None:
        self._summary, self._is_category = summary, _is_category(summary["kinds"])
        self._counts = np.zeros(summary["shares"].shape[1:])
        self._unseen = _can_be_novel(self._is_category) & (summary["shares"][0] == 0)
        self._n_rows = self._n_novel = 0
        self._group_sizes: Any = 0

    def add(self, X: Any, groups: list[pl.Series] | None = None) -> None:
        """`groups` has the columns that name the rows' groups. Give it always or never."""
        summary = self._summary
        values = read_columns(X, summary["names"], summary["kinds"]).clip(-_LARGEST, _LARGEST)
        bins = _bins(values, summary["edges"], self._is_category)
        self._counts += _histograms(bins)
        self._n_novel += int(self._unseen[np.arange(bins.shape[1]), bins].any(axis=1).sum())
        self._n_rows += len(bins)
        if groups:  # groups that share a bucket count as one, which errs towards no alarm
            buckets = [(cells.hash() % _GROUP_BUCKETS).cast(pl.Int64) for cells in groups]
            sizes = [np.bincount(each, minlength=_GROUP_BUCKETS) for each in buckets]
            self._group_sizes = self._group_sizes + np.array(sizes)

    def groups_in(self, X: Any) -> list[pl.Series] | None:
        """The columns of `X` by which the training rows were grouped, if it has them."""
        return named_cells(X, self._summary["group_columns"])

    def result(self) -> RowCheck:
        if not self._n_rows:
            return RowCheck({}, self._n_rows)
        summary, n = self._summary, self._worth()
        new, tested = _events(self._counts / self._n_rows, self._is_category)
        old = [_events(shares, self._is_category)[0] for shares in summary["shares"].astype(float)]
        # Under each weighting: either may be the one that new rows follow.
        log_p = np.max(
            [_log_p(each, m, new, n) for each, m in zip(old, summary["sizes"], strict=True)], axis=0
        )
        log_p[~tested] = 0
        level = math.log(_FALSE_ALARMS / 2 / (2 * np.count_nonzero(tested)))
        found = {
            at: (event := log_p[at].argmin(), new[at, event] > old[0][at, event])
            for at in np.argsort(log_p.min(axis=1), stable=True)
            if log_p[at].min() <= level
        }
        columns = {summary["names"][at]: _how(summary["kinds"][at], *found[at]) for at in found}
        return RowCheck(columns or self._novel_columns(min(n, _FEW_ROWS)), self._n_rows)

    def _worth(self) -> float:
        """How many independent rows the new ones are worth."""
        if np.ndim(self._group_sizes):
            return min(map(_worth, self._group_sizes))
        return max(1.0, self._n_rows / float(self._summary["group_size"]))

    def _novel_columns(self, n: float) -> dict[Name, str]:
        summary, share = self._summary, self._n_novel / self._n_rows
        for old, m in zip(summary["novel"], summary["sizes"], strict=True):
            log_p = _log_p(np.array([old]), m, np.array([share]), n)[0]
            if share <= old or log_p > math.log(_FALSE_ALARMS / 2):
                return {}
        counts = self._counts * self._unseen
        totals = counts.sum(axis=1)
        return {
            summary["names"][at]: _how_novel(summary["kinds"][at], counts[at].argmax())
            for at in np.argsort(-totals, stable=True)
            if 2 * totals[at] >= totals.max()
        }


def _worth(weights: Any) -> float:
    """The effective size of a sample of groups with these weights (Kish, "Survey Sampling")."""
    return float(weights.sum()) ** 2 / float(np.square(weights, dtype=np.float64).sum())


def _is_category(kinds: Sequence[str]) -> Mask:
    return np.array([kind in (CATEGORY, LETTER) for kind in kinds], dtype=bool)


def _can_be_novel(is_category: Mask) -> Mask:
    """(columns, bins): a category, a gap, or a number beyond the fences."""
    return is_category[:, None] | np.isin(np.arange(_N_BINS), [_BELOW, _ABOVE, _MISSING])


def _edges(values: Floats) -> Floats:
    """No edge is a training value. So none gives a cell away, and rounding moves no row's bin."""
    edges = np.zeros((values.shape[1], _ABOVE))
    for out, column in zip(edges, values.T, strict=True):
        distinct, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if not len(distinct):
            continue
        reach = _reach(distinct[0], distinct[-1])
        step = 2.0 ** math.floor(math.log2(reach / 4))
        out[:] = step * math.ceil((distinct[-1] + reach) / step)
        out[0] = step * math.floor((distinct[0] - reach) / step)
        if len(distinct) > 1:
            below = counts.cumsum().searchsorted(_QUANTILES * counts.sum())
            below = below.clip(max=len(distinct) - 2)
            out[1:-1] = (distinct[below] + distinct[below + 1]) / 2
    return edges


def _reach(low: Any, high: Any) -> Any:
    """How far the fences lie from the range. For a constant, further than float32 rounds."""
    return np.maximum(_FENCE * (high - low), 1e-6 * np.abs(high) + 1 / _LARGEST)


def _bins(values: Floats, edges: Floats, is_category: Mask) -> Any:
    bins = np.zeros(values.shape, dtype=np.uint8, order="F")
    for edge in edges.T:
        bins += values > edge
    bins[:, is_category] = np.nan_to_num(values[:, is_category])
    bins[np.isnan(values)] = _MISSING
    return bins


def _histograms(bins: Any, weights: Floats | None = None) -> Floats:
    counts = [np.bincount(column, weights, _N_BINS) for column in bins.T]
    return np.array(counts, dtype=np.float64).reshape(-1, _N_BINS)


def _has_novel_cell(values: Floats, bins: Any, is_category: Mask, units: Indices) -> Mask:
    """The rows of each unit that would have had a novel cell, had it been left out."""
    novel = []
    for column, own_bins, by_hash in zip(values.T, bins.T, is_category, strict=True):
        for each in np.unique(own_bins) if by_hash else [_MISSING]:
            owners = units[own_bins == each]
            if len(owners) and (owners == owners[0]).all():
                novel.append(owners[0])
        filled = own_bins != _MISSING
        if by_hash or not filled.any():
            continue
        known, owners = column[filled], units[filled]
        for at in known.argmin(), known.argmax():
            others = known[owners != owners[at]]
            low, high = (others.min(), others.max()) if len(others) else (0.0, 0.0)
            if max(low - known[at], known[at] - high) > _reach(low, high):
                novel.append(owners[at])
    return np.isin(units, novel)


def _events(shares: Floats, is_category: Mask) -> tuple[Floats, Mask]:
    """The shares to compare: of each category, up to each edge, and of gaps. And which exist."""
    events = shares.copy()
    events[~is_category, :_ABOVE] = shares[~is_category, :_ABOVE].cumsum(axis=1)
    bins = np.arange(_N_BINS)
    return events.clip(0, 1), is_category[:, None] | (bins < _ABOVE) | (bins == _MISSING)


def _log_p(old: Floats, m: float, new: Floats, n: float) -> Floats:
    """An upper limit on the log of Fisher's one-sided p-value, for shares of m and of n rows.

    The hypergeometric terms fall at least geometrically beyond the observed one.
    """
    log_p, differs = np.zeros(old.shape), np.abs(new - old) >= _LEAST_DIFFERENCE
    old, new = old[differs], new[differs]
    k, j = m * np.where(new > old, old, 1 - old), n * np.where(new > old, new, 1 - new)
    term = _log_choose(n, j) + _log_choose(m, k) - _log_choose(m + n, j + k)
    log_p[differs] = term - np.log1p(-(n - j) * k / ((j + 1) * (m - k + 1)))
    return log_p


def _log_choose(n: float, k: Floats) -> Floats:
    """SciPy is slow to import, and `softmargin predict` does without it."""
    rest = [math.lgamma(each + 1) + math.lgamma(n - each + 1) for each in k.tolist()]
    return math.lgamma(n + 1) - np.array(rest)


def _how(kind: str, event: int, has_more: bool) -> str:
    if event == _MISSING:
        return "missing more often" if has_more else "missing less often"
    if kind == LETTER:
        return "other letters, as in another language"
    if kind == CATEGORY:
        return "other categories, or in other shares"
    lower, higher = ("shorter", "longer") if kind == TEXT else ("lower", "higher")
    return f"more {lower} values" if has_more else f"more {higher} values"


def _how_novel(kind: str, own_bin: int) -> str:
    if own_bin == _MISSING:
        return "missing"
    if kind in (CATEGORY, LETTER):
        return f"a new {kind}"
    return f"far {'below' if own_bin == _BELOW else 'above'} their range"
