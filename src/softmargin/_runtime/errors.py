"""The error that a search or a hold-out may recover from."""


class UnfittableError(ValueError):
    """These rows cannot be fitted with these settings, though other rows or settings might be.

    Examples are a split with one class, an infeasible `nu` and a kernel that overflows. A search
    or a hold-out may go on after this error. Any other error is bad input or a bug.
    """
