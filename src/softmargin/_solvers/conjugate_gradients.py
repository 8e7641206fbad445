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

    Each function's first argument lists the columns that are still being solved. `is_solved` also
    gets their residuals r, and rᵀ precondition(r).
    """
    solution, live = np.zeros(right.shape), np.arange(right.shape[1])
    residuals = right.copy()
    directions = precondition(live, residuals)
    sizes = np.vecdot(residuals.T, directions.T)
    goes_on, n_products = sizes > 0, 0
    while goes_on.any() and n_products < max_products:
        if not goes_on.all():
            live, sizes = live[goes_on], sizes[goes_on]
            residuals, directions = residuals[:, goes_on], directions[:, goes_on]
        images = product(live, directions)
        n_products += 1
        curvatures = np.vecdot(directions.T, images.T)
        lengths = np.divide(sizes, curvatures, out=np.zeros(len(live)), where=curvatures > 0)
        solution[:, live if len(live) < right.shape[1] else slice(None)] += lengths * directions
        residuals -= lengths * images
        corrections = precondition(live, residuals)
        previous, sizes = sizes, np.vecdot(residuals.T, corrections.T)
        directions = corrections + sizes / previous * directions
        goes_on = (lengths > 0) & (sizes > 0) & ~is_solved(live, residuals, sizes)
    return solution, n_products
