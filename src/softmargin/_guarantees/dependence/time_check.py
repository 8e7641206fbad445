"""Testing whether held-out errors follow the rows' order in time, and measuring forward."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from softmargin._guarantees.dependence import subjects, time_order
from softmargin._guarantees.dependence.table import with_column_moved
from softmargin._guarantees.dependence.time_order import Clock
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.losses import predictions, row_losses
from softmargin._guarantees.holdout.sources import LocalRows, Source, total
from softmargin._guarantees.holdout.splitting import Split
from softmargin._guarantees.holdout.trial import Trial

_FALSE_ALARMS = 0.01
_MOST_ROWS, _MOST_PREDICTED_AGAIN = 1_000_000, 2000  # of each trial
_PAST = 0.7


def followed_clock(
    clocks: Sequence[Clock], trials: Sequence[Trial], *, trained_on_these: bool
) -> Clock | None:
    """The first clock whose order the errors depend on.

    A model that was trained on rows from the same days can learn each day's level from the date,
    which hides the dependence. So its errors are also taken with the dates shuffled.
    """
    for clock in clocks:
        tests = [[_as_tested(trial, clock) for trial in trials]]
        if trained_on_these and clock.is_input and not clock.is_counter:
            tests.append([_with_shuffled_dates(trial, clock) for trial in trials])
        level = _FALSE_ALARMS / len(clocks) / len(tests)
        if any(_chance(total(each), trials[0].claim) < level for each in tests):
            return clock
    return None


def _as_tested(trial: Trial, clock: Clock) -> list[tuple[Any, ...]]:
    """For each part: the times, the sort keys, the targets and the predictions."""
    share = _MOST_ROWS / trial.n_rows
    described = trial.rows.apply(_described, clock, share).reduce(total)
    predicted = trial.answers.map(_first_answers, share).reduce(total)
    return [(*each, own) for each, own in zip(described, predicted, strict=True)]


def _first(n_rows: int, share: float) -> slice:
    return slice(int(np.ceil(share * n_rows)))


def _described(part: LocalRows, clock: Clock, share: float) -> list[tuple[Any, ...]]:
    found = clock.times(part), clock.sort_key_values(part), part.y
    return [tuple(each[_first(part.n_rows, share)] for each in found)]


def _first_answers(answers: Any, share: float) -> list[Any]:
    return [answers.predicted[_first(len(answers.predicted), share)]]


def _with_shuffled_dates(trial: Trial, clock: Clock) -> list[tuple[Any, ...]]:
    some = trial.rows.sample(_MOST_PREDICTED_AGAIN)
    order = np.random.default_rng(0).permutation(some.n_rows)[:_MOST_PREDICTED_AGAIN]
    some = some.only(order)
    (described,) = _described(some, clock, 1.0)
    X = with_column_moved(some.X, clock.at, np.roll(np.arange(some.n_rows), 1))
    return [(*described, predictions(trial.model.predict, X, some.n_rows))]


def _chance(parts: list[tuple[Any, ...]], claim: Claim) -> float:
    times, keys, y, predicted = map(np.concatenate, zip(*parts, strict=True))
    strata = None
    if keys.shape[1]:
        codes = np.array([subjects.in_order_of_appearance(each) for each in keys.T])
        strata = np.unique(codes, axis=1, return_inverse=True)[1].ravel()
    losses = row_losses(claim, predicted, y)
    scores = time_order.error_scores(y, predicted, losses, claim.regression)
    return time_order.chance_of_runs(scores, time_order.in_time_order(times), strata)


def past_and_latest(clock: Clock, rows: Source) -> Split:
    """About 70% and 30% of the rows that have a time. Rows of one moment stay together."""
    times = rows.apply(clock.times).reduce(np.concatenate)
    moments, counts = np.unique(times[~np.isnan(times)], return_counts=True)
    last = np.abs(counts.cumsum()[:-1] - _PAST * counts.sum()).argmin()
    return np.flatnonzero(times <= moments[last]), np.flatnonzero(times > moments[last])
