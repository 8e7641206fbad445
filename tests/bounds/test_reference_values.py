"""Every formula against values that were computed apart from this code, to 50 digits.

The fixture has a table for each result: the inputs' names, then rows of inputs and the uncapped
value. null stands for a failed side condition.
"""

import json
import math
from pathlib import Path

import numpy as np
import pytest

from softmargin import bounds as b
from softmargin.bounds._general import ghost_sample_error

TABLES = json.loads(Path(__file__).with_name("reference_values.json").read_text())
NAMES = {
    **{"m": "n_samples", "R": "radius", "r": "radius", "B": "weight_norm", "Lambda": "weight_norm"},
    **{"gamma": "margin", "rho": "margin", "rho_max": "max_margin", "theta": "tolerance"},
    **{"D": "slack_norm", "D1": "slack_sum", "hinge_sum": "slack_sum", "sse": "squared_error"},
    **{"Delta": "shift", "kappa": "step", "rad": "rademacher", "sup_k": "max_diagonal"},
    **{"T": "trace", "T_inf": "column_trace", "p": "prior", "error": "training_error"},
    **{"V": "output_norm", "W": "unit_norm", "beta": "max_intercept", "eta": "epsilon"},
    **{"A": "rademacher_constant", "count": "n_hypotheses", "n": "n_features", "d": "vc_dimension"},
}


def call(function, fixed=None, **names):
    names = NAMES | names
    return lambda **given: function(**{names.get(k, k): v for k, v in given.items()}, **fixed or {})


def with_fat(function):
    def evaluate(fat, a, **rest):
        functions = b.FunctionClass(output_range=a, fat_shattering=lambda scale: fat)
        return call(function)(function_class=functions, **rest)

    return evaluate


def covered(log_cover):
    return b.FunctionClass(output_range=1, log_covering=lambda n_points, scale: log_cover)


def with_covers(function, **fixed):
    return lambda log2_cover_f, log2_cover_g, **rest: call(function, fixed)(
        function_class=covered(log2_cover_f), slack_class=covered(log2_cover_g), **rest
    )


def slack_sizes(margins, gamma):
    slacks = b.slacks(margins=margins, margin=gamma)
    return [np.linalg.norm(slacks), slacks.sum()]


def embedded(R, gamma, D, Delta):
    embedding = b.Embedding(shift=Delta)
    g = embedding.auxiliary_function(scores=[gamma - D], labels=[1], margin=gamma)
    norm = np.linalg.norm([1, *g])
    return [np.linalg.norm(embedding.training_rows([[R]]).toarray()), norm, gamma / norm]


def grid(m, R):
    shifts = b.shift_grid(n_samples=m, radius=R)
    return [len(shifts), shifts[0], shifts[-1]] if shifts else None


def ladder(value, base, ratio, delta):
    size, left = b.round_up_size(size=value, base=base, ratio=ratio, delta=delta)
    return [1 + math.log(size / base, ratio), size, left]


def counted(margin_counts):
    margins, counts = zip(*margin_counts, strict=True)
    return {"margins": margins, "counts": counts}


def from_trace(margin_counts, trace, delta):
    sample = counted(margin_counts)
    rademacher = b.kernel_rademacher(n_samples=sum(sample["counts"]), trace=trace)
    return b.empirical_best_margin(**sample, rademacher=rademacher, delta=delta)


def tube(**given):
    capacity = call(b.tube_capacity)(**given)
    return capacity if capacity < math.inf else None


