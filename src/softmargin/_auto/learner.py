"""Encode, tune and fit, on rows in memory or on Dask, as one estimator."""

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import scipy.sparse as sp
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils import ClassifierTags, RegressorTags

from softmargin._auto.models import CLASSIFICATION, DEFAULT_MODELS, MODELS, Model, with_supported
from softmargin._auto.time_limit import fit_in_time
from softmargin._auto.tuning import Stage, tune
from softmargin._guarantees.holdout.training import Learner, balance
from softmargin._runtime.arrays import Indices, Rows
from softmargin._runtime.dask_input import Partitioned
from softmargin._runtime.deadline import Deadline
from softmargin._runtime.progress import progress_listener
from softmargin._tables.features.encoder import TableEncoder, UnreadCellWarning
from softmargin._tables.features.scaling import ScaledTarget, SparseScaler, center_and_scale

if TYPE_CHECKING:
    from softmargin._runtime.cluster.blocks import Part
    from softmargin._runtime.cluster.partitions import Partitions

# The one setting that is measured in the target's units.
_IN_TARGET_UNITS = "epsilon"
_TUNING_SHARE = 0.4  # of a time limit
_MOST_TUNING_CELLS = 50_000_000


class AutoEstimator(Learner):
    """Encodes the columns, tunes a model and fits it, all from the rows given to `fit`.

    A regressor is tuned and fitted on the standardized target. On Dask, the encoding and the
    tuning use a sample of the rows, and the fit uses all of them.

    Parameters
    ----------
    task : {"classification", "regression"}
    model : str or None
        A name in `MODELS`. None is the task's default.
    settings : dict or None
        Arguments of the model that are fixed, and so not tuned.
    categorical : tuple of str
        Columns whose numbers are codes of categories.
    class_weight : "balanced" or None
        Weighs the classes equally, in the fit and in the tuning.
    max_time : float or None
        Seconds for the whole fit, on rows in memory.
    random_state : int

    Attributes
    ----------
    pipeline_ : Pipeline
        The encoder and the fitted model.
    settings_ : dict
        The fixed and the tuned settings, in the user's units.
    stages_ : list of Stage
        The tuning's trials, in the user's units.
    tuning_cut_short_ : bool
    n_rows_, n_fitted_ : int
        How many rows were given, and how many of them `max_time` allowed.
    warnings_ : list of str
        What the final fit warned of.
    """

    accepts_dask = True

    def __init__(
        self,
        task: str = CLASSIFICATION,
        model: str | None = None,
        *,
        settings: dict[str, Any] | None = None,
        categorical: tuple[str, ...] = (),
        class_weight: str | None = None,
        max_time: float | None = None,
        random_state: int = 0,
    ) -> None:
        self.task = task
        self.model = model
        self.settings = settings
        self.categorical = categorical
        self.class_weight = class_weight
        self.max_time = max_time
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.task == CLASSIFICATION:
            return replace(tags, estimator_type="classifier", classifier_tags=ClassifierTags())
        return replace(tags, estimator_type="regressor", regressor_tags=RegressorTags())

    def fit(self, X: Any, y: Any = None, groups: Indices | None = None) -> Self:
        """`X` is a data frame, a sparse matrix, or `Partitions` of frames that hold `y` too."""
        deadline, report = Deadline(self.max_time), progress_listener()
        model = MODELS[self.model or DEFAULT_MODELS[self.task], self.task]
        report("encoding", 0.0)
        partitions: Any = X if isinstance(X, Partitioned) else None
        if partitions is not None:
            sample = partitions.sample(partitions.sample_size, self.random_state)
            X, y = sample.X, sample.y
        encoder = (
            SparseScaler().fit(X)
            if sp.issparse(X)
            else TableEncoder().fit(X, categorical=self.categorical)
        )
        scaling = None if self.task == CLASSIFICATION else center_and_scale(y)
        if partitions is not None:
            X, y = self._small_enough(partitions, X, y, encoder)
        rows = _transformed(encoder, X)

        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", ConvergenceWarning)
            estimator = self._tuned(model, rows, y, scaling, groups, deadline)
            report("fitting", _TUNING_SHARE)
            if partitions is None:
                fitted, self.n_fitted_ = fit_in_time(
                    *(estimator, rows, y, deadline, self.random_state),
                    power=model.time_power,
                    wrap=ScaledTarget if scaling else None,
                    balanced=self.class_weight is not None,
                    groups=groups,
                )
                self.n_rows_ = len(y)
            else:
                fitted = _fit_on_dask(estimator, partitions, encoder, scaling)
                self.n_rows_ = self.n_fitted_ = partitions.n_rows
        self.warnings_ = list(dict.fromkeys(str(warning.message) for warning in caught))
        self.pipeline_ = Pipeline([("encode", encoder), ("model", fitted)])
        report("testing", 1.0)
        return self

    def predict(self, X: Any) -> Any:
        return self.pipeline_.predict(X)

    @property
    def classes_(self) -> Any:
        return self.pipeline_.classes_

    def _small_enough(self, rows: "Partitions", X: Any, y: Any, encoder: Any) -> tuple[Any, Any]:
        """The sample `X, y`, or a smaller one if it would take too much memory once encoded."""
        width = _transformed(encoder, X[:1]).shape[1]
        if width * len(y) <= _MOST_TUNING_CELLS:
            return X, y
        sample = rows.sample(max(1000, _MOST_TUNING_CELLS // width), self.random_state)
        return sample.X, sample.y

    def _tuned(
        self,
        model: Model,
        rows: Rows,
        y: Any,
        scaling: tuple[float, float] | None,
        groups: Indices | None,
        deadline: Deadline,
    ) -> Any:
        """The unfitted estimator with all its settings, for the standardized target."""
        fixed, unit, report = self.settings or {}, scaling[1] if scaling else 1, progress_listener()
        estimator = with_supported(model.make(), random_state=self.random_state)
        estimator.set_params(**_rescaled(fixed, lambda value: value / unit))
        if self.class_weight is not None:
            balance(estimator)
        tuning_deadline = Deadline(_TUNING_SHARE * deadline.remaining)
        chosen, stages = tune(
            *(model, estimator, rows, _standardized(y, scaling)),
            fixed=fixed,
            seed=self.random_state,
            deadline=tuning_deadline,
            on_progress=lambda share: report("tuning", _TUNING_SHARE * share),
            balanced=self.class_weight is not None,
            groups=groups,
        )
        self.tuning_cut_short_ = bool(chosen) and tuning_deadline.passed
        self.settings_ = fixed | _rescaled(chosen, lambda value: value * unit)
        self.stages_ = [_in_target_units(stage, unit) for stage in stages]
        return estimator.set_params(**chosen)


def _rescaled(settings: dict[str, Any], convert: Any) -> dict[str, Any]:
    return {name: convert(v) if name == _IN_TARGET_UNITS else v for name, v in settings.items()}


def _in_target_units(stage: Stage, unit: float) -> Stage:
    settings = [_rescaled(each, lambda value: value * unit) for each in stage.settings]
    return replace(stage, settings=settings, losses=[loss * unit for loss in stage.losses])


def _standardized(y: Any, scaling: tuple[float, float] | None) -> Any:
    return y if scaling is None else (y - scaling[0]) / scaling[1]


def _transformed(encoder: Any, X: Any) -> Rows:
    with warnings.catch_warnings(action="ignore", category=UnreadCellWarning):
        return encoder.transform(X)


def _encoded_part(part: "Part", encoder: Any, scaling: tuple[float, float] | None) -> "Part":
    return replace(part, X=_transformed(encoder, part.X), y=_standardized(part.y, scaling))


def _fit_on_dask(
    estimator: Any, rows: "Partitions", encoder: Any, scaling: tuple[float, float] | None
) -> Any:
    fitted = clone(estimator).fit(rows.transformed(_encoded_part, encoder, scaling), None)
    if scaling is None:
        return fitted
    wrapper = ScaledTarget(estimator)
    wrapper.regressor_, (wrapper.center_, wrapper.scale_) = fitted, scaling
    return wrapper
