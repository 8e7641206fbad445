"""Columns that the reader adds to a table's features. They go with the rows into each split."""

from typing import Any

import polars as pl

from softmargin._runtime.errors import UnfittableError

# The names in a file are trimmed, so none begins with a space.
UNREADABLE = " has no readable label"
_VOTES, _NOMINAL = " votes for ", " declares categories in "


def votes_name(flag: str) -> str:
    """The column whose sum is positive over rows that would by themselves be read as `flag` says.

    A file is read in one way for all splits. A split counts only if its own training rows choose
    that way, so that no certified model owes the meaning of its cells to its hold-out.
    """
    return _VOTES + flag


def nominal_name(column: str) -> str:
    """The column whose presence says that the numbers in `column` are declared to be codes."""
    return _NOMINAL + column


def is_mark(name: str) -> bool:
    return name == UNREADABLE or name.startswith((_VOTES, _NOMINAL))


def unmarked(X: Any) -> Any:
    """The file's own columns."""
    if not isinstance(X, pl.DataFrame) or not any(map(is_mark, X.columns)):
        return X
    return pl.DataFrame([cells for cells in X if not is_mark(cells.name)])


def check_marks(X: Any) -> None:
    """Refuse to learn from these rows, if their marks forbid it."""
    for name in filter(is_mark, X.columns if isinstance(X, pl.DataFrame) else []):
        total = X.get_column(name).sum()
        if name == UNREADABLE and total:
            raise ValueError("Rows without a readable label cannot be learned from.")
        if name.startswith(_VOTES) and not total > 0:
            raise UnfittableError(
                "Too few rows show how this file writes its numbers or dates. Say it with "
                f"{name.removeprefix(_VOTES)}"
            )
