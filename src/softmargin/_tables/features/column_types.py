"""Learning each column's type, and how to encode it, from the training cells."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Floats, Rows
from softmargin._runtime.errors import UnfittableError
from softmargin._tables.cells.dates import days
from softmargin._tables.cells.values import by_distinct, feature_text, folded, shown
from softmargin._tables.features import identifiers, inputs, sequences, terms
from softmargin._tables.features.outliers import center_and_scale, find_limits, find_sentinels
from softmargin._tables.features.reading import Column, keys_of, read_numbers, trimmed

MOST_CATEGORIES = 10_000
MOST_DENSE_CATEGORIES = 100
_MOST_DENSE_POSITIONS = 2000  # positions times letters
_FEW_VALUES, _FEW_WORDS = 10, 3
_TEXT_UNITS = {terms.WORDS: 2, terms.CHARACTERS: 4}  # and the longest n-gram of each
# In short codes and in genotypes such as AaBb, case is meant.
_CASE_MATTERS = re.compile(r".|(?:([a-z])\1)+", re.IGNORECASE)


def learn_columns(
    table: inputs.Table, y: Any, categorical: Collection[str], drop: Collection[str]
) -> tuple[list[Column], dict[str, Rows]]:
    """How to encode each column, and the text columns' features, which learning them yields."""

    def learned(position: int, name: str, is_alone: bool) -> Column:
        if name in drop:
            return _unused("left out on request")
        raw = table.column(position)
        if name in categorical or inputs.is_declared_category(raw):
            return _declared(name, raw, y, is_alone)
        # An array that holds nothing but 0, 1, 2, ... is a function's argument, not a row number.
        return _guessed(name, raw, y, is_alone, may_count=table.has_names or not is_alone)

    for is_alone in False, True:
        columns = [
            {"name": name} | learned(position, name, is_alone)
            for position, name in enumerate(table.names)
        ]
        if any(column["kind"] != "unused" for column in columns):
            features = {c["name"]: c.pop("features") for c in columns if "features" in c}
            return [c if table.has_names else c | {"unnamed": True} for c in columns], features
    reasons = ", ".join(f"{shown(c['name'])} ({c['reason']})" for c in columns[:5])
    raise UnfittableError(f"No column is of use for prediction: {reasons}.")


def _unused(reason: str) -> Column:
    return {"kind": "unused", "reason": reason}


def _declared(name: str, raw: inputs.Raw, y: Any, is_alone: bool) -> Column:
    cells, is_literal = inputs.as_cells(raw), inputs.holds_text(raw)
    text = trimmed(cells).replace("", None) if is_literal else feature_text(cells)
    if not text.count():
        return _unused("empty")
    return _from_text(name, text, y, is_alone) or _categories(name, text, is_literal=is_literal)


def _guessed(name: str, raw: inputs.Raw, y: Any, is_alone: bool, *, may_count: bool) -> Column:
    cells = inputs.as_cells(raw)
    read = read_numbers(cells)
    n_filled = int((~read.missing).sum())
    if not n_filled:
        return _unused("empty")
    known = read.values[~np.isnan(read.values)]
    n_distinct = len(np.unique(known))
    if len(known) == n_filled or _are_numbers(n_distinct, len(known), cells.filter(read.unread)):
        if identifiers.are_identifiers(name, known, n_distinct):
            return _unused("an identifier")
        if may_count and identifiers.is_running_number(known):
            return _unused("a running number")
        return _number(read.values)
    text = feature_text(cells)
    if days(text.drop_nulls().head(200)).count():
        dates = by_distinct(days, text)
        if dates.count() >= 0.8 * n_filled:
            return _date(dates.to_numpy())
    return _from_text(name, text, y, is_alone) or _categories(name, text)


def _are_numbers(n_distinct: int, n_numbers: int, words: pl.Series) -> bool:
    """A few words, such as "<0.5" or "lost", do not turn numbers into categories."""
    if n_distinct > _FEW_VALUES:
        return 4 * len(words) <= n_numbers or words.n_unique() <= _FEW_WORDS
    return 19 * len(words) <= n_numbers or len(words) == 1 < n_distinct


