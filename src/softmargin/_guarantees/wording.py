"""The words that several kinds of claim share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR
from typing import Any

from softmargin.bounds._display import _decimal, _percent

SAME_SOURCE = (
    "The rows are independent draws from one distribution, and new rows come from it too: "
    "no drift, and no copied, oversampled or grouped rows."
)
SAME_SOURCE_OF_GROUPS = (
    "The groups are independent draws from one distribution, and new groups come from it too. "
    "The claim is about one random row of a new group, so large and small groups count alike."
)
FIXED_BEFOREHAND = (
    "Nothing outside the fit was learned from these rows: not the scaling, the features or the "
    "settings, and not the seed or the claim by trying several."
)
FRESH = (
    "These rows played no part in making or choosing the model or the claim, and no other model "
    "was picked or dropped by its score on them."
)
FRESH_GROUPS = (
    "No row of these groups played a part in making or choosing the model or the claim, and no "
    "other model was picked or dropped by its score on them."
)
NO_REFIT = "The model predicts each row from that row alone, and is not fitted again."
KNOWN_CLASSES = "New rows belong to the model's classes, and to no others."
ONLY_LABELED = "Rows without a label were left out, so the claim is about rows that have one."

_FLAGS = {
    "balanced=True": "--balanced",
    "per_class=True": "--per-class",
    "groups=": "--group",
}


@dataclass(frozen=True)
class Voice:
    """How notes name options and labels: as Python has them, or as the command and its file do."""

    spellings: Mapping[Any, str] = field(default_factory=dict)
    uses_flags: bool = False

    def label(self, label: Any) -> Any:
        return self.spellings.get(label, label)

    def option(self, argument: str) -> str:
        return _FLAGS[argument] if self.uses_flags else argument


def source_of(unit: str) -> str:
    return SAME_SOURCE if unit == "row" else SAME_SOURCE_OF_GROUPS


def percent_down(share: float) -> str:
    """Rounded down to three digits: a lower limit that is rounded up may be false."""
    return _percent(_decimal(share, 3, ROUND_FLOOR))


def listed(labels: Sequence[Any]) -> str:
    more = f" and {len(labels) - 5:,} more" if len(labels) > 5 else ""
    return ", ".join(map(repr, labels[:5])) + more


def model_name(model: Any) -> str:
    steps = getattr(model, "steps", None)
    if not isinstance(steps, list):
        return type(model).__name__
    return f"Pipeline({', '.join(model_name(step) for _, step in steps if hasattr(step, 'fit'))})"
