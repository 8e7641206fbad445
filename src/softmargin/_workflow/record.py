"""What `softmargin fit` can tell of its work, beside the model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from softmargin._runtime.arrays import Indices, Mask
from softmargin._workflow.choices import Options
from softmargin._workflow.tuning import Stage


@dataclass(frozen=True, kw_only=True)
class FitRecord:
    """The labeled rows, and what each was used for.

    Attributes
    ----------
    X, y
        As the pipeline takes them. A class is the text that `TableModel.spellings` has as its key.
    training : ndarray
        The rows that the model was given. Under a time limit it used `n_fitted` of them.
    held_out, predicted : ndarray or None
        The rows that were scored for the best split, and its model's answers.
    tuning : list of Stage
        The model's own trials, in the user's units.
    """

    path: Path
    options: Options
    max_time: float | None
    X: Any
    y: Any
    training: Indices
    n_fitted: int
    held_out: Indices | None
    predicted: Any
    pilot: Mask | None
    groups: Indices | None
    n_unlabeled: int | None
    n_disagreements: int | None
    tuning: list[Stage]


def fit_account(
    *,
    task: str,
    rows: int,
    unlabeled_rows: int,
    target: str,
    model: str,
    settings: dict[str, Any],
    columns: dict[str, Any],
    notes: list[str],
    options: Options,
    classes: list[str] | None = None,
    class_counts: dict[str, int] | None = None,
    positive: str | None = None,
    group: str | None = None,
    n_groups: int | None = None,
    n_claims: int = 1,
) -> dict[str, Any]:
    """All that --json prints but the certificate. `classes` are the model's, by default all."""
    account = {
        "task": task,
        "rows": rows,
        "unlabeled_rows": unlabeled_rows,
        "target": target,
        "group": group,
        "groups": n_groups,
        "model": model,
        "settings": settings,
        "balanced": options.balanced,
        "positive": positive,
        "claims": n_claims,
        "columns": columns,
        "notes": notes,
    }
    if class_counts is not None:
        account |= {"classes": classes or list(class_counts), "class_counts": class_counts}
    return account
