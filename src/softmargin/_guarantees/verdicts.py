"""What a reader must be told beside the numbers: a weak model, a missed class, too few rows."""

import math
from typing import TYPE_CHECKING, Any

from softmargin._guarantees.class_limits import Tally, is_imbalanced, summed_limits
from softmargin._guarantees.wording import WARNING, listed, percent_down
from softmargin.bounds._display import percent, percent_exact, percent_up

if TYPE_CHECKING:
    from softmargin._guarantees.claims import Claim

# A bound this far above the estimate says more about the sample's size than about the model.
_LOOSE = 0.1
# A model that keeps this share of the baseline's errors has learned little.
_BARELY = 0.8
_FEWEST_TO_JUDGE = 5
_GOOD_RECALL = 0.8


def why_no_tolerance(claim: "Claim", miss_rate: float, n: int, unit: str) -> str:
    if claim.bound(0, n) <= miss_rate:
        return "Too many of its predictions are NaN or infinite."
    needed = math.ceil(math.log(claim.delta) / math.log1p(-miss_rate))
    return (
        f"The data is too small: a miss rate of {percent_exact(miss_rate)} needs at least "
        f"{max(needed, n + 1):,} held-out {unit}s, and there are {n:,}."
    )


def weaknesses(
    claim: "Claim",
    n: int,
    unit: str,
    upper_bound: float,
    estimate: float,
    baseline: float,
    limits: dict[str, Any],
) -> list[str]:
    best_possible, found = claim.bound(0, n), []
    if upper_bound >= baseline and summed_limits(limits) > 1:
        found.append(
            "The bound does not beat the baseline, but the limits beat guessing: they add up to "
            f"{percent_down(summed_limits(limits))}, where a guess reaches 100% at most."
        )
    elif claim.miss_rate is None and 0 < baseline <= best_possible:
        return [
            f"The data is too small to support a claim: with {n:,} held out, even a model that "
            f"made no mistake would get {percent_up(best_possible)}, which does not beat the "
            "baseline."
        ]
    elif upper_bound >= baseline:
        found.append(
            "The bound does not beat the baseline, so it does not show that the model has "
            "learned anything."
        )
    elif estimate > _BARELY * baseline and not claim.balanced:
        found.append(
            f"{WARNING}The model barely beats the baseline: it avoids only about "
            f"{percent(max(1 - estimate / baseline, 0), 2)} of the baseline's errors."
        )
    if upper_bound - estimate > _LOOSE:
        found.append(
            f"The data is too small for a tight claim: with only {n:,} {unit}s held out, the bound "
            "is far above the estimate."
        )
    return found


def class_doubts(claim: "Claim", pooled: Tally, has_limits: bool) -> list[str]:
    """A note where the error rate hides how the model does on some class."""
    voice, rows = claim.voice, +pooled.rows
    recalls = {
        label: 1 - pooled.misses[label] / count
        for label, count in rows.items()
        if count >= _FEWEST_TO_JUDGE
    }
    missed = sorted((label for label in recalls if recalls[label] < 0.5), key=recalls.__getitem__)
    imbalanced = is_imbalanced(rows)
    if not missed and (claim.balanced or not imbalanced):
        return []
    label = missed[0] if missed else min(rows, key=rows.__getitem__)
    recall = 1 - pooled.misses[label] / rows[label]
    facts = (
        f"Class {voice.label(label)!r} has {percent(rows[label] / rows.total(), 2)} of the rows, "
        f"and the model finds about {percent(recall, 2)} of those."
    )
    if missed:
        names = listed([voice.label(each) for each in missed])
        note = f"{WARNING * imbalanced}The model misses most rows of {names}. {facts}"
    else:
        note = f"The classes are imbalanced. {facts}"
    is_fit = claim.n_candidates > 1
    if is_fit and imbalanced and recall < _GOOD_RECALL and not claim.balanced:
        note += f" With {voice.option('balanced=True')}, every class weighs the same."
    if not has_limits:
        note += f" With {voice.option('per_class=True')}, each class gets a limit of its own."
    return [note]
