"""A small seeded run of benchmarks/margin_coverage.py."""

import pytest

from benchmarks import margin_coverage as coverage

CASES = coverage.cases()
N_RUNS, CONFIDENCE = 5, 0.9


@pytest.mark.parametrize("name", [name for name in CASES if name != coverage.CONTROL])
def test_guarantees_hold_and_are_well_below_one(name):
    truth, outcomes = coverage.simulate(CASES[name], N_RUNS, CONFIDENCE)
    assert truth > 0
    assert coverage.most_failures(outcomes) == 0
    assert min(pairs[:, 0].mean() for pairs in outcomes.values()) < 0.6


def test_false_numbers_are_caught_and_are_no_guarantees():
    control = CASES[coverage.CONTROL]
    _, diagnostics = coverage.simulate(control, N_RUNS, CONFIDENCE, "diagnostic")
    assert coverage.fails_too_often(diagnostics, N_RUNS, CONFIDENCE)
    assert not coverage.simulate(control, 1, CONFIDENCE)[1]
