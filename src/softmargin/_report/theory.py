"""The page's margin bounds: their table and their curves."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from softmargin._guarantees.margins.bound_table import DIAGNOSTIC, MarginBound, MarginBounds
from softmargin._guarantees.margins.margin_table import margin_bounds, tabulate
from softmargin._report.figures.bounds_display import (
    PICKED,
    MarginBoundsDisplay,
    lowest_curve,
    require_drawable,
)
from softmargin._report.page_figures import PageFigure, page_figure, reason, usable_tolerance
from softmargin._workflow.record import FitRecord
from softmargin.bounds._display import percent_up

_LEARNED_FROM_ROWS = "The preprocessing was learned from these rows."
_TOLERANCE_FROM_ROWS = "The tolerance came from these rows, and not from --tolerance."


class Theory:
    """`table` is None if there is a reason `why_not`."""

    def __init__(self, record: FitRecord) -> None:
        self.record = record
        self.table: MarginBounds | None = None
        self.why_not: str | None = None
        try:
            with np.errstate(over="ignore"):  # an overflow ends in an error that says so
                self.table = _tabulated(record)
        except Exception as error:  # as for a figure
            self.why_not = reason(error)

    @cached_property
    def _display(self) -> MarginBoundsDisplay:
        assert self.table is not None
        return MarginBoundsDisplay(self.table)

    def lines(self) -> list[tuple[str, str, str, str]]:
        """Each theorem's name, value, status and reason."""
        rows = () if self.table is None else self.table.values()
        return [(row.name, _value(row), row.status, _why(row)) for row in rows]

    def figures(self) -> list[PageFigure]:
        if self.table is None:
            return []
        return [
            page_figure("Each bound against the target margin", self._curves, is_wide=True),
            page_figure("The lowest curve and its terms", self._terms, is_wide=True),
        ]

    def _curves(self, ax: Any) -> str:
        n_rows = self._display.plot(ax).table.n_samples
        outside = " outside the pilot share" if self.record.n_pilot else ""
        return f"On the {n_rows:,} training rows{outside}."

    def _terms(self, ax: Any) -> str:
        if (lowest := lowest_curve(self._display)) is None:
            raise ValueError("No bound has a value at any target margin.")
        self._display.plot(ax, theorem=lowest)
        return f"On the same rows. A wider margin trades complexity for loss. {PICKED}"


def _tabulated(record: FitRecord) -> MarginBounds:
    require_drawable(record.fit)
    # `margin_bounds` leaves out the pilot rows itself.
    rows = record.training if record.uses_holdout else np.arange(len(record.rows.y))
    confidence, tolerance = record.certificate.confidence, usable_tolerance(record)
    X, y = record.known_rows(rows)
    table = margin_bounds(record.fit, X, y, confidence=confidence, tolerance=tolerance)
    evidence = table._evidence
    assert evidence is not None
    voids = (_LEARNED_FROM_ROWS,) if record.uses_holdout else evidence.choices.voids
    if record.is_regression and record.options.tolerance is None and not record.uses_holdout:
        voids += (_TOLERANCE_FROM_ROWS,)
    # A margin certificate is the best of the rows other than the support vector count.
    count = None if record.certificate.method == "margin" else evidence.count
    evidence = replace(evidence, count=count, choices=replace(evidence.choices, voids=voids))
    return replace(tabulate(evidence, confidence), assumptions=table.assumptions)


def _value(row: MarginBound) -> str:
    if row.raw is None:
        return "none"
    return percent_up(row.raw) if row.raw < 10 else "over 1,000%"


def _why(row: MarginBound) -> str:
    if row.raw is None or row.status == DIAGNOSTIC:
        return row.reason or ""
    return "It is 100% or more." if row.raw >= 1 else ""
