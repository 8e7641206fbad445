"""What `fit_certified` knows of a model and the model itself does not: its pilot rows and grid."""

import math
from typing import Any

import numpy as np

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.margins.evidence.observation import Observation, numeric
from softmargin._guarantees.margins.evidence.record import Choices
from softmargin._guarantees.margins.evidence.wrappers import opened
from softmargin._runtime.arrays import Mask, Rows

# A random search draws a list of its own in each hold-out's fit, and in a refit on all rows.
_MOST_FITS = 4
_LOST_HISTORY = "This CertifiedFit was rebuilt, and has lost the record of its pilot rows and grid."
_LOST_SEARCH = "The search was taken out of this CertifiedFit, so its grid cannot be paid for."
_LEARNED_COSTS = "A tuner inside the search took the scale of C or epsilon from these rows."
_DEPENDENT = "The rows that the model was fitted on are not independent draws."
_LOST_PILOT = (
    "These are not the rows that fit_certified was given, in their order, so the pilot rows that "
    "set the scaling cannot be left out."
)


def history(rows: Rows, pilot: Mask | None, choices: Choices) -> dict[str, Any]:
    """Plain data, as a model file holds it."""
    record = {"n_classes": choices.n_classes, "n_settings": choices.n_settings}
    if choices.voids_count:
        record["costs_are_learned"] = True
    return (
        record if pilot is None else record | {"pilot": pilot, "mark": _mark(numeric(rows), pilot)}
    )


def holdout_history(model: Any) -> dict[str, Any]:
    """A search stays in the model, where its grid is counted, unless someone takes it out."""
    n_lists = _MOST_FITS if (searched := opened(model).searched) else 1
    return {"n_classes": n_lists, "n_settings": n_lists, "searched": searched}


def dependence_of(fit: CertifiedFit) -> tuple[str, ...]:
    """What voids every margin bound, if the fit's rows were not independent."""
    return (_DEPENDENT,) * bool(fit.certificate.unit != "row" or fit.certificate.withheld)


def counted_part(model: Any, seen: Observation) -> tuple[Observation, Choices, bool]:
    """The rows that count, the choices to pay for, and whether the steps saw other rows only."""
    if not isinstance(model, CertifiedFit):
        return seen, Choices(), False
    if voids := dependence_of(model):
        return seen, Choices(voids=voids), False
    record = model._history
    if record is None and model.certificate.method in ("margin", "support"):
        return seen, Choices(voids=(_LOST_HISTORY,)), False
    if record is None:
        return seen, Choices(), False
    if record.get("searched") and not seen.parts.searched:
        return seen, Choices(voids=(_LOST_SEARCH,)), False
    choices, pilot = Choices(record["n_classes"], record["n_settings"]), record.get("pilot")
    if record.get("costs_are_learned"):
        choices &= Choices(voids_count=(_LEARNED_COSTS,))
    if pilot is None:
        return seen, choices, False
    if len(pilot) != len(seen.y) or not math.isclose(_mark(seen.rows, pilot), record["mark"]):
        return seen, choices & Choices(voids=(_LOST_PILOT,)), True
    return seen.only(~pilot), choices, True


def _mark(rows: Rows, pilot: Mask) -> float:
    """Tells whether the pilot's places still hold the same rows, whatever the rounding."""
    direction = np.sin(np.arange(1.0, rows.shape[1] + 1) ** 2)
    projected = rows[np.flatnonzero(pilot)] @ direction
    return float(np.abs(projected - projected.mean()) @ np.arange(1, len(projected) + 1))
