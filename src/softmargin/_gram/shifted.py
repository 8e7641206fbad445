"""K + D over a quadratic program's variables.

This is the central idea of Shawe-Taylor and Cristianini's "On the Generalisation of Soft Margin
Algorithms": the 2-norm soft margin is the hard margin on a Gram matrix with a shifted diagonal.
The shift goes by index, never by a row's value, and exists in training only.
"""

import numpy as np

from softmargin._gram.operator import Gram
from softmargin._runtime.arrays import Floats, Indices, summed_by


class ShiftedGram:
    """Variable i belongs to row `rows[i]` (row i if `rows` is None) and is shifted by shift[i]."""

    def __init__(self, gram: Gram, rows: Indices | None, shift: Floats) -> None:
        self.gram, self._rows, self._shift = gram, rows, shift
        self._is_shifted = bool(shift.any())
        self.kernel_diagonal = gram.diagonal if rows is None else gram.diagonal[rows]
        self._last_targets: tuple[Indices, Indices, Indices] | None = None

    def block(self, variables: Indices) -> Floats:
        block = self.gram.block(variables if self._rows is None else self._rows[variables])
        if self._is_shifted:
            block.flat[:: len(variables) + 1] += self._shift[variables]
        return block

    def product(
        self, targets: Indices, sources: Indices, weights: Floats, *, recurring: bool = False
    ) -> Floats:
        """(K + D)[targets][:, sources] @ weights, for sorted targets and distinct sources."""
        if len(targets) == 0 or len(sources) == 0:
            return np.zeros(len(targets))
        if self._rows is None:
            out = self.gram.product(targets, sources, weights, recurring=recurring)
        else:
            if self._last_targets is None or self._last_targets[0] is not targets:
                self._last_targets = targets, *np.unique(self._rows[targets], return_inverse=True)
            _, target_rows, spread = self._last_targets
            source_rows, merge = np.unique(self._rows[sources], return_inverse=True)
            merged = summed_by(merge, weights)
            out = self.gram.product(target_rows, source_rows, merged, recurring=recurring)[spread]
        if self._is_shifted:
            places = np.minimum(np.searchsorted(targets, sources), len(targets) - 1)
            shared = targets[places] == sources
            out[places[shared]] += (self._shift[sources] * weights)[shared]
        return out
