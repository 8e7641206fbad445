"""The record of a claim about one predictor."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

from softmargin.bounds._display import (
    html_table,
    number_up,
    percent,
    percent_exact,
    percent_up,
    printable,
    text_table,
)


@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate:
    """An upper limit on how often one predictor is wrong on new data.

    `str` gives the claim in plain words, with the limit rounded up. A regressor is wrong on a row
    unless |f(x) − y| ≤ `tolerance`.

    Attributes
    ----------
    upper_bound : float
        The true error rate is at most this, with probability `confidence` over the sample.
    estimate : float
        The likely error rate. It carries no guarantee.
    baseline : float
        The error rate, on the sample, of always answering the most common class or the median.
    confidence : float
    tolerance : float or None
        None for a classifier. Infinite, with `upper_bound` 1, if none could be certified.
    method : str
        "holdout", "margin", "support" or "disagreement" from `fit_certified`; "fresh" from
        `certify`.
    predictor : str
        The model that the claim covers.
    unit : str
        What was drawn independently: "row".
    n_units : int
        How many units the claim rests on: held-out ones, or for "margin" and "support" the
        training units outside the pilot share.
    limits : dict
        Limits for single classes. The present methods give none.
    assumptions : tuple of str
        What must be so for the claim to hold.
    notes : tuple of str
        What a reader should know besides, such as that there were too few rows.
    """

    upper_bound: float
    estimate: float
    baseline: float
    confidence: float
    tolerance: float | None = None
    method: str
    predictor: str
    unit: str = "row"
    n_units: int
    limits: dict[str, Any] = field(default_factory=dict)
    assumptions: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The attributes as JSON holds them, unrounded. An infinite tolerance becomes None."""
        return asdict(self) | {
            "tolerance": None if self.tolerance == math.inf else self.tolerance,
            "assumptions": list(self.assumptions),
            "notes": list(self.notes),
        }

    def to_json(self) -> str:
        """`to_dict` as JSON text."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def _claim(self) -> str:
        opening = f"With {percent_exact(self.confidence)} confidence,"
        if self.tolerance == math.inf:
            return f"{opening} no tolerance can be certified for this model."
        wrong, constant = "is wrong", "the most common class"
        if self.tolerance is not None:
            wrong, constant = f"is off by more than {number_up(self.tolerance)}", "the median"
        return (
            f"{opening} this model {wrong} on at most {percent_up(self.upper_bound)} of new rows "
            f"(estimate {percent(self.estimate)}; baseline {percent(self.baseline)}, from always "
            f"answering {constant})."
        )

    def __str__(self) -> str:
        return printable(" ".join([self._claim(), *self.notes]))

    def _rows(self) -> list[tuple[str, str]]:
        kind = "training" if self.method in ("margin", "support") else "held-out"
        return [
            ("claim", self._claim()),
            *(("note", note) for note in self.notes),
            ("covers", self.predictor),
            ("rests on", f"{self.n_units:,} {kind} {self.unit}s (method: {self.method})"),
            *(("assumes", assumption) for assumption in self.assumptions),
        ]

    def __repr__(self) -> str:
        return text_table("Certificate", self._rows())

    def _repr_html_(self) -> str:
        return html_table("Certificate", self._rows())