FORMULAS = {
    "III.2": call(b.vc_zero_error),
    "III.5": lambda d, **rest: with_fat(b.hard_margin)(fat=d, a=1, gamma=1, **rest),
    "III.5-linear": call(b.linear_hard_margin),
    "III.6": call(b.linear_fat_shattering, gamma="scale"),
    "IV.3": slack_sizes,
    "IV.4": embedded,
    "V.1": call(b.linear_soft_margin_at_shift),
    "V.2": call(b.linear_soft_margin),
    "V.2-grid": grid,
    "VII.2": call(
        b.log_covering_from_fat_shattering, n="n_points", d="fat_shattering", width="output_width"
    ),
    "VII.6": ghost_sample_error,
    "VII.7": lambda log2_cover, **rest: call(b.covering_hard_margin)(
        function_class=covered(log2_cover), gamma=1, **rest
    ),
    "VII.8": call(b.log_covering_of_sum, log2_cover_f="first", log2_cover_g="second"),
    "VII.10": with_covers(b.covering_soft_margin, margin=1),
    "VII.11": with_fat(b.soft_margin),
    "backprop": lambda outputs, labels, gamma: (
        slack_sizes(np.multiply(outputs, labels), gamma)[0] ** 2
    ),
    "VII.13": call(b.log_covering_of_slacks, n="n_points", B="slack_sum"),
    "VII.14": with_fat(b.soft_margin_one_norm),
    "VIII.1": with_covers(b.covering_regression, margin=1, tolerance=1),
    "VIII.2": with_fat(b.regression_soft_margin),
    "VIII.3": call(b.linear_regression_soft_margin),
    "VIII.4": with_fat(b.least_squares),
    "eta": tube,
    "1.2": call(b.hyperplane_vc),
    "1.3": call(b.margin_shattering),
    "1.4": call(b.linear_rademacher),
    "1.5": lambda t, rho: b.margin_loss(margins=[t], margin=rho),
    "1.6": call(b.margin_loss),
    "1.7": call(b.contracted_rademacher),
    "1.8a": call(b.rademacher_margin, {"empirical": False}),
    "1.8b": call(b.rademacher_margin),
    "1.9a": call(b.rademacher_any_margin, {"empirical": False}),
    "1.9b": call(b.rademacher_any_margin),
    "1.10": call(b.linear_margin),
    "remark-5": call(b.linear_any_margin),
    "remark-9": call(b.linear_hinge),
    "2.1": call(b.kernel_rademacher),
    "2.2a": call(b.kernel_margin),
    "2.2b": call(b.kernel_trace_margin),
    "P1a": lambda margin_counts, **rest: call(b.linear_best_margin)(
        **counted(margin_counts), **rest
    ),
    "P1b": from_trace,
    "P2": ladder,
    "P3": call(b.absorb_intercept, w_norm="weight_norm", b="intercept", s="intercept_scaling"),
    "P4-tail": call(b.mass_beyond_maximum),
    "P6-ovr": call(b.one_vs_rest, bounds="error_rates"),
    "P6-ovo": call(b.one_vs_one, bounds="error_rates"),
    "X1": call(b.shallow_network_rademacher),
    "X2": call(b.relu_network_rademacher, norms="layer_norms"),
    "X3": call(b.deep_network_rademacher, norms="row_norms"),
    "X4": call(b.fat_shattering_from_rademacher, gamma="scale"),
    "X5-finite": call(b.voting_margin),
    "X5-vc": call(b.voting_margin),
    "X5-stumps": call(b.voting_margin),
}
# These concern a model, and tests/guarantees/test_margins.py checks them.
ON_MODELS = {"1.1", "VIII-slack"}


@pytest.mark.parametrize("result", sorted(TABLES.keys() - ON_MODELS))
def test_reference_values(result):
    names, *rows = TABLES[result]
    for *inputs, expected in rows:
        found = FORMULAS[result](**dict(zip(names, inputs, strict=True)))
        if isinstance(found, b.Bound):
            assert found.upper_bound == (1 if found.raw is None else min(1, found.raw))
            assert (found.reason is None) == (found.raw is not None)
            found = found.raw
        if expected is None:
            assert found is None, inputs
        else:
            assert found == pytest.approx(expected, rel=1e-9, abs=0), inputs


@pytest.mark.parametrize(("s", "m", "expected"), [(0, 100, 0.04386478), (50, 1000, 0.07323196)])
def test_support_vector_count(s, m, expected):
    found = b.support_vector_count(n_support=s, n_samples=m, delta=0.05)
    assert found.upper_bound == pytest.approx(expected, abs=5e-9)
