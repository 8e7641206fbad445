"""Each side reads the other's files, and both give the same answers."""

import re
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_svmlight_file

import softmargin as sm
from tests.libsvm.programs import dump, needs_libsvm, ours, sample, theirs

pytestmark = needs_libsvm

TYPES = [
    ("binary", "-s 0 -c 2"),
    ("multiclass", "-s 0 -w7 3 -w-2 0.5"),
    ("binary", "-s 1 -n 0.7"),
    ("multiclass", "-s 1 -n 0.7"),
    ("binary", "-s 2 -n 0.3"),
    ("regression", "-s 3 -p 0.2"),
    ("regression", "-s 4 -n 0.4 -c 3"),
]
KERNELS = ["-t 0", "-t 1 -d 2 -r 1", "-t 2", "-t 3 -g 0.03 -r -0.2", "-t 4"]
# A linear boundary has no ν-margin here, nor a region away from the origin.
CASES = [
    (task, f"{flags} {kernel}")
    for task, flags in TYPES
    for kernel in KERNELS
    if not (flags[3] in "12" and kernel[3] in "03")
]
NUMBER = r"(?<![\w.])-?\d+\.?\d*(?:e[-+]\d+)?"


def same_words_and_numbers(found, wanted, **tolerances):
    assert re.sub(NUMBER, "#", found).split() == re.sub(NUMBER, "#", wanted).split()
    found, wanted = (np.array(re.findall(NUMBER, text), float) for text in (found, wanted))
    assert_allclose(found, wanted, **tolerances)


def both_predict(flags, model):
    printed = ours(f"svm-predict {flags} test {model} found").stdout
    expected = theirs(f"svm-predict {flags} test {model} wanted").stdout
    # A constant has no correlation, where LIBSVM prints its rounding error.
    assert expected.startswith(printed.removesuffix("nan (regression)\n"))
    assert len(printed.split()) == len(expected.split())
    found, wanted = Path("found").read_text(), Path("wanted").read_text()
    if "regression" in printed:
        assert_allclose(np.loadtxt("found"), np.loadtxt("wanted"), rtol=0, atol=1e-10)
    else:
        assert found == wanted
    return np.loadtxt("wanted", skiprows=int(wanted.startswith("label")))


@pytest.mark.parametrize(("task", "flags"), CASES)
def test_models_cross_over_and_agree(write_task, task, flags):
    X = write_task(task, precomputed="-t 4" in flags)
    account = theirs(f"svm-train -e 1e-7 {flags} train theirs").stdout
    our_account = ours(f"svm-train -e 1e-7 {flags} train ours").stdout
    wanted, found = both_predict("", "theirs"), both_predict("", "ours")
    assert_allclose(found, wanted, atol=1e-3)

    account, our_account = (
        re.sub(r"(?m)^[.*]+$|^WARNING.*|(?<=#iter =) \d+", "", text)
        for text in (account, our_account)
    )
    same_words_and_numbers(our_account, account, rtol=1e-3, atol=1e-3)
    headers = [Path(name).read_text().partition("SV\n")[0] for name in ("ours", "theirs")]
    same_words_and_numbers(*headers, rtol=1e-3, atol=1e-3)

    loaded = sm.load_libsvm("theirs")
    assert_allclose(loaded.predict(X), wanted, rtol=0, atol=1e-10)
    sm.save_libsvm(loaded, "again")
    assert_allclose(both_predict("", "again"), wanted, rtol=0, atol=1e-10)


@pytest.mark.parametrize("kernel", ["-t 0", "-t 3 -g 0.01 -r -0.2"])
@pytest.mark.parametrize("flags", ["-s 1 -n 0.5", "-s 2 -n 0.3"])
def test_nu_machines_on_linear_and_sigmoid_kernels(flags, kernel):
    """Classes far enough apart to have a ν-margin, and all away from the origin."""
    for name, seed in ("train", 0), ("test", 1):
        X, y = sample("multiclass", 150, seed)
        dump(name, X + 2 + 2 * (y[:, None] == [7, -2, 30, 0, 99]), y)
    accounts = [
        run(f"svm-train -e 1e-7 {flags} {kernel} train {name}").stdout
        for run, name in ((ours, "ours"), (theirs, "theirs"))
    ]
    found, wanted = (np.array(re.findall("obj = (.*), rho = (.*)", a), float) for a in accounts)
    assert_allclose(found, wanted, rtol=1e-4, atol=1e-4)
    labels = both_predict("", "theirs")
    assert len(np.unique(labels)) > 1
    assert_array_equal(both_predict("", "ours"), labels)


