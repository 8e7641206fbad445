"""Files that must not load, models that must not be saved, and writes that fail."""

import os
import pickle
import stat
import sys

import numpy as np
import pytest
import safetensors.numpy
import sklearn.svm
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, SplineTransformer
from sklearn.tree import DecisionTreeClassifier

import softmargin as sm
from softmargin._formats.native import container
from softmargin._formats.native.container import ModelFileError, read_container, write_container
from tests.formats.samples import KERNEL, TWO, X, fitted


@pytest.fixture
def path(tmp_path):
    sm.save(sm.LinearSVC().fit(X, TWO), tmp_path / "model")
    return tmp_path / "model"


def test_every_truncation_is_called_that(path):
    for size in reversed(range(1, path.stat().st_size)):
        os.truncate(path, size)
        with pytest.raises(ModelFileError, match="truncated"):
            sm.load(path)


def test_every_changed_byte_is_noticed(path):
    content = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for position in range(len(content) + 1):
            changed = bytearray(content + b" " * (position == len(content)))
            changed[position] ^= 1 << position % 8
            file.seek(0)
            file.write(changed)
            with pytest.raises(ModelFileError):
                sm.load(path)


def test_an_edited_bound_is_called_altered(path):
    sm.save(fitted("certified-sparse")[0], path)
    path.write_bytes(path.read_bytes().replace(b'"upper_bound":0.5', b'"upper_bound":0.1'))
    with pytest.raises(ModelFileError, match="altered"):
        sm.load(path)


@pytest.mark.parametrize(
    "content",
    [b"", b"a,b\n1,2\n", pickle.dumps([1, 2]), safetensors.numpy.save({"weights": np.ones(3)})],
    ids=["empty", "csv", "pickle", "safetensors"],
)
def test_other_files_are_called_that(path, content):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a softmargin model file"):
        sm.load(path)


