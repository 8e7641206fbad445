"""The command line's `TableEncoder`. A date comes in as a number: days since 1970 began, in UTC."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from softmargin._formats.onnx.graph import BOOL, FLOAT, INDEX, Tensor, unsupported
from softmargin._formats.onnx.preprocessing.categories import looked_up, one_hot
from softmargin._formats.onnx.table import Table
from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.values import NO_FEATURE, folded, listed
from softmargin._tables.features.encoding import is_sparse, limits
from softmargin._tables.features.outliers import FARTHEST
from softmargin._tables.features.reading import Column, is_gap, keys_of, read_cells

_SPACE = r"\s\v\pZ"
_SPACES = f"[{_SPACE}]*"
_ISO_DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}.*"
_OTHER_DATE = (
    "(?:[0-9]{1,4}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{1,4}"
    "|[0-9]{1,2}[-/. a-z]*(?i:MONTH)[-/., a-z]*[0-9]+"
    "|(?i:MONTH)[. a-z]*[0-9]{1,2}[a-z,]* [0-9]+).*"
).replace("MONTH", "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec")
_BESIDE = [("", "{}"), ("", " {}"), ("{}", ""), ("{} ", "")]  # a currency's sign and its number
_LONGEST_PATTERN = 5000  # on a longer one, RE2 may run short of memory and say so for every row


def encoded(step: Any, table: Table) -> Table:
    columns = step.columns_
    labels = [getattr(each.origin, "label", None) for each in table.columns]
    if labels not in ([column["name"] for column in columns], ["X"] * len(columns)):
        raise unsupported(step, "it must be the first step")
    if texts := [column["name"] for column in columns if "vocabularies" in column]:
        raise ValueError(
            f"Cannot export this model to ONNX: it counts the words or k-mers of {listed(texts)}, "
            "which ONNX cannot do in the same way. Use the model file, or fit without that column."
        )
    table.inputs.takes_polars = True
    places = [i for i, column in enumerate(columns) if column["kind"] in ("number", "date")]
    parts: dict[int, Table] = {}
    if places:
        quantities = _quantities([columns[place] for place in places], table.only(places))
        parts |= zip(places, quantities, strict=True)
    for place, column in enumerate(columns):
        if column["kind"] == "category":
            parts[place] = _categories(column, table.only([place]))
        elif column["kind"] == "sequence":
            parts[place] = _positions(column, table.only([place]))
    order = sorted(parts, key=lambda place: (is_sparse(columns[place]), place))
    return table.joined(parts[place] for place in order)


def _quantities(columns: list[Column], table: Table) -> Iterator[Table]:
    def each(key: str) -> Any:
        return np.array([column[key] for column in columns], FLOAT)

    x, random = table.numbers(), table.inputs.random
    known = x.is_finite()
    for codes in zip_longest(*(c.get("sentinels", ()) for c in columns), fillvalue=np.inf):
        known = known & ~x.equals(np.array(codes, FLOAT))
    values = known.choose(x, each("fill")).clip(*np.transpose(list(map(limits, columns))))
    scaled = ((values - each("center")) / each("scale")).clip(-FARTHEST, FARTHEST)
    numbers, flags = (table.holding(v, len(table)) for v in (scaled, (~known).astype(FLOAT)))
    usual = each("center") + each("scale") * random.normal(size=(table.inputs.n_probes, len(table)))
    for place, column in enumerate(columns):
        own = table.only([place])
        if column["kind"] == "date":
            own.suggest_dates(usual[:, place].clip(-25_000, 80_000).round().astype(INDEX))
        else:
            own.suggest(usual[:, [place]])
            beyond = [end + side for end in column.get("limits", ()) for side in (-1, 1)]
            for value in np.nan, *column.get("sentinels", ()), *filter(np.isfinite, beyond):
                own.also_try(value)
        yield table.joined([numbers.only([place]), flags.only([place] * column["flag_missing"])])


def _categories(column: Column, table: Table) -> Table:
    names, text = column["categories"], table.text()
    spelled = [*names, *column.get("spellings", ())]
    variants = [f" {name.upper() if name.isascii() else name} " for name in names]
    table.suggest_among(np.array([*spelled, *variants, "", " N/A", "none of these"], object))

    is_missing = _matches(text, [f"(?i:{_literal(word)})" for word in NO_FEATURE])
    if declared := [_literal(name) for name in names if is_gap(name)]:
        is_missing = is_missing & ~_matches(text, declared)
    exact = looked_up(text, _places(column, spelled), -1)
    place = (exact >= 0).choose(exact, _which(text, _patterns(names)))
    if any(re.fullmatch(_ISO_DATE, name) for name in names):
        is_unread = (place < 0) & _matches(text, [_OTHER_DATE]) & ~_matches(text, [_ISO_DATE])
        place = place.unless(is_unread, "A date among categories must be written as 2024-12-31")
    parts = [one_hot(is_missing.choose(-1, place), len(names))]
    parts += [is_missing.astype(FLOAT)] * column["flag_missing"]
    return table.holding(text.graph.joined(parts), len(names) + column["flag_missing"])


def _positions(column: Column, table: Table) -> Table:
    """ONNX cannot split text into letters, so patterns find the letter at each position."""
    alphabet, length, text = column["alphabet"], column["length"], table.text()
    letters = table.inputs.random.choice(list(alphabet), (table.inputs.n_probes, length))
    first, *others = map("".join, letters)
    odd = [first.lower(), f" {first} ", first[: length // 2], first * 2, f"?{first}", "", "N/A"]
    table.suggest_among(np.array([*odd, *others[len(odd) :]], object))

    is_missing = _matches(text, [f"(?i:{_literal(word)})" for word in NO_FEATURE])
    parts = []
    for position in range(length):
        skipped = f"[^{_SPACE}]" * (position > 0) + _any_letters(position - 1)
        patterns = [f"(?s:{skipped}[{_literal(c + c.lower())}].*)" for c in alphabet]
        parts.append(one_hot(is_missing.choose(-1, _which(text, patterns)), len(alphabet)))
    return table.holding(text.graph.joined(parts), length * len(alphabet))


def _any_letters(count: int) -> str:
    """RE2 repeats at most 1,000 times."""
    thousands, rest = divmod(max(count, 0), 1000)
    return ".{1000}" * thousands + f".{{{rest}}}"


def _places(column: Column, spelled: list[str]) -> dict[str, int]:
    """The category that Python finds for each known spelling, and for numbers as files show them.

    The model keeps only plain numbers: 5% became 5e-2, and $1,000 became 1000.
    """
    cells = pl.Series([*(form for name in spelled for form in _shown_as(name)), *spelled])
    places: dict[str, int] = {}
    # A file's other cells tell its decimal mark, and with that how to read 1,000.
    for read in plain_numbers(cells, ","), plain_numbers(cells, "."), cells:
        pairs = zip(cells, read_cells(column, read).values, strict=True)
        places |= {cell: int(place) for cell, place in pairs if not np.isnan(place)}
    return places


def _shown_as(name: str) -> list[str]:
    if not (number := re.fullmatch(r"(-?[0-9]{1,15})(\.[0-9]+)?(e-2)?", name)):
        return []
    whole, decimals = int(number[1]), number[2] or ""
    if number[3]:
        sizes, marks = [name.removesuffix("e-2")], ["{}%", "{} %"]
    else:
        sizes = [name, f"{whole:,}{decimals}", *[f"{whole}.00", f"{whole:,}.00"] * (not decimals)]
        marks = ["{}", *(sign.join(ends) for sign in "$€£¥₹" for ends in _BESIDE)]
    swapped = [size.translate(str.maketrans(".,", ",.")) for size in sizes]
    percents = [f"{100 * whole}%", f"{100 * whole} %"] * (name == number[1])
    return [*(mark.format(size) for mark in marks for size in [*sizes, *swapped]), *percents]


def _patterns(names: list[str]) -> list[str]:
    """Each category's other spellings. Case and spaces count only where two categories need it."""
    folds = folded(pl.Series(names, dtype=pl.String))
    # Matches must not overlap, and RE2 folds more letters than Python does, such as µ and μ.
    are_alone = pl.Series([fold.casefold() for fold in folds]).is_unique()
    keys, patterns = Counter(keys_of(pl.Series(names, dtype=pl.String))), []
    for name, fold, is_alone in zip(names, folds, are_alone, strict=True):
        pattern = "|".join(map(_literal, _forms(name)))
        if is_alone:
            loose = "|".join(_SPACES.join(map(_either_width, form)) for form in _forms(fold))
            pattern += f"|(?i:{loose}){_SPACES}\\.?"
        whole = re.fullmatch(r"(-?)(0|[1-9][0-9]*)", name)
        if whole and keys[name] == 1:  # declared categories may hold both 310 and 0310
            pattern += f"|{whole[1] or '[+]?'}0*{whole[2]}(?:\\.0*)?"
        patterns.append(pattern)
    return patterns