@pytest.mark.parametrize(("task", "flags"), TYPES[:4])
def test_class_probabilities(write_task, task, flags):
    X = write_task(task)
    theirs(f"svm-train -b 1 {flags} train theirs")
    ours(f"svm-train -b 1 {flags} train ours")
    wanted, found = both_predict("-b 1", "theirs"), both_predict("-b 1", "ours")
    labels = np.array(Path("wanted").read_text().partition("\n")[0].split()[1:], int)
    # The sigmoids come from other folds, so ours need only be as good.
    is_true = load_svmlight_file("test")[1][:, None] == labels
    our_loss, their_loss = (-np.log(table[:, 1:][is_true]).mean() for table in (found, wanted))
    assert our_loss < 1.03 * their_loss
    shares = sm.load_libsvm("theirs").predict_proba(X)
    assert_allclose(shares, wanted[:, 1:][:, labels.argsort()], rtol=1e-5)


@pytest.mark.parametrize("flags", ["-s 3", "-s 4"])
def test_a_regressors_noise(write_task, flags):
    write_task("regression")
    scales = []
    for run, name in (theirs, "theirs"), (ours, "ours"):
        run(f"svm-train -b 1 -e 1e-7 {flags} train {name}")
        both_predict("-b 1", name)
        sm.save_libsvm(sm.load_libsvm(name), "again")
        scales.append(float(re.search("probA (.*)", Path("again").read_text())[1]))
    assert scales[1] == pytest.approx(scales[0], rel=1e-4)


@pytest.mark.parametrize(
    ("task", "flags"),
    [*((task, f"{flags} -v 5") for task, flags in TYPES), ("multiclass", "-t 4 -v 3")],
)
def test_cross_validation_prints_the_same_score(write_task, task, flags):
    write_task(task, precomputed="-t 4" in flags)
    command = f"svm-train -q -e 1e-7 {flags} train"
    same_words_and_numbers(ours(command).stdout, theirs(command).stdout, rtol=1e-4)
    assert not Path("train.model").exists()


def test_more_folds_than_rows_leave_one_out():
    dump("train", *sample("multiclass", 14))
    command = "svm-train -q -e 1e-7 -c 10 -v 50 train"
    assert ours(command).stdout == theirs(command).stdout


def test_tied_votes_go_to_the_files_first_label():
    rng = np.random.default_rng(0)
    y = rng.choice([5, 1, 9, 3, 4], 100)
    y[:5] = [5, 1, 9, 3, 4]
    dump("train", rng.normal(size=(100, 3)).round(3), y)
    dump("test", X := rng.normal(size=(400, 3)).round(3), np.zeros(400))
    theirs("svm-train -c 30 train model")
    wanted, loaded = both_predict("", "model"), sm.load_libsvm("model")
    votes = np.sort(loaded.decision_function(X).round(), axis=1)
    assert (votes[:, -1] == votes[:, -2]).sum() > 10
    assert_array_equal(loaded.classes_, [1, 3, 4, 5, 9])
    assert_array_equal(loaded.predict(X), wanted)
    sm.save(loaded, "kept")
    assert_array_equal(sm.load("kept").predict(X), wanted)


@pytest.mark.parametrize("kernel", KERNELS[:4])
@pytest.mark.parametrize("width", [3, 8])
def test_rows_with_fewer_or_more_features(write_task, kernel, width):
    write_task("regression")
    X = np.random.default_rng(0).normal(size=(30, width)).round(3)
    dump("test", X, X[:, 0])
    theirs(f"svm-train -s 3 {kernel} train model")
    wanted = both_predict("", "model")
    assert_allclose(sm.load_libsvm("model").predict(sp.csr_array(X)), wanted, atol=1e-12)
    if width > 5:
        for n_features in None, width:
            loaded = sm.load_libsvm("model", n_features=n_features)
            assert_allclose(loaded.predict(X), wanted, atol=1e-12)


