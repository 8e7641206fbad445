"""Weka's Attribute-Relation File Format, with dense or sparse rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from softmargin._tables.cells.values import shown
from softmargin._tables.layout.header import column_names
from softmargin._tables.layout.records import Records, Table, check_width, regrouped, rows_at_once

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_WORD = re.compile(rf"{_QUOTED}|\S+")
_VALUE = re.compile(rf"\s*({_QUOTED}|[^,]*)\s*,")
_ENTRY = re.compile(rf"\s*(\d{{1,9}})\s+({_QUOTED}|[^,]*)\s*,")
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%]|(?<=\w)%)*+")
_WEIGHT = re.compile(r",\s*\{\s*([-+.\deE]+)\s*\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# From Java's SimpleDateFormat to the patterns of Polars.
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"},
    **{"mm": "%M", "ss": "%S", "SSS": "%3f", "Z": "%z", "XXX": "%:z", "EEE": "%a"},
}


@dataclass(frozen=True)
class _Attribute:
    name: str
    omitted: str  # the value of a sparse row that does not list it
    is_number: bool = False
    date_format: str | None = None
    is_coded: bool = False


def looks_like_arff(head: str) -> bool:
    return bool(re.match(r"(?:\s*+%.*+\n)*+\s*@(relation|attribute)\s", head, re.IGNORECASE))


def arff_tables(runs: Iterable[str]) -> Iterator[Table]:
    """The rows in batches, from runs of whole lines."""
    parts = _numbered(runs)
    attributes, rest = _header(parts)
    names = column_names([attribute.name for attribute in attributes])
    typed = [name for name, attribute in zip(names, attributes, strict=True) if attribute.is_number]
    coded = frozenset(name for name, each in zip(names, attributes, strict=True) if each.is_coded)
    size, n_rows = rows_at_once(len(names)), 0
    omitted = [attribute.omitted for attribute in attributes]
    slices = (lines for part in chain([rest], parts) for lines in part.iter_slices(size))
    for records in regrouped((_records(lines, omitted) for lines in slices), size):
        table = records.table(names, has_header=True, typed=typed)
        dates = [
            _iso_dates(table.cells.to_series(at), attribute.date_format)
            for at, attribute in enumerate(attributes)
            if attribute.date_format
        ]
        n_rows += len(records)
        yield replace(table, cells=table.cells.with_columns(dates), coded=coded)
    if not n_rows:
        raise ValueError("the file has attributes but no rows.")


def _numbered(runs: Iterable[str]) -> Iterator[pl.DataFrame]:
    """Trimmed lines and their numbers, without blank lines and comment lines."""
    line = 1
    for run in runs:
        texts = pl.Series("text", [run]).str.split("\n").explode().str.strip_chars()
        lines = texts.to_frame().with_columns(line=line + np.arange(len(texts)))
        yield lines.filter(texts.str.contains("^[^%]"))
        line += run.count("\n")


def _header(parts: Iterator[pl.DataFrame]) -> tuple[list[_Attribute], pl.DataFrame]:
    """The attributes, and the lines of the current part that follow @data."""
    declarations: list[tuple[int, list[str]]] = []
    for part in parts:
        for at, (text, line) in enumerate(part.iter_rows()):
            text = _uncommented(text)
            if text.lower() == "@data":
                attributes = [_attribute(" ".join(words), line) for line, words in declarations]
                if not attributes:
                    raise ValueError(f"line {line}: no @attribute comes before @data.")
                return attributes, part[at + 1 :]
            if text.lower().startswith("@attribute"):
                declarations.append((line, [text]))
                check_width(len(declarations))
            elif declarations and not text.startswith("@"):  # a long list of values goes on
                declarations[-1][1].append(text)
    raise ValueError("the ARFF file has no @data line.")


def _attribute(text: str, line: int) -> _Attribute:
    found = _ATTRIBUTE.fullmatch(text)
    name, kind = (_unquoted(found[1]), found[2]) if found else ("", "")
    if kind.startswith("{") and kind.endswith("}"):
        values = _values(kind[1:-1])
        # Two codes make one feature either way, and word counts have thousands of such columns.
        has_codes = len(values) > 2 and any(re.fullmatch(r"[-+]?[\d.]+", each) for each in values)
        return _Attribute(name, values[0], is_coded=has_codes)
    word, *rest = _WORD.findall(kind) or [""]
    if re.match(r"(numeric|real|integer)\b", word, re.IGNORECASE):
        return _Attribute(name, "0", is_number=True)
    if word.lower() == "string":
        return _Attribute(name, "")
    if word.lower() == "date":
        pattern = _date_format(_unquoted(rest[0]), line) if rest else None
        return _Attribute(name, "1970-01-01", date_format=pattern)
    raise ValueError(
        f"line {line}: an attribute needs a name and then numeric, string, date or a list of "
        f"values in braces, not {shown(kind or text)}."
    )


def _date_format(pattern: str, line: int) -> str:
    def translated(part: re.Match[str]) -> str:
        if not part[1]:
            return part[0].strip("'").replace("%", "%%")
        if part[0] not in _DATE_FIELDS:
            raise ValueError(f"line {line}: {shown(part[0])} in a date format is not supported.")
        return _DATE_FIELDS[part[0]]

    return re.sub(r"'[^']*'|([A-Za-z])\1*|%", translated, pattern)


def _iso_dates(cells: pl.Series, pattern: str) -> pl.Series:
    text = cells.alias("")
    try:
        dates = text.str.to_datetime(pattern, strict=False).cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"the date format of {shown(cells.name)} is not supported.") from error
    return dates.zip_with(dates.is_not_null(), text).alias(cells.name)


def _records(lines: pl.DataFrame, omitted: list[str]) -> Records:
    texts = lines["text"]
    if (texts.str.contains(",") & ~texts.str.contains("['\"{%]")).all():
        return Records.split(texts, lines["line"].to_numpy(), ",")
    rows = [_row(text, line, omitted) for text, line in lines.iter_rows()]
    return Records.of(rows, lines["line"].to_list())


def _row(text: str, line: int, omitted: list[str]) -> list[str]:
    text = _uncommented(text)
    if text.endswith("}") and (weight := _WEIGHT.search(text)):
        if not re.fullmatch(r"1(\.0*)?", weight[1]):
            raise ValueError(f"line {line} has a weight, but a certificate counts all rows alike.")
        text = text[: weight.start()].rstrip()
    if not text.startswith("{"):
        values = _values(text)
        if len(values) == 1 < len(omitted):  # Weka takes spaces and tabs as separators too
            return [_unquoted(word) for word in _WORD.findall(text)]
        return values
    if not text.endswith("}"):
        raise ValueError(f"line {line} begins a sparse row with {{, but does not end with }}.")
    row, listed, at = omitted.copy(), set(), 0
    entries = text[1:-1].strip().removesuffix(",")
    entries += "," * bool(entries)
    while at < len(entries):
        entry = _ENTRY.match(entries, at)
        if entry is None or (index := int(entry[1])) >= len(row) or index in listed:
            raise ValueError(
                f"line {line}: {shown(entries[at:].partition(',')[0].strip())} is not a new index "
                f"from 0 to {len(row) - 1} followed by a value."
            )
        listed.add(index)
        row[index], at = _unquoted(entry[2]), entry.end()
    return row


def _values(text: str) -> list[str]:
    return [_unquoted(value) for value in _VALUE.findall(text + ",")]


def _uncommented(text: str) -> str:
    found = _BEFORE_COMMENT.match(text) if "%" in text else None
    return found[0].rstrip() if found else text


def _unquoted(word: str) -> str:
    word = word.strip()
    if len(word) < 2 or word[0] != word[-1] or word[0] not in "'\"":
        return word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])
