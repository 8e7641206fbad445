"""The margin bounds of the lecture notes "Margin Theory", through Rademacher complexity.

`loss` is `margin_loss` at `margin`. Norm limits are fixed beforehand: a fitted ‖w‖ is not one.
"""

import math
from dataclasses import replace

from softmargin.bounds._bound import Bound, summed, trivial
from softmargin.bounds._complexity import kernel_rademacher, linear_rademacher
from softmargin.bounds._numbers import (
    count,
    hoeffding,
    lg,
    non_negative,
    positive,
    probability,
    share,
)
from softmargin.bounds._sources import notes


def rademacher_margin(
    *,
    n_samples: int,
    loss: float,
    rademacher: float,
    margin: float,
    delta: float,
    empirical: bool = True,
) -> Bound:
    """Theorem 1.8 of the notes, for a class and a **margin fixed beforehand**.

        loss + 2 · rademacher / margin + 3 √(ln(2/delta) / 2m).

    `rademacher` bounds the complexity on this sample. If it bounds the mean over samples, pass
    `empirical=False`, and the last term becomes √(ln(1/delta) / 2m).
    """
    rademacher = non_negative("rademacher", rademacher)
    bound = at_fixed_margin(n_samples, loss, rademacher, margin, delta, empirical)
    return replace(bound, source=notes("Theorem 1.8b" if empirical else "Theorem 1.8a"))


def rademacher_any_margin(
    *,
    n_samples: int,
    loss: float,
    rademacher: float,
    margin: float,
    delta: float,
    max_margin: float = 1.0,
    empirical: bool = True,
) -> Bound:
    """Theorem 1.9 of the notes, for any margin up to a `max_margin` that is fixed beforehand.

        loss + 4 · rademacher / margin + 3q + 3 √(ln(4/delta) / 2m),
        q = √(ln lg(2 · max_margin / margin) / m).

    With `empirical=False`, as in `rademacher_margin`, the last terms are q + √(ln(2/delta) / 2m).
    """
    sizes = non_negative("rademacher", rademacher), margin, positive("max_margin", max_margin)
    source = notes("Theorem 1.9b" if empirical else "Theorem 1.9a")
    return _at_any_margin(source, n_samples, loss, *sizes, delta, empirical)


def linear_margin(
    *, n_samples: int, loss: float, radius: float, weight_norm: float, margin: float, delta: float
) -> Bound:
    """Corollary 1.10 of the notes: loss + 2 · radius · weight_norm / (margin √m) + √(ln(1/δ) / 2m).

    `radius`, `weight_norm` and `margin` are all fixed beforehand, and there is no intercept. For a
    fitted model, use `linear_best_margin`.
    """
    rademacher = linear_rademacher(n_samples=n_samples, radius=radius, weight_norm=weight_norm)
    bound = at_fixed_margin(n_samples, loss, rademacher, margin, delta, empirical=False)
    return replace(bound, source=notes("Corollary 1.10"))


def linear_any_margin(
    *, n_samples: int, loss: float, radius: float, weight_norm: float, margin: float, delta: float
) -> Bound:
    """Remark 5 of the notes: Theorem 1.9a for linear functions, up to radius · weight_norm.

    The margin may depend on the rows, so scores divided by a fitted ‖w‖ go with weight_norm=1.
    """
    rademacher = linear_rademacher(n_samples=n_samples, radius=radius, weight_norm=weight_norm)
    sizes = rademacher, margin, float(radius) * float(weight_norm)
    return _at_any_margin(notes("Remark 5"), n_samples, loss, *sizes, delta, empirical=False)


def linear_hinge(
    *, n_samples: int, slack_sum: float, radius: float, weight_norm: float, delta: float
) -> Bound:
    """Remark 9 of the notes: slack_sum / m + 2 · radius · weight_norm / √m + √(ln(1/delta) / 2m).

    `slack_sum` is Σ max(0, 1 − yᵢ⟨w, xᵢ⟩). `weight_norm` is fixed beforehand: pass a fitted norm
    through `round_up_size`.
    """
    rademacher = linear_rademacher(n_samples=n_samples, radius=radius, weight_norm=weight_norm)
    return summed(
        notes("Remark 9"),
        loss=non_negative("slack_sum", slack_sum) / n_samples,
        complexity=2 * rademacher,
        deviation=hoeffding(int(n_samples), 1, probability("delta", delta)),
    )


def kernel_margin(
    *,
    n_samples: int,
    loss: float,
    max_diagonal: float,
    weight_norm: float,
    margin: float,
    delta: float,
) -> Bound:
    """Corollary 2.2a of the notes: `linear_margin` with radius² = `max_diagonal` = sup k(x, x)."""
    radius = math.sqrt(positive("max_diagonal", max_diagonal))
    rademacher = linear_rademacher(n_samples=n_samples, radius=radius, weight_norm=weight_norm)
    bound = at_fixed_margin(n_samples, loss, rademacher, margin, delta, empirical=False)
    return replace(bound, source=notes("Corollary 2.2a"))