def test_indices_from_zero():
    X, y = sample("regression", 80)
    dump("test", X, y, zero_based=True)
    theirs("svm-train -s 3 -e 1e-7 test theirs")
    ours("svm-train -s 3 -e 1e-7 test ours")
    wanted = both_predict("", "theirs")
    assert_allclose(both_predict("", "ours"), wanted, atol=1e-4)
    assert_allclose(sm.load_libsvm("theirs").predict(X), wanted, atol=1e-12)
    sm.save_libsvm(sm.load_libsvm("theirs"), "again")
    assert_allclose(both_predict("", "again"), wanted, atol=1e-12)


@pytest.mark.parametrize("flags", ["-b 0", "-b 1"])
def test_one_label_only(flags):
    dump("test", sample("binary", 9)[0], np.full(9, 4))
    theirs(f"svm-train {flags} test theirs")
    assert "always gives it" in ours(f"svm-train {flags} test ours").stderr
    assert_array_equal(both_predict(flags, "ours"), both_predict(flags, "theirs"))


ESTIMATORS = {
    "svc": ("multiclass", 0, lambda: sm.SVC(C=30, gamma=2)),
    "kernel object": ("binary", 0, lambda: sm.NuSVC(kernel=sm.kernels.Polynomial(2, 0.5, 1))),
    "far from the origin": ("multiclass", 1e7, lambda: sm.SVC(kernel="linear")),
    "squared loss": ("regression", 0, lambda: sm.SVR(loss="squared_epsilon_insensitive")),
    "no vectors": ("regression", 0, lambda: sm.SVR(epsilon=100)),
    "one class": ("binary", 0, sm.OneClassSVM),
    "linear svc": ("binary", 0, sm.LinearSVC),
    "linear svr": ("regression", 0, sm.LinearSVR),
    "search": ("binary", 0, lambda: sm.SVCCV(Cs=[1, 4], gammas=[0.2], cv=2)),
    "sklearn svc": ("multiclass", 0, lambda: sklearn.svm.SVC(kernel="linear")),
    "sklearn nu-svr": ("regression", 0, sklearn.svm.NuSVR),
    "sklearn one class": ("binary", 0, sklearn.svm.OneClassSVM),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_libsvm_predicts_as_the_saved_estimator(name):
    task, offset, make = ESTIMATORS[name]
    (X, y), (X_test, y_test) = sample(task, 100), sample(task, 200, seed=1)
    model = make().fit(X + offset, y)
    dump("test", X_test + offset, y_test)
    sm.save_libsvm(model, "model")
    assert_allclose(both_predict("", "model"), model.predict(X_test + offset), atol=1e-10)


@pytest.mark.parametrize("flags", ["", "-l 0", "-l -3 -u 0.5 -y -1 2"])
def test_scaling_prints_the_same_bytes(flags):
    (X, y), (X_test, y_test) = sample("regression", 60), sample("regression", 60, seed=1)
    X[:, 0], X[:, 1], X[:, 2] = abs(X[:, 0]), X[:, 1] + 1000, 7
    X_test[:, 2], X_test[:, 4] = 7, 0
    dump("train", X, y)
    dump("test", 3 * X_test, y_test)
    scaled = theirs(f"svm-scale {flags} -s theirs train").stdout
    assert ours(f"svm-scale {flags} -s ours train").stdout == scaled
    assert Path("ours").read_text() == Path("theirs").read_text()
    assert ours("svm-scale -r theirs test").stdout == theirs("svm-scale -r ours test").stdout


@pytest.mark.parametrize("kernel", ["-t 0", "-t 2 -g 0.2"])
def test_hashed_indices_in_the_billions(write_task, kernel):
    write_task("multiclass")
    for path in Path("train"), Path("test"):
        path.write_text(path.read_text().replace(" 5:", " 2000000000:"))
    theirs(f"svm-train -e 1e-7 {kernel} train theirs")
    ours(f"svm-train -e 1e-7 {kernel} train ours")
    sm.save_libsvm(sm.load_libsvm("theirs"), "again")
    for name in "ours", "again":
        assert_array_equal(both_predict("", name), both_predict("", "theirs"))
    assert " 2000000000:" in ours("svm-scale train").stdout
