"""Imbalanced classes, replicates and reused rows, as a user of the command meets them."""

import io
import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import softmargin as sm
from softmargin._auto.learner import _Auto
from softmargin._auto.models import MODELS
from softmargin._guarantees.holdout.splitting import checked_groups, group_splits, row_splits
from softmargin._runtime.deadline import Deadline
from softmargin._workflow.choices import Options
from softmargin._workflow.data.dataset import read_training
from softmargin._workflow.fitting import fit_dataset

QUICK = "--set=C=1", "--set=gamma=0.1"


def clinic(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    ill = rng.random(n_rows) < 0.15
    X = (rng.normal(size=(n_rows, 4)) + 0.7 * ill[:, None]).round(3)
    return pl.DataFrame(X).with_columns(status=np.where(ill, "+1", "-1"))


def limit_exact_rows(monkeypatch, most):
    for key, model in MODELS.items():
        if model.most_exact_rows:
            monkeypatch.setitem(MODELS, key, replace(model, most_exact_rows=most))


def spectra(n_patients, seed=0, size=4):
    rng = np.random.default_rng(seed)
    y, groups = rng.integers(2, size=n_patients), np.repeat(np.arange(n_patients), size)
    X = (rng.normal(size=(n_patients, 8)) + 0.3 * y[:, None])[groups]
    X = (X + 0.05 * rng.normal(size=X.shape)).round(3)
    names = [f"P{seed}-{group}" for group in groups]
    return pl.DataFrame(X).with_columns(tube=pl.Series(names), kind=y[groups])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("claims")
    clinic(400).write_csv(folder / "clinic.csv")
    clinic(3000, seed=1).write_csv(folder / "clinic-new.csv")
    spectra(60).write_csv(folder / "spectra.csv")
    spectra(500, seed=1).write_csv(folder / "spectra-new.csv")
    return folder


def certificate(result):
    return json.loads(result.stdout)["certificate"]


def test_imbalance_is_noticed_and_can_be_mended(run, folder, tmp_path):
    plain = run("fit", folder / "clinic.csv", *QUICK, "--json")
    assert "misses most rows of '+1'" in plain.stderr
    assert "--balanced" in plain.stderr
    assert certificate(plain)["limits"]["recall"]["+1"]["estimate"] < 0.3

    model, new = tmp_path / "model", folder / "clinic-new.csv"
    balanced = run("fit", folder / "clinic.csv", "--balanced", "--positive", "1", "-o", model)
    assert "its sensitivity for '+1' is at least" in balanced.stdout
    assert "Warning" not in balanced.output
    claimed, found = sm.load(model).certificate, certificate(run("certify", model, new, "--json"))
    for name in "sensitivity", "specificity":
        assert 0.3 < claimed.limits[name]["lower_bound"] < found["limits"][name]["estimate"] > 0.6
    rows = pl.read_csv(new)
    assert sm.certify(sm.load(model), rows, rows["status"].cast(int)).limits["positive"] == 1

    table = pl.read_csv(io.StringIO(run("predict", model, new, "--proba").stdout))
    share = (rows["status"].cast(int) == 1).mean()
    assert abs(table["probability_+1"].mean() - share) < 0.03
    assert (table["prediction"].cast(int) == 1).mean() > 2 * share


def test_limits_are_only_paid_for_where_they_are_wanted(run, files, folder):
    for path, flags, n_claims in (
        (files / "kind-train.csv", [], 1),
        (files / "kind-train.csv", ["--per-class"], 3),
        (folder / "clinic.csv", ["--no-per-class"], 1),
    ):
        account = json.loads(run("fit", path, *QUICK, *flags, "--json").stdout)
        assert account["claims"] == n_claims
        assert bool(account["certificate"]["limits"]) == (n_claims > 1)


def test_replicates_are_grouped_with_or_without_the_flag(run, folder, tmp_path):
    flags = folder / "spectra.csv", "--set=C=100", "--set=gamma=0.1", "--json"
    found, named = (certificate(run("fit", *flags, *more)) for more in ([], ["--group=tube"]))
    assert found["grouped_by"] == ["tube"]
    assert found["upper_bound"] == named["upper_bound"] > 0.4
    by_row = certificate(run("fit", *flags, "--independent"))
    assert (by_row["unit"], by_row["estimate"] < 0.03) == ("row", True)
    assert any("independent" in each and "stated" in each for each in by_row["assumptions"])

    model = tmp_path / "model"
    result = run("fit", folder / "spectra.csv", "--group", "Tube", "-o", model, "--json")
    claimed, account = certificate(result), json.loads(result.stdout)
    assert (claimed["unit"], claimed["n_units"], account["groups"]) == ("group", 18, 60)
    assert account["columns"]["categories"] == []
    found = certificate(run("certify", model, folder / "spectra-new.csv", "--json"))
    assert (found["unit"], found["n_units"]) == ("group", 500)
    assert 0.3 < found["estimate"] < claimed["upper_bound"]


def test_tuning_by_group_is_not_fooled_and_the_record_is_true(folder):
    data = read_training(folder / "spectra.csv", None, group="tube")
    record = fit_dataset(data, Options(model="svc", group="tube"), Deadline())
    assert min(record.tuning[0].losses) > 0.2  # by row, it is 0
    groups = record.rows.groups
    assert not set(groups[record.training]) & set(groups[record.held_out])
    predicted = record.fit.predict(record.rows.X[record.held_out]).astype(str)
    np.testing.assert_array_equal(predicted, record.predicted)


@pytest.mark.parametrize("group", [None, "tube"])
@pytest.mark.usefixtures("fixed_splits")
def test_weights_and_folds_owe_nothing_to_held_out_rows(monkeypatch, tmp_path, group):
    original, models = _Auto.fit, []

    def recording(self, X, y, groups=None):
        sm.save(original(self, X, y, groups).pipeline_, tmp_path / "model")
        models.append((tmp_path / "model").read_bytes())
        return self

    monkeypatch.setattr(_Auto, "fit", recording)
    rows = spectra(30, size=3).drop([] if group else ["tube"])
    splits = group_splits(checked_groups(rows["tube"], 90), 0) if group else row_splits(90, 0)
    is_held_out = pl.Series(~np.isin(np.arange(90), splits[1][0]))
    changed = rows.with_columns(kind=pl.when(is_held_out).then(0).otherwise("kind"))
    for each in rows, changed:
        each.write_csv(tmp_path / "data")
        data = read_training(tmp_path / "data", None, group=group)
        options = Options(balanced=True, group=group, settings={"C": 1}, independent=True)
        fit_dataset(data, options, Deadline())
    assert [a == b for a, b in zip(models[:3], models[3:], strict=True)] == [False, True, False]


def test_the_training_rows_are_known_in_another_file(run, files, tmp_path):
    rows = pl.read_csv(files / "kind-train.csv").sample(fraction=0.8, shuffle=True, seed=0)
    rows = rows.select("kind", "age", "soil", "sun", RAIN="rain")
    rows.write_csv(tmp_path / "again.csv", separator=";", decimal_comma=True, float_precision=5)
    refusal = run("certify", files / "kind.model", tmp_path / "again.csv", status=2)
    assert "fitted or chosen on" in refusal.stderr
    with pytest.raises(ValueError, match="fitted or chosen on"):
        sm.certify(sm.load(files / "kind.model"), rows.to_pandas(), rows["kind"])


def test_a_row_without_a_readable_label_is_an_error_but_in_no_class(run, files, tmp_path):
    fresh, flags = files / "kind-fresh.csv", ("--per-class", "--json")
    (tmp_path / "ragged.csv").write_text(fresh.read_text() + "1000,5000,0,clay,3,4,5,tall\n")
    clean, ragged = (
        certificate(run("certify", files / "kind.model", path, *flags))
        for path in (fresh, tmp_path / "ragged.csv")
    )
    assert round(1001 * ragged["estimate"]) == round(1000 * clean["estimate"]) + 1
    assert ragged["limits"] == clean["limits"]


def test_coarse_columns_are_taken_neither_for_copies_nor_for_groups(run, tmp_path):
    rng = np.random.default_rng(0)
    deck, age = rng.integers(9, size=3000), rng.integers(80, size=3000)
    fare = 10 * deck + rng.integers(8, size=3000)
    rows = pl.DataFrame({"deck": [f"deck {k}" for k in deck], "age": age, "fare": fare})
    rows.with_columns(y=rng.random(3000) < 0.1 + deck / 10).write_csv(tmp_path / "data")
    assert 1 - rows.n_unique() / 3000 > 0.2
    assert "Warning" not in run("fit", tmp_path / "data", "--model=linear", "--set=C=1").output


def test_copies_are_noticed_despite_their_own_identifiers(run, garden, tmp_path):
    rows = pl.concat([garden(80)] * 2).with_columns(id=np.arange(160)).drop("size")
    rows.write_csv(tmp_path / "data")
    found = certificate(run("fit", tmp_path / "data", *QUICK, "--json"))
    assert (found["unit"], found["n_units"]) == ("distinct row", 24)
    assert "80 of the 160 rows are copies" in found["notes"][0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--positive sick", "'sick' is not one of the classes: '-1', '+1'"),
        ("--group column_0 --certificate margin", "takes no --group"),
        ("--balanced --certificate support", "--set class_weight=balanced"),
        ("--balanced --set class_weight=None", "leave out --set"),
        ("--balanced --no-per-class", "leave out --no-per-class"),
        ("--positive 1 --target column_0", "is for classes"),
        ("--exact --model nystrom", "declines"),
    ],
)
def test_refusals(run, folder, flags, message):
    assert message in run("fit", folder / "clinic.csv", *flags.split(), status=2).stderr


