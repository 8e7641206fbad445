"""Preconditioned conjugate gradients on several systems at once, which share each product."""

from collections.abc import Callable

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Mask


def conjugate_gradients(
    product: Callable[[Indices, Floats], Floats],
    precondition: Callable[[Indices, Floats], Floats],
    is_solved: Callable[[Indices, Floats, Floats], Mask],
    right: Floats,
    max_products: int,
) -> tuple[Floats, int]:
    """A solution for each column of `right`, and the number of products.

    The functions are first told which columns are still being solved. `is_solved` then gets their
    residuals, and those residuals' squared lengths under the preconditioner.
    """
    solution, live = np.zeros(right.shape), np.arange(right.shape[1])
    residuals = right.copy()
    directions = precondition(live, residuals)
    sizes = (residuals * directions).sum(axis=0)
    goes_on, n_products = sizes > 0, 0
    while goes_on.any() and n_products < max_products:
        live, sizes = live[goes_on], sizes[goes_on]
        residuals, directions = residuals[:, goes_on], directions[:, goes_on]
        images = product(live, directions)
        n_products += 1
        curvatures = (directions * images).sum(axis=0)
        lengths = np.divide(sizes, curvatures, out=np.zeros(len(live)), where=curvatures > 0)
        solution[:, live] += lengths * directions
        residuals -= lengths * images
        corrections = precondition(live, residuals)
        previous, sizes = sizes, (residuals * corrections).sum(axis=0)
        directions = corrections + sizes / previous * directions
        goes_on = (lengths > 0) & (sizes > 0) & ~is_solved(live, residuals, sizes)
    return solution, n_products
