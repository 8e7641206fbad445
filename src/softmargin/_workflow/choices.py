"""What `softmargin fit` settles before any split: the task, the model and the claims."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from softmargin._guarantees.holdout.claims import Claim, checked_claim
from softmargin._guarantees.holdout.splitting import N_HOLDOUTS
from softmargin._guarantees.wording import Voice
from softmargin._tables.cells.labels import label_key
from softmargin._tables.cells.values import listed, shown
from softmargin._tables.features.marks import UNREADABLE
from softmargin._workflow.data.target import REGRESSION, Sample, could_be_either, likely_task
from softmargin._workflow.models import DEFAULT_MODELS, ESTIMATORS, make_estimator

# Above these numbers of rows an exact fit takes too long, or for ridge too much memory.
MOST_EXACT_ROWS = {"svc": 100_000, "svr": 100_000, "ridge": 30_000}
_CENTERS, _FEWER_CENTERS = 2000, 1000
_MANY_ROWS = 10_000_000
# The count covers misses beyond the tube, and the solver's error needs room.
_TUBE_SHARE = 0.95
# No class has this name, since in a file it means that the label is missing.
_NO_LABEL = "?"


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user fixed before any row was seen. `per_class` is None for "if imbalanced"."""

    model: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    exact: bool = False
    method: str = "holdout"
    confidence: float = 0.95
    tolerance: float | None = None
    miss_rate: float | None = None
    group: str | None = None
    positive: str | None = None
    per_class: bool | None = None
    balanced: bool = False
    seed: int = 0

    @property
    def class_flag(self) -> str | None:
        """One of the flags given that only a classifier can follow."""
        given = self.positive is not None, self.per_class, self.balanced
        flags = zip(("--positive", "--per-class", "--balanced"), given, strict=True)
        return next((flag for flag, is_given in flags if is_given), None)


def check_options(options: Options, has_unlabeled: bool) -> None:
    """Refuse flags that contradict each other, in their own words."""
    way = "--unlabeled" if options.method == "holdout" else f"--certificate {options.method}"
    if options.method != "holdout" or has_unlabeled:
        if options.group is not None:
            raise ValueError(
                f"{way} counts every row as an independent draw, so it takes no --group. Use the "
                "plain hold-out, or keep one row of each group."
            )
        if options.class_flag:
            raise ValueError(
                f"{way} bounds only the error rate; {options.class_flag} needs the plain hold-out."
                + " --set class_weight=balanced gives the weights alone." * options.balanced
            )
    if options.balanced and "class_weight" in options.settings:
        raise ValueError("--balanced sets the class weights, so leave out --set class_weight.")
    if options.balanced and options.per_class is False and options.positive is None:
        raise ValueError("--balanced picks its model by the limits, so leave out --no-per-class.")
    if options.exact and options.model == "nystrom":
        raise ValueError("--exact declines the Nystrom model that --model asks for.")


def chosen_task(labels: pl.Series, target: str, options: Options) -> tuple[str, bool]:
    """The task, and whether it had to be guessed from the labels."""
    task, guessed = _task(labels, target, options)
    if task == REGRESSION and options.class_flag:
        raise ValueError(
            f"{options.class_flag} is for classes, but the target, {shown(target)}, is taken as a "
            "quantity." + " --model svc takes it as classes." * guessed
        )
    return task, guessed


def _task(labels: pl.Series, target: str, options: Options) -> tuple[str, bool]:
    possible = list(ESTIMATORS[options.model]) if options.model else list(DEFAULT_MODELS)
    if options.tolerance is not None or options.miss_rate is not None:
        if REGRESSION not in possible:
            raise ValueError(
                f"--tolerance and --miss-rate are for regression, but --model {options.model} "
                "is a classifier."
            )
        return REGRESSION, False
    if len(possible) == 1:
        return possible[0], False
    if options.model is None and could_be_either(labels):
        raise ValueError(
            f"the target, {shown(target)}, holds {labels.n_unique()} different whole numbers. "
            "Pass --model svc if they are classes, or --model svr if they are quantities."
        )
    return likely_task(labels), True


