"""Certifying a fitted model on fresh rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.dependence.fingerprints import refuse_reuse
from softmargin._guarantees.dependence.repeats import repeat_notes
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.input_checks import (
    known_classes,
    require_positive,
    unknown_classes,
)
from softmargin._guarantees.holdout.issuing import issue
from softmargin._guarantees.holdout.sources import Source
from softmargin._guarantees.holdout.splitting import generator
from softmargin._guarantees.holdout.trial import Trial
from softmargin._guarantees.notes import warning
from softmargin._guarantees.wording import (
    FRESH,
    FRESH_GROUPS,
    NO_REFIT,
    ONLY_LABELED,
    model_name,
    source_of,
)


def certify_fitted(
    model: Any,
    rows: Source,
    claim: Claim,
    *,
    random_state: Any = 0,
    predictor: str | None = None,
    notes: Sequence[str] = (),
    scorer: Any = None,
) -> Certificate:
    """`certify` on checked rows. The certificate covers `predictor`, and has `notes`.

    A `scorer` predicts in the model's place, where the labels are written differently from its
    classes.
    """
    estimator = model.model if isinstance(model, CertifiedFit) else model
    doubts = _reuse_notes(model, rows, claim) if isinstance(model, CertifiedFit) else []
    doubts += [*repeat_notes(estimator, rows, claim), *notes]
    unknown, scored = [], rows
    if not claim.regression:
        classifier = estimator if scorer is None else scorer
        unknown = unknown_classes(classifier, rows.class_counts)
        claim = _for_classes_of(classifier, claim, list(rows.class_counts))
    if rows.groups is not None:
        order = generator(random_state).permutation(rows.n_rows)
        scored = replace(rows.sample(), groups=None).only(rows.groups.one_row_each(order))
    trial = Trial.of(model if scorer is None else scorer, claim, scored)
    trial.require_rowwise()
    certificate = issue(
        trial,
        [trial],
        baseline=scored.baseline(trial.tolerance),
        method="fresh",
        predictor=predictor or f"{model_name(estimator)} as it was given",
        unit=rows.unit,
        assumptions=(source_of(rows.unit), FRESH_GROUPS if rows.groups else FRESH, NO_REFIT),
        notes=[*unknown, *[ONLY_LABELED] * bool(rows.n_unlabeled)],
    )
    return replace(certificate, notes=(*doubts, *certificate.notes))


def _reuse_notes(fit: CertifiedFit, rows: Source, claim: Claim) -> list[str]:
    """Notes on rows that may not be fresh. Rows that plainly are not raise a ValueError."""
    notes = [] if fit._fingerprints is None else refuse_reuse(fit._fingerprints, fit.model, rows)
    if fit.certificate.unit == "group" and rows.groups is None:
        option = claim.voice.option("groups=")
        notes.append(
            warning(
                "The model was fitted on groups, but these rows count as independent. If several "
                f"come from one group, the claim is false without {option}."
            )
        )
    return notes


def _for_classes_of(model: Any, claim: Claim, labels: list[Any]) -> Claim:
    """The model's own classes fix the number of claims, since the fresh labels must not."""
    classes = known_classes(model)
    require_positive(claim.positive, dict.fromkeys([*(classes or []), *labels]))
    if not claim.per_class:
        return replace(claim, classes=())
    if classes is None:
        raise ValueError(
            "per_class needs a model with classes_, which fix the number of claims beforehand."
        )
    return claim.for_classes(dict.fromkeys(classes, 1))