@pytest.mark.parametrize(
    ("target", "flags", "model", "note"),
    [
        ("kind", "", "nystrom", "changed from SVC to NystromSVC"),
        ("size", "--model ridge", "nystrom", "changed from KernelRidge to NystromRidge"),
        ("kind", "--exact --set C=1", "svc", ""),
        ("size", "--set epsilon=9 --set C=1", "svr", "--model nystrom is far faster"),
    ],
)
def test_many_rows_change_the_model(run, files, monkeypatch, target, flags, model, note):
    limit_exact_rows(monkeypatch, 299)
    path = files / f"{target}-train.csv"
    result = run("fit", path, *flags.split(), "--set=gamma=0.05", "--json")
    assert json.loads(result.stdout)["model"] == model
    assert note in result.stderr
    assert ("ystrom" in result.stderr) == bool(note)
    assert certificate(result)["estimate"] < 0.12


@pytest.mark.parametrize(("most", "model"), [(29, "nystrom"), (30, "svc")])
def test_the_sizes_of_groups_do_not_choose_the_model(run, tmp_path, monkeypatch, most, model):
    limit_exact_rows(monkeypatch, most)
    spectra(30).write_csv(tmp_path / "data")
    flags = "--target=kind", "--group=tube", "--set=C=1", "--set=gamma=0.05", "--json"
    result = run("fit", tmp_path / "data", *flags)
    account = json.loads(result.stdout)
    assert (account["rows"], account["groups"], account["model"]) == (120, 30, model)
    assert "ystrom" in result.stderr


