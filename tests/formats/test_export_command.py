"""`softmargin export`, against onnxruntime and LIBSVM's own programs."""

import io
import sys
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline

import softmargin as sm
from tests.formats.test_onnx import feeds, run
from tests.libsvm.programs import dump, needs_libsvm, ours, sample, theirs

FIXED = "--set C=3 --set gamma=0.2"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unscaled(task, n_rows, seed):
    """An empty column, a sparse one, and others of very different sizes."""
    X, y = sample(task, n_rows, seed)
    X = np.c_[np.zeros(n_rows), X * [1, 100, 0.01, 1, 1] + [0, 5000, 0, 0, 0], X[:, 0] > 1]
    return X, 1000 + 50 * y if task == "regression" else y


def predicted(model, data, *flags):
    return pl.read_csv(io.StringIO(ours(" ".join(["predict", model, data, *flags])).stdout))


def libsvms_answers(data):
    Path("scaled").write_text(theirs(f"svm-scale -r out.range {data}").stdout)
    theirs("svm-predict scaled out answers")
    return np.loadtxt("answers")


def test_onnx_answers_a_csv_as_predict_does():
    for name, n_rows in ("train", 120), ("test", 300):
        X, y = unscaled("multiclass", n_rows, seed=n_rows)
        soil = np.where(X[:, 1] > 0, " Clay", np.where(X[:, 1] < -1, "NA", "sand"))
        sun = pl.Series(X[:, 3]).scatter(range(0, n_rows, 9), None)
        table = {"rain (mm)": X[:, 2], "sun": sun, "soil": soil, "kind": [f"{k:+}" for k in y]}
        pl.DataFrame(table).write_csv(f"{name}.csv")
    ours(f"fit train.csv -o model {FIXED}")
    said = ours("export model --to onnx -o out").stderr
    assert "'rain (mm)' (float64), 'sun' (float64), 'soil' (text)" in said
    graph = onnx.load("out", format="protobuf")
    found = run(graph, feeds(graph, pl.read_csv("test.csv")))
    text = ours("predict model test.csv --proba").stdout
    wanted = pl.read_csv(io.StringIO(text), schema_overrides={"prediction": pl.String})
    assert found["prediction"].tolist() == wanted["prediction"].to_list()
    np.testing.assert_allclose(found["probabilities"], wanted.drop("prediction"), atol=1e-11)

    refusal = ours("export model --to libsvm -o out", status=2).stderr
    assert "'sun', 'soil'" in refusal
    assert "--to onnx" in refusal
    assert onnx.load("out", format="protobuf") == graph


@needs_libsvm
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_libsvms_programs_answer_the_users_file_as_predict_does(task):
    dump("train", *unscaled(task, 120, seed=0))
    X, y = unscaled(task, 300, seed=1)
    X[:, 0] = 9  # a feature that training never saw
    dump("test", np.c_[X, X[:, 1]], y)
    ours(f"fit train -o model {FIXED}" + " --set epsilon=5" * (task == "regression"))
    assert "svm-scale -r out.range" in ours("export model --to libsvm -o out").stderr
    wanted = predicted("model", "test")["prediction"].to_numpy()
    # svm-scale prints 6 digits, and the target's spread is about 40.
    np.testing.assert_allclose(libsvms_answers("test"), wanted, rtol=0, atol=1e-3)

    assert "Column 0 of X is the index 1" in ours("export model --to onnx -o out.onnx").stderr
    found = run(onnx.load("out.onnx"), {"X": X})["prediction"]
    np.testing.assert_allclose(found.astype(float), wanted, rtol=1e-11)


@needs_libsvm
def test_a_python_pipelines_scalers_and_selection_become_one_range_file():
    (X, y), (new, _) = unscaled("regression", 120, seed=0), unscaled("regression", 300, seed=1)
    steps = pre.MinMaxScaler(), SelectKBest(lambda X, y: X.std(axis=0), k=4), pre.RobustScaler()
    inner = TransformedTargetRegressor(sm.SVR(), transformer=pre.MinMaxScaler((-1, 2)))
    model = make_pipeline(*steps, inner).fit(X, y)
    model[1].set_params(score_func=SelectKBest().score_func)
    sm.save(model, "model")
    ours("export model --to libsvm -o out")
    dump("test", new, np.zeros(len(new)))
    np.testing.assert_allclose(libsvms_answers("test"), model.predict(new), rtol=0, atol=1e-3)