def _forms(text: str) -> list[str]:
    return list(dict.fromkeys(unicodedata.normalize(form, text) for form in ("NFC", "NFD")))


def _either_width(letter: str) -> str:
    full_width = chr(ord(letter) + 0xFEE0) if "!" <= letter <= "~" else ""
    return f"[{_literal(letter)}{full_width}]"


def _literal(text: str) -> str:
    return "".join(c if c.isascii() and c.isalnum() else f"\\x{{{ord(c):x}}}" for c in text)


def _which(text: Tensor, patterns: list[str]) -> Tensor:
    """Which pattern the text matches, or −1. One match settles each bit of the answer."""
    place = text.filled(np.array([-1], INDEX))
    for bit in range(len(patterns).bit_length()):
        chosen = [pattern for number, pattern in enumerate(patterns, 1) if number >> bit & 1]
        place = place + _matches(text, chosen).astype(INDEX) * 2**bit
    return place


def _matches(text: Tensor, patterns: list[str]) -> Tensor:
    """Whether the text, less spaces at its ends, is one of these."""
    half = len(patterns) // 2
    if half and sum(map(len, patterns)) > _LONGEST_PATTERN:
        return _matches(text, patterns[:half]) | _matches(text, patterns[half:])
    pattern = f"{_SPACES}(?:{'|'.join(patterns)}){_SPACES}"
    return text.op("RegexFullMatch", dtype=BOOL, pattern=pattern)
