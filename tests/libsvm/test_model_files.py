"""`save_libsvm` and `load_libsvm`, against values worked by hand and against each other."""

import math
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from softmargin._formats.libsvm.prediction import predict
from softmargin._formats.libsvm.record import LibsvmModel
from softmargin._formats.libsvm.text import model_text, parse_model
from tests.libsvm.programs import sample

# f(x) = 2 exp(−½‖x − (1, 0, 2)‖²) − 2 exp(−½‖x‖²) − ¼, positive for label 5.
MODEL = """\
svm_type c_svc
kernel_type rbf
gamma 0.5
nr_class 2
total_sv 2
rho 0.25
label 5 3
probA -2
probB 0.5
nr_sv 1 1
SV
2 1:1 3:2
-2
"""
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def loaded(text, **options):
    Path("model").write_bytes(text if isinstance(text, bytes) else text.encode())
    return sm.load_libsvm("model", **options)


@pytest.mark.parametrize(
    "text",
    [
        MODEL,
        MODEL.replace("\n", " \r\n").encode("utf-8-sig"),
        MODEL.replace(" ", "\t").encode("utf-16"),
        "\n" + MODEL.replace("\n", "\n\n"),
    ],
    ids=["plain", "windows", "utf-16", "blank lines"],
)
def test_a_model_worked_by_hand(text):
    model, X = loaded(text), [[1, 0, 2], [0, 0, 0]]
    f = np.array([2 - 2 * math.exp(-2.5), 2 * math.exp(-2.5) - 2]) - 0.25
    assert_array_equal(model.classes_, [3, 5])
    assert_array_equal(model.predict(X), [5, 3])
    assert_allclose(model.decision_function(X), f)
    assert_allclose(model.predict_proba(X)[:, 1], 1 / (1 + np.exp(-2 * f + 0.5)))


@pytest.mark.parametrize("labels", ["5 3", "3 5"])
def test_a_score_of_zero_gives_the_second_label(labels):
    text = MODEL.replace("5 3", labels).replace("rbf", "linear").replace("0.25", "2")
    assert loaded(text).predict([[1, 0, 0]]) == int(labels[-1])


def test_the_width_of_the_rows():
    with pytest.raises(ValueError, match="X has 2 features, but the model uses 3"):
        loaded(MODEL).predict([[1, 0]])
    with pytest.raises(ValueError, match="expecting 4 features"):
        loaded(MODEL, n_features=4).predict([[1, 0, 2, 0, 0]])
    with pytest.raises(ValueError, match="n_features is 2, but the model uses 3"):
        loaded(MODEL, n_features=2)
    with pytest.raises(ValueError, match="n_features=4"):
        sm.margins(loaded(MODEL), np.eye(4), [3, 5, 3, 5])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("svm_type c_svc", "solver_type L2R_LR", "LIBLINEAR"),
        ("svm_type c_svc", "+1 1:0.5", "not a LIBSVM model file"),
        ("c_svc", "svdd", "line 1: svm_type is 'svdd'"),
        ("gamma 0.5\n", "", "no gamma line"),
        ("gamma 0.5", "gamma -1", "line 3: gamma must not be negative"),
        ("gamma 0.5", "gamma 0,5", "line 3: gamma has '0,5'"),
        ("gamma 0.5", "gamma 0.5\ngamma 1", "line 4: gamma is given twice"),
        ("gamma 0.5", "gamma 0.5\nbias 1", "line 4: 'bias' has no place"),
        ("nr_class 2", "nr_class 2000000000", "line 7: label needs 2,000,000,000 values"),
        ("rho 0.25", "rho nan", "line 6: rho has 'nan'"),
        ("rho 0.25", "rho 1 2", "line 6: rho needs 1 value, but has 2"),
        ("label 5 3", "label 5 5", "line 7: label names a class twice"),
        ("label 5 3", "label 5 0.5", "line 7: label takes whole numbers"),
        ("probB 0.5\n", "", "no probB line"),
        ("nr_sv 1 1", "nr_sv 2 1", "line 10: nr_sv does not add up"),
        ("nr_sv 1 1", "nr_sv 3 -1", "line 10: nr_sv takes whole numbers from 0"),
        ("\n-2\n", "\n-2\n1 1:1\n", "total_sv is 2, but the file has 3"),
        ("2 1:1", "1:1", "line 12: a support vector begins with 1 coefficient, but this one has 0"),
        ("2 1:1", "2 2 1:1", "line 12: .* has 2"),
        ("\n-2\n", "\ninf\n", "line 13: 'inf' is not a finite number"),
        ("3:2", "3:x", "line 12: '3:x'"),
        ("3:2", "1:2", "line 12: '1:2' repeats"),
        ("rbf", "precomputed", "line 12: with a precomputed kernel"),
    ],
)
def test_damage_is_named(old, new, complaint):
    with pytest.raises(ValueError, match=f"^model: .*{complaint}"):
        loaded(MODEL.replace(old, new))


