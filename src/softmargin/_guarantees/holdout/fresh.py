"""Testing a fitted model on fresh rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.dependence.fingerprints import refuse_reuse
from softmargin._guarantees.dependence.repeats import repeat_notes
from softmargin._guarantees.dependence.row_keys import Comparable
from softmargin._guarantees.holdout.claims import Claim, issue
from softmargin._guarantees.holdout.losses import RowwiseProbe, predictions, row_losses
from softmargin._guarantees.holdout.sample_checks import (
    known_classes,
    require_positive,
    unknown_classes,
)
from softmargin._guarantees.holdout.splitting import Groups, generator
from softmargin._guarantees.wording import (
    FRESH,
    FRESH_GROUPS,
    NO_REFIT,
    WARNING,
    Voice,
    model_name,
    source_of,
)
from softmargin._runtime.sklearn_private import safe_indexing


def doubts_about_rows(
    model: Any, X: Any, groups: Groups | None, voice: Voice, labels: Any = None
) -> list[str]:
    """Notes on rows that may not be fresh or independent; a ValueError if they plainly are not."""
    is_fit = isinstance(model, CertifiedFit)
    rows, notes = Comparable.for_model(model.model if is_fit else model, X), []
    if is_fit and model._fingerprints is not None:
        notes += refuse_reuse(model._fingerprints, rows, groups)
    if is_fit and model.certificate.unit == "group" and groups is None:
        notes.append(
            f"{WARNING}The model was fitted on groups, but these rows count as independent. If "
            f"several come from one group, the claim is false without {voice.option('groups=')}."
        )
    return notes + repeat_notes(rows, groups, voice, labels)


def certify_on(
    model: Any,
    X: Any,
    y: Any,
    claim: Claim,
    groups: Groups | None,
    random_state: Any,
    doubts: list[str],
) -> Certificate:
    """`certify`, once its input is checked."""
    estimator = model.model if isinstance(model, CertifiedFit) else model
    notes, unit = [], "row"
    if not claim.regression:
        notes = unknown_classes(estimator, y[claim.in_a_class(y)])
        claim = _for_model(claim, estimator, y)
    if groups is not None:
        scored = groups.one_row_each(generator(random_state).permutation(len(y)))
        X, y, unit = safe_indexing(X, scored), y[scored], "group"

    probe = RowwiseProbe(X, len(y))
    predicted = predictions(model.predict, X, len(y))
    probe.check(model.predict, predicted, regression=claim.regression)
    losses = row_losses(claim, predicted, y)
    certificate = issue(
        claim,
        losses,
        [losses],
        y,
        method="fresh",
        predictor=f"{model_name(estimator)} as it was given",
        assumptions=(source_of(unit), FRESH if groups is None else FRESH_GROUPS, NO_REFIT),
        notes=notes,
        tally=claim.tally(y, predicted),
        unit=unit,
    )
    return replace(certificate, notes=(*doubts, *certificate.notes))


def _for_model(claim: Claim, estimator: Any, y: Any) -> Claim:
    """The model's own classes fix the number of claims, since the fresh labels must not."""
    classes = known_classes(estimator)
    require_positive(claim.positive, dict.fromkeys([*(classes or []), *np.unique(y).tolist()]))
    if not claim.per_class:
        return replace(claim, classes=())
    if classes is None:
        raise ValueError(
            "per_class needs a model with classes_, which fix the number of claims beforehand."
        )
    return claim.for_classes(dict.fromkeys(classes, 1))


def class_like(label: Any, classes: list[Any]) -> Any:
    """The class that a certificate names, which from the command is spelled as in the file."""

    def plain(value: Any) -> Any:
        try:
            return float(value)
        except (TypeError, ValueError):
            return "".join(str(value).casefold().split())

    if label is None or label in classes:
        return label
    return next((each for each in classes if plain(each) == plain(label)), label)