def test_a_column_that_spans_the_groups_joins_them(run, tmp_path):
    rows = spectra(30).rename({"tube": "patient"}).with_columns(vial=np.arange(120) // 2)
    rows.write_csv(tmp_path / "data")
    flags = tmp_path / "data", "--target=kind", *QUICK
    for more, n_groups in (["--group=vial"], 30), (["--group=vial", "--independent"], 60):
        assert json.loads(run("fit", *flags, *more, "--json").stdout)["groups"] == n_groups


def test_certify_takes_groups_that_the_fit_did_not_have(run, folder, tmp_path):
    new, model = folder / "spectra-new.csv", tmp_path / "model"
    run("fit", folder / "spectra.csv", *QUICK, "--independent", "-o", model)
    assert certificate(run("certify", model, new, "--json"))["grouped_by"] == ["tube"]
    found = certificate(run("certify", model, new, "--group=Tube", "--json"))
    assert (found["unit"], found["n_units"]) == ("group", 500)
    assert "cannot tell whether they are new" in " ".join(found["notes"])

    again = pl.read_csv(folder / "spectra.csv").with_columns(column_0=pl.col("column_0") + 1)
    again.write_csv(tmp_path / "again")
    assert (
        "here again" in run("certify", model, tmp_path / "again", "--group=tube", status=2).stderr
    )


def test_group_names_of_another_column_are_not_compared(run, tmp_path):
    for seed in 0, 1:
        rows = spectra(20, seed).with_columns(tube=100 * seed + np.arange(80) // 4)
        rows = rows.with_columns(day=np.arange(80) // 8) if seed else rows
        rows.write_csv(tmp_path / str(seed))
    run("fit", tmp_path / "0", "--target=kind", "--group=tube", *QUICK, "-o", tmp_path / "model")
    result = run("certify", tmp_path / "model", tmp_path / "1", "--group=day")
    assert "cannot tell whether they are new" in result.stdout


def test_unreadable_labels_are_named_as_the_cause_and_counted_in_no_class(run, files, tmp_path):
    rows = pl.read_csv(files / "size-train.csv")
    size = rows["size"].cast(pl.String).scatter(np.arange(0, 300, 12), "<0.5")
    rows.with_columns(size=size).write_csv(tmp_path / "size")
    result = run("fit", tmp_path / "size", "--model=linear", "--set=C=1")
    assert "have a target that cannot be read" in result.stdout

    (tmp_path / "kind").write_text(
        (files / "kind-train.csv").read_text() + "1,5000,0,clay,3,4,5,tall\n"
    )
    account = json.loads(run("fit", tmp_path / "kind", *QUICK, "--json").stdout)
    assert (account["rows"], sum(account["class_counts"].values())) == (301, 300)
