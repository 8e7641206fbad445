"""The inverse, against sample sizes that were worked out apart from this code."""

import math

import pytest

from softmargin import bounds as b

UNIT = b.FunctionClass.linear(radius=1)


def theorems(m, noise):
    """Margins of 0.3, but for a share `noise` at -0.3."""
    base = {"n_samples": m, "delta": 0.05}
    at = base | {"margin": 0.3}
    lossy = at | {"loss": noise}
    linear = lossy | {"radius": 1, "weight_norm": 1}
    general = at | {"function_class": UNIT}
    sample = {"margins": [0.3, -0.3], "counts": [m * (1 - noise), m * noise], "delta": 0.05}
    hard = base | {"margin": -0.3 if noise else 0.3}
    norm, total, rad = 0.6 * math.sqrt(noise * m), 0.6 * noise * m, m**-0.5
    slacks = b.FunctionClass.slacks(slack_sum=total)
    tube = {"tolerance": 0.3, "step": 0.01}
    return {
        "1.8a": lambda: b.rademacher_margin(**lossy, rademacher=rad, empirical=False),
        "1.10": lambda: b.linear_margin(**linear),
        "2.2a": lambda: b.kernel_margin(**lossy, max_diagonal=1, weight_norm=1),
        "Remark 9": lambda: b.linear_hinge(
            **base, slack_sum=total / 0.3, radius=1, weight_norm=1 / 0.3
        ),
        "P1a": lambda: b.linear_best_margin(**sample, radius=1),
        "1.8b": lambda: b.rademacher_margin(**lossy, rademacher=rad),
        "2.2b": lambda: b.kernel_trace_margin(**lossy, trace=m, weight_norm=1),
        "III.2": lambda: b.vc_zero_error(**base, vc_dimension=11, n_errors=math.ceil(noise * m)),
        "1.2": lambda: b.hyperplane_vc(**base, n_features=10, training_error=noise),
        "P1b": lambda: b.empirical_best_margin(**sample, rademacher=rad),
        "1.9a": lambda: b.rademacher_any_margin(**lossy, rademacher=rad, empirical=False),
        "Remark 5": lambda: b.linear_any_margin(**linear),
        "1.9b": lambda: b.rademacher_any_margin(**lossy, rademacher=rad),
        "III.5": lambda: b.linear_hard_margin(**hard, radius=1),
        "III.5 general": lambda: b.hard_margin(**hard, function_class=UNIT),
        "V.2": lambda: b.linear_soft_margin(**at, radius=1, slack_norm=norm),
        "VII.7": lambda: b.covering_hard_margin(**hard, function_class=UNIT),
        "V.1": lambda: b.linear_soft_margin_at_shift(**at, radius=1, slack_norm=norm, shift=1),
        "VII.10": lambda: b.covering_soft_margin(**general, slack_class=slacks),
        "VIII.1": lambda: b.covering_regression(**general, slack_class=slacks, tolerance=0.3),
        "VII.14": lambda: b.soft_margin_one_norm(**general, slack_sum=total),
        "VII.11": lambda: b.soft_margin(**general, slack_norm=norm),
        "VIII.2": lambda: b.regression_soft_margin(**general, **tube, slack_norm=norm),
        "VIII.3": lambda: b.linear_regression_soft_margin(
            **at, **tube, radius=1, weight_norm=1, slack_norm=norm
        ),
        "VIII.4": lambda: b.least_squares(
            **base, **tube, function_class=UNIT, squared_error=norm**2
        ),
    }


SIZES = {
    ("1.8a", "1.10", "2.2a"): (250, 308),
    ("Remark 9",): (250, 390),
    ("P1a",): (298, 367),
    ("1.8b", "2.2b"): (462, 570),
    ("III.2",): (525, None),
    ("1.2",): (538, 696),
    ("P1b",): (669, 826),
    ("1.9a", "Remark 5"): (986, 1217),
    ("1.9b",): (1728, 2134),
    ("III.5", "III.5 general"): (1_075_329, None),
    ("V.2",): (1_084_977, None),
    ("VII.7",): (1_622_008, None),
    ("V.1",): (2_253_773, None),
    ("VII.10",): (7_897_993, None),
    ("VIII.1",): (7_898_001, None),
    ("VII.14",): (13_072_840, None),
    ("VII.11", "VIII.2", "VIII.3", "VIII.4"): (13_077_818, None),
}


def needed(name, noise):
    return b.samples_needed(bound=lambda m: theorems(m, noise)[name](), max_error=0.5)


@pytest.mark.parametrize(("name", "sizes"), [(n, s) for names, s in SIZES.items() for n in names])
def test_rows_for_a_bound_of_one_half(name, sizes):
    assert (needed(name, 0), needed(name, 0.05)) == sizes


def test_finds_a_window_that_closes_again():
    m = needed("V.2", 1e-6)
    assert theorems(m, 1e-6)["V.2"]().upper_bound <= 0.5
    assert theorems(10**18, 1e-6)["V.2"]().upper_bound > 0.5
    assert needed("V.2", 4e-6) is None
    assert needed("VII.14", 0.0015) is not None
    assert needed("VII.14", 0.003) is None


@pytest.mark.parametrize("rate", [0, 0.01, 0.04])
def test_holdout_size_suffices_from_there_on(rate):
    size = b.holdout_size(max_error=0.05, delta=0.05, observed_error=rate)

    def bound(n, rounding):
        return b.binomial_holdout(n_errors=rounding(rate * n), n_samples=n, delta=0.05).upper_bound

    assert all(bound(n, math.floor) <= 0.05 for n in range(size, size + 300))
    assert bound(size - 1, math.ceil) > 0.05


def test_no_holdout_shows_less_than_the_observed_error():
    assert b.holdout_size(max_error=0.05, delta=0.05, observed_error=0.05) is None
