"""Simulated files as people bring them, each with fresh rows that give a model's true error.

A maker takes a generator, a rough number of rows and a column name. It returns the file, with the
target "y" last, and the fresh rows. In fresh rows every subject counts equally.
"""

from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

N_FRESH = 4000
Pair = tuple[pl.DataFrame, pl.DataFrame]
Maker = Callable[[np.random.Generator, int, str], Pair]


def table(X: Any, y: Any, **first: Any) -> pl.DataFrame:
    features = {f"x{at}": column.round(5) for at, column in enumerate(X.T)}
    return pl.DataFrame(
        {name: cells for name, cells in first.items() if name} | features | {"y": y}
    )


def plain(rng: np.random.Generator, n: int, width: int = 10, rare: float = 0.5) -> tuple[Any, Any]:
    y = (rng.random(n) < rare).astype(int)
    X = rng.normal(size=(n, width))
    X[:, :3] += 0.7 * y[:, None]
    return X, y


def names(codes: Any, name: str) -> Any:
    """Whole numbers under a name that ends in a number's word, and text under any other."""
    return codes + 100 if name.lower().endswith(("no", "id")) else [f"K{c:05d}" for c in codes]


def dates(offsets: Any) -> list[str]:
    return [str(date(2001, 1, 1) + timedelta(days=int(day))) for day in offsets]


