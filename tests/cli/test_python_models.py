"""The commands on models that were fitted and saved in Python."""

import io
import json

import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import softmargin as sm

FEATURES = ["rain", "sun", "soil", "age"]


def own_steps(machine):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(), [2]), (numbers, ["rain", "sun", "age"]))
    return make_pipeline(columns, machine)


@pytest.mark.parametrize("is_certified", [False, True])
@pytest.mark.parametrize(
    ("estimator", "labels"),
    [
        (sm.AutoSVC(), lambda kind: kind.str.to_titlecase()),
        (sm.AutoSVC("linear"), lambda kind: kind == "tall"),
        (own_steps(sm.SVC()), lambda kind: (kind == "tall").cast(float)),
    ],
)
def test_a_classifier_answers_as_in_python(run, garden, tmp_path, estimator, labels, is_certified):
    old, new = (rows.with_columns(labels(rows["kind"])) for rows in (garden(200), garden(400, 1)))
    X, y = old[FEATURES].to_pandas(), old["kind"].to_numpy()
    model = sm.fit_certified(estimator, X, y) if is_certified else estimator.fit(X, y)
    saved, fresh = tmp_path / "model", tmp_path / "fresh.csv"
    sm.save(model, saved)
    new["size", "soil", "kind", "age", "sun", "rain"].write_csv(fresh)

    wanted = model.predict(new[FEATURES].to_pandas())
    result = run("predict", saved, fresh)
    assert result.stdout.split()[1:] == wanted.astype(str).tolist()
    assert ("no certificate" in result.stderr) != is_certified
    for flags in [], ["--target", "Kind"]:
        found = json.loads(run("certify", saved, fresh, "--json", *flags).stdout)
        assert found["target"] == "kind"
        assert found["certificate"]["estimate"] == np.mean(wanted != new["kind"].to_numpy())
    if is_certified:
        old.write_csv(fresh)
        assert "fitted or chosen on" in run("certify", saved, fresh, status=2).stderr


def test_a_regressor_and_its_refusals(run, garden, tmp_path):
    old, new = garden(200), garden(300, 1)
    model = own_steps(sm.KernelRidge(fit_intercept=True)).fit(old[FEATURES], old["size"])
    saved, fresh = tmp_path / "model", tmp_path / "fresh.csv"
    sm.save(model, saved)
    new.write_csv(fresh)
    answers = pl.read_csv(io.StringIO(run("predict", saved, fresh).stdout))
    np.testing.assert_allclose(answers["prediction"], model.predict(new[FEATURES]), rtol=1e-12)
    found = json.loads(run("certify", saved, fresh, "--target=size", "--json").stdout)
    assert 25 < found["certificate"]["tolerance"] < 50  # the noise is 20

    assert "own columns" in run("certify", saved, fresh, "--target=sun", status=2).stderr
    new.with_columns(new["sun"].cast(str).scatter(4, "dim")).write_csv(fresh)
    assert "line 6, column 'sun'" in run("predict", saved, fresh, status=2).stderr
    new.drop("rain").write_csv(fresh)
    assert "lacks: 'rain'" in run("predict", saved, fresh, status=2).stderr
