"""Noticing a column of patients, batches or the like that the splits do not keep together."""

import re
from typing import Any

import numpy as np
import polars as pl

from softmargin._guarantees.holdout.splitting import Groups
from softmargin._guarantees.notes import Note, warning
from softmargin._tables.cells.values import shown

_FEWEST_GROUPS, _MOST_ROWS = 8, 200_000
_SUBJECTS = (
    "patient|subject|participant|donor|person|individual|animal|mouse|rat|specimen|sample|"
    "speaker|customer|user|household|batch|plate|group"
)
_NAME = re.compile(rf"(?:{_SUBJECTS})(?:id|no|nr|number|code|name)?|id", re.IGNORECASE)
# Rows that differ from most of their group, as a share of those that chance would give.
_ODD, _FEWEST_TO_JUDGE = 0.05, 10


def likely_group_notes(
    X: Any, y: Any, is_classification: bool, groups: Groups | None, *, on_dask: bool = False
) -> list[Note]:
    """A column counts if its values repeat, and by its name or by deciding the label outright.

    With `groups` it must repeat across them, as a patient does who gave several samples.
    """
    if not isinstance(X, pl.DataFrame):
        return []
    unit = "rows"
    if groups is not None:
        one_each = np.sort(groups.one_row_each(np.arange(len(y))))
        X, y, unit = X[one_each], y[one_each], "of the present groups"
    X, y = X.head(_MOST_ROWS), y[:_MOST_ROWS]
    for cells in X.iter_columns():
        is_named = _NAME.fullmatch(re.sub(r"[\W_]", "", cells.name))
        if not (is_named or _starts_with_words(cells)):
            continue
        n_values = cells.n_unique()
        if not _FEWEST_GROUPS <= n_values <= 0.7 * len(y):
            continue
        if is_named or _decides(cells, y, is_classification):
            message = (
                f"Column {shown(cells.name)} seems to name groups: its {n_values:,} values have "
                f"about {len(y) / n_values:,.1f} {unit} each. If rows of one group are alike, the "
                f"certificate is too good for new groups. Then pass --group {shown(cells.name)}."
            )
            return [warning(message + " That needs a fit without --scheduler." * on_dask)]
    return []


def _starts_with_words(cells: pl.Series) -> bool:
    first = cells.head(100).alias("").drop_nulls()
    return first.dtype == pl.String and first.cast(pl.Float64, strict=False).count() == 0


def _decides(cells: pl.Series, y: Any, is_classification: bool) -> bool:
    """Whether rows with the same value have the same target, which by chance they would not."""
    pairs = pl.DataFrame({"value": cells.alias("value"), "y": y})
    n_repeats = len(y) - cells.n_unique()
    n_alike = pairs.group_by("value", "y").len().group_by("value").max()["len"].to_numpy().sum()
    commonest = np.unique(y, return_counts=True)[1].max() / len(y) if is_classification else 0.5
    odd_by_chance = (1 - commonest) * n_repeats
    return bool(odd_by_chance >= _FEWEST_TO_JUDGE and len(y) - n_alike <= _ODD * odd_by_chance)
