"""Opening pipelines and searches, down to the estimator that predicts."""

from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from softmargin._guarantees.holdout.training import Learner
from softmargin._guarantees.margins.evidence.readers import kernel_is_learned
from softmargin._guarantees.margins.evidence.record import Choices
from softmargin._predictors.adapters import library_of
from softmargin._predictors.fitted import FittedSearch
from softmargin._tables.features.scaling import ScaledTarget

# Their candidates are listed before any row is seen, which is not so for an adaptive search.
_LISTING_SEARCHES = {
    "GridSearchCV",
    "RandomizedSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
}
_GAMMAS_FROM_ROWS = "The default gammas took the kernel's width from these rows. Give gammas."
_COSTS_FROM_ROWS = "The default Cs and epsilons took their scale from these rows. Give both."
# These only steer training within one function class, for all of which the theorems hold at once.
_STEERING = {
    *("C", "nu", "epsilon", "alpha", "loss", "margin", "class_weight", "intercept_scaling"),
    *("n_estimators", "learning_rate", "learning_rate_init", "tol", "max_iter", "random_state"),
}


@dataclass(frozen=True)
class Parts:
    """A model that predicts `target.center_ + target.scale_ * final(steps(X))`."""

    final: Any
    name: str = "model"
    steps: tuple[tuple[str, Any], ...] = ()
    target: ScaledTarget | None = None
    choices: Choices = field(default_factory=Choices)
    searched: bool = False


def opened(model: Any) -> Parts:
    """A search that is not fitted yet opens to its first `estimator`."""
    if isinstance(model, FrozenEstimator):
        return opened(model.estimator)
    if isinstance(model, Learner) and "pipeline_" in vars(model):
        return opened(model.pipeline_)
    if type(model) is Pipeline:
        name, last = model.steps[-1]
        inner = opened(last)
        steps = [step for named in model.steps[:-1] for step in _flattened(*named)]
        steps += [(f"{name}-{part}", step) for part, step in inner.steps]
        return replace(inner, name=name, steps=tuple(steps))
    if type(model) is ScaledTarget:
        return replace(opened(model.regressor_), target=model)
    kind = type(model)
    is_listing = kind.__name__ in _LISTING_SEARCHES and library_of(kind) == "sklearn"
    if hasattr(model, "best_estimator_"):
        inner = opened(model.best_estimator_)
        unlisted = f"{kind.__name__} may have tried settings that were not listed beforehand."
        tried = _tried(model, inner.final) if is_listing else Choices(voids=(unlisted,))
        if isinstance(model, FittedSearch) and library_of(kind) == "softmargin":
            tried = _tried_by_own(model)
        return replace(inner, choices=inner.choices & tried, searched=True)
    if is_listing and (hasattr(model, "cv_results_") or not model.refit):
        raise ValueError("The search has no best_estimator_: it needs refit=True.")
    return replace(opened(model.estimator), searched=True) if is_listing else Parts(model)


def _flattened(name: str, step: Any) -> list[tuple[str, Any]]:
    if step is None or isinstance(step, str):
        return []
    if type(step) is not Pipeline:
        return [(name, step)]
    return [each for part, inner in step.steps for each in _flattened(f"{name}-{part}", inner)]


def all_results(search: Any) -> dict[str, Any]:
    """From scikit-learn 1.10, a halving search's `cv_results_` has only its last round."""
    return dict(getattr(search, "all_cv_results_", search.cv_results_))


def _tried(search: Any, final: Any) -> Choices:
    winner, candidates = search.best_estimator_, all_results(search)["params"]
    owners = winner.get_params() | {"": winner}

    def only_steers(key: str) -> bool:
        owner, _, name = key.rpartition("__")
        return name in _STEERING and owners.get(owner) is final and not kernel_is_learned(final)

    classes = {
        frozenset((key, _identity(value)) for key, value in tried.items() if not only_steers(key))
        for tried in candidates
    }
    return Choices(n_classes=len(classes), n_settings=len(candidates))


def _tried_by_own(search: Any) -> Choices:
    """A default grid is scaled by the spread of the rows, so it was not fixed in advance."""
    candidates = search.cv_results_["params"]
    has_own_gammas = "gamma" in candidates[0] and search.gammas is None
    has_own_costs = "epsilon" in candidates[0] and (search.Cs is None or search.epsilons is None)
    return Choices(
        n_classes=len({tried.get("gamma") for tried in candidates}),
        n_settings=len(candidates),
        voids=(_GAMMAS_FROM_ROWS,) * has_own_gammas,
        voids_count=(_COSTS_FROM_ROWS,) * has_own_costs,
    )


def _identity(value: Any) -> Any:
    """Equal only where two values surely are. Counting one setting twice is safe."""
    return repr(value) if value is None or isinstance(value, str | Number) else id(value)
