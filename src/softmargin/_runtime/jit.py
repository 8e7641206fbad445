"""The one way in which this package compiles a function.

Compiled functions are serial and release the GIL; parallelism comes from `threads.Workers`,
because numba's own thread pools break under fork or when two Python threads enter them.
numba's disk cache misses edits to a callee in another file, so keep callers and callees together.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums are free to vectorise, while NaN and infinity keep their meaning.
OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}


def _compile(function: Function, **changes: Any) -> Function:
    options = OPTIONS | changes
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable folder for the cache
        return cast(Function, numba.njit(**options)(function))


def compiled(function: Function) -> Function:
    return _compile(function)


def compiled_in_order(function: Function) -> Function:
    """Compile arithmetic whose rounding depends on the order in which it is written."""
    return _compile(function, fastmath={"contract"})
