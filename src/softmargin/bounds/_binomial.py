"""The exact bound for a model that is tested on rows which it never saw."""

from numbers import Integral, Real

from scipy.special import betainccinv

from softmargin.bounds._bound import Bound

# Rounding error must push a bound up, never down.
_UPWARDS = 1 + 1e-12


def binomial_holdout(*, n_errors: int, n_samples: int, delta: float) -> Bound:
    """Bound the true error of a fixed predictor by its errors on held-out rows.

    The bound is the p that solves P(Binomial(n_samples, p) ≤ n_errors) = delta, which is the
    1 − delta quantile of Beta(n_errors + 1, n_samples − n_errors). It is 1 if every row is wrong.

    Parameters
    ----------
    n_errors : int
        How many of the rows the predictor got wrong, under any 0/1 loss.
    n_samples : int
        How many rows were held out. They are independent draws from one distribution, and
        nothing in the predictor depends on them.
    delta : float
        The probability, over those rows, that the bound is false. To keep the best of K
        predictors, divide it by K.

    Returns
    -------
    Bound
        Its terms are `observed`, the held-out error rate, and `deviation`, the rest.

    References
    ----------
    J. Langford, "Tutorial on Practical Prediction Theory for Classification", Journal of Machine
    Learning Research 6 (2005), Theorem 3.3.

    Examples
    --------
    >>> print(binomial_holdout(n_errors=0, n_samples=100, delta=0.05))
    The error rate is at most 2.96%.
    """
    _require_count("n_samples", n_samples, least=1)
    _require_count("n_errors", n_errors, least=0)
    n_errors, n_samples = int(n_errors), int(n_samples)
    if n_errors > n_samples:
        raise ValueError(f"n_errors={n_errors} is more than n_samples={n_samples}.")
    if not (isinstance(delta, Real) and 0 < float(delta) < 1):
        raise ValueError(f"delta must lie strictly between 0 and 1, not {delta!r}.")

    limit = 1.0
    if n_errors < n_samples:
        quantile = float(betainccinv(n_errors + 1, n_samples - n_errors, float(delta))) * _UPWARDS
        limit = quantile if quantile < 1 else 1.0
    observed = n_errors / n_samples
    return Bound(
        upper_bound=limit,
        raw=limit,
        terms={"observed": observed, "deviation": limit - observed},
        source="Binomial tail inversion (Langford 2005, Theorem 3.3)",
    )


def _require_count(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")
