"""The record of a claim about one predictor."""

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any

from softmargin._guarantees.notes import Note
from softmargin._guarantees.wording import percent_down
from softmargin._runtime.public import public
from softmargin.bounds._display import (
    html_table,
    number_up,
    percent,
    percent_exact,
    percent_up,
    printable,
    text_table,
)

_MOST_IN_A_SENTENCE = 6


@public
@dataclass(frozen=True, kw_only=True, repr=False)
class Certificate:
    """An upper limit on how often one predictor is wrong on new data.

    `str` gives the claim in plain words, with each limit rounded to its safe side. A regressor is
    wrong on a row unless |f(x) − y| ≤ `tolerance`.

    Attributes
    ----------
    upper_bound : float
        The true error rate is at most this, with probability `confidence` over the sample.
    estimate : float
        The likely error rate. It carries no guarantee.
    baseline : float
        The error rate, on the sample, of always answering the most common class or the median.
        Groups count alike.
    confidence : float
        The probability that `upper_bound` and all the `limits` are true together.
    tolerance : float or None
        None for a classifier. Infinite, with `upper_bound` 1, if none could be certified.
    method : str
        "holdout", "margin", "support" or "disagreement" from `fit_certified`; "fresh" from
        `certify`.
    predictor : str
        The model that the claim covers.
    unit : str
        What was drawn independently: "row" or "group". For "group", every rate is that of one
        random row of a new group.
    n_units : int
        How many units the claim rests on: held-out ones, or for "margin" and "support" the
        training units outside the pilot share.
    limits : dict
        Empty unless limits were asked for. "recall" maps each class to its limit. "sensitivity"
        and "specificity" are the limits for the class named by "positive". Each limit is a dict of
        "lower_bound", "estimate" (None without any row) and the "n_units" that it rests on.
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
    notes: tuple[Any, ...] = ()  # any text is accepted, and becomes a Note

    def __post_init__(self) -> None:
        object.__setattr__(self, "notes", tuple(map(Note.from_text, self.notes)))

    def to_dict(self) -> dict[str, Any]:
        """The attributes as JSON holds them, unrounded.

        An infinite tolerance becomes None, and the classes that are keys of `limits` become text.
        """
        plain = asdict(self)
        limits = plain["limits"]
        if "recall" in limits:
            limits["recall"] = {str(label): limit for label, limit in limits["recall"].items()}
        return plain | {
            "tolerance": None if self.tolerance == math.inf else self.tolerance,
            "assumptions": list(self.assumptions),
            "notes": list(map(str, self.notes)),
        }

    def to_json(self) -> str:
        """`to_dict` as JSON text."""
        return json.dumps(self.to_dict(), allow_nan=False, default=str)

    def _claim(self) -> str:
        opening = f"With {percent_exact(self.confidence)} confidence,"
        if self.tolerance == math.inf:
            return f"{opening} no tolerance can be certified for this model."
        wrong, constant = "is wrong", "the most common class"
        if self.tolerance is not None:
            wrong, constant = f"is off by more than {number_up(self.tolerance)}", "the median"
        rows = "new rows" if self.unit == "row" else "rows from new groups"
        return (
            f"{opening} this model {wrong} on at most {percent_up(self.upper_bound)} of {rows} "
            f"(estimate {percent(self.estimate)}; baseline {percent(self.baseline)}, from always "
            f"answering {constant})."
        )

    def sentences(self) -> list[str]:
        """The claim and then its limits, in words and without the notes."""
        limits, parts = self.limits, []
        if "positive" in limits:
            parts.append(
                f"its sensitivity for {limits['positive']!r} is {_at_least(limits['sensitivity'])} "
                f"and its specificity {_at_least(limits['specificity'])}"
            )
        if recalls := limits.get("recall"):
            lowest = sorted(recalls, key=lambda label: recalls[label]["lower_bound"])
            named = lowest if len(lowest) <= _MOST_IN_A_SENTENCE else lowest[:3]
            each = [f"{_at_least(recalls[label])} for {label!r}" for label in named]
            if others := lowest[len(named) :]:
                floor = percent_down(recalls[others[0]]["lower_bound"])
                each.append(f"at least {floor} for each of the other {len(others):,} classes")
            parts.append(
                f"its recall is {', '.join(each[:-1])}{' and ' * (len(each) > 1)}{each[-1]}"
            )
        return [self._claim(), *(f"Jointly with that, {part}." for part in parts)]

    def limit_rows(self) -> list[tuple[str, str]]:
        """Each limit's name and its value in words, for a table."""
        limits, named = self.limits, []
        if "positive" in limits:
            label = repr(limits["positive"])
            named += [
                ("sensitivity", label, limits["sensitivity"]),
                ("specificity", f"other than {label}", limits["specificity"]),
            ]
        named += [("recall", repr(label), each) for label, each in limits.get("recall", {}).items()]
        return [
            (name, f"{_at_least(limit)}, from {_counted(limit['n_units'], self.unit)} {label}")
            for name, label, limit in named
        ]

    def __str__(self) -> str:
        return printable(" ".join([*self.sentences(), *self.notes]))

    def _rows(self) -> list[tuple[str, str]]:
        kind = "training" if self.method in ("margin", "support") else "held-out"
        return [
            ("claim", self._claim()),
            *self.limit_rows(),
            *(("note", note) for note in self.notes),
            ("covers", self.predictor),
            ("rests on", f"{self.n_units:,} {kind} {self.unit}s (method: {self.method})"),
            *(("assumes", assumption) for assumption in self.assumptions),
        ]

    def __repr__(self) -> str:
        return text_table("Certificate", self._rows())

    def _repr_html_(self) -> str:
        return html_table("Certificate", self._rows())


def _at_least(limit: dict[str, Any]) -> str:
    estimate = (
        "no estimate" if limit["estimate"] is None else f"estimate {percent(limit['estimate'])}"
    )
    return f"at least {percent_down(limit['lower_bound'])} ({estimate})"


def _counted(count: int, unit: str) -> str:
    return f"{count:,} held-out {unit}{'s' * (count != 1)} labeled"