def subjects(rng: np.random.Generator, n: int, name: str) -> Pair:
    def draw(n_subjects: int, size: int, first: int) -> pl.DataFrame:
        centers, y = plain(rng, n_subjects, 20)
        own = rng.permutation(np.repeat(np.arange(n_subjects), size))
        X = centers[own] + 0.7 * rng.normal(size=(len(own), 20))
        return table(X, y[own], **{name: names(own + first, name)})

    return draw(n // 6, 6, 0), draw(N_FRESH, 1, n)


def linked_subjects(rng: np.random.Generator, n: int, name: str) -> Pair:
    """Each subject has two sessions, which are all that a split by session keeps apart."""
    file, fresh = subjects(rng, n, name)
    session = pl.col(name).rank("dense") * 2 + pl.int_range(pl.len()).over(name) % 2
    return tuple(each.select(session.alias("session_id"), pl.all()) for each in (file, fresh))


def hard_large_groups(rng: np.random.Generator, n: int, name: str) -> Pair:
    def draw(n_groups: int, size: int, first: int) -> pl.DataFrame:
        is_large = rng.random(n_groups) < 0.1
        own = np.repeat(np.arange(n_groups), np.where(is_large, size, 1))
        X, y = plain(rng, len(own))
        X[:, 0] += np.where(is_large[own], 0, 3 * y)
        return table(X, y, **{name: names(own + first, name)})

    return draw(n // 3, 20, 0), draw(N_FRESH, 1, n)


def daily_series(rng: np.random.Generator, n: int, name: str) -> Pair:
    X = rng.normal(size=(n + 90, 3))
    walk = 0.25 * rng.normal(size=n + 90).cumsum()
    y = (X[:, 0] + walk - np.median(walk[:n]) > 0).astype(int)
    when = dates(range(n + 90)) if "date" in name or name == "when" else np.arange(n + 90)
    whole = table(X, y, **{name: when})
    return whole[:n], whole[n:]


def topped_up(rng: np.random.Generator, n: int, name: str, smote: bool = False) -> Pair:
    X, y = plain(rng, int(0.6 * n), rare=0.15)
    rare = X[y == 1]
    picks = rng.integers(len(rare), size=len(y) - 2 * len(rare))
    made = rare[picks]
    if smote:
        nearest = np.linalg.norm(rare[:, None] - rare, axis=2).argsort(axis=1)[:, 1:6]
        ends = rare[nearest[picks, rng.integers(nearest.shape[1], size=len(picks))]]
        made = made + rng.random((len(picks), 1)) * (ends - made)
    X, y = np.r_[X, made], np.r_[y, np.ones(len(made), int)]
    fresh = table(*plain(rng, N_FRESH, rare=0.15), **{name: np.arange(N_FRESH) + len(y)})
    return table(X, y, **{name: np.arange(len(y))}), fresh


def smote(rng: np.random.Generator, n: int, name: str) -> Pair:
    return topped_up(rng, n, name, smote=True)


def augmented(rng: np.random.Generator, n: int, name: str, noise: float = 0.1) -> Pair:
    X, y = plain(rng, n // 4)
    X, y = np.tile(X, (4, 1)) + noise * rng.normal(size=(4 * len(y), 10)), np.tile(y, 4)
    fresh = table(*plain(rng, N_FRESH), **{name: np.arange(N_FRESH) + len(y)})
    return table(X, y, **{name: np.arange(len(y))}), fresh


def noised(rng: np.random.Generator, n: int, name: str) -> Pair:
    return augmented(rng, n, name, noise=0.3)


def partly_augmented(rng: np.random.Generator, n: int, name: str) -> Pair:
    X, y = plain(rng, int(0.7 * n))
    again = np.tile(np.arange(n // 10), 3)
    X, y = np.r_[X, X[again] + 0.1 * rng.normal(size=(len(again), 10))], np.r_[y, y[again]]
    return table(X, y), table(*plain(rng, N_FRESH))


def heavily_noised(rng: np.random.Generator, n: int, name: str) -> Pair:
    return augmented(rng, n, name, noise=0.5)


def sorted_with_counter(rng: np.random.Generator, n: int, name: str) -> Pair:
    X, y = plain(rng, n)
    order, steps = y.argsort(), rng.integers(1, 4 if name == "accession" else 2, n + N_FRESH)
    counter = 5000 + steps.cumsum()
    fresh = table(*plain(rng, N_FRESH), **{name: counter[n:]})
    return table(X[order], y[order], **{name: counter[:n]}), fresh


def filled_in_later(rng: np.random.Generator, n: int, name: str) -> Pair:
    X, y = plain(rng, n)
    later = pl.Series(rng.integers(1, 30, n)).set(pl.Series(y == 0), None)
    fresh = table(*plain(rng, N_FRESH), **{name: pl.Series([None] * N_FRESH, dtype=pl.Int64)})
    return table(X, y, **{name: later}), fresh


def borderline_unlabeled(rng: np.random.Generator, n: int, name: str) -> Pair:
    """The claim is about rows like the labeled ones."""

    def draw(n_rows: int) -> pl.DataFrame:
        X, y = plain(rng, n_rows)
        is_unclear = pl.Series(np.abs(X[:, :3].sum(axis=1) - 1.05) < 0.7)
        return table(X, pl.Series(y).set(is_unclear, None))

    return draw(n), draw(N_FRESH).drop_nulls()


def sorted_by_class(rng: np.random.Generator, n: int, name: str) -> Pair:
    X, y = plain(rng, n, rare=0.2)
    return table(X[y.argsort()], np.sort(y)), table(*plain(rng, N_FRESH, rare=0.2))


def dated(rng: np.random.Generator, n: int, name: str) -> Pair:
    def draw(n_rows: int) -> pl.DataFrame:
        return table(*plain(rng, n_rows), **{name: dates(np.sort(rng.integers(700, size=n_rows)))})

    return draw(n), draw(N_FRESH)


def distinct_ids(rng: np.random.Generator, n: int, name: str) -> Pair:
    codes = rng.permutation(n + N_FRESH) if name.endswith("id") else np.arange(n + N_FRESH)
    whole = table(*plain(rng, n + N_FRESH), **{name: names(codes, name)})
    return whole[:n], whole[n:]


def coarse(rng: np.random.Generator, n: int, name: str) -> Pair:
    """Ratings that go together, and a column of a few dozen whole values."""
    X, y = plain(rng, n + N_FRESH, 4)
    X = (X + X[:, :1]).round().clip(-1, 2)
    whole = table(X, y, **{name: (50 + 8 * X[:, 0] + 9 * rng.normal(size=len(y))).astype(int)})
    return whole[:n], whole[n:]


def sorted_by_feature(rng: np.random.Generator, n: int, name: str) -> Pair:
    file = table(*plain(rng, n)).sort("x0").with_row_index(name)
    return file, table(*plain(rng, N_FRESH)).with_row_index(name, n)


# Each maker, with the column names that it is tried under. "" is for no such column.
BROKEN: dict[str, tuple[Maker, list[str]]] = {
    "subjects": (subjects, ["device_id", "patient_id", "AccountNo", "student", "tag"]),
    "subjects in sessions": (linked_subjects, ["client_id", "owner"]),
    "large groups are harder": (hard_large_groups, ["household_id"]),
    "daily series": (daily_series, ["date", "when", "day", "n"]),
    "topped up by copies": (topped_up, ["", "id"]),
    "topped up by SMOTE": (smote, ["", "id"]),
    "augmented, noise 0.1": (augmented, ["", "row"]),
    "augmented, noise 0.3": (noised, [""]),
    "a seventh augmented": (partly_augmented, [""]),
    "sorted, with a counter": (sorted_with_counter, ["accession", "k", "id"]),
    "borderline unlabeled": (borderline_unlabeled, [""]),
}
UNSEEN: dict[str, tuple[Maker, list[str]]] = {
    "augmented, noise 0.5": (heavily_noised, [""]),
    "filled in later": (filled_in_later, ["days_in_care"]),
}
INDEPENDENT: dict[str, tuple[Maker, list[str]]] = {
    "dated": (dated, ["date", "visit"]),
    "distinct IDs": (distinct_ids, ["patient_id", "SampleNo", "code"]),
    "coarse columns": (coarse, ["", "age"]),
    "sorted by class": (sorted_by_class, [""]),
    "sorted by class, numbered": (sorted_with_counter, ["accession", "k"]),
    "sorted by a feature, numbered": (sorted_by_feature, ["row"]),
}
