"""The command line's `TableEncoder`. A date comes in as a number: days since 1970 began, in UTC."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from softmargin._formats.graphs.categories import looked_up, one_hot
from softmargin._formats.graphs.graph import BOOL, FLOAT, INDEX, Tensor, unsupported
from softmargin._formats.graphs.table import Table
from softmargin._tables.cells import NO_FEATURE, folded
from softmargin._tables.column_types import Column
from softmargin._tables.scaling import FARTHEST

_SPACES = r"[\s\x{a0}]*"
_LONGEST_PATTERN = 40_000  # RE2 limits the memory of each


def encoded(step: Any, table: Table) -> Table:
    columns = step.columns_
    if [getattr(each.origin, "label", None) for each in table.columns] != [
        column["name"] for column in columns
    ]:
        raise unsupported(step, "it must be the first step")
    table.inputs.takes_polars = True
    places = [i for i, column in enumerate(columns) if column["kind"] in ("number", "date")]
    parts: dict[int, Table] = {}
    if places:
        quantities = _quantities([columns[place] for place in places], table.only(places))
        parts |= zip(places, quantities, strict=True)
    for place, column in enumerate(columns):
        if column["kind"] == "category":
            parts[place] = _categories(column, table.only([place]))
    return table.joined(parts[place] for place in sorted(parts))


def _quantities(columns: list[Column], table: Table) -> Iterator[Table]:
    def each(key: str, default: float = 0.0) -> Any:
        return np.array([column.get(key, default) for column in columns], FLOAT)

    x, random = table.numbers(), table.inputs.random
    known = x.is_finite()
    values = known.choose(x, each("fill")).clip(each("earliest", -np.inf), each("latest", np.inf))
    scaled = ((values - each("center")) / each("scale")).clip(-FARTHEST, FARTHEST)
    numbers, flags = (table.holding(v, len(table)) for v in (scaled, (~known).cast(FLOAT)))
    usual = each("center") + each("scale") * random.normal(size=(table.inputs.n_probes, len(table)))
    for place, column in enumerate(columns):
        own = table.only([place])
        if column["kind"] == "date":
            own.suggest_dates(usual[:, place].clip(-25_000, 80_000).round().astype(INDEX))
        else:
            own.suggest(usual[:, [place]])
            own.also_try(np.nan)
        yield table.joined([numbers.only([place]), flags.only([place] * column["flag_missing"])])


def _categories(column: Column, table: Table) -> Table:
    names, text = column["categories"], table.text()
    spelled = [*names, *column.get("spellings", ())]
    variants = [f" {name.upper()} " for name in names if name.isascii()]
    table.suggest_among(np.array([*spelled, *variants, "", " N/A", "none of these"], object))

    is_missing = _matches(text, [f"(?i:{_literal(word)})" for word in NO_FEATURE])
    exact = looked_up(text, {name: place for place, name in enumerate(names)}, -1)
    place = (exact >= 0).choose(exact, _which(text, _patterns(names)))
    parts = [one_hot(is_missing.choose(-1, place), len(names))]
    parts += [is_missing.cast(FLOAT)] * column["flag_missing"]
    return table.holding(text.graph.joined(parts), len(names) + column["flag_missing"])


def _patterns(names: list[str]) -> list[str]:
    """Each category's other spellings. Case and spaces count only where two categories need it."""
    folds = folded(pl.Series(names, dtype=pl.String))
    patterns = []
    for name, fold, is_alone in zip(names, folds, folds.is_unique(), strict=True):
        forms = dict.fromkeys(unicodedata.normalize(form, fold) for form in ("NFC", "NFD"))
        loose = "|".join(_SPACES.join(map(_literal, form)) for form in forms)
        pattern = f"(?i:{loose}){_SPACES}\\.?" if is_alone else _literal(name)
        if whole := re.fullmatch(r"(-?)([0-9]+)", name):
            pattern += f"|{whole[1] or '[+]?'}0*{whole[2]}(?:\\.0*)?"
        patterns.append(pattern)
    return patterns


def _literal(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


def _which(text: Tensor, patterns: list[str]) -> Tensor:
    """Which pattern the text matches, or −1. One match settles each bit of the answer."""
    place = text.filled(np.array([-1], INDEX))
    for bit in range(len(patterns).bit_length()):
        chosen = [pattern for number, pattern in enumerate(patterns, 1) if number >> bit & 1]
        place = place + _matches(text, chosen).cast(INDEX) * 2**bit
    return place


def _matches(text: Tensor, patterns: list[str]) -> Tensor:
    """Whether the text, less spaces at its ends, is one of these."""
    half = len(patterns) // 2
    if half and sum(map(len, patterns)) > _LONGEST_PATTERN:
        return _matches(text, patterns[:half]) | _matches(text, patterns[half:])
    pattern = f"{_SPACES}(?:{'|'.join(patterns)}){_SPACES}"
    return text.op("RegexFullMatch", dtype=BOOL, pattern=pattern)
