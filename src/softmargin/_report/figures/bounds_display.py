"""The margin bounds against the target margin."""

import math
from typing import Any, Self

import numpy as np
from matplotlib.ticker import FuncFormatter, NullLocator

from softmargin._guarantees.margins.bound_table import (
    CONDITIONAL,
    DIAGNOSTIC,
    GUARANTEE,
    VACUOUS,
    MarginBounds,
)
from softmargin._guarantees.margins.evidence.readers import read
from softmargin._guarantees.margins.evidence.wrappers import opened
from softmargin._guarantees.margins.margin_table import margin_bounds
from softmargin._report.figures.bound_curves import Curve, bound_curves, require_few_machines
from softmargin._report.figures.display import MUTED, RIGHT, SLACK, Display, footnote, legend_beside
from softmargin._report.figures.labels import label
from softmargin._report.figures.rows import estimator_of
from softmargin._runtime.public import public
from softmargin.bounds._display import number_up, percent_exact, percent_up

PICKED = "This curve was picked for being the lowest, and its value does not pay for that choice."
_STYLES: dict[str, dict[str, Any]] = {
    GUARANTEE: {"linewidth": 2},
    CONDITIONAL: {"linewidth": 2, "linestyle": "-."},
    DIAGNOSTIC: {"linewidth": 1.4, "linestyle": "--"},
    VACUOUS: {"linewidth": 1},
}
_TERMS = {
    "deviation": ("confidence term", MUTED),
    "beyond_radius": ("rows beyond the radius", "#cc79a7"),
    "loss": ("margin loss", SLACK),
    "complexity": ("complexity", RIGHT),
}


