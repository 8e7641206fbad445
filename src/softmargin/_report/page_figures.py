"""The page's plots, each with the rows that it is drawn on, or with the reason why it is not."""

import base64
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from softmargin._report.figures.boundary_display import BoundaryDisplay
from softmargin._report.figures.confusion_display import ConfusionDisplay, count_answers
from softmargin._report.figures.margin_display import MOST_ROWS, MarginDisplay, margin_name
from softmargin._report.figures.pictures import encoded, house_style, new_figure
from softmargin._report.figures.residual_display import ResidualDisplay
from softmargin._report.figures.rows import row_margins, sampled, trained_margin
from softmargin._report.figures.tuning_display import TuningDisplay
from softmargin._tables.cells.values import counted
from softmargin._workflow.record import FitRecord

_HALF, _WHOLE = (4.7, 3.6), (9.6, 3.8)
_FLATTERS = "This hold-out was the best of three, so its figures flatter the model slightly."
_SEEN = "The model was fitted on them, so they flatter it."
_MOST_CURVES = 6


@dataclass(frozen=True)
class PageFigure:
    """A plot as a data URL. If it could not be drawn, `image` is None and `caption` says why."""

    title: str
    caption: str
    image: str | None = None
    is_wide: bool = False


def reason(error: Exception) -> str:
    if isinstance(error, ValueError):
        return str(error)
    return f"It failed with {type(error).__name__}: {error}".removesuffix(": ")


def page_figure(title: str, draw: Callable[[Any], str], *, is_wide: bool = False) -> PageFigure:
    """`draw` takes the axes and returns the caption."""
    try:
        with house_style("svg"):
            figure = new_figure(*(_WHOLE if is_wide else _HALF))
            caption = draw(figure.add_subplot())
            image = base64.b64encode(encoded(figure, "svg")).decode("ascii")
    except Exception as error:  # whatever it is, the rest of the page is still worth having
        return PageFigure(title, reason(error))
    return PageFigure(title, caption, f"data:image/svg+xml;base64,{image}", is_wide)


def result_figures(record: FitRecord) -> list[PageFigure]:
    drawings = {"Residuals": _residuals, "Margins": _margins}
    if not record.is_regression:
        drawings = {"Confusion matrix": _confusion, "Margins": _margins}
        drawings["Margins by class"] = _margins_by_class
    drawings |= {"Tuning": _tuning, "Boundary": _boundary}
    return [
        page_figure(title, partial(draw, record), is_wide=draw in (_residuals, _boundary))
        for title, draw in drawings.items()
    ]


def _answers(record: FitRecord) -> tuple[Any, Any, str]:
    """Targets, predictions, and which rows they are."""
    if record.held_out is None:
        X, y = record.known_rows(record.training)
        predicted = record.fit.predict(X)
        if not record.is_regression:
            y, predicted = y.astype(str), predicted.astype(str)
        return y, predicted, f"On the {len(y):,} training rows. {_SEEN}"
    is_read = np.isin(record.held_out, record.rows.readable(record.held_out))
    each = ", one from each held-out group" if record.n_groups else ""
    caption = f"On the {len(record.held_out):,} held-out rows{each}. {_FLATTERS}"
    if record.n_unlabeled is not None:
        caption += " These are the answers of that hold-out's model: the final one saw every row."
    if n_unread := int((~is_read).sum()):
        caption += f" Counted as wrong but not drawn: {counted(n_unread, 'unreadable row')}."
    return record.rows.y[record.held_out[is_read]], record.predicted[is_read], caption


def _confusion(record: FitRecord, ax: Any) -> str:
    y, predicted, caption = _answers(record)
    counts, keys = count_answers(y, predicted)
    own = {key: place for place, key in enumerate(record.fit.model.classes_.astype(str).tolist())}
    order = np.argsort([own.get(key, len(own)) for key in keys], kind="stable")
    names = [record.spelled(keys[place]) for place in order]
    ConfusionDisplay(counts[np.ix_(order, order)], display_labels=names).plot(ax)
    return f"{caption} Shades and percentages are shares of each actual class."


def _residuals(record: FitRecord, ax: Any) -> str:
    y, predicted, caption = _answers(record)
    ResidualDisplay(y, predicted, certificate=record.certificate).plot(ax)
    return caption


def usable_tolerance(record: FitRecord) -> float | None:
    if (tolerance := record.certificate.tolerance) in (0, np.inf):
        raise ValueError("A regressor's margins are measured from a tolerance above 0.")
    return tolerance


