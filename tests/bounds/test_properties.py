"""What must hold whatever the numbers: honest output, clear refusals, and the lemmas themselves."""

import doctest
import inspect
import itertools
import math
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import comb, ndtr, rel_entr

from softmargin import bounds as b

seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)
UNIT = b.FunctionClass.linear(radius=1)
SCALES = ["radius", "margin", "shift", "tolerance", "max_diagonal", "step", "max_margin"]
SIZES = ["weight_norm", "slack_norm", "slack_sum", "squared_error", "trace", "rademacher"]
GOOD = {
    **dict.fromkeys(SCALES + SIZES, 1.0),
    **{"n_samples": 1000, "delta": 0.05, "loss": 0.1, "training_error": 0.1, "n_errors": 0},
    **{"vc_dimension": 3, "n_features": 3, "n_support": 0, "n_disagreements": 0},
    **{"n_unlabeled": 50, "function_class": UNIT, "slack_class": UNIT, "error_rates": [0.1]},
    **{"margins": [0.0, 0.5], "cosines": [0.5] * 9},
}
BOUNDS = [
    function
    for function in (getattr(b, name) for name in b.__all__)
    if inspect.isfunction(function)
    and function.__annotations__["return"] is b.Bound
    and function is not b.one_vs_one
]


def good_arguments(function):
    names = inspect.signature(function).parameters.keys() & GOOD.keys()
    names -= {"n_features"} if function is b.voting_margin else set()
    return {name: GOOD[name] for name in sorted(names)}


@pytest.mark.parametrize("function", BOUNDS)
def test_never_nan_or_negative_at_any_scale(function):
    random = np.random.default_rng(0)
    for span in np.repeat([1, 8, 300], 60):
        given = good_arguments(function)
        for name in given.keys() & {*SCALES, *SIZES}:
            given[name] = 10 ** random.uniform(-span, span)
            given[name] *= name in SCALES or random.random() > 0.2
        if "n_samples" in given:
            given["n_samples"] = int(10 ** random.uniform(0, min(span, 15)))
        if "delta" in given:
            given["delta"] = 10 ** -random.uniform(1e-3, span)
        if function is b.linear_best_margin:
            given["margins"] = np.array([-1, 0.3, 1]) * given["radius"]
        bound = function(**given)
        assert 0 < bound.upper_bound <= 1, given
        assert (bound.raw is None) == bool(bound.reason), given
        assert bound.to_json()


@pytest.mark.parametrize("function", BOUNDS)
def test_malformed_numbers_raise(function):
    good = good_arguments(function)
    measured = "hard" in function.__name__
    for name, value in good.items():
        if isinstance(value, b.FunctionClass):
            continue
        bad = [math.nan, math.inf, "1", *([] if measured and name == "margin" else [-1])]
        bad += [0] if name in SCALES and not measured else []
        bad += {"delta": [0, 1], "n_samples": [0, 2.5, True], "loss": [1.5]}.get(name, [])
        for wrong in [[], [math.nan], [[1.0]], ["a"]] if isinstance(value, list) else bad:
            with pytest.raises(ValueError, match=name):
                function(**good | {name: wrong})


def test_capacity_survives_a_trivial_bound():
    small = {"n_samples": 10, "radius": 1, "margin": 0.5, "slack_norm": 2, "delta": 0.05}
    assert b.linear_soft_margin(**small).terms["capacity"] == 65 * (9 + 1) * 4
    regression = b.linear_regression_soft_margin(**small, weight_norm=3, tolerance=1, step=0.5)
    assert regression.terms["capacity"] == pytest.approx(96**2 + 80**2, abs=1)


def test_constructors_agree_with_the_formulas():
    kinds = b.FunctionClass
    assert kinds.kernel(max_diagonal=0.25, weight_norm=3).fat_shattering(0.1) == 225
    assert kinds.voting(n_hypotheses=100).fat_shattering(0.1) == int(200 * math.log(100))
    shallow = kinds.shallow_network(radius=2, output_norm=3, unit_norm=1, max_intercept=0.5)
    assert shallow.fat_shattering(0.5) == 625
    deep = kinds.relu_network(radius=2, layer_norms=[1, 3])
    assert deep.fat_shattering(1) == int((6 * (math.sqrt(4 * math.log(2)) + 1)) ** 2)


def test_a_users_function_is_read_from_the_left():
    jumping = b.FunctionClass(output_range=1, fat_shattering=lambda s: 500 if s < 1 / 32 else 1)
    given = {"n_samples": 10**9, "margin": 0.5, "slack_sum": 0, "delta": 0.05}
    assert b.soft_margin_one_norm(function_class=jumping, **given).terms["capacity"] == 500
    broken = b.FunctionClass(output_range=1, fat_shattering=lambda s: math.nan)
    with pytest.raises(ValueError, match="fat_shattering must return"):
        b.soft_margin_one_norm(function_class=broken, **given)


