"""The words that several kinds of claim share."""

from typing import Any

SAME_SOURCE = (
    "The rows are independent draws from one distribution, and new rows come from it too: "
    "no drift, and no copied, oversampled or grouped rows."
)
FIXED_BEFOREHAND = (
    "Nothing outside the fit was learned from these rows: not the scaling, the features or the "
    "settings, and not the seed or the claim by trying several."
)
NO_REFIT = "The model predicts each row from that row alone, and is not fitted again."
KNOWN_CLASSES = "New rows belong to the model's classes, and to no others."


def model_name(model: Any) -> str:
    steps = getattr(model, "steps", None)
    if not isinstance(steps, list):
        return type(model).__name__
    return f"Pipeline({', '.join(model_name(step) for _, step in steps if hasattr(step, 'fit'))})"