def test_a_newer_format_asks_for_an_upgrade(path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(container, "VERSION", 99)
        sm.save(KERNEL, path)
    with pytest.raises(ModelFileError, match=r"newer softmargin.*format 99"):
        sm.load(path)


def rewrite(path, where, change):
    """Change one node or tensor, as a faulty writer might: the checksum is right."""
    document, arrays = read_container(path)
    *steps, last = f"model/{where}".split("/")
    parent = document
    for step in steps:
        parent = parent[int(step) if step.isdigit() else step]
    last = int(last) if last.isdigit() else last
    if change is None:
        del parent[last]
    elif callable(change):
        tensor = parent[last]["tensor"]
        arrays[tensor] = np.array(change(arrays[tensor]), order="C")
    else:
        parent[last] = change
    write_container(path, document, arrays)


@pytest.mark.parametrize(
    ("where", "change", "named"),
    [
        ("type", "colorsys.rgb_to_hls", "colorsys"),
        ("type", "kernels.Function", "Function"),
        ("parameters/momentum", 0.9, "momentum"),
        ("fitted/predict", 1, "predict"),
        ("parameters/C", {"type": "named", "name": "colorsys.rgb_to_hls"}, "colorsys"),
        ("parameters/C", {"type": "named", "name": "builtins.eval"}, "eval"),
        ("parameters/C", {"type": "distribution", "name": "test", "items": []}, "test"),
    ],
)
def test_names_off_the_list_are_refused_and_not_imported(path, where, change, named, monkeypatch):
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    rewrite(path, where, change)
    with pytest.raises(ModelFileError, match=f"{named}.*unknown here"):
        sm.load(path)
    assert "colorsys" not in sys.modules


def test_a_parameter_that_an_older_file_lacks_takes_its_default(path):
    rewrite(path, "parameters/max_iter", None)
    assert sm.load(path).max_iter == sm.LinearSVC().max_iter


@pytest.mark.parametrize(
    ("sample", "where", "change"),
    [
        ("svc", "fitted/support_vectors_", lambda a: a[:, :-1]),
        ("svc", "fitted/support_vectors_", lambda a: a[:-1]),
        ("svc", "fitted/dual_coef_", lambda a: a[:-1]),
        ("svc", "fitted/n_support_", lambda a: a + 1),
        ("svc", "fitted/n_support_", lambda a: a + np.array([100, -100, 0])),
        ("svc", "fitted/probA_", lambda a: a[:1]),
        ("svc", "fitted/n_features_in_", None),
        ("svr", "fitted/n_features_in_", 300),
        ("svr", "fitted/kernel_/parameters/gamma", -1),
        ("svc-precomputed", "fitted/support_", lambda a: a - 100),
        ("svc-hard-margin", "fitted/kernel_/parameters/left", "rbf"),
        ("nu-svc", "fitted/support_vectors_/indices", lambda a: a + 1),
        ("nu-svc", "fitted/support_vectors_/indices", lambda a: a - 1),
        ("nu-svc", "fitted/support_vectors_/indices", lambda a: a * 0),
        ("nu-svc", "fitted/support_vectors_/indptr", lambda a: np.r_[0, 10**6, a[2:]]),
        ("nu-svc", "fitted/support_vectors_/data", lambda a: a[:-1]),
        ("from-libsvm", "fitted/_tie_order", lambda a: a * 0),
        ("svc-precomputed", "fitted/support_", None),
        ("nystrom-svc", "fitted/dual_coef_", lambda a: a[:, :-1]),
        ("nystrom-svc", "fitted/centers_", lambda a: a[:, :-1]),
        ("nystrom-ridge", "fitted/intercept_", lambda a: a[:1]),
        ("linear-svc", "fitted/coef_", lambda a: a[:-1]),
        ("ridge", "fitted/dual_coef_", lambda a: a[:-1]),
        ("gaussian-process", "fitted/_rows", lambda a: a[:, :-1]),
        ("lpboost-stumps", "fitted/n_estimators_", lambda a: a + 1),
        ("lpboost-stumps", "fitted/hypotheses_/items/0/1", lambda a: a + 3),
        ("lpboost-kernel", "fitted/hypotheses_/items/1/1/shape/1", 9),
        ("mlp-classifier", "fitted/intercepts_/0", lambda a: a[:1]),
        ("certified-table", "parameters/certificate/parameters/upper_bound", -0.1),
        ("certified-table", "parameters/model", 5),
        ("linear-svr", "fitted/coef_/tensor", "absent"),
        ("linear-svr", "parameters", []),
    ],
)
def test_parts_that_do_not_fit_together_are_refused(path, sample, where, change):
    sm.save(fitted(sample)[0], path)
    rewrite(path, where, change)
    with pytest.raises(ModelFileError, match="not a valid model file"):
        sm.load(path)


def dot(A, B):
    return A @ B.T


def double(X):
    return 2 * X


class Search(GridSearchCV):
    """Another library's."""


class SVC(sm.SVC):
    """A subclass, and a namesake."""


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (sm.SVC(kernel=dot), r"SVC\.kernel: it is the callable dot"),
        (sm.SVR(kernel=1 + sm.kernels.Function(dot)), r"SVR\.kernel\.right: .*Function"),
        (sklearn.svm.SVC(), r"sklearn\.svm\._classes\.SVC.*from_sklearn"),
        (SVC(), r"test_refusals\.SVC"),
        (make_pipeline(FunctionTransformer(double), sm.SVC()), r"steps\[0\]\[1\]\.func: .* double"),
        (make_pipeline(FunctionTransformer(np.sin), sm.SVC()), "the callable sin"),
        (make_pipeline(SplineTransformer(), sm.SVC()), r"steps\[0\]\[1\].*SplineTransformer"),
        (sm.SVCCV(Cs=[1], gammas=[1], scoring=lambda *_: 1.0), r"SVCCV\.scoring"),
        (DecisionTreeClassifier(), "attribute of a DecisionTreeClassifier"),
        (Search(sm.SVC(), {"C": [1]}, cv=2), "best_estimator_"),
    ],
)
def test_what_cannot_be_stored_is_named_before_anything_is_written(path, estimator, message):
    before = path.read_bytes()
    with pytest.raises(TypeError, match=message):
        sm.save(estimator.fit(X, TWO), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_other_mistakes_in_saving(path):
    model = sm.load(path)
    with pytest.raises(NotFittedError):
        sm.save(sm.SVC(), path)
    with pytest.raises(TypeError, match="model first"):
        sm.save(path, model)
    with pytest.raises(TypeError, match="not a model"):
        sm.save([model], path)
    with pytest.raises(OSError, match="folder"):
        sm.save(model, path.parent)
    with pytest.raises(FileNotFoundError, match=r"absent.model"):
        sm.save(model, path.parent / "absent" / "model")
    model.coef_ = model.coef_[:, :1]
    with pytest.raises(ValueError, match="would not load"):
        sm.save(model, path)
    model.author = "me"
    with pytest.raises(TypeError, match=r"LinearSVC\.author"):
        sm.save(model, path)


@pytest.mark.parametrize("mishap", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(path, mishap, monkeypatch):
    def fail(_):
        raise mishap

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(mishap)):
        sm.save(KERNEL, path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_keeps_permissions_and_links(path):
    path.chmod(0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    sm.save(KERNEL, link)
    assert link.is_symlink()
    assert (sm.load(path), stat.S_IMODE(path.stat().st_mode)) == (KERNEL, 0o600)