@needs_libsvm
def test_a_bare_model_needs_no_range_file_and_its_text_labels_are_numbered():
    X, y = sample("binary", 120)
    sm.save(model := sm.SVC().fit(X, np.where(y > 0, "yes", "no")), "model")
    assert "1='no', 2='yes'" in ours("export model --to libsvm -o out").stderr
    assert not Path("out.range").exists()
    Path("out.range").touch()
    assert "out.range is left from another" in ours("export model --to libsvm -o out").stderr
    dump("test", X, y)
    theirs("svm-predict test out answers")
    assert ((np.loadtxt("answers") == 2) == (model.predict(X) == "yes")).all()


@needs_libsvm
def test_libsvms_own_model_becomes_onnx_with_its_ties_and_probabilities():
    dump("train", *sample("multiclass", 60))
    new, y = sample("multiclass", 3000, seed=1)
    dump("test", new, y)
    theirs("svm-train -t 0 -b 1 train model")
    theirs("svm-predict test model answers")
    theirs("svm-predict -b 1 test model chances")
    assert "Column 0 of X is the index 1" in ours("export model --to onnx -o out.onnx").stderr
    found = run(onnx.load("out.onnx"), {"X": new})
    votes = np.sort(found["scores"].round(), axis=1)
    assert (votes[:, -1] == votes[:, -2]).sum() > 10
    assert found["prediction"].tolist() == np.loadtxt("answers").tolist()
    labels = np.array(Path("chances").read_text().split()[1:5], int)
    chances = np.loadtxt("chances", skiprows=1)[:, 1:]
    np.testing.assert_allclose(found["probabilities"], chances[:, labels.argsort()], atol=1e-6)


@pytest.mark.parametrize(
    ("model", "to", "message"),
    [
        (make_pipeline(PCA(2), sm.SVC()), "libsvm", "what PCA does"),
        (make_pipeline(pre.MinMaxScaler(clip=True), sm.SVC()), "libsvm", "clip=True"),
        (make_pipeline(pre.Normalizer(), sm.SVC()), "libsvm", "Normalizer"),
        (sm.SVC(kernel="laplacian"), "libsvm", "no kernel like Laplacian"),
        (sm.KernelRidge(), "libsvm", "not a KernelRidge"),
        (sm.KernelRidge(kernel="chi2"), "onnx", "chi2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_cause_and_writes_nothing(model, to, message):
    X, y = sample("binary", 40)
    sm.save(model.fit(abs(X), y), "model")
    Path("out").write_text("old")
    assert message in ours(f"export model --to {to} -o out", status=2).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["model", "out"]
    assert Path("out").read_text() == "old"


def test_other_refusals(monkeypatch):
    dump("train", *sample("binary", 60), zero_based=True)
    ours(f"fit train -o out.range {FIXED}")
    assert "index 0" in ours("export out.range --to libsvm -o other", status=2).stderr
    sm.save(make_pipeline(pre.StandardScaler(), sm.SVC()).fit(*sample("binary", 40)), "out.range")
    assert "replace the input" in ours("export out.range --to libsvm -o out", status=2).stderr
    assert "not a softmargin model" in ours("export train --to onnx -o out", status=2).stderr
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install onnx" in ours("export out.range --to onnx -o out", status=2).stderr
    assert not Path("out").exists()


@pytest.mark.parametrize("estimator", [sm.AutoSVC(), sm.AutoSVR()])
def test_libsvm_cannot_hold_the_default_model(estimator):
    X = np.random.default_rng(0).normal(size=(150, 2))
    sm.save(estimator.fit(X, 1.0 * (X[:, 0] * X[:, 1] > 0)), "model")
    assert "--model svc" in ours("export model --to libsvm -o out", status=2).stderr
