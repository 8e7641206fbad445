"""A formula together with the share of delta that its fitted inputs leave it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from softmargin import bounds
from softmargin.bounds import Bound
from softmargin.bounds._bound import capped, trivial

# Fitted sizes are rounded up by at most 9%.
_RATIO = 2 ** (1 / 8)


@dataclass(frozen=True)
class Charge:
    """`n_tail` is the number of rows, if the mass beyond their radius is owed as well."""

    share: float = 1.0
    terms: dict[str, float] = field(default_factory=dict)
    n_tail: int = 0

    def __and__(self, other: "Charge") -> "Charge":
        terms = self.terms | other.terms
        return Charge(self.share * other.share, terms, self.n_tail or other.n_tail)


def rounded_up(name: str, size: float, base: float) -> tuple[float, Charge]:
    """`base` must not depend on the rows, except through what has been paid for."""
    size, left = bounds.round_up_size(size=size, base=base, ratio=_RATIO, delta=0.5)
    return size, Charge(2 * left, {name: size})


@dataclass(frozen=True)
class Theorem:
    """`formula` lacks only its `delta`."""

    formula: Callable[..., Bound]
    charge: Charge = field(default_factory=Charge)

    def at(self, delta: float) -> Bound:
        share = self.charge.share * (0.5 if self.charge.n_tail else 1)
        bound = self.formula(delta=delta * share)
        terms = bound.terms | self.charge.terms | {"delta": delta * share}
        if not self.charge.n_tail or bound.raw is None:
            return replace(bound, terms=terms)
        tail = bounds.mass_beyond_maximum(n_samples=self.charge.n_tail, delta=delta / 2).upper_bound
        return capped(bound.source, bound.raw + tail, **terms, beyond_radius=tail)


def inapplicable(source: str, reason: str) -> Theorem:
    return Theorem(lambda delta: trivial(source, reason))
