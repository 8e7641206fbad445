"""Certificates from rows that the model never saw."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.exceptions import FitFailedWarning
from sklearn.utils import _safe_indexing, check_random_state, get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets

from softmargin._guarantees.all_rows import fit_on_all_rows
from softmargin._guarantees.certificate import Certificate
from softmargin._guarantees.certified_fit import CertifiedFit, kernel_against
from softmargin._guarantees.claims import Claim, checked_claim, issue
from softmargin._guarantees.evidence.history import holdout_history
from softmargin._guarantees.leaks import unfitted_copy
from softmargin._guarantees.losses import RowwiseProbe, checked_target, predictions, row_losses
from softmargin._guarantees.transfer import UNLABELED_SOURCE, Transfer, checked_unlabeled
from softmargin._guarantees.wording import FIXED_BEFOREHAND, NO_REFIT, SAME_SOURCE, model_name
from softmargin._runtime.arrays import Floats, Indices, Mask

N_HOLDOUTS = 3
METHODS = ("holdout", "margin", "support")

_FRESH = (
    "These rows played no part in making or choosing the model or the claim, and no other model "
    "was picked or dropped by its score on them."
)


@dataclass(frozen=True)
class _Candidate:
    model: Any
    kernel_columns: Mask | None
    predicted: Any
    losses: Floats
    probe: RowwiseProbe


def fit_certified(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    confidence: float = 0.95,
    method: str = "holdout",
    tolerance: float | None = None,
    miss_rate: float | None = None,
    X_unlabeled: Any = None,
    random_state: Any = 0,
) -> CertifiedFit:
    """Fit a model, and bound how often it is wrong on new data.

    Three disjoint hold-outs take 30% of the rows each. For each, a clone of `estimator` is fitted
    on the other 70% and tested on the hold-out. The best clone is returned as it is, with the
    exact binomial bound at a third of 1 − `confidence`, which pays for the choice.
    The other methods, and `X_unlabeled`, certify a model that gives up no rows for a hold-out.

    Parameters
    ----------
    estimator : scikit-learn classifier or regressor
        Put all that learns from rows inside it, as a pipeline or a search: scaling, feature
        selection, tuning. It is not changed.
    X : array, sparse matrix, list or data frame of n_samples rows
        Whatever `estimator` takes. A precomputed kernel is square.
    y : array-like of shape (n_samples,)
    confidence : float, default=0.95
        The probability, over the sample, that the claim is true.
    method : {"holdout", "margin", "support"}, default="holdout"
        "margin" fits on all rows and takes the best of `margin_bounds`. Scaling and a kernel's
        width are learned on a pilot share, a fifth of the rows, which the bound does not count.
        "support" counts support vectors, for the hinge `SVC` and the insensitive `SVR` with a
        bounded kernel. It does not train on the pilot share, and lowers `tol` to 1e-9. Both pay
        for a search's grid, need no pilot if nothing is to be learned, and are usually far looser
        than a hold-out.
    tolerance : float, optional
        For regression: bound the share of new rows with |f(x) − y| > `tolerance`. "margin" needs
        it. For "support" it must exceed `epsilon`, and by default does so by the solver's error.
    miss_rate : float, optional
        For regression: find a tolerance that at most this share of new rows exceed. It is 0.1 if
        neither is given. For "holdout" only.
    X_unlabeled : rows like those of X, optional
        Fresh inputs from the same source, for a classifier and "holdout". The model is then fitted
        again on all of X, and the bound adds how often it disagrees with the hold-out's winner
        on these. It takes thousands of them to be tight.
    random_state : int, RandomState, Generator or None, default=0
        Draws the hold-outs or the pilot. Keeping the best of several seeds voids the claim.

    Returns
    -------
    CertifiedFit

    See Also
    --------
    certify : For a fitted model and fresh rows.
    softmargin.bounds.binomial_holdout : The formula and its source.
    """
    if method not in METHODS:
        raise ValueError(f"method must be one of {_listed(list(METHODS))}, not {method!r}.")
    regression = _is_regression(estimator)
    claim = checked_claim(regression, confidence, tolerance, miss_rate, N_HOLDOUTS)
    X, y = _checked_sample(X, y, regression)
    splits = _splits(len(y), random_state) if method == "holdout" else []
    if not regression:
        _require_classes(y)
    pairwise = get_tags(estimator).input_tags.pairwise
    if pairwise and np.shape(X) != (len(y), len(y)):
        raise ValueError(f"A precomputed kernel must be square, but X has shape {np.shape(X)}.")
    if X_unlabeled is not None:
        X_unlabeled = checked_unlabeled(X_unlabeled, X, method, regression)
    if method != "holdout":
        if miss_rate is not None:
            raise ValueError(f'miss_rate needs method="holdout". For "{method}", give a tolerance.')
        return fit_on_all_rows(
            estimator, X, y, method, claim.confidence, claim.tolerance, _generator(random_state)
        )

    best: _Candidate | None = None
    all_losses, failures = [], []
    for training, held_out in splits:
        model = unfitted_copy(estimator)
        try:
            candidate = _fit_and_test(model, claim, X, y, training, held_out, pairwise=pairwise)
        except ValueError as error:
            # A split may lack a class or a category. It forfeits its share of delta.
            failures.append(error)
            continue
        all_losses.append(candidate.losses)
        if best is None or claim.rank(candidate.losses) < claim.rank(best.losses):
            best = candidate
    if best is None:
        failures[0].add_note(
            f"All {N_HOLDOUTS} splits of fit_certified failed. A row number in this message "
            "counts within a shuffled split, not within X."
        )
        raise failures[0]
    best.probe.check(best.model.predict, best.predicted, regression=regression)

    notes = [] if regression or X_unlabeled is not None else _unknown_classes(best.model, y)
    if failures:
        notes.append(
            f"{len(failures)} of the {N_HOLDOUTS} splits failed, which leaves the bound valid but "
            f"may flatter the estimate: {str(failures[0]).strip().partition(chr(10))[0]}"
        )
        warnings.warn(notes[-1], FitFailedWarning, stacklevel=2)
    if X_unlabeled is not None:
        model = unfitted_copy(estimator).fit(_safe_indexing(X, np.arange(len(y))), y)
        transfer = Transfer.between(best.model, best.kernel_columns, model, X_unlabeled, claim)
        certificate = issue(
            claim,
            best.losses,
            all_losses,
            y,
            method="disagreement",
            predictor=f"{model_name(model)} fitted on all {len(y):,} rows",
            assumptions=(SAME_SOURCE, UNLABELED_SOURCE, FIXED_BEFOREHAND, NO_REFIT),
            notes=[transfer.describe(), *notes],
            bound=transfer.bound,
        )
        return CertifiedFit(model, certificate, _history=holdout_history(model))
    certificate = issue(
        claim,
        best.losses,
        all_losses,
        y,
        method=method,
        predictor=f"{model_name(best.model)} fitted on {len(splits[0][0]):,} of {len(y):,} rows",
        assumptions=(SAME_SOURCE, FIXED_BEFOREHAND, NO_REFIT),
        notes=notes,
    )
    return CertifiedFit(best.model, certificate, best.kernel_columns, holdout_history(best.model))


def certify(
    model: Any,
    X: Any,
    y: Any,
    *,
    confidence: float = 0.95,
    tolerance: float | None = None,
    miss_rate: float | None = None,
) -> Certificate:
    """Bound how often a fitted model is wrong, from rows that played no part in making it.

    Parameters
    ----------
    model : fitted scikit-learn classifier or regressor, or CertifiedFit
    X : array, sparse matrix, list or data frame of n_samples rows
        Fresh rows, as `model.predict` takes them. That they are fresh cannot be checked.
    y : array-like of shape (n_samples,)
    confidence : float, default=0.95
        The probability, over these rows, that the claim is true.
    tolerance, miss_rate : float, optional
        For regression, as in `fit_certified`. If neither is given, a `CertifiedFit` is tested at
        its own tolerance, and another model gets `miss_rate=0.1`.

    Returns
    -------
    Certificate
    """
    estimator = model
    if isinstance(model, CertifiedFit):
        estimator = model.model
        if tolerance is None and miss_rate is None and model.certificate.tolerance != np.inf:
            tolerance = model.certificate.tolerance
    regression = _is_regression(estimator)
    claim = checked_claim(regression, confidence, tolerance, miss_rate, n_candidates=1)
    X, y = _checked_sample(X, y, regression)
    notes = [] if regression else _unknown_classes(estimator, y)

    probe = RowwiseProbe(X, len(y))
    predicted = predictions(model.predict, X, len(y))
    probe.check(model.predict, predicted, regression=regression)
    losses = row_losses(claim, predicted, y)
    return issue(
        claim,
        losses,
        [losses],
        y,
        method="fresh",
        predictor=f"{model_name(estimator)} as it was given",
        assumptions=(SAME_SOURCE, _FRESH, NO_REFIT),
        notes=notes,
    )


def _is_regression(estimator: Any) -> bool:
    if isinstance(estimator, type):
        raise TypeError(f"Pass an estimator, {estimator.__name__}(), and not its class.")
    known = hasattr(estimator, "__sklearn_tags__") and hasattr(estimator, "predict")
    if not (known and (is_classifier(estimator) or is_regressor(estimator))):
        raise TypeError(
            "A certificate needs a scikit-learn classifier or regressor that can predict, and "
            f"{model_name(estimator)} is not one."
        )
    return bool(is_regressor(estimator))


def _checked_sample(X: Any, y: Any, regression: bool) -> tuple[Any, Any]:
    y = checked_target(y, regression=regression)
    if X is None or isinstance(X, str | dict):
        raise TypeError(f"X must be an array, a list or a data frame, not {type(X).__name__}.")
    X, y = indexable(X, y)
    if len(y) == 0:
        raise ValueError("X and y have no rows.")
    return X, y


def _require_classes(y: Any) -> None:
    check_classification_targets(y)
    if (y == y[0]).all():
        raise ValueError(
            f"y has only one class, {y[:1].tolist()[0]!r}; a classifier needs at least two."
        )


def _generator(random_state: Any) -> Any:
    is_generator = isinstance(random_state, np.random.Generator)
    return random_state if is_generator else check_random_state(random_state)


def _splits(n_samples: int, random_state: Any) -> list[tuple[Indices, Indices]]:
    """Training and held-out rows, drawn without a look at y: the bound does not cover strata."""
    size = 3 * n_samples // 10
    if size == 0:
        raise ValueError(f"The data is too small: 30% of {n_samples} rows leaves none to test on.")
    order = _generator(random_state).permutation(n_samples)
    parts = [slice(j * size, (j + 1) * size) for j in range(N_HOLDOUTS)]
    return [(np.delete(order, part), order[part]) for part in parts]


def _fit_and_test(
    model: Any,
    claim: Claim,
    X: Any,
    y: Any,
    training: Indices,
    held_out: Indices,
    *,
    pairwise: bool,
) -> _Candidate:
    columns = None
    if pairwise:
        columns = np.isin(np.arange(len(y)), training)
        X, training = kernel_against(X, columns), np.flatnonzero(columns)
    model.fit(_safe_indexing(X, training), y[training])
    X_test = _safe_indexing(X, held_out)
    probe = RowwiseProbe(X_test, len(held_out))
    predicted = predictions(model.predict, X_test, len(held_out))
    return _Candidate(model, columns, predicted, row_losses(claim, predicted, y[held_out]), probe)


def _unknown_classes(model: Any, y: Any) -> list[str]:
    """A note on labels that the model cannot answer; an error if that is all of them."""
    if not hasattr(model, "classes_"):
        return []
    if isinstance(model.classes_, list) and np.ndim(model.classes_[0]):
        raise ValueError("A certificate covers one target, but the model predicts several.")
    known, labels = np.asarray(model.classes_).tolist(), np.unique(y).tolist()
    unknown = sorted(set(labels) - set(known))
    if len(unknown) == len(labels):
        raise ValueError(
            f"No label in y ({_listed(labels)}) is one of the model's classes ({_listed(known)}). "
            "Check their spelling, and whether they are text or numbers."
        )
    if not unknown:
        return []
    return [f"The model was not trained on {_listed(unknown)}; such rows count as errors."]


def _listed(labels: list[Any]) -> str:
    more = f" and {len(labels) - 5:,} more" if len(labels) > 5 else ""
    return ", ".join(map(repr, labels[:5])) + more
