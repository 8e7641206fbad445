"""svm-predict's work, and the lines in which LIBSVM gives a score."""

from dataclasses import dataclass, replace

import numpy as np

from softmargin._formats.libsvm.model import from_record
from softmargin._formats.libsvm.probabilities import normal_or_outlier
from softmargin._formats.libsvm.record import REGRESSORS, LibsvmModel
from softmargin._runtime.arrays import Floats, Rows


@dataclass(frozen=True)
class Answers:
    values: Floats
    probabilities: Floats | None = None
    heading: str = ""  # of the probabilities' columns

    def text(self) -> str:
        if self.probabilities is None:
            return "%.17g\n" * len(self.values) % tuple(self.values.tolist())
        line = "%.17g" + " %g" * self.probabilities.shape[1] + "\n"
        table = np.column_stack((self.values, self.probabilities))
        return f"{self.heading}\n" + line * len(table) % tuple(table.ravel().tolist())


def predict(model: LibsvmModel, rows: Rows, *, with_probabilities: bool) -> Answers:
    if model.labels is None:
        scores = scores_of(model, rows)
        if model.svm_type in REGRESSORS:
            return Answers(scores)
        answers = Answers(np.where(scores > 0, 1.0, -1.0))
        if with_probabilities and model.density_marks is not None:
            shares = normal_or_outlier(scores, model.density_marks)
            return Answers(answers.values, shares, "label normal outlier")
        return answers

    places, shares = np.zeros(rows.shape[0], np.intp), np.ones((rows.shape[0], 1))
    if len(model.labels) > 1:
        numbered = replace(model, labels=np.arange(len(model.labels)))  # an estimator sorts them
        predictor, X = from_record(numbered, first_index=0).to_predictor(), _as_input(model, rows)
        if with_probabilities:
            places = (shares := predictor.predict_proba(X)).argmax(axis=1)
        else:
            places = predictor.predict(X)
    winners = model.labels[places].astype(np.float64)
    if not with_probabilities:
        return Answers(winners)
    return Answers(winners, shares, " ".join(["labels", *map(str, model.labels.tolist())]))


def scores_of(model: LibsvmModel, rows: Rows) -> Floats:
    """Of a model without classes."""
    return from_record(model, first_index=0).to_predictor().scores(_as_input(model, rows))[:, 0]


def _as_input(model: LibsvmModel, rows: Rows) -> Rows:
    if model.kernel_type != "precomputed":
        return rows
    n_used = int(model.vectors.data.max(initial=1))
    if rows.shape[1] <= n_used:
        raise ValueError(
            f"the model needs the kernel's values up to index {n_used:,}, but the rows stop at "
            f"{rows.shape[1] - 1:,}."
        )
    return rows[:, 1 : n_used + 1].toarray()


def result_lines(model: LibsvmModel, answers: Answers, targets: Floats) -> list[str]:
    if model.svm_type in REGRESSORS:
        return [f"{line} (regression)" for line in _regression_lines(answers.values, targets)]
    n_right, n_rows = int((answers.values == targets).sum()), len(targets)
    return [f"Accuracy = {n_right / n_rows * 100:g}% ({n_right}/{n_rows}) (classification)"]


def validation_lines(svm_type: str, values: Floats, targets: Floats) -> list[str]:
    lines = [f"Accuracy = {100 * int((values == targets).sum()) / len(targets):g}%"]
    if svm_type in REGRESSORS:
        lines = _regression_lines(values, targets)
    return [f"Cross Validation {line}" for line in lines]


def noise_lines(model: LibsvmModel) -> list[str]:
    if model.svm_type not in REGRESSORS or model.prob_a is None:
        return []
    return [
        "Prob. model for test data: target value = predicted value + z,",
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={model.prob_a[0]:g}",
    ]


def _regression_lines(values: Floats, targets: Floats) -> list[str]:
    with np.errstate(all="ignore"):
        error = np.mean((values - targets) ** 2)
        varies = np.ptp(values) > 0 and np.ptp(targets) > 0
        correlation = np.corrcoef(values, targets)[0, 1] if varies else np.nan
    return [
        f"Mean squared error = {error:g}",
        f"Squared correlation coefficient = {correlation**2:g}",
    ]
