"""What one cell means. Each rule here looks at that cell alone, so none learns from other rows."""

import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

_NO_VALUE = [
    *("", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "\\n", "n.d.", "n/d"),
    *("#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
]
# The further spellings are likely names for a class, so they do not make a label missing.
NO_FEATURE = [*_NO_VALUE, "none", "missing", "-", "--", "---", "–", "—", ".", ".."]
GAP_MARK = r"^\.[a-zA-Z_]?$"  # how Stata and SAS write a missing value
_NARROW = {chr(code + 0xFEE0): chr(code) for code in range(0x21, 0x7F)}  # full-width forms
_EXACT_WHOLE = 2.0**53
_CELLS_AT_ONCE = 1_000_000


def shown(value: object) -> str:
    """A cell or a name for a message: quoted, short, with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(values: Any, most: int = 8) -> str:
    """The first few values for a message."""
    values = list(values)
    rest = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(shown, values[:most])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def name_key(name: object) -> str:
    """A column's name without regard to case, spaces, underscores and a # before it."""
    key = "".join(unicodedata.normalize("NFC", str(name)).casefold().replace("_", " ").split())
    return key.removeprefix("#") or key


def find_columns(wanted: list[str], names: list[str]) -> list[int | None]:
    """Each wanted column's position: by its exact name, or else by the only similar name."""
    exact = {name: position for position, name in enumerate(names)}
    if exact.keys() >= set(wanted):
        return [exact[name] for name in wanted]
    similar: dict[str, int | None] = {}
    for position, name in enumerate(names):
        similar[name_key(name)] = None if name_key(name) in similar else position
    found = [exact.get(name, similar.get(name_key(name))) for name in wanted]
    taken = {exact[name] for name in wanted if name in exact}
    return [
        None if name not in exact and position in taken else position
        for name, position in zip(wanted, found, strict=True)
    ]


def all_numbers(cells: pl.Series) -> bool:
    """Whether every cell is a plain finite number. Wide tables depend on this shortcut."""
    return bool(np.isfinite(cells.cast(pl.Float64, strict=False).to_numpy()).all())


def not_plain(cells: pl.Series) -> pl.Series:
    """Where a cell is text but no plain number. This costs far less than a pattern."""
    return cells.cast(pl.Float64, strict=False).is_null() & (cells.str.len_bytes() > 0)


def _without(cells: pl.Series, spellings: list[str]) -> pl.Series:
    text = cells.alias("").cast(pl.String)  # Polars would take a name like ^...$ for a pattern
    if all_numbers(text):
        return text

    def cleaned(text: pl.Series) -> pl.Series:
        text = text.str.strip_chars().str.normalize("NFC")
        text = text.str.replace_all("\u00a0", " ", literal=True)
        return text.set(text.str.to_lowercase().is_in(spellings).fill_null(False), None)

    return by_distinct(cleaned, text)


def feature_text(cells: pl.Series) -> pl.Series:
    """Trimmed text, null where the value is missing."""
    return _without(cells, NO_FEATURE)


def label_text(cells: pl.Series) -> pl.Series:
    """Trimmed text, null where the row has no label."""
    return _without(cells, _NO_VALUE)


def folded(text: pl.Series) -> pl.Series:
    """The text without regard to case, spaces and a closing full stop."""
    text = text.str.replace_many(_NARROW).str.to_lowercase().str.replace_all(r"\s", "")
    return text.str.replace(r"([^.])\.$", "$1")


def numbers(text: pl.Series) -> pl.Series:
    """Float64, null where the text is not a finite number."""
    values = text.cast(pl.Float64, strict=False)
    if all_numbers(values):
        return values
    return values.set(values.is_finite().not_().fill_null(False), None)


def class_keys(text: pl.Series) -> pl.Series:
    """One spelling for each whole number, so that 1, +1 and 1.0 are the same."""
    values = numbers(text)
    whole = ((values == values.floor()) & (values.abs() < _EXACT_WHOLE)).fill_null(False)
    return values.cast(pl.Int64, strict=False).cast(pl.String).zip_with(whole, text)


def category_keys(text: pl.Series) -> pl.Series:
    """Spellings that stay the same when pandas or Polars has read the file with its own types."""
    lower = text.str.to_lowercase()
    return lower.zip_with(lower.is_in(["true", "false"]).fill_null(False), class_keys(text))


def by_distinct(rule: Callable[[pl.Series], pl.Series], cells: pl.Series) -> pl.Series:
    """`rule(cells)`, worked out once for each value if values repeat."""
    if len(cells) < 2000 or 3 * (cells.approx_n_unique() or 0) > len(cells):  # type: ignore[operator]
        return rule(cells)
    distinct = cells.unique()
    results = rule(distinct)
    return cells.replace_strict(distinct, results, return_dtype=results.dtype)


def rewritten(
    cells: pl.Series, chosen: pl.Series, rule: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """The cells, with `rule` applied to the chosen ones."""
    rows = chosen.arg_true()
    if rows.is_empty():
        return cells
    if len(rows) == len(cells):
        return by_distinct(rule, cells)
    return cells.clone().scatter(rows, by_distinct(rule, cells.gather(rows)))


def blocks(columns: list[pl.Series]) -> Iterator[tuple[slice, pl.Series]]:
    """Some columns at a time, end to end, so that a rule costs a wide table one call."""
    step = max(1, _CELLS_AT_ONCE // max(1, len(columns[0]))) if columns else 1
    for start in range(0, len(columns), step):
        part = slice(start, start + step)
        yield part, pl.concat(columns[part], rechunk=True).alias("")
