"""The columns that `softmargin fit` keeps from the model: by request, and running numbers."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from softmargin._guarantees.columns import MOST_ROWS, Columns, Name
from softmargin._guarantees.giveaways import running_numbers
from softmargin._runtime.dask_input import is_dask
from softmargin._tables.cells.values import find_columns, shown
from softmargin._tables.features.identifiers import is_identifier_name
from softmargin._workflow.data.dataset import Layout, column_position


def named_columns(flag: str, given: Sequence[str], layout: Layout) -> list[Name]:
    """Each of `given` is a name, or names with commas between. LIBSVM's are its indices."""
    if layout.columns is None:
        return [_index(flag, part, layout) for text in given for part in text.split(",")]
    columns, names = layout.columns, []
    for text in given:
        parts = text.split(",") if find_columns([text], columns) == [None] else [text]
        try:
            names += [columns[column_position(part.strip(), columns)] for part in parts]
        except ValueError as error:
            raise ValueError(f"{flag}: {error}") from error
    if layout.target in names:
        raise ValueError(f"{flag} {shown(layout.target)} is the target. See --target.")
    return list(names)


def group_column(given: str, layout: Layout) -> str:
    (name, *others) = named_columns("--group", [given], layout)
    if others:
        raise ValueError("--group takes one column.")
    return str(name)


def _index(flag: str, text: str, layout: Layout) -> int:
    first, last = layout.first_index, layout.last_index or 0
    if not (text.strip().isdecimal() and first <= int(text) <= last):
        raise ValueError(f"{flag} takes LIBSVM indices from {first} to {last}, not {shown(text)}.")
    return int(text) - first


def left_out(X: Any, drop: Collection[Name], features: Collection[Name]) -> dict[Name, str]:
    """The reason for each column of `X` that the model must not get. `X` is in the file's order.

    A column that `features` names is the user's choice, even if it is a running number.
    """
    X = X.sample(MOST_ROWS, 0).X if is_dask(X) else X
    is_table = isinstance(X, pl.DataFrame)
    names: list[Name] = X.columns if is_table else np.unique(X.indices).tolist()
    reasons = {name: "by --drop" for name in drop if name in names}
    if features:
        reasons = {name: "not among --features" for name in names if name not in features} | reasons
    else:
        columns = Columns.sampled(X)
        for name in columns.where(running_numbers(columns)).names:
            is_named = is_table and is_identifier_name(str(name))
            reasons.setdefault(name, "an identifier" if is_named else "a running number")
    require_a_column(names, reasons, can_keep=not drop and not features)
    return reasons


def require_a_column(names: Sequence[Name], reasons: dict[Name, str], *, can_keep: bool) -> None:
    if names and all(name in reasons for name in names):
        each = ", ".join(f"{shown(name)} ({reasons[name]})" for name in names[:5])
        cure = " --features keeps a column that you name." * can_keep
        raise ValueError(f"no column is left to predict from: {each}.{cure}")


def without(X: Any, names: Collection[Name]) -> Any:
    """Sparse rows keep their width, since the model finds their columns by position."""
    if not names:
        return X
    if is_dask(X):
        return X.transformed(_part_without, names)
    if isinstance(X, pl.DataFrame):
        return X[:, [at for at, name in enumerate(X.columns) if name not in names]]
    X = X.copy()
    X.data[np.isin(X.indices, list(names))] = 0
    return X


def _part_without(part: Any, names: Collection[Name]) -> Any:
    return replace(part, X=without(part.X, names))
