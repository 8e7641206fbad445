"""What the labels are: classes or quantities, and which rows have one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from softmargin._guarantees.certificate import Certificate
from softmargin._tables.cells import class_keys, counted, listed, numbers, shown, spelled_alike
from softmargin._workflow.dataset import Dataset, column_position

CLASSIFICATION, REGRESSION = "classification", "regression"
MAX_CLASSES = 1000
_SURELY_CLASSES, _LIKELY_CLASSES, _POSSIBLY_CLASSES = 20, 50, 100
_RARE = 5
_ONLY_LABELED = "Rows without a label were left out, so the claim is about rows that have one."


@dataclass(frozen=True)
class Sample:
    """The rows that have a label. `y` is float64, or text with one spelling a class.

    `spellings` gives each class as the user first wrote it.
    """

    X: Any
    y: Any
    n_unlabeled: int
    spellings: dict[str, str]
    notes: list[str]

    def qualified(self, certificate: Certificate) -> Certificate:
        """The certificate, saying so if it does not speak for all the file's rows."""
        if not self.n_unlabeled:
            return certificate
        return replace(certificate, notes=(*certificate.notes, _ONLY_LABELED))


def likely_task(labels: pl.Series) -> str:
    """Regression for fractions, or for whole numbers of many or of mostly distinct values."""
    values = numbers(labels).drop_nulls()
    n_distinct = values.n_unique()
    if 2 * len(values) <= len(labels) or n_distinct <= 2:
        return CLASSIFICATION
    many = n_distinct > _LIKELY_CLASSES or n_distinct > max(5, len(values) / 2)
    return REGRESSION if many or (values != values.floor()).any() else CLASSIFICATION


def could_be_either(labels: pl.Series) -> bool:
    """Whole numbers with as many values as the alphabet or as people's ages."""
    values = numbers(labels)
    n_distinct = values.n_unique()
    whole = not values.has_nulls() and (values == values.floor()).all()
    return whole and _SURELY_CLASSES < n_distinct <= min(_POSSIBLY_CLASSES, len(values) / 2)


def given_labels(data: Dataset) -> pl.Series:
    """The labels, null where a row has none; an error if no row has one."""
    if data.labels is None:
        raise ValueError(
            f"the model's target column, {shown(data.layout.target)}, is not among the columns: "
            f"{listed(data.written.columns, 40)}."
        )
    if not data.labels.count():
        raise ValueError(f"no row has a value for the target, {shown(data.layout.target)}.")
    return data.labels


def labeled_sample(data: Dataset, task: str) -> Sample:
    labels = given_labels(data)
    rows = labels.is_not_null().arg_true().to_numpy()
    written = data.written.to_series(column_position(data.layout.target, data.written.columns))
    notes = []
    if labels.has_nulls():
        first = labels.is_null().arg_true()[0]
        notes.append(
            f"Left out {counted(labels.null_count(), 'row')} with no label "
            f"(first {shown(written[first] or '')}, on line {data.lines[first]})."
        )
    X = data.X[rows] if labels.has_nulls() else data.X
    labels, written = labels[rows], written.alias("")[rows]
    if task == REGRESSION:
        values = numbers(labels)
        if values.has_nulls():
            first = values.is_null().arg_true()[0]
            raise ValueError(
                f"line {data.lines[rows[first]]}, column {shown(data.layout.target)}: regression "
                f"needs a number as the target, not {shown(written[first])}."
            )
        return Sample(X, values.to_numpy(), len(data.lines) - len(rows), {}, notes)
    keys = class_keys(labels)
    pairs = pl.DataFrame({"key": keys, "written": written}).unique(maintain_order=True)
    spellings: dict[str, str] = {}
    for key, spelling in pairs.iter_rows():
        if spellings.setdefault(key, spelling) != spelling:
            notes.append(f"The labels {listed([spellings[key], spelling])} are one class.")
    return Sample(X, keys.to_numpy(), len(data.lines) - len(rows), spellings, notes)


def check_learnable(sample: Sample, task: str, target: str) -> list[str]:
    """Refuse a target that cannot be learnt, and return doubts about one that can."""
    counts = pl.Series("label", sample.y).value_counts(name="n").sort("label")
    if len(counts) < 2:
        noun = "value" if task == REGRESSION else "class"
        only = sample.spellings.get(sample.y[0], sample.y[0])
        raise ValueError(
            f"the target, {shown(target)}, has only one {noun}, {shown(only)}; learning needs two."
        )
    if task == REGRESSION:
        return []
    if len(counts) > min(MAX_CLASSES, max(_SURELY_CLASSES, len(sample.y) / 2)):
        raise ValueError(
            f"the target, {shown(target)}, has {len(counts):,} different labels in "
            f"{len(sample.y):,} rows, too many to be classes. Check --target, or choose a "
            "regression model such as --model svr."
        )
    notes = []
    if rare := counts.filter(pl.col("n") < _RARE)["label"].to_list():
        notes.append(f"Check these labels, which have under {_RARE} rows each: {listed(rare)}.")
    if alike := spelled_alike(counts["label"]):
        notes.append(f"These labels look alike, but count as different classes: {listed(alike)}.")
    return notes


def typed_labels(y: Any) -> Any:
    """Integers if every label is one, as pandas and Polars read them; otherwise text."""
    text = pl.Series(y, dtype=pl.String)
    whole = text.cast(pl.Int64, strict=False)
    return np.asarray(y, dtype=str) if whole.has_nulls() else whole.to_numpy()