@public
class MarginBoundsDisplay(Display):
    """Each margin bound against the target margin, or one bound as the sum of its terms.

    A curve has the status of a row of `margin_bounds`, and holds at all its margins at once, so its
    lowest point may be picked. The lowest of several curves may not: the black line pays for that.

    Parameters
    ----------
    table : MarginBounds
        From `softmargin.margin_bounds`.

    Attributes
    ----------
    curves : dict
        For each theorem that has a target margin, a record of `margins` (in the units of the
        model's scores), `values` (not capped; NaN where a side condition fails), the `terms` that
        add up to them, a `status`, and `capacities` if the theorem has that term.
    lines_ : dict of matplotlib Line2D
        By theorem.
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    """

    def __init__(self, table: MarginBounds) -> None:
        if not isinstance(table, MarginBounds) or table._evidence is None:
            raise TypeError("Pass the table that margin_bounds returned.")
        self.table, self._evidence = table, table._evidence
        curves = bound_curves(self._evidence, table.confidence)
        self.curves: dict[str, Curve] = {name: curves[name] for name in table if name in curves}

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        theorem: str | None = None,
        confidence: float = 0.95,
        tolerance: float | None = None,
        fixed_in_advance: bool = False,
        n_candidates: int = 1,
        ax: Any = None,
    ) -> Self:
        """Draw the bounds of a fitted model.

        Parameters
        ----------
        estimator, X, y, confidence, tolerance, fixed_in_advance, n_candidates
            As for `softmargin.margin_bounds`, so these are the training rows.
        theorem : str, optional
            Draw this one with its terms, such as "2.2b". The default is all, without their terms.
        ax : matplotlib Axes, optional

        Returns
        -------
        MarginBoundsDisplay
        """
        require_drawable(estimator)
        table = margin_bounds(
            estimator,
            X,
            y,
            confidence=confidence,
            tolerance=tolerance,
            fixed_in_advance=fixed_in_advance,
            n_candidates=n_candidates,
        )
        return cls(table).plot(ax, theorem=theorem)

    def plot(self, ax: Any = None, *, theorem: str | None = None) -> Self:
        """Draw on `ax`, or on a new figure: all the bounds, or one `theorem` with its terms."""
        if theorem is not None and theorem not in self.curves:
            raise ValueError(
                f"theorem={theorem!r} is not among those that have a target margin for this "
                f"model: {', '.join(self.curves) or 'there are none'}."
            )
        with self._drawing(ax) as ax:
            ax.set(xscale="log", xlabel="Target margin", ylabel=self._quantity())
            ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
            ax.xaxis.set_minor_locator(NullLocator())
            if margins := [each for curve in self.curves.values() for each in curve.margins]:
                ax.set_xlim(min(margins), max(margins))
            self.lines_: dict[str, Any] = {}
            if theorem is not None and not self.curves[theorem].terms:
                self._draw_capacity(ax, theorem)
                return self
            handles, top = self._draw_all(ax) if theorem is None else self._draw_terms(ax, theorem)
            lowest = min((np.nanmin(line.get_ydata()) for line in self.lines_.values()), default=0)
            _scale_beyond_one(ax, top, is_empty_below=theorem is None and lowest >= 1)
            legend_beside(ax, [*handles, _mark_vacuous(ax, top)])
            footnote(ax, self._worth(theorem), self._undrawn() if theorem is None else "")
        return self

    def _draw_all(self, ax: Any) -> tuple[list[Any], float]:
        drawn = {name: c for name, c in self.curves.items() if np.isfinite(c.values).any()}
        for name, row in self.table.items():
            if name not in self.curves and row.upper_bound < 1:
                level = np.full(2, row.upper_bound)
                drawn[name] = Curve(np.array(ax.get_xlim()), level, {}, row.status)
        for name, curve in sorted(drawn.items(), key=lambda pair: np.nanmin(pair[1].values)):
            style = _STYLES[curve.status] | {"label": f"{name} ({curve.status})"}
            (self.lines_[name],) = ax.plot(curve.margins, curve.values, **style)
        handles = list(self.lines_.values())
        if (best := self.table.best) is not None:
            name = (
                f"best, with the choice\npaid for: {percent_up(best.upper_bound)} ({best.status})"
            )
            handles.insert(0, ax.axhline(best.upper_bound, color="black", linewidth=1, label=name))
        return handles, 4 * max([1.0, *(float(np.nanmin(c.values)) for c in drawn.values())])

    def _draw_terms(self, ax: Any, name: str) -> tuple[list[Any], float]:
        curve = self.curves[name]
        if len(defined := curve.margins[np.isfinite(curve.values)]) > 1:
            ax.set_xlim(defined[0], defined[-1])
        names, colors = zip(*(_TERMS[term] for term in curve.terms), strict=True)
        areas = ax.stackplot(
            curve.margins, *curve.terms.values(), labels=names, colors=colors, alpha=0.45
        )
        at = int(np.nanargmin(curve.values))
        least = float(curve.values[at])
        style = _STYLES[curve.status] | {"color": "black", "label": f"{name} ({curve.status})"}
        (self.lines_[name],) = ax.plot(curve.margins, curve.values, **style)
        text = f"least: {percent_up(least) if least < 1 else f'{least:,.0%}'}"
        lowest = ax.plot(curve.margins[at], least, "ko", markersize=4, label=text, clip_on=False)
        return [self.lines_[name], *lowest, *areas[::-1]], max(
            1.5, least * (2 if least < 3 else 30)
        )

    def _draw_capacity(self, ax: Any, name: str) -> None:
        """For a theorem that gives no value, the term that keeps it from doing so."""
        curve = self.curves[name]
        if curve.capacities is not None:
            (self.lines_[name],) = ax.plot(curve.margins, curve.capacities)
        ax.set(yscale="log", ylabel=f"Capacity in {name} (no bound)")
        footnote(ax, f"{name} applies at none of these margins.", self.table[name].reason or "")

    def _quantity(self) -> str:
        if self._evidence.choices.voids:
            return "Value of the formula (no guarantee)"
        if self.table.tolerance is None:
            return "Bound on the error rate"
        return f"Bound on misses by over {number_up(self.table.tolerance)}"

    def _worth(self, theorem: str | None) -> str:
        if self._evidence.absent_classes:
            return (
                f"Class {label(self._evidence.absent_classes[0])} has no rows, so no bound applies."
            )
        if voids := self._evidence.choices.voids:
            cause = voids[0].partition(". ")[0].rstrip(".")
            return f"These are diagnostics, which bound nothing. {cause}."
        confidence = percent_exact(self.table.confidence)
        subject = "Each curve" if theorem is None else "This curve"
        text = (
            f"{subject} holds on its own at {confidence} confidence, at all margins at once. The "
            "lowest of several curves does not."
        )
        if self.table.conditions:
            text += " Conditional on the features and settings having been fixed in advance"
            text += ", and more: see the table." if len(self.table.conditions) > 1 else "."
        return text

    def _undrawn(self) -> str:
        names = [name for name in self.table if name not in self.lines_ and name != "all"]
        return f"Not drawn, as they give no value below 100%: {', '.join(names)}." if names else ""


def require_drawable(model: Any) -> None:
    """Refuse before the table is worked out, which takes time for each machine."""
    final = opened(estimator_of(model)).final
    if len(getattr(final, "classes_", ())) > 2:
        require_few_machines(len(read(final).form.intercept))


def _scale_beyond_one(ax: Any, top: float, *, is_empty_below: bool) -> None:
    """Linear up to 100%, where a bound says something, and logarithmic above."""
    decades = math.log10(top)
    shares = np.linspace(0, 1, 2 if is_empty_below else 3 if 3 <= top <= 6 else 5).tolist()
    if top <= 6:
        shares += range(2, int(top) + 1) or [1.5]
    ticks = {share: f"{share:.0%}" for share in shares}
    if top > 6:
        ax.set_yscale("symlog", linthresh=1, linscale=decades * (0.2 if is_empty_below else 1.2))
        step = math.ceil(decades / 4)
        powers = range(step, int(decades) + 1, step)
        ticks |= {10.0**power: f"$10^{{{power + 2}}}$%" for power in powers} or {5: "500%"}
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set_ylim(0, top)


def _mark_vacuous(ax: Any, top: float) -> Any:
    name = "above 100%: says nothing"
    return ax.axhspan(1, top, color=MUTED, alpha=0.13, linewidth=0, zorder=0, label=name)


def lowest_curve(display: MarginBoundsDisplay) -> str | None:
    least = {name: np.nanmin(c.values) for name, c in display.curves.items() if c.terms}
    return min(least, key=least.__getitem__, default=None)