def test_a_file_cut_anywhere_is_refused():
    text = MODEL.replace("\n-2\n", "\n-2.5 1:0.25 2:3 \n")
    for length in range(1, len(text)):
        with pytest.raises(ValueError, match=r"cut short|not a LIBSVM model|has no place"):
            loaded(text[:length])


def test_each_loader_points_to_the_other():
    sm.save(loaded(MODEL), "ours")
    with pytest.raises(ValueError, match=r"softmargin\.load "):
        sm.load_libsvm("ours")
    with pytest.raises(ValueError, match="load_libsvm"):
        sm.load("model")


@st.composite
def records(draw, values):
    n_support = np.array(draw(st.lists(st.integers(0, 3), min_size=2, max_size=5)))
    n_classes, n_vectors = len(n_support), int(n_support.sum())
    labels = st.lists(
        st.integers(-(2**31), 2**31 - 1), min_size=n_classes, max_size=n_classes, unique=True
    )

    def array(*shape):
        size = math.prod(shape)
        return np.reshape(draw(st.lists(values, min_size=size, max_size=size)), shape) * 1.0

    rho, slopes, offsets = array(3, math.comb(n_classes, 2))
    vectors = sp.csr_matrix(array(n_vectors, 3) * [0, 1, 1])
    coef, labels = array(n_classes - 1, n_vectors), np.array(draw(labels))
    return LibsvmModel(
        "c_svc", "linear", {}, vectors, coef, rho, n_support, labels, slopes, offsets
    )


@seeded
@given(records(st.floats(allow_nan=False, allow_infinity=False)))
def test_every_number_comes_back_exactly(record):
    back = parse_model(model_text(record))
    for name in "coef", "rho", "n_support", "labels", "prob_a", "prob_b":
        assert_array_equal(getattr(back, name), getattr(record, name))
    for part in "data", "indices", "indptr":
        assert_array_equal(getattr(back.vectors, part), getattr(record.vectors, part))


@seeded
@given(records(st.integers(-2, 2)))
def test_votes_follow_the_files_order_through_ties_and_zeros(record):
    X = np.array([[0, a, b] for a in (-1, 0, 1) for b in (-1, 0, 1)], float)
    values, wanted = X @ record.vectors.T, []
    owners, n_classes = np.repeat(range(len(record.labels)), record.n_support), len(record.labels)
    for row in values:
        votes, rho = np.zeros(n_classes), iter(record.rho)
        for i in range(n_classes):
            for j in range(i + 1, n_classes):
                weights = record.coef[j - 1] * (owners == i) + record.coef[i] * (owners == j)
                votes[i if row @ weights > next(rho) else j] += 1
        wanted.append(record.labels[votes.argmax()])
    model = loaded(model_text(record))
    assert_array_equal(model.predict(X[:, 1:]), wanted)
    assert_array_equal(predict(record, sp.csr_matrix(X), with_probabilities=False).values, wanted)
    sm.save_libsvm(model, "again")
    assert Path("again").read_text() == model_text(record)


@settings(seeded, max_examples=200)
@given(st.integers(0, len(MODEL)), st.integers(0, 6), st.text("0123456789 \n:-.eSV#é", max_size=4))
def test_an_edited_file_is_refused_or_predicts(start, length, inserted):
    try:
        model = loaded(MODEL[:start] + inserted + MODEL[start + length :])
    except ValueError as error:
        assert str(error).startswith("model: ")  # noqa: PT017
    else:
        assert model.predict(sp.eye_array(1, format="csr"))[0] in model.classes_