def chosen_model(options: Options, task: str, n_rows: int, n_units: int) -> tuple[str, list[str]]:
    """The model's name, and a note where the number of rows has a bearing on it.

    Only the number of units, rows or groups, may change the model: the size of a held-out group
    is part of what is drawn.
    """
    model = options.model or DEFAULT_MODELS[task]
    if options.exact or n_rows <= MOST_EXACT_ROWS.get(model, n_rows):
        return model, []
    exact, low_rank = (ESTIMATORS[name][task].__name__ for name in (model, "nystrom"))
    if n_units <= MOST_EXACT_ROWS[model]:
        return model, [f"{exact} is slow on {n_rows:,} rows. --model nystrom is far faster."]
    if options.method == "support" or not _nystrom_takes(task, options.settings):
        flag = "--certificate support" if options.method == "support" else "--set"
        return model, [
            f"{exact} is slow on {n_rows:,} rows, but {flag} asks for what only it can do. "
            "--model nystrom is far faster."
        ]
    difference = {
        "svc": ", with the squared hinge loss and no probabilities",
        "svr": ", with the squared loss",
    }.get(model, "")
    return "nystrom", [
        f"With over {MOST_EXACT_ROWS[model]:,} rows, the model changed from {exact} to {low_rank}: "
        f"a low-rank kernel machine{difference}. --exact keeps {exact}."
    ]


def _nystrom_takes(task: str, settings: dict[str, Any]) -> bool:
    try:
        make_estimator("nystrom", task, _without_defaults(settings), seed=0)
    except ValueError:
        return False
    return True


def _without_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """Leave out what an exact machine was asked for and a Nystrom model does anyway."""
    implied = [("probability", False), ("loss", "squared_hinge")]
    return {name: value for name, value in settings.items() if (name, value) not in implied}


def chosen_settings(
    options: Options, model: str, task: str, has_unlabeled: bool, n_units: int
) -> dict[str, Any]:
    """The settings that are not tuned, or a refusal in the flags' own words."""
    flag = f"--certificate {options.method}"
    if has_unlabeled and (options.method != "holdout" or task == REGRESSION):
        raise ValueError("--unlabeled is for classification, with --certificate holdout.")
    if options.method != "holdout" and options.miss_rate is not None:
        raise ValueError(f"--miss-rate needs a hold-out. With {flag}, give --tolerance.")
    if options.method == "margin" and task == REGRESSION and not options.tolerance:
        raise ValueError(f"For regression, {flag} needs a --tolerance above 0.")
    if options.method == "support" and model not in ("svc", "svr"):
        raise ValueError(f"{flag} is for --model svc or svr, not {model}.")
    if options.method == "support" and options.tolerance:
        return {"epsilon": _TUBE_SHARE * options.tolerance} | options.settings
    if model == "nystrom":
        n_centers = _CENTERS if n_units < _MANY_ROWS else _FEWER_CENTERS
        return {"n_centers": n_centers} | _without_defaults(options.settings)
    return options.settings


def chosen_claim(
    options: Options, task: str, spellings: dict[str, str], n_candidates: int = N_HOLDOUTS
) -> Claim:
    """`spellings` has each class as the user wrote it."""
    claim = checked_claim(
        task == REGRESSION,
        *(options.confidence, options.tolerance, options.miss_rate, n_candidates),
        per_class=options.per_class,
        positive=None if options.positive is None else _class_named(options.positive, spellings),
        balanced=options.balanced,
    )
    return replace(claim, voice=Voice(spellings, uses_flags=True))


def scored_target(sample: Sample, claim: Claim) -> tuple[Any, Claim]:
    """The target, with the rows whose label cannot be read kept out of every class's count."""
    if claim.regression or UNREADABLE not in getattr(sample.X, "columns", ()):
        return sample.y, claim
    y = np.where(sample.X[UNREADABLE].to_numpy(), _NO_LABEL, sample.y)
    return y, replace(claim, no_label=_NO_LABEL)


def _class_named(text: str, spellings: dict[str, str]) -> str:
    for key, spelling in spellings.items():
        if label_key(text) in (label_key(key), label_key(spelling)):
            return key
    raise ValueError(
        f"--positive {shown(text)} is not one of the classes: {listed(spellings.values(), 40)}."
    )
