"""The three commands, where LIBSVM's programs are not needed or cannot be the judge."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_svmlight_file

import softmargin as sm
from softmargin._formats.libsvm.probabilities import density_marks, normal_or_outlier
from softmargin._formats.libsvm.ranges import Ranges, TargetRange, parse_ranges, range_text
from tests.libsvm.programs import dump, ours

RANGES = "y\n0 1\n10 20\nx\n-1 1\n1 0 4\n3 -2 2\n"
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def test_two_points_worked_by_hand():
    Path("folder").mkdir()
    Path("folder/points").write_text("-1 1:1\n+1 1:3\n")
    printed = ours("svm-train -t 0 -h 0 -m 10 folder/points").stdout
    assert "obj = -0.500000, rho = 2.000000\nnSV = 2, nBSV = 0\nTotal nSV = 2\n" in printed
    assert (
        "rho 2.0\nlabel 1 -1\nnr_sv 1 1\nSV\n0.5 1:3.0 \n-0.5 1:1.0 \n"
        in Path("points.model").read_text()
    )
    Path("test").write_text("1 1:2.1\n1 1:1.9 7:4\n-1\n")
    printed = ours("svm-predict test points.model out").stdout
    assert printed == "Accuracy = 66.6667% (2/3) (classification)\n"
    assert Path("out").read_text() == "1\n-1\n-1\n"
    assert ours(f"svm-predict -q test points.model {os.devnull}").stdout == ""
    assert ours("svm-train -q folder/points").stdout == ""
    assert "svm-predict" in ours("predict points.model test", status=2).stderr


def test_weights_multiply_and_idle_ones_are_noted(write_task):
    write_task("binary")
    ours("svm-train -w-1 2 -w-1 3 -c 2 train twice")
    assert "-w9 has no effect" in ours("svm-train -w9 4 -w-1 12 -w+1 2 train once").stderr
    assert Path("twice").read_text() == Path("once").read_text()
    assert sm.load_libsvm("once").dual_coef_.min() == -12
    assert "-s 0 only" in ours("svm-train -s 1 -w1 2 train").stderr


def test_one_class_probabilities(write_task):
    """Older releases of LIBSVM, such as Debian 12's, have none."""
    marks = density_marks(np.arange(-10.0, 10.0))
    assert_array_equal(marks, [-9, -7, -5, -3, -1, 0.5, 2, 4, 6, 8])
    shares = normal_or_outlier(np.array([-20, -8, 0, 3, 20]), marks)
    assert_allclose(shares[:, 0], [0.001, 0.1, 0.5, 0.7, 0.999])

    write_task("binary")
    ours("svm-train -s 2 -b 1 train model")
    sm.save_libsvm(sm.load_libsvm("model"), "again")
    assert Path("again").read_text() == Path("model").read_text()
    ours("svm-predict -b 1 test model out")
    assert Path("out").read_text().startswith("label normal outlier\n")
    labels, normal, _ = np.loadtxt("out", skiprows=1).T
    assert normal[labels > 0].min() >= 0.5 >= normal[labels < 0].max()
    assert "no probabilities" in ours("svm-train -s 2 -b 1 -n 0.01 -g 0.001 train").stderr


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ("svm-train -s 5 train out", "-s must be 0, 1, 2, 3 or 4"),
        ("svm-train -c 0 train out", "-c must be above 0"),
        ("svm-train -c nan train out", "-c must be above 0"),
        ("svm-train -g -1 train out", "-g must be finite and at least 0"),
        ("svm-train -v 1 train", "-v must be at least 2"),
        ("svm-train -c many train out", "-c"),
        ("svm-train -z 1 train out", "no flag -z"),
        ("svm-train -wi 2 train out", "joined to a class's label"),
        ("svm-train -w1 train out", "-w1 must be followed by"),
        ("svm-train -s 1 -n 1 train out", "-n 1 is infeasible"),
        ("svm-train -t 4 train out", "train: line 1: with -t 4 a row begins with 0:N"),
        ("svm-train fractions out", "fractions: line 2: .* For regression, use -s 3"),
        ("svm-train unlabeled out", "unlabeled: line 2: the row has no label"),
        ("svm-train train train", "would replace the input"),
        ("svm-train absent out", "absent: No such file"),
        ("svm-predict -b 1 test model out", "model has no probabilities"),
        ("svm-predict model test out", "The order is DATA MODEL OUTPUT"),
        ("svm-predict test train out", "train: this is not a LIBSVM model file"),
        ("svm-predict test model model", "would replace the input"),
        ("svm-scale -l 1 -u 1 -s out train", "-l and -u must give"),
        ("svm-scale -y 1 0 -s out train", "-y must give"),
        ("svm-scale -s out -r model train", "not both"),
        ("svm-scale -r model train", "model: line 1: x was due here"),
        ("svm-scale -s out huge", "feature 1 overflows"),
    ],
)
def test_refusals(write_task, command, complaint):
    write_task("multiclass")
    Path("model").write_text(
        "svm_type nu_svr\nkernel_type linear\nnr_class 2\ntotal_sv 0\nrho 1\nSV\n"
    )
    Path("fractions").write_text("1 1:1\n0.5 1:2\n")
    Path("unlabeled").write_text("1 1:1\n1:2\n")
    Path("huge").write_text("1 1:1e308\n1 1:-1e308\n1 1:1\n")
    Path("out").write_text("precious")
    result = ours(command, status=2)
    assert re.search(complaint, result.stderr), result.stderr
    assert (result.stdout, Path("out").read_text()) == ("", "precious")


