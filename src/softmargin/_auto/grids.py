"""The values that a tuned setting may take."""

from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Axis:
    """One setting's values in ascending order, and the positions at which a search starts."""

    name: str
    values: tuple[float, ...]
    starts: tuple[int, ...]

    @classmethod
    def powers_of_4(cls, name: str, low: int, high: int, starts: tuple[int, ...]) -> Self:
        """`low`, `high` and `starts` are exponents."""
        values = tuple(4.0**power for power in range(low, high + 1))
        return cls(name, values, tuple(power - low for power in starts))

    def times(self, unit: float) -> Self:
        """The values multiplied by `unit`, and rounded to three digits."""
        return replace(self, values=tuple(float(f"{unit * value:.3g}") for value in self.values))

    @property
    def window(self) -> range:
        """The positions around the starts, which a grid search tries together."""
        return range(min(self.starts), min(max(self.starts) + 2, len(self.values)))

    def continues_beyond(self, at: int) -> bool:
        """Whether `at` is an edge of the window with more values outside it."""
        return at in (self.window[0], self.window[-1]) and 0 < at < len(self.values) - 1
