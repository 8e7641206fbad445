import json
import math
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softmargin.bounds import binomial_holdout


def exact_tail(n_errors, n_samples, rate):
    p = Fraction(rate)
    return sum(
        math.comb(n_samples, k) * p**k * (1 - p) ** (n_samples - k) for k in range(n_errors + 1)
    )


@pytest.mark.parametrize(
    ("n_errors", "n_samples", "delta", "expected"),
    [(0, 100, 0.05, 0.02951305), (10, 800, 0.01, 0.02502140), (7, 7, 0.05, 1.0)],
)
def test_reference_values(n_errors, n_samples, delta, expected):
    bound = binomial_holdout(n_errors=n_errors, n_samples=n_samples, delta=delta)
    assert bound.upper_bound == pytest.approx(expected, abs=5e-9)
    assert sum(bound.terms.values()) == pytest.approx(bound.upper_bound)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(1, 120), st.floats(0, 0.999), st.floats(-15, -0.3))
def test_in_exact_arithmetic_it_is_the_root_rounded_up(n_samples, share, exponent):
    n_errors, delta = int(share * n_samples), 10**exponent
    bound = binomial_holdout(n_errors=n_errors, n_samples=n_samples, delta=delta).upper_bound
    assert exact_tail(n_errors, n_samples, bound) <= Fraction(delta)
    assert exact_tail(n_errors, n_samples, bound * (1 - 1e-10)) > Fraction(delta)


@pytest.mark.parametrize("n_samples", [10**6, 10**9, 10**12])
@pytest.mark.parametrize("delta", [0.05, 1e-100])
def test_closed_form_without_errors(n_samples, delta):
    bound = binomial_holdout(n_errors=0, n_samples=n_samples, delta=delta).upper_bound
    assert 1 <= bound / -math.expm1(math.log(delta) / n_samples) < 1 + 1e-10


def test_small_integer_types_do_not_overflow():
    small = binomial_holdout(n_errors=np.int8(127), n_samples=np.uint8(255), delta=0.05)
    assert small == binomial_holdout(n_errors=127, n_samples=255, delta=0.05)


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_errors": -1},
        {"n_errors": 11},
        {"n_errors": 0.1},
        {"n_errors": True},
        {"n_samples": 0},
        {"n_samples": math.nan},
        {"delta": 0},
        {"delta": 1},
        {"delta": math.nan},
        {"delta": "0.05"},
    ],
)
def test_malformed_numbers_are_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        binomial_holdout(**{"n_errors": 0, "n_samples": 10, "delta": 0.05} | wrong)


def test_it_prints_rounded_up_and_converts_unrounded():
    bound = binomial_holdout(n_errors=0, n_samples=100, delta=0.05)
    for text in (str(bound), repr(bound), bound._repr_html_()):
        assert "at most 2.96%" in text
    assert json.loads(bound.to_json())["upper_bound"] == bound.upper_bound


def test_it_loads_neither_numba_nor_scikit_learn():
    program = (
        "import sys, softmargin as sm;"
        "sm.bounds.binomial_holdout(n_errors=1, n_samples=9, delta=0.1);"
        "sys.exit('numba' in sys.modules or 'sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