def _number(values: Floats) -> Column:
    known = np.sort(values[~np.isnan(values)])
    extras: Column = {}
    if sentinels := find_sentinels(known):
        extras["sentinels"] = sentinels
        values = np.where(np.isin(values, sentinels), np.nan, values)
        known = known[~np.isin(known, sentinels)]
    if (limits := find_limits(known)) != (-np.inf, np.inf):
        extras["limits"] = list(limits)
        values = values.clip(*limits)
    return _standardized("number", values, known, extras)


def _date(values: Floats) -> Column:
    known = np.sort(values[~np.isnan(values)])
    low, high = find_limits(known)  # 9999-12-31 often stands for "never"
    earliest, latest = max(low, float(known[0])), min(high, float(known[-1]))
    extras = {"earliest": earliest, "latest": latest}
    return _standardized("date", values.clip(earliest, latest), known, extras)


def _standardized(kind: str, values: Floats, known: Floats, extras: Column) -> Column:
    """`known` is the values that are not NaN, in ascending order."""
    if known[0] == known[-1] and len(known) == len(values):
        return _unused("one value only")
    fill = float(known[(len(known) - 1) // 2])
    center, scale = center_and_scale(np.where(np.isnan(values), fill, values))
    column = {"kind": kind, "fill": fill, "center": center, "scale": scale}
    return column | extras | {"flag_missing": len(known) < len(values)}


def _from_text(name: str, text: pl.Series, y: Any, is_alone: bool) -> Column | None:
    """A column of sequences or of free text, or None if it is neither."""
    filled = text.drop_nulls()
    if filled.n_unique() <= _FEW_VALUES or identifiers.is_identifier_name(name):
        return None
    if alphabet := sequences.alphabet_of(filled):
        if length := sequences.aligned_length(text.to_list(), alphabet, y):
            sparse = length * len(alphabet) > _MOST_DENSE_POSITIONS
            return {"kind": "sequence", "alphabet": alphabet, "length": length, "sparse": sparse}
        kind, units = "sequence", {terms.KMERS: sequences.longest_kmer(alphabet)}
    elif terms.is_free_text(filled, is_alone=is_alone):
        kind, units = "text", _TEXT_UNITS
    else:
        return None
    vocabularies, features = terms.learn_vocabularies(feature_text(text).to_list(), units)
    return {"kind": kind, "vocabularies": vocabularies, "features": features}


def _categories(name: str, text: pl.Series, *, is_literal: bool = False) -> Column:
    keys = text if is_literal else by_distinct(keys_of, text)
    counts = keys.drop_nulls().alias("key").value_counts(name="n")
    if len(counts) > _FEW_VALUES:
        if identifiers.is_identifier_name(name):
            return _unused("an identifier")
        # The share of values that occur once estimates the chance that a new row's is unknown.
        if 2 * len(counts) > keys.count() and 3 * (counts["n"] == 1).sum() > keys.count():
            return _unused("mostly distinct, like names or codes")
    counts = counts.sort(["n", "key"], descending=[True, False])
    totals, spellings = (dict(counts.iter_rows()), {}) if is_literal else _merged(counts)
    if len(totals) == 1 and not keys.has_nulls():
        return _unused("one value only")
    ranked = sorted(totals, key=lambda key: (-totals[key], key))[:MOST_CATEGORIES]
    common = [k for rank, k in enumerate(ranked) if rank < MOST_DENSE_CATEGORIES or totals[k] > 1]
    column = {"kind": "category", "categories": common, "n_rare": len(totals) - len(common)}
    encoded = set(common)
    if spellings := {other: key for other, key in spellings.items() if key in encoded}:
        column["spellings"] = spellings
    if len(common) > MOST_DENSE_CATEGORIES:
        column["sparse"] = True
    return column | {"flag_missing": keys.has_nulls()}


def _merged(counts: pl.DataFrame) -> tuple[dict[str, int], dict[str, str]]:
    """Rows by category, each under its commonest spelling, and the category of each other one."""
    usual: dict[str, str] = {}
    totals: dict[str, int] = {}
    spellings = {}
    for (key, n_rows), fold in zip(counts.iter_rows(), folded(counts["key"]), strict=True):
        category = key if _CASE_MATTERS.fullmatch(key) else usual.setdefault(fold, key)
        totals[category] = totals.get(category, 0) + n_rows
        if category != key:
            spellings[key] = category
    return totals, spellings
