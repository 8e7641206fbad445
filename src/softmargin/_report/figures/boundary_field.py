"""A model's answers and margins over a rectangle of the plane."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from softmargin._guarantees.margins.evidence.readers import has_theorems
from softmargin._guarantees.margins.evidence.wrappers import opened
from softmargin._report.figures import rows
from softmargin._runtime.arrays import Floats, Indices

_MOST_GRID_POINTS = 200 * 200
_PADDING = 0.06


def coordinates(X: Any, n_columns: int) -> Floats:
    """The rows as numbers, NaN where a cell is missing."""
    if np.shape(X)[1:] != (n_columns,):
        raise ValueError(
            "A boundary is drawn for a classifier of two features or a regressor of one, but X "
            f"has shape {np.shape(X)}. Fit a model to such columns, or to a projection."
        )
    try:
        return np.asarray(X.toarray() if sp.issparse(X) else X, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError("A boundary is drawn over columns of numbers.") from error


def like(X: Any, points: Floats) -> Any:
    """`points` in the kind of container that X is, with its column names."""
    if hasattr(X, "columns"):
        return type(X)(dict(zip(X.columns, points.T, strict=True)))
    return sp.csr_matrix(points) if sp.issparse(X) else points


def span(values: Floats, count: int) -> Floats:
    if not len(finite := values[np.isfinite(values)]):
        raise ValueError("A column has no finite number to draw.")
    low, high = finite.min(), finite.max()
    padding = _PADDING * (high - low) or 0.5 * abs(low) or 1.0
    return np.linspace(low - padding, high + padding, count)


def has_margins(model: Any) -> bool:
    return has_theorems(opened(rows.estimator_of(model)).final)


def class_positions(labels: Any, classes: list[Any]) -> Indices:
    places = {name: place for place, name in enumerate(classes)}
    try:
        return np.array([places[name] for name in np.ravel(labels).tolist()], dtype=np.intp)
    except KeyError as error:
        raise ValueError(f"y holds {error}, which is not one of the model's classes.") from None


@dataclass(frozen=True)
class Field:
    """`winners` are positions among the classes, and `margins` those of the winners."""

    across: Floats
    up: Floats
    winners: Indices
    margins: Floats | None

    @classmethod
    def around(cls, model: Any, X: Any, points: Floats, classes: list[Any]) -> Self:
        side = int(rows.affordable_rows(model, _MOST_GRID_POINTS) ** 0.5)
        across, up = span(points[:, 0], side), span(points[:, 1], side)
        grid = like(X, np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2))
        predicted = np.ravel(model.predict(grid))
        winners = class_positions(predicted, classes).reshape(side, side)
        if not has_margins(model):
            return cls(across, up, winners, None)
        return cls(
            across, up, winners, rows.row_margins(model, grid, predicted).reshape(side, side)
        )

    def favoring(self, place: int) -> Floats:
        """Positive where the class wins. With two classes, that is its score."""
        sizes = np.ones(self.winners.shape) if self.margins is None else np.abs(self.margins)
        sizes = np.maximum(sizes, 1e-9 * sizes.max() or 1.0)  # a tied vote has a winner too
        return np.where(self.winners == place, sizes, -sizes)

    def margin_of(self, place: int) -> Floats:
        """The class's margin where it wins, and not positive elsewhere."""
        assert self.margins is not None
        return np.where(self.winners == place, self.margins, -np.abs(self.margins))
