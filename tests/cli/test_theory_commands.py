"""`plan`, `margins`, and the certificates of `fit` that hold out no rows."""

import json

import pytest

FIXED = ("--set", "C=1", "--set", "gamma=0.2", "--set", "probability=false")


def as_json(run, *arguments):
    return json.loads(run(*arguments, "--json").stdout)


def test_plan(run):
    found = as_json(run, "plan", "--max-error", 0.05)
    assert (found["fresh_rows"], found["holdout_rows"], found["rows"]) == (59, 80, 267)
    assert 3 * found["rows"] // 10 == 80
    sizes = as_json(run, "plan", "--max-error", 0.5, "--margin", 0.3)["margin_rows"]
    assert (sizes["1.10"], sizes["V.2"]) == (298, 1_084_977)
    noisy = run("plan", "--max-error", 0.5, "--margin", 0.3, "--observed-error", 0.05).stdout
    assert "367 rows" in noisy
    assert "V.2         never" in noisy
    assert "No number" in run("plan", "--max-error", 0.05, "--observed-error", 0.1).stdout


@pytest.mark.parametrize("method", ["margin", "support"])
@pytest.mark.parametrize(
    ("target", "claim"), [("kind", ()), ("size", ("--tolerance", 150))], ids=["class", "quantity"]
)
def test_fit_then_margins_agree(run, files, tmp_path, method, target, claim):
    data, model = files / f"{target}-fresh.csv", tmp_path / "model"
    options = (*claim, *FIXED[: 4 if claim else 6], "--certificate", method, "-o", model)
    certificate = as_json(run, "fit", data, *options)["certificate"]
    assert (certificate["method"], certificate["n_units"]) == (method, 800)
    found = as_json(run, "margins", model, data, *claim)
    table = found["margin_bounds"]
    rows = {row["name"]: row for row in table["bounds"]}
    assert (found["margins"]["n_samples"], table["n_samples"]) == (1000, 800)
    assert {row["status"] for row in rows.values()} <= {"guarantee", "vacuous"}
    same = rows["support count"] if method == "support" else table["best"] or {"upper_bound": 1}
    assert certificate["upper_bound"] == pytest.approx(same["upper_bound"])
    fresh = as_json(run, "certify", model, files / f"{target}-train.csv")["certificate"]
    assert fresh["estimate"] < certificate["upper_bound"]
    assert method == "margin" or certificate["upper_bound"] < 0.5


def test_margins_of_a_holdout_model_are_diagnostics(run, files):
    shown = run("margins", files / "kind.model", files / "kind-train.csv").stdout
    assert "diagnostic" in shown
    assert "TableEncoder learned from these rows" in shown
    assert "guarantee" not in shown


def test_unlabeled_rows(run, files, garden, tmp_path):
    garden(2000, seed=2).drop("kind", "size").write_csv(tmp_path / "more.csv")
    found = as_json(
        run, "fit", files / "kind-train.csv", "--unlabeled", tmp_path / "more.csv", *FIXED
    )
    certificate = found["certificate"]
    assert certificate["method"] == "disagreement"
    assert "all 300 rows" in certificate["predictor"]
    assert "of 2,000 unlabeled rows" in certificate["notes"][-1]
    assert certificate["upper_bound"] < 0.25


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plan --max-error 5", "--max-error must"),
        ("plan --max-error nan", "--max-error must"),
        ("plan --max-error 0.1 --margin 0", "--margin is"),
        ("plan --max-error 0.1 --observed-error -1", "--observed-error must"),
        ("fit size-train.csv --certificate margin", "needs a --tolerance"),
        ("fit size-train.csv --certificate support --miss-rate 0.1", "--miss-rate needs"),
        ("fit size-train.csv --unlabeled size-fresh.csv", "is for classification"),
        ("fit kind-train.csv --certificate support --model linear", "svc or svr"),
        ("fit kind-train.csv --unlabeled kind-train.csv", "training rows themselves"),
        ("fit kind-train.csv --unlabeled absent.csv", "absent.csv"),
        ("fit kind-train.csv --unlabeled kind-fresh.csv -o kind-fresh.csv", "replace the input"),
        ("margins size.model size-train.csv", "needs a --tolerance"),
        ("margins kind.model kind-train.csv --tolerance 1", "is a classifier"),
        ("margins kind.model size-train.csv", "target column"),
    ],
)
def test_refusals(run, files, monkeypatch, arguments, message):
    monkeypatch.chdir(files)
    assert message in run(*arguments.split(), status=2).stderr