def kernel_trace_margin(
    *, n_samples: int, loss: float, trace: float, weight_norm: float, margin: float, delta: float
) -> Bound:
    """Corollary 2.2b of the notes: loss + 2 weight_norm √trace / (margin m) + 3 √(ln(2/δ) / 2m).

    It needs no radius. `weight_norm` and `margin` are fixed beforehand: for a fitted model, use
    `empirical_best_margin`.
    """
    rademacher = kernel_rademacher(n_samples=n_samples, trace=trace, weight_norm=weight_norm)
    bound = at_fixed_margin(n_samples, loss, rademacher, margin, delta, empirical=True)
    return replace(bound, source=notes("Corollary 2.2b"))


def voting_margin(
    *,
    n_samples: int,
    loss: float,
    margin: float,
    delta: float,
    n_hypotheses: int | None = None,
    vc_dimension: int | None = None,
    n_features: int | None = None,
) -> Bound:
    """loss + 2r / margin + √(ln(1/delta) / 2m), for a weighted average of ±1 classifiers.

    The number of rounds does not matter, and `margin` is fixed beforehand. Describe everything that
    the weak learner could have returned, not the list that it did return, by one of:

    - `n_hypotheses`, negations included: r = √(2 ln N / m).
    - `vc_dimension`, at most m: r = √(2d ln(em/d) / m).
    - `n_features`, for all decision stumps: r = √(2 ln(2nm) / m).

    (Mohri, Rostamizadeh and Talwalkar, "Foundations of Machine Learning", chapter 7.)
    """
    m, source = count("n_samples", n_samples), "Voting (Mohri, Rostamizadeh and Talwalkar 2018)"
    if [n_hypotheses, vc_dimension, n_features].count(None) != 2:
        raise ValueError("Give exactly one of n_hypotheses, vc_dimension and n_features.")
    d = 1
    if n_hypotheses is not None:
        log_labelings = math.log(count("n_hypotheses", n_hypotheses))
    elif n_features is not None:
        log_labelings = math.log(2 * count("n_features", n_features) * m)
    else:
        d = max(1, count("vc_dimension", vc_dimension, least=0))
        log_labelings = d * math.log(math.e * m / min(d, m))
    bound = at_fixed_margin(m, loss, math.sqrt(2 * log_labelings / m), margin, delta, False)
    if d > m:
        return trivial(source, f"The VC dimension, {d:,}, exceeds the {m:,} rows.")
    return replace(bound, source=source)


def kernel_voting_margin(
    *, n_samples: int, loss: float, margin: float, delta: float, n_rows: int | None = None
) -> Bound:
    """loss + 2r / margin + √(2 ln(1/delta) / m), for kernels centered on the sample's own rows.

    It covers f = b + Σⱼ aⱼ k(·, xⱼ) with |b| + Σ|aⱼ| ≤ 1 and |k| ≤ 1, which is what LPBoost fits.
    The kernel and `margin` are fixed beforehand. The centers xⱼ are any of `n_rows` rows, which
    include the m counted ones and by default are no others, and r = √(2 ln(4 n_rows + 2) / m).

    `voting_margin` does not apply, since these hypotheses depend on the sample. Those of the sample
    and a second one together do not change when rows are swapped between the two, so the usual
    proof holds for them, with twice the last term.
    """
    m, delta = count("n_samples", n_samples), probability("delta", delta)
    n_rows = m if n_rows is None else count("n_rows", n_rows, least=m)
    margin, rademacher = positive("margin", margin), math.sqrt(2 * math.log(4 * n_rows + 2) / m)
    return summed(
        notes("Theorem 1.8, for kernels centered on the sample"),
        loss=share("loss", loss),
        complexity=2 * rademacher / margin,
        deviation=2 * hoeffding(m, 1, delta),
        margin=margin,
    )


def at_fixed_margin(
    n_samples: int, loss: float, rademacher: float, margin: float, delta: float, empirical: bool
) -> Bound:
    m, delta = count("n_samples", n_samples), probability("delta", delta)
    margin = positive("margin", margin)
    return summed(
        notes("Theorem 1.8"),
        loss=share("loss", loss),
        complexity=2 * rademacher / margin,
        deviation=3 * hoeffding(m, 2, delta) if empirical else hoeffding(m, 1, delta),
        margin=margin,
    )


def _at_any_margin(
    source: str,
    n_samples: int,
    loss: float,
    rademacher: float,
    margin: float,
    max_margin: float,
    delta: float,
    empirical: bool,
) -> Bound:
    m, delta = count("n_samples", n_samples), probability("delta", delta)
    loss, margin = share("loss", loss), positive("margin", margin)
    if margin > max_margin:
        reason = f"The margin exceeds its limit of {max_margin:.4g}."
        return trivial(source, reason, loss=loss, margin=margin)
    choice = math.sqrt(math.log(1 + lg(max_margin / margin)) / m)
    deviation = choice + hoeffding(m, 4 if empirical else 2, delta)
    return summed(
        source,
        loss=loss,
        complexity=4 * rademacher / margin,
        deviation=3 * deviation if empirical else deviation,
        margin=margin,
    )