@seeded
@given(
    rows=st.lists(st.tuples(*[st.integers(-2, 2)] * 2, st.sampled_from([-1, 1])), min_size=1),
    angle=st.floats(0, 6.3),
    margin=st.floats(0.01, 3),
    shift=st.floats(0.01, 30),
)
def test_lemma_iv_4(rows, angle, margin, shift):
    rows += [rows[0], (*rows[0][:2], -rows[0][2])]  # a repeat, and the same x under the other label
    X, y = np.array(rows, dtype=float)[:, :2], np.array(rows)[:, 2]
    u, embedding = np.array([math.cos(angle), math.sin(angle)]), b.Embedding(shift=shift)
    g = embedding.auxiliary_function(scores=X @ u, labels=y, margin=margin)
    extended, embedded = np.r_[u, g], embedding.training_rows(X)
    D = np.linalg.norm(np.maximum(0, margin - y * (X @ u)))

    assert (y * (embedded @ extended)).min() >= margin - 1e-12
    np.testing.assert_allclose(
        embedding.new_rows(X, n_samples=len(X)) @ extended, X @ u, atol=1e-14
    )
    assert np.linalg.norm(extended) == pytest.approx(math.sqrt(1 + D**2 / shift**2))
    gram = (embedded @ embedded.T).toarray()
    np.testing.assert_allclose(gram, embedding.training_kernel(X @ X.T), atol=1e-12)


@seeded
@given(m=st.integers(2, 10**12), share=st.floats(0, 1))
def test_theorem_v_2_covers_its_grid_of_shifts(m, share):
    D = 2 * math.sqrt(m - 1) * share**6
    shifts = b.shift_grid(n_samples=m, radius=1)
    best = min(64.5 * (1 + shift**2) * (1 + (D / shift) ** 2) for shift in shifts)
    assert best <= 65 * ((1 + D) ** 2 + D / 2)
    assert len(shifts) <= (28 + math.log2(m)) / 2


def test_slack_cover_counts_at_least_its_centers():
    for n, d in itertools.product(range(1, 12), range(12)):
        cover = b.log_covering_of_slacks(n_points=n, slack_sum=2 * d + 1, scale=1)
        assert cover >= math.log2(math.comb(n + d, d))


def test_monte_carlo_covers_the_exact_complexity():
    outputs = np.random.default_rng(0).choice([-1.0, 1.0], (3, 8))
    signs = np.array(list(itertools.product([-1, 1], repeat=8)))
    exact = (signs @ outputs.T).max(axis=1).mean() / 8
    given = {"n_samples": 8, "supremum": lambda s: (outputs @ s).max() / 8, "output_range": 1}
    runs = [
        b.monte_carlo_rademacher(**given, delta=0.1, n_draws=10, random_state=seed)
        for seed in range(200)
    ]
    assert np.mean([run.upper_bound < exact for run in runs]) <= 0.1
    assert np.mean([run.estimate < exact for run in runs]) > 0.3
    assert np.mean([run.estimate for run in runs]) == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize(("s", "m"), [(0, 1), (1, 2), (3, 40), (39, 40), (17, 300)])
def test_count_bound_is_the_root_of_the_published_sum(s, m):
    def excess(t):
        later = np.arange(s, m)
        return 0.05 / m * (comb(later, s) / comb(m, s) * (1 - t) ** (later - m)).sum() - 1

    root = brentq(excess, 0, 1 - 1e-6 if m < 50 else 0.5, xtol=1e-15)
    assert b.support_vector_count(n_support=s, n_samples=m, delta=0.05).raw == pytest.approx(root)


def test_count_bound_is_trivial_when_it_must_be():
    assert b.support_vector_count(n_support=9, n_samples=9, delta=0.05).upper_bound == 1
    assert b.support_vector_count(n_support=0, n_samples=99, delta=0.05, score_error=1).raw is None


def test_pac_bayes_inverts_the_divergence_and_doubles():
    cosines = np.random.default_rng(0).normal(0.3, 0.1, 5000)
    bound = b.pac_bayes_margin(cosines=cosines, delta=0.05, posterior_norm=7)
    q, Q = ndtr(-7 * cosines).mean(), bound.upper_bound / 2
    budget = (49 / 2 + math.log(2 * math.sqrt(5000) / 0.05)) / 5000
    assert q < Q
    assert rel_entr(q, Q) + rel_entr(1 - q, 1 - Q) == pytest.approx(budget, rel=1e-9)
    tried = [b.pac_bayes_margin(cosines=cosines, delta=0.05, posterior_norm=mu) for mu in range(40)]
    best = min(each.upper_bound for each in tried)
    assert b.pac_bayes_margin(cosines=cosines, delta=0.05).upper_bound <= 1.03 * best


def test_disagreement_splits_delta_four_to_one():
    counts = {"n_errors": 10, "n_samples": 800, "n_disagreements": 0, "n_unlabeled": 100}
    bound = b.disagreement(**counts, delta=0.25, n_candidates=20)
    assert bound.upper_bound == pytest.approx(0.02502140 + 0.02951305, abs=1e-8)


def test_the_docstrings_examples():
    modules = {inspect.getmodule(getattr(b, name)) for name in b.__all__}
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) > 10
    assert not any(result.failed for result in results)


def test_loads_neither_numba_nor_scikit_learn():
    code = "import sys, softmargin.bounds; assert not {'numba', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
