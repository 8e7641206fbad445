"""Nothing in a certified model may depend on the rows that certify it."""

import numpy as np
import polars as pl
import pytest

import softmargin as sm
from softmargin._auto.learner import _Auto
from softmargin._guarantees.holdout.splitting import row_splits
from softmargin._runtime.deadline import Deadline
from softmargin._workflow.choices import Options
from softmargin._workflow.data.dataset import read_training
from softmargin._workflow.data.target import likely_task
from softmargin._workflow.fitting import fit_dataset

N_ROWS = 120


@pytest.fixture
def fitted_files(monkeypatch, tmp_path, fixed_splits):
    """Run the whole job on a file's lines, and return each split's model as a file's bytes."""
    original, models = _Auto.fit, []

    def recording(self, *rows):
        original(self, *rows)
        sm.save(self.pipeline_, tmp_path / "model")
        models.append((tmp_path / "model").read_bytes())
        return self

    def fit(lines, **options):
        models.clear()
        settled = Options(independent=True, **options)
        (tmp_path / "data").write_text("\n".join(lines))
        fit_dataset(read_training(tmp_path / "data", None), settled, Deadline())
        return list(models)

    monkeypatch.setattr(_Auto, "fit", recording)
    return fit


def unchanged(before, after):
    return [first == second for first, second in zip(before, after, strict=True)]


@pytest.mark.parametrize(("target", "split"), [("kind", 0), ("kind", 2), ("size", 1)])
def test_a_table_model_ignores_its_held_out_rows(fitted_files, garden, target, split):
    rows = garden(N_ROWS).with_columns(same=1, kind=(pl.col("kind") == "tall") * 8 + 2)
    rows = rows.select("id", "rain", "sun", "soil", "age", "same", target)
    header, *lines = rows.write_csv().splitlines()
    before = fitted_files([header, *lines], settings={"C": 1} if split else {})
    # Another scale, type, category, pattern of gaps and set of useful columns, and new labels.
    for row in row_splits(N_ROWS, 0)[split][1]:
        label = "other" if target == "kind" else -1e3 * row
        lines[row] = f"{row},{1e9 * row},word{row % 3},peat,,{row},{label}"
    after = fitted_files([header, *lines], settings={"C": 1} if split else {})
    assert unchanged(before, after) == [j == split for j in range(3)]


def test_a_sparse_model_ignores_its_held_out_rows(fitted_files):
    X = np.random.default_rng(0).normal(size=(N_ROWS, 2))
    lines = [f"{int(a > b)} 1:{a} 3:{b}" for a, b in X]
    before = fitted_files(lines)
    for row in row_splits(N_ROWS, 0)[1][1]:
        lines[row] = f"5 1:1e6 2:1 {1000 + row}:4"
    assert unchanged(before, fitted_files(lines)) == [False, True, False]


def test_no_model_owes_its_task_to_its_held_out_rows(fitted_files):
    lines = [f"{row * 37 % 101},{row % 3}" for row in range(N_ROWS)]
    lines[row_splits(N_ROWS, 0)[0][1][0]] = "0,0.5"  # the one sign of regression
    assert len(fitted_files(["x,y", *lines], model="linear", settings={"C": 1})) == 2
    assert len(fitted_files(["x,y", *lines], model="linear", settings={"C": 1}, miss_rate=0.2)) == 3


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["a", "b", "1"] * 9, "classification"),
        ([1, 2, 3, 4, 5, 6] * 9, "classification"),
        ([0.5, 1.5] * 9, "classification"),
        ([0.5, 1.5, 2] * 9, "regression"),
        ([*range(200)] * 9, "regression"),
        (range(12), "regression"),
    ],
)
def test_the_task_that_labels_suggest(labels, task):
    assert likely_task(pl.Series([str(label) for label in labels])) == task
