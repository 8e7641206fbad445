import io
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from softmargin._tables.formats.libsvm import looks_like_libsvm, parse_libsvm

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@seeded
@given(
    X=arrays(float, (4, 5), elements=st.just(0.0) | st.floats(-1e9, 1e9, width=32)),
    zero_based=st.booleans(),
)
def test_what_scikit_learn_writes_is_read_back(X, zero_based):
    X[0, 0] = X[0, -1] = 1.0
    file = io.BytesIO()
    dump_svmlight_file(X, [1, -1, 2, 1], file, zero_based=zero_based, comment="made, for a test")
    text = file.getvalue().decode()
    table = parse_libsvm(text)
    assert looks_like_libsvm(text)
    assert table.first_index == (0 if zero_based else 1)
    assert table.labels.to_list() == ["1", "-1", "2", "1"]
    np.testing.assert_allclose(table.rows.toarray(), X, rtol=1e-15)


@seeded
@given(at=st.integers(2, 17), junk=st.text(" \t#:-.e012", max_size=2))
def test_a_damaged_line_is_read_as_scikit_learn_reads_it_or_is_refused(at, junk):
    line = "1 1:2.5 30:-4 400:1"
    text = f"-1 0:1\n{line[:at]}{junk}{line[at:]}\n"
    try:
        tight = re.sub(r":[ \t]+", ":", text)  # LIBSVM reads blanks after a colon
        X, y = load_svmlight_file(io.BytesIO(tight.encode()))
        assert np.isfinite(X.data).all()
    except (ValueError, AssertionError) as error:
        if "sorted" not in str(error):  # we take indices in any order
            with pytest.raises(ValueError, match="line 2"):
                parse_libsvm(text)
    else:
        table = parse_libsvm(text)
        assert table.labels.cast(float).to_list() == y.tolist()
        assert (table.rows != X).nnz == 0


def test_loose_but_clear_lines():
    table = parse_libsvm("+1\t3:1  1:2 # unsorted\n\n-1\n2:5\n? 1:7\n")
    assert table.rows.toarray().tolist() == [[2, 0, 1], [0, 0, 0], [0, 5, 0], [7, 0, 0]]
    assert table.labels.to_list() == ["+1", "-1", None, None]
    assert table.lines.tolist() == [1, 3, 4, 5]


def test_a_later_file_counts_as_the_training_file_did():
    assert parse_libsvm("1 1:5\n", first_index=0).rows.toarray().tolist() == [[0, 5]]
    with pytest.raises(ValueError, match="line 2 has index 0"):
        parse_libsvm("1 1:5\n1 0:5\n", first_index=1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 2:nan", "'2:nan' has a value that is NaN"),
        ("1 2:1e999", "infinite"),
        ("1 2:", "not a number"),
        ("1 2:3:4", "not a number"),
        ("1 2", "not of the form"),
        ("1 -2:1", "index"),
        ("1 1.5:1", "index"),
        ("1 99999999999:1", "index"),
        ("1 2:1 2:1", "repeats"),
        ("1 qid:3 2:1", "ranking"),
        ("1,2 2:1", "not a label"),
        ("nan 2:1", "not a label"),
    ],
)
def test_a_malformed_line_is_named(line, message):
    with pytest.raises(ValueError, match=f"line 3: .*{message}"):
        parse_libsvm(f"1 1:1\n# a comment\n{line}\n")


@pytest.mark.parametrize("text", ["time,y\n12:30,1\n", "12:30,1\n", "2020-01-01 12:30,1\n"])
def test_clock_times_are_not_libsvm(text):
    assert not looks_like_libsvm(text)
