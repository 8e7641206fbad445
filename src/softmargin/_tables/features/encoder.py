"""The scikit-learn transformer that learns an `Encoding` from a table."""

from collections.abc import Collection
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError

from softmargin._runtime.arrays import Rows
from softmargin._runtime.errors import UnfittableError
from softmargin._tables.cells.values import find_columns, listed
from softmargin._tables.features.column_types import learn_columns
from softmargin._tables.features.encoding import Encoding, UnreadCellWarning
from softmargin._tables.features.inputs import Table, as_table

__all__ = ["TableEncoder", "UnreadCellWarning"]

# Kept outside the encoders, so that using one does not change it.
_ENCODINGS: "WeakKeyDictionary[TableEncoder, Encoding]" = WeakKeyDictionary()


class TableEncoder(TransformerMixin, BaseEstimator):
    """Learn each column's type, and turn numbers, dates, categories and text into features.

    Takes a Polars or pandas data frame, a 2-D array, a dict or a list of dicts, holding text or
    typed values. `transform` finds columns by name and ignores others; an encoder fitted on an
    array goes by position. Every row gets a result from its own cells, however odd they are.
    The result is an array, or a CSR matrix if there is text or a category of over 100 levels.

    Parameters
    ----------
    drop : tuple of str
        Columns to leave out.

    Attributes
    ----------
    columns_ : list of dict
        For each column, how it is encoded or why it is left out.
    encoding_ : Encoding
        The same, as an object that transforms rows without scikit-learn.
    sources_ : ndarray of str
        For each feature, the name of the column that it comes from.
    n_dense_ : int
        How many features are dense. They come first.
    """

    def __init__(self, *, drop: Collection[str] = ()) -> None:
        self.drop = drop

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def fit(self, X: Any, y: Any = None, categorical: Collection[str] = ()) -> Self:
        """The `categorical` columns are categories: their numbers are codes, their text literal.

        `y` only helps to tell whether sequences of one length are aligned.
        """
        self._learn(X, y, categorical)
        return self

    def fit_transform(self, X: Any, y: Any = None, categorical: Collection[str] = ()) -> Rows:
        """As `fit` and then `transform`, but text is read once."""
        text_features = self._learn(X, y, categorical)
        return self.encoding_.transform(X, text_features)

    def transform(self, X: Any) -> Rows:
        return self.encoding_.transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as `age`, `age is missing`, `town=Oslo`, `note:words=late` and `dna[7]=G`.

        `input_features` renames the columns.
        """
        encoding = self.encoding_
        if input_features is not None:
            if len(input_features) != len(self.columns_):
                raise ValueError(
                    f"input_features should have length equal to number of features "
                    f"({len(self.columns_)}), got {len(input_features)}."
                )
            pairs = zip(self.columns_, input_features, strict=True)
            encoding = Encoding([column | {"name": str(name)} for column, name in pairs])
        return np.array(encoding.feature_names(), dtype=object)

    @property
    def encoding_(self) -> Encoding:
        if "columns_" not in vars(self):
            raise NotFittedError("This TableEncoder is not fitted yet. Call `fit` first.")
        encoding = _ENCODINGS.get(self)
        if encoding is None or encoding.columns is not self.columns_:
            encoding = _ENCODINGS[self] = Encoding(self.columns_)
        return encoding

    @property
    def sources_(self) -> np.ndarray:
        return self.encoding_.sources

    @property
    def n_dense_(self) -> int:
        return self.encoding_.n_dense

    @property
    def n_features_in_(self) -> int:
        return len(self.encoding_.columns)

    def _learn(self, X: Any, y: Any, categorical: Collection[str]) -> dict[str, Rows]:
        table = as_table(X)
        _check(table)
        self.columns_, text_features = learn_columns(table, y, categorical, self._dropped(table))
        return text_features

    def _dropped(self, table: Table) -> set[str]:
        wanted = [self.drop] if isinstance(self.drop, str) else list(self.drop)
        found = find_columns(wanted, table.names)
        if absent := [name for name, at in zip(wanted, found, strict=True) if at is None]:
            raise ValueError(
                f"Cannot drop {listed(absent)}: the columns are {listed(table.names)}."
            )
        return {table.names[position or 0] for position in found}


def _check(table: Table) -> None:
    shape = table.n_rows, len(table.names)
    for size, what in zip(shape, ("sample(s)", "feature(s)"), strict=True):
        if not size:
            raise UnfittableError(
                f"Found 0 {what} (shape={shape}) while a minimum of 1 is required."
            )
    if len(set(table.names)) < len(table.names):
        repeated = {name for name in table.names if table.names.count(name) > 1}
        raise ValueError(f"Several columns are called {listed(sorted(repeated))}. Rename them.")
