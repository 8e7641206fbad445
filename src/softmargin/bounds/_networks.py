"""Empirical Rademacher complexities of neural networks. Widths are free; the depth is fixed.

Pass the result to `rademacher_margin`, `rademacher_any_margin` or `empirical_best_margin`. To give
the first layer biases, append a constant to every row.
"""

import math
from collections.abc import Sequence

from softmargin.bounds._numbers import count, finite_values, non_negative


def shallow_network_rademacher(
    *,
    n_samples: int,
    trace: float,
    output_norm: float,
    unit_norm: float,
    lipschitz: float = 1.0,
    max_intercept: float = 0.0,
) -> float:
    """2λVW√T / m + β / √m, for Σⱼ vⱼ ψ(⟨wⱼ, x⟩) + b.

    Here ‖v‖₁ ≤ V = `output_norm`, each ‖wⱼ‖₂ ≤ W = `unit_norm`, |b| ≤ β = `max_intercept`, and
    T = `trace` = Σ‖xᵢ‖². ψ is λ-Lipschitz with ψ(0) = 0. (After Bartlett and Mendelson,
    "Rademacher and Gaussian Complexities", 2002.)
    """
    m = count("n_samples", n_samples)
    hidden = _product(
        non_negative("lipschitz", lipschitz),
        non_negative("output_norm", output_norm),
        non_negative("unit_norm", unit_norm),
        math.sqrt(non_negative("trace", trace)),
    )
    return 2 * hidden / m + non_negative("max_intercept", max_intercept) / math.sqrt(m)


def relu_network_rademacher(*, n_samples: int, trace: float, layer_norms: Sequence[float]) -> float:
    """(√(2L ln 2) + 1) · ΠMⱼ · √T / m, for L matrices with Frobenius norms Mⱼ = `layer_norms`.

    The activation is ReLU, or leaky with a slope of at most 1, and T = `trace` = Σ‖xᵢ‖². (Golowich,
    Rakhlin and Shamir, "Size-Independent Sample Complexity of Neural Networks", Theorem 1.)
    """
    norms, root = _norms(layer_norms), math.sqrt(non_negative("trace", trace))
    depth_factor = math.sqrt(2 * len(norms) * math.log(2)) + 1
    return _product(depth_factor, root, *norms) / count("n_samples", n_samples)


def deep_network_rademacher(
    *, n_samples: int, n_features: int, column_trace: float, row_norms: Sequence[float]
) -> float:
    """2 · ΠMⱼ · √((L + 1 + ln n) · T∞) / m, for any 1-Lipschitz activation with ψ(0) = 0.

    The weights into each unit of layer j have an ℓ₁ norm of at most Mⱼ = `row_norms[j]`.
    T∞ = `column_trace` is the largest sum of squares of one of the n input features. (Golowich,
    Rakhlin and Shamir, "Size-Independent Sample Complexity of Neural Networks", Theorem 2.)
    """
    norms = _norms(row_norms, "row_norms")
    depth = len(norms) + 1 + math.log(count("n_features", n_features))
    root = math.sqrt(depth) * math.sqrt(non_negative("column_trace", column_trace))
    return _product(2.0, root, *norms) / count("n_samples", n_samples)


def _norms(values: Sequence[float], name: str = "layer_norms") -> list[float]:
    return [non_negative(name, value) for value in finite_values(name, values).tolist()]


def _product(*factors: float) -> float:
    """0 wins over an overflow, which would otherwise make NaN."""
    return math.prod(factors) if all(factors) else 0.0