def test_saved_ranges_worked_by_hand():
    Path("ranges").write_text(RANGES)
    Path("rows").write_text("15 1:2 2:9 3:1\n30 1:8\n10 3:-2 4:1\n")
    result = ours("svm-scale -l 5 -u 6 -r ranges rows")
    assert result.stdout == "0.5 3:0.5 \n2 1:3 \n0 1:-1 3:-1 \n"
    assert "Left out 2 features that ranges does not list, from index 2" in result.stderr
    assert "cut short" not in result.stderr
    Path("ranges").write_text(RANGES.rstrip())
    assert "cut short" in ours("svm-scale -r ranges rows").stderr


@settings(seeded, max_examples=25)
@given(
    st.lists(st.lists(st.integers(-3, 3), min_size=3, max_size=3), min_size=1), st.integers(-2, 0)
)
def test_scaling_is_the_dense_formula(rows, lower):
    X = np.array(rows)
    dump("rows", X, np.ones(len(X)))
    Path("scaled").write_text(ours(f"svm-scale -l {lower} -u 2 rows").stdout)
    found = load_svmlight_file("scaled", n_features=3, zero_based=False)[0].toarray()
    spans = np.ptp(X, axis=0)
    wanted = lower + (2 - lower) * (X - X.min(axis=0)) / np.maximum(spans, 1)
    assert_allclose(found, wanted * (spans > 0), rtol=1e-5, atol=1e-12)


ends = st.lists(
    st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True
).map(sorted)


@seeded
@given(st.dictionaries(st.integers(0, 2**31 - 1), ends), ends, st.none() | st.tuples(ends, ends))
def test_ranges_come_back_exactly(features, limits, target):
    indices = sorted(features)
    minima, maxima = np.reshape([features[index] for index in indices], (-1, 2)).T
    target = target and TargetRange(*target[0], *target[1])
    back = parse_ranges(range_text(Ranges(np.array(indices), minima, maxima, *limits, target)))
    assert ([back.lower, back.upper], back.target) == (limits, target)
    assert_array_equal([back.indices, back.minima, back.maxima], [indices, minima, maxima])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("10 20", "20 10", "line 3: the minimum is above"),
        ("10 20\n", "", "line 3: the labels' minimum and maximum were due"),
        ("x\n-1 1\n1 0 4\n3 -2 2\n", "", "ends before its line x"),
        ("-1 1", "1 -1", "line 5: the lower limit"),
        ("1 0 4", "1 0", "line 6: an index, a minimum and a maximum"),
        ("1 0 4", "1 0 4,5", "line 6: '4,5' is not a finite number"),
        ("1 0 4", "1.5 0 4", "line 6: the index is not a whole number"),
        ("1 0 4", "3 0 4", "line 7: the index is given twice"),
        ("-2 2", "2 -2", "line 7: the minimum is above"),
    ],
)
def test_damaged_ranges(old, new, complaint):
    with pytest.raises(ValueError, match=complaint):
        parse_ranges(RANGES.replace(old, new))


@settings(seeded, max_examples=200)
@given(st.integers(0, len(RANGES)), st.integers(0, 9), st.text("0123456789 \n-.exy#", max_size=4))
def test_edited_ranges_are_refused_or_sound(start, length, inserted):
    try:
        ranges = parse_ranges(RANGES[:start] + inserted + RANGES[start + length :])
    except ValueError as error:
        assert re.match(r"line \d+: |the file ends", str(error))  # noqa: PT017
    else:
        assert ranges.lower < ranges.upper
        assert (ranges.minima < ranges.maxima).all()
        assert (np.diff(ranges.indices) > 0).all()
