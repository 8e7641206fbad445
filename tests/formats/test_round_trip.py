"""Whatever is saved comes back the same, today and from the files of earlier releases."""

import functools
import json

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from softmargin._formats.native import sklearn_parts
from softmargin._formats.native.layouts import LAYOUTS, class_named, type_name
from softmargin._formats.native.model_file import load_with_notes, save_with_notes
from tests.formats import samples
from tests.formats.samples import INPUTS, KERNEL, THREE, TWO, X, answers

fitted = functools.cache(samples.fitted)
EVERY_SAMPLE = pytest.mark.parametrize("name", samples.recipes())


def state(model):
    name = type_name(type(model))
    if LAYOUTS[name].is_open:
        return sklearn_parts.parameters_of(model)[0] | sklearn_parts.state_of(model)
    return {key: item for key, item in vars(model).items() if not key.startswith("_cached")}


def assert_identical(loaded, original):
    assert type(loaded) is type(original)
    if type_name(type(original)):
        assert_identical(state(loaded), state(original))
    elif hasattr(original, "rvs"):
        assert loaded.rvs(random_state=0) == original.rvs(random_state=0)
    elif np.ma.isMA(original) or (isinstance(original, np.ndarray) and original.dtype == object):
        assert_identical(loaded.tolist(), original.tolist())
    elif isinstance(original, dict):
        assert loaded.keys() == original.keys()
        for key in original:
            assert_identical(loaded[key], original[key])
    elif isinstance(original, list | tuple):
        for pair in zip(loaded, original, strict=True):
            assert_identical(*pair)
    elif sp.issparse(original):
        assert_identical(loaded.toarray(), original.toarray())
    else:
        np.testing.assert_array_equal(loaded, original, strict=True)


def parts(value):
    yield value
    if type_name(type(value)):
        value = list(vars(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from parts(item)


@EVERY_SAMPLE
def test_state_and_answers_are_identical(name, tmp_path):
    model, rows = fitted(name)
    sm.save(model, tmp_path / "model")
    loaded = sm.load(tmp_path / "model")
    assert_identical(loaded, model)
    assert_identical(answers(loaded, INPUTS[rows]), answers(model, INPUTS[rows]))
    sm.save(loaded, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


@EVERY_SAMPLE
def test_fitted_attributes_are_those_of_the_format(name):
    """Users' files hold the listed attributes. If one must change, they still have to load."""
    for part in parts(fitted(name)[0]):
        if isinstance(part, BaseEstimator) and not LAYOUTS[type_name(type(part))].is_open:
            listed = LAYOUTS[type_name(type(part))].attributes
            found = state(part).keys() - part.get_params(deep=False).keys()
            required = {key for key in listed if not listed[key].optional}
            assert found - listed.keys() == set(), "new: list it in layouts.py, as optional"
            assert not found or required - found == set(), "gone: convert it when a file loads"


def test_every_public_class_has_a_layout_and_a_sample():
    public = [getattr(sm, name) for name in sm.__all__]
    public += [getattr(sm.kernels, name) for name in sm.kernels.__all__]
    classes = {kind for kind in public if isinstance(kind, type) and "Display" not in kind.__name__}
    listed = {class_named(name) for name, layout in LAYOUTS.items() if not layout.is_open}
    assert classes - listed == {
        sm.kernels.Kernel,
        sm.kernels.Function,
        sm.Margins,
        sm.MarginBounds,
        sm.RowCheck,
    }
    sampled = {type(part) for name in samples.recipes() for part in parts(fitted(name)[0])}
    assert listed - sampled == set()


def check_sample_file(path):
    model, notes = load_with_notes(path)
    found = answers(model, INPUTS[notes["input"]])
    for method, expected in json.loads(path.with_suffix(".json").read_text()).items():
        if found[method].dtype.kind == "f":
            np.testing.assert_allclose(found[method], expected, rtol=1e-9, atol=1e-10)
        else:
            assert found[method].tolist() == expected


@pytest.mark.parametrize(
    "path", sorted(samples.FROZEN.glob("*/*.model")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_files_of_every_release_give_their_old_answers(path):
    check_sample_file(path)


def test_the_sample_writer_adds_files_and_replaces_none(tmp_path, monkeypatch):
    monkeypatch.setattr(samples, "fitted", fitted)
    (tmp_path / "svc.model").write_text("released")
    samples.write_missing(tmp_path)
    assert (tmp_path / "svc.model").read_text() == "released"
    for name in samples.recipes().keys() - {"svc"}:
        check_sample_file(tmp_path / f"{name}.model")


def test_a_loaded_model_can_be_changed_and_fitted_again(tmp_path):
    model = sm.LinearSVC(random_state=np.random.RandomState(3)).fit(X, THREE).sparsify()
    sm.save(model, tmp_path / "model")
    loaded = sm.load(str(tmp_path / "model"))
    assert_identical(loaded.decision_function(X), model.decision_function(X))
    loaded.intercept_ += 1
    assert_identical(clone(loaded).fit(X, TWO).coef_, clone(model).fit(X, TWO).coef_)


def test_a_pipelines_output_setting_is_kept(tmp_path):
    pipeline = make_pipeline(StandardScaler(), sm.LinearSVC()).set_output(transform="polars")
    sm.save(pipeline.fit(INPUTS["named"], TWO), tmp_path / "model")
    assert sm.load(tmp_path / "model")[0].transform(INPUTS["named"]).columns == ["a", "b", "größe"]


def test_a_kernel_or_a_certificate_alone(tmp_path):
    for value in (KERNEL, fitted("certified-precomputed")[0].certificate):
        sm.save(value, tmp_path / "model")
        assert load_with_notes(tmp_path / "model") == (value, {})


NUMBER_TYPES = st.sampled_from(["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8"]).map(np.dtype)
TEXT = st.text(st.characters(), max_size=5) | st.sampled_from(["type", "inf", "0" * 64])
NUMBER_ARRAYS = arrays.arrays(NUMBER_TYPES, arrays.array_shapes(min_dims=0, min_side=0))
PLAIN_DATA = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | TEXT
    | NUMBER_TYPES.flatmap(arrays.from_dtype)
    | NUMBER_ARRAYS
    | NUMBER_ARRAYS.map(np.transpose)
    | NUMBER_ARRAYS.filter(np.ndim).map(lambda array: array[::-2])
    | st.lists(TEXT | st.integers()).map(lambda items: np.array(items, dtype=object)),
    lambda inner: (
        st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(TEXT | st.integers(), inner)
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(value=PLAIN_DATA)
def test_any_plain_data_survives(value, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "plain-data.model"
    save_with_notes(KERNEL, path, {"value": value})
    assert_identical(load_with_notes(path)[1], {"value": value})