@pytest.mark.parametrize(
    ("task", "model"),
    [
        ("multiclass", sm.SVC(probability=True, random_state=0)),
        ("binary", sm.NuSVC(kernel="poly")),
        ("multiclass", sm.SVC(kernel="linear")),
        ("regression", sm.SVR(kernel="sigmoid")),
        ("regression", sm.NuSVR(kernel="precomputed")),
        ("binary", sm.OneClassSVM()),
    ],
    ids=str,
)
def test_out_and_in_and_into_our_own_file(task, model):
    X, y = sample(task, 60)
    X = X @ X.T if model.kernel == "precomputed" else X
    sm.save_libsvm(model.fit(X, y), "model")
    back = sm.load_libsvm("model")
    sm.save(back, "kept")
    method = "predict" if task == "regression" else "decision_function"
    assert type(back) is type(model)
    assert_allclose(getattr(back, method)(X), getattr(model, method)(X), atol=1e-10)
    assert_array_equal(getattr(sm.load("kept"), method)(X), getattr(back, method)(X))


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_what_the_file_does_not_tell_gives_no_guarantee(kernel):
    rng = np.random.default_rng(0)
    y = rng.choice([-1, 1], 2000)
    X = y[:, None] + rng.normal(0, 0.1, (2000, 2))
    original = sm.SVC(kernel=kernel, gamma=0.5).fit(X, y)
    sm.save_libsvm(original, "model")
    sm.save(sm.load_libsvm("model"), "kept")
    assert sm.margin_bounds(original, X, y, fixed_in_advance=True).best.status == "guarantee"
    for model in sm.load_libsvm("model"), sm.load("kept"):
        assert math.isnan(model.C)
        assert not any(hasattr(model, name) for name in ("support_", "slack_", "duality_gap_"))
        found, wanted = sm.margins(model, X, y), sm.margins(original, X, y)
        assert_allclose(found.geometric, wanted.geometric, rtol=1e-6)
        table = sm.margin_bounds(model.set_params(C=1.0), X, y, fixed_in_advance=True)
        assert table.best.status == "conditional"
        assert "guarantee" not in {row.status for row in table.values()}


def test_a_refit_needs_c_and_forgets_the_file():
    model, (X, y) = loaded(MODEL), sample("multiclass", 40)
    with pytest.raises(ValueError, match="'C' parameter"):
        model.fit(X, y)
    model.set_params(C=1.0, probability=False).fit(X, y)
    assert_array_equal(model.predict(X), sm.SVC(gamma=0.5).fit(X, y).predict(X))
    with pytest.raises(ValueError, match="expecting 5 features"):
        model.predict(np.ones((1, 6)))


@pytest.mark.parametrize(
    ("model", "labels", "error", "complaint"),
    [
        (sm.SVC(), ["a", "b", "c"], ValueError, "'a' is not one"),
        (sm.SVC(), [0, 1, 2**31], ValueError, "2147483648 is not one"),
        (sm.SVC(kernel="laplacian"), [0, 1, 2], ValueError, "no kernel like Laplacian"),
        (sm.SVC(break_ties=True), [0, 1, 2], ValueError, "break_ties"),
        (sm.LinearSVC(), [0, 1, 2], ValueError, "more than two"),
        (sm.KernelRidge(), [0, 1, 2], TypeError, "not a KernelRidge"),
        (make_pipeline(StandardScaler(), sm.SVC()), [0, 1, 2], TypeError, "preprocessing"),
        (sm.SVC(), None, NotFittedError, "not fitted"),
    ],
    ids=["text", "huge", "kernel", "ties", "linear", "ridge", "pipeline", "unfitted"],
)
def test_what_the_format_cannot_hold_is_refused(model, labels, error, complaint):
    Path("model").write_text("precious")
    if labels is not None:
        model.fit(sample("binary", 30)[0], labels * 10)
    with pytest.raises(error, match=complaint):
        sm.save_libsvm(model, "model")
    assert Path("model").read_text() == "precious"