def _margins(record: FitRecord, ax: Any) -> str:
    parts = {"training": record.training}
    if record.held_out is not None and record.n_unlabeled is None:
        parts["held-out"] = record.held_out
    tolerance, drawn = usable_tolerance(record), []
    for name, rows in parts.items():
        X, y = record.known_rows(rows)
        MarginDisplay.from_estimator(record.fit, X, y, tolerance=tolerance, name=name, ax=ax)
        known = "" if len(y) == len(rows) else " whose label the model knows"
        drawn.append(f"the {len(y):,} {name} rows{known}")
    meaning = "A row left of 0 is on the wrong side of the boundary."
    if record.is_regression:
        meaning = "A row left of 0 is missed by more than the tolerance."
    elif len(record.fit.model.classes_) > 2:
        meaning = "A row right of 0 is classified rightly; one left of it may still be."
    caveat = "A wide gap between the curves is overfitting." if len(drawn) > 1 else _SEEN
    if record.was_cut_short:
        caveat = f"A time limit let the fit use only {record.n_fitted:,} of the training rows."
    return f"On {' and '.join(drawn)}. {caveat} {meaning}"


def _margins_by_class(record: FitRecord, ax: Any) -> str:
    rows, which = record.training, f"training rows. {_SEEN}"
    if record.held_out is not None and record.n_unlabeled is None:
        rows, which = record.held_out, f"held-out rows. {_FLATTERS}"
    X, y = record.known_rows(rows)
    n_rows, (X, y) = len(y), sampled(record.fit, X, y, MOST_ROWS)
    margins, (classes, places) = row_margins(record.fit, X, y), np.unique(y, return_inverse=True)
    shares = np.bincount(places, margins <= 0) / np.bincount(places)
    shown = np.sort(np.argsort(-shares, kind="stable")[:_MOST_CURVES])
    for place in shown:
        name, target = record.spelled(classes[place]), trained_margin(record.fit)
        MarginDisplay(margins[places == place], margin=target, name=name).plot(ax)
    ax.set_xlabel(margin_name(record.fit, None))
    some = f"a random {len(y):,} of " if len(y) < n_rows else ""
    caption = f"On {some}the {n_rows:,} {which}"
    if len(shown) < len(classes):
        caption += f" Of {len(classes):,} classes, these {len(shown)} are left of 0 most often."
    return caption


def _tuning(record: FitRecord, ax: Any) -> str:
    if not record.tuning:
        raise ValueError("No grid of settings was searched.")
    first = record.tuning[0]
    alike = [each for each in record.tuning if each.n_fitted == first.n_fitted]
    settings = [tried for each in alike for tried in each.settings]
    losses = np.array([loss for each in alike for loss in each.losses], dtype=np.float64)
    losses[~np.isfinite(losses)] = np.nan
    kept = record.account["settings"]
    is_kept = [all(np.isclose(kept[k], v, atol=0) for k, v in tried.items()) for tried in settings]
    ranked = np.lexsort((np.nan_to_num(losses, nan=np.inf), ~np.array(is_kept)))
    name = f"Validation {first.measure}"
    TuningDisplay(
        settings, losses, best_index=int(ranked[0]), score_name=name, greater_is_better=False
    ).plot(ax)
    source = "training" if record.uses_holdout else "pilot"
    how = f"Fitted on {first.n_fitted:,} {source} rows and scored on {first.n_scored:,} others."
    if first.n_folds > 1:
        how = f"By {first.n_folds}-fold cross-validation within the {source} rows."
    marked = "The settings that were kept are marked."
    if not any(is_kept):
        marked = "The best here is marked; further steps on more rows led to other settings."
    elif len(alike) < len(record.tuning):
        marked += " They were chosen by further steps on more rows."
    return f"{how} {marked}"


def _boundary(record: FitRecord, ax: Any) -> str:
    columns, n_axes = record.account["columns"], 1 if record.is_regression else 2
    numbers = columns.get("numbers", [])
    if len(numbers) != n_axes or columns.get("categories") or columns.get("dates"):
        wanted = "one column" if record.is_regression else "two columns"
        raise ValueError(f"It needs a model of a table that uses just {wanted} of numbers.")
    X, y = record.known_rows(record.training)
    X = pl.DataFrame([X.get_column(name) for name in numbers])
    display = BoundaryDisplay._measured(record.fit, X.cast(pl.Float64, strict=False), y)
    if record.is_regression:
        display._names[1] = record.account["target"]
    else:
        display._classes = [record.spelled(key) for key in display._classes]
    display.plot(ax)
    return f"On the training rows. {_SEEN}"
