"""The page's plots, each with the rows that it is drawn on, or with the reason why it is not."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from softmargin._guarantees.bound_table import MarginBounds
from softmargin._guarantees.evidence.record import Choices
from softmargin._guarantees.margin_table import margin_bounds, tabulate
from softmargin._report.boundary_display import BoundaryDisplay
from softmargin._report.bounds_display import MarginBoundsDisplay, lowest_curve, require_drawable
from softmargin._report.confusion_display import ConfusionDisplay, count_answers
from softmargin._report.margin_display import MarginDisplay
from softmargin._report.pictures import encoded, house_style, new_figure
from softmargin._report.residual_display import ResidualDisplay
from softmargin._report.study import Study
from softmargin._report.tuning_display import TuningDisplay
from softmargin._tables.cells import counted

_HALF, _WHOLE = (4.7, 3.6), (9.4, 3.5)
_FLATTERS = "This hold-out was the best of three, so its figures flatter the model slightly."
_SEEN = "The model was fitted on them, so they flatter it."
_TOLERANCE_FROM_ROWS = "The tolerance came from these rows. Give --tolerance."
_GROUPED = "Rows of one group are not independent draws."


@dataclass(frozen=True)
class Plate:
    """Without an `image`, the `caption` says why."""

    title: str
    caption: str
    image: str | None = None
    is_wide: bool = False


def reason(error: Exception) -> str:
    if isinstance(error, ValueError):
        return str(error)
    return f"It failed with {type(error).__name__}: {error}".removesuffix(": ")


def _plate(title: str, draw: Callable[[Any], str], *, is_wide: bool = False) -> Plate:
    """`draw` takes the axes and returns the caption."""
    try:
        with house_style("svg"):
            figure = new_figure(*(_WHOLE if is_wide else _HALF))
            caption = draw(figure.add_subplot())
            image = base64.b64encode(encoded(figure, "svg")).decode("ascii")
    except Exception as error:  # whatever it is, the rest of the page is still worth having
        return Plate(title, reason(error))
    return Plate(title, caption, f"data:image/svg+xml;base64,{image}", is_wide)


def result_plates(study: Study) -> list[Plate]:
    first = ("Residuals", _residuals) if study.is_regression else ("Confusion matrix", _confusion)
    drawings = [first, ("Margins", _margins), ("Tuning", _tuning), ("Boundary", _boundary)]
    return [_plate(title, lambda ax, draw=draw: draw(study, ax)) for title, draw in drawings]  # type: ignore[misc]


def _answers(study: Study) -> tuple[Any, Any, str]:
    """Targets, predictions, and which rows they are."""
    if study.held_out is None:
        X, y = study.as_the_model_has_them(study.training)
        predicted = study.fit.predict(X)
        if not study.is_regression:
            y, predicted = y.astype(str), predicted.astype(str)
        return y, predicted, f"On the {len(y):,} training rows. {_SEEN}"
    is_read = study.is_readable[study.held_out]
    each = ", one from each held-out group" if study.certificate.unit == "group" else ""
    caption = f"On the {len(study.held_out):,} held-out rows{each}. {_FLATTERS}"
    if study.n_unlabeled is not None:
        caption += " These are the answers of that hold-out's model: the final one saw every row."
    if n_unread := np.count_nonzero(~is_read):
        caption += f" Counted as wrong but not drawn: {counted(n_unread, 'unreadable row')}."
    return study.y[study.held_out[is_read]], study.predicted[is_read], caption


def _confusion(study: Study, ax: Any) -> str:
    y, predicted, caption = _answers(study)
    counts, keys = count_answers(y, predicted)
    own = {key: place for place, key in enumerate(study.fit.model.classes_.astype(str).tolist())}
    order = np.argsort([own.get(key, len(own)) for key in keys], kind="stable")
    names = [study.spelled(keys[place]) for place in order]
    ConfusionDisplay(counts[np.ix_(order, order)], display_labels=names).plot(ax)
    return f"{caption} Shades and percentages are shares of each actual class."


def _residuals(study: Study, ax: Any) -> str:
    y, predicted, caption = _answers(study)
    ResidualDisplay(y, predicted, certificate=study.certificate).plot(ax)
    return caption


def _usable_tolerance(study: Study) -> float | None:
    if (tolerance := study.certificate.tolerance) in (0, np.inf):
        raise ValueError("A regressor's margins are measured from a tolerance above 0.")
    return tolerance


def _margins(study: Study, ax: Any) -> str:
    parts = {"training": study.training}
    if study.held_out is not None and study.n_unlabeled is None:
        parts["held-out"] = study.held_out
    tolerance, drawn = _usable_tolerance(study), []
    for name, rows in parts.items():
        X, y = study.as_the_model_has_them(rows)
        MarginDisplay.from_estimator(study.fit, X, y, tolerance=tolerance, name=name, ax=ax)
        known = "" if len(y) == len(rows) else " whose label the model knows"
        drawn.append(f"the {len(y):,} {name} rows{known}")
    meaning = "A row left of 0 is on the wrong side of the boundary."
    if study.is_regression:
        meaning = "A row left of 0 is missed by more than the tolerance."
    elif len(study.fit.model.classes_) > 2:
        meaning = "A row right of 0 is classified rightly; one left of it may still be."
    caveat = "A wide gap between the curves is overfitting." if len(drawn) > 1 else _SEEN
    return f"On {' and '.join(drawn)}. {caveat} {meaning}"


def _tuning(study: Study, ax: Any) -> str:
    if not study.tuning:
        raise ValueError("No grid of settings was searched.")
    first = study.tuning[0]
    alike = [each for each in study.tuning if each.n_fitted == first.n_fitted]
    settings = [tried for each in alike for tried in each.settings]
    losses = np.array([loss for each in alike for loss in each.losses], dtype=np.float64)
    losses[~np.isfinite(losses)] = np.nan
    kept = study.account["settings"]
    is_kept = [all(np.isclose(kept[k], v, atol=0) for k, v in tried.items()) for tried in settings]
    ranked = np.lexsort((np.nan_to_num(losses, nan=np.inf), ~np.array(is_kept)))
    name = f"Validation {first.measure}"
    TuningDisplay(
        settings, losses, best_index=int(ranked[0]), score_name=name, greater_is_better=False
    ).plot(ax)
    source = "training" if study.uses_holdout else "pilot"
    how = f"Fitted on {first.n_fitted:,} {source} rows and scored on {first.n_scored:,} others."
    if first.n_folds > 1:
        how = f"By {first.n_folds}-fold cross-validation within the {source} rows."
    marked = "The settings that were kept are marked."
    if not any(is_kept):
        marked = "The best here is marked; further steps on more rows led to other settings."
    elif len(alike) < len(study.tuning):
        marked += " They were chosen by further steps on more rows."
    return f"{how} {marked}"


def _boundary(study: Study, ax: Any) -> str:
    columns, n_axes = study.account["columns"], 1 if study.is_regression else 2
    numbers = columns.get("numbers", [])
    n_used = columns.get("sparse") or sum(
        len(columns.get(kind, ())) for kind in ("numbers", "categories", "dates")
    )
    if not len(numbers) == n_used == n_axes:
        raise ValueError(
            f"It needs a table with just {counted(n_axes, 'column')} of numbers, and this model "
            f"uses {counted(n_used, 'column')}."
        )
    X, y = study.as_the_model_has_them(study.training)
    X = pl.DataFrame([X.get_column(name) for name in numbers])
    display = BoundaryDisplay._measured(study.fit, X.cast(pl.Float64, strict=False), y)
    if study.is_regression:
        display._names[1] = study.account["target"]
    else:
        display._classes = [study.spelled(key) for key in display._classes]
    display.plot(ax)
    return f"On the training rows. {_SEEN}"


class Theory:
    """The margin bounds of the model's training rows."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.table: MarginBounds | None = None
        self.why_not: str | None = None
        try:
            self.table = _tabulated(study)
        except Exception as error:
            self.why_not = reason(error)

    @cached_property
    def _display(self) -> MarginBoundsDisplay:
        assert self.table is not None
        return MarginBoundsDisplay(self.table)

    def plates(self) -> list[Plate]:
        if self.table is None:
            return []
        return [
            _plate("Each bound against the target margin", self._curves, is_wide=True),
            _plate("The lowest curve and its terms", self._terms, is_wide=True),
        ]

    def _curves(self, ax: Any) -> str:
        n_rows = self._display.plot(ax).table.n_samples
        outside = " outside the pilot share" if self.study.n_pilot else ""
        return f"On the {n_rows:,} training rows{outside}."

    def _terms(self, ax: Any) -> str:
        if (lowest := lowest_curve(self._display)) is None:
            raise ValueError("No bound has a value at any target margin.")
        self._display.plot(ax, theorem=lowest)
        return "On the same rows. A wider target margin costs more loss and less complexity."


def _tabulated(study: Study) -> MarginBounds:
    require_drawable(study.fit)
    # `margin_bounds` leaves out the pilot rows itself.
    X, y = study.as_the_model_has_them(
        study.training if study.uses_holdout else np.arange(len(study.y))
    )
    confidence, method = study.certificate.confidence, study.certificate.method
    table = margin_bounds(
        study.fit, X, y, confidence=confidence, tolerance=_usable_tolerance(study)
    )
    voids = (_GROUPED,) * (study.certificate.unit == "group")
    voids += (_TOLERANCE_FROM_ROWS,) * (study.is_regression and study.tolerance is None)
    if not voids and method != "margin":
        return table
    evidence = table._evidence
    assert evidence is not None
    # The margin certificate is the best of the rows other than the support vector count.
    count = None if method == "margin" else evidence.count
    evidence = replace(evidence, count=count, choices=evidence.choices & Choices(voids=voids))
    return replace(tabulate(evidence, confidence), assumptions=table.assumptions)
