"""The picture of `softmargin margins --plot`."""

from typing import Any

from softmargin._guarantees.margins.bound_table import MarginBounds
from softmargin._guarantees.margins.distribution import Margins
from softmargin._report.figures.bound_curves import TooManyMachinesError
from softmargin._report.figures.bounds_display import PICKED, MarginBoundsDisplay, lowest_curve
from softmargin._report.figures.display import footnote
from softmargin._report.figures.margin_display import MarginDisplay, margin_name
from softmargin._report.figures.pictures import encoded, house_style, new_figure
from softmargin._report.figures.rows import trained_margin


def margin_sheet(
    model: Any, found: Margins, table: MarginBounds, file_format: str
) -> tuple[bytes, list[str]]:
    """The margins, the bounds and the lowest one's terms; and notes on any that are left out."""
    bounds, lowest, notes = None, None, []
    try:
        bounds = MarginBoundsDisplay(table)
        lowest = lowest_curve(bounds)
    except TooManyMachinesError as error:
        notes.append(f"The bounds are not drawn. {error}")
    n_panels = 1 + (bounds is not None) + (lowest is not None)
    with house_style(file_format):
        figure = new_figure(7.5, 3.6 * n_panels)
        axes = figure.subplots(n_panels, squeeze=False)[:, 0]
        target = trained_margin(model) if found.tolerance is None else None
        MarginDisplay(found.functional, margin=target).plot(axes[0])
        axes[0].set_xlabel(margin_name(model, found.tolerance))
        axes[0].set_title(f"Margins of the file's {len(found.functional):,} rows", loc="left")
        if bounds is not None:
            bounds.plot(axes[1])
            axes[1].set_title(f"Margin bounds from {table.n_samples:,} rows", loc="left")
        if bounds is not None and lowest is not None:
            bounds.plot(axes[2], theorem=lowest)
            axes[2].set_title(f"The terms of {lowest}", loc="left")
            footnote(axes[2], PICKED)
        return encoded(figure, file_format), notes
