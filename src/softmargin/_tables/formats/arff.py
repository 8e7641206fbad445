"""Weka's Attribute-Relation File Format, with dense or sparse rows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Indices
from softmargin._tables.cells.values import name_key, shown
from softmargin._tables.layout.header import column_names
from softmargin._tables.layout.records import (
    Declared,
    Records,
    Table,
    check_width,
    regrouped,
    rows_at_once,
)

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_WORD = re.compile(rf"{_QUOTED}|\S+")
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,]+")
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
    is_nominal: bool = False
    is_text: bool = False


def looks_like_arff(head: str) -> bool:
    return bool(re.match(r"(?:\s*+%.*+\n)*+\s*@(relation|attribute)\s", head, re.IGNORECASE))


def arff_tables(runs: Iterable[str]) -> Iterator[Table]:
    """The rows in batches, from runs of whole lines."""
    parts = _numbered(runs)
    attributes, roles, rest = _header(parts)
    names = column_names([attribute.name for attribute in attributes])
    declared = _declared(dict(zip(names, attributes, strict=True)), roles)
    size, n_rows = rows_at_once(len(names)), 0
    omitted = [attribute.omitted for attribute in attributes]
    slices = (lines for part in chain([rest], parts) for lines in part.iter_slices(size))
    for records in regrouped((_records(lines, omitted) for lines in slices), size):
        is_gap = records.cells.is_in(["?", "<null>"])  # KEEL writes the second
        records = replace(records, cells=records.cells.set(is_gap, "?"))
        table = records.table(names, declared, has_header=True)
        dates = [
            _iso_dates(table.cells.to_series(at), attribute.date_format)
            for at, attribute in enumerate(attributes)
            if attribute.date_format
        ]
        n_rows += len(records)
        gaps = _gaps(table) if is_gap.any() else {}
        yield replace(table, cells=table.cells.with_columns(dates), gaps=gaps)
    if not n_rows:
        raise ValueError("the file has attributes but no rows.")


def _declared(attributes: dict[str, _Attribute], roles: dict[str, list[str]]) -> Declared:
    """`roles` has the names on KEEL's @inputs and @outputs lines."""
    inputs, outputs = roles.get("input") or list(attributes), roles.get("output", [])
    used = set(map(name_key, inputs)) - set(map(name_key, outputs))
    return Declared(
        numbers=frozenset(name for name, each in attributes.items() if each.is_number),
        text=frozenset(name for name, each in attributes.items() if each.is_text),
        classes=frozenset(name for name, each in attributes.items() if each.is_nominal),
        target=outputs[-1] if outputs else None,
        aside={name: "not among the @inputs" for name in attributes if name_key(name) not in used},
    )


def _gaps(table: Table) -> dict[str, Indices]:
    """The lines with a ? in each column that is not numeric."""
    worded = table.declared.text | table.declared.classes
    marks = {each.name: each.alias("") == "?" for each in table.cells if each.name in worded}
    return {name: table.lines[rows.to_numpy()] for name, rows in marks.items() if rows.any()}


def _numbered(runs: Iterable[str]) -> Iterator[pl.DataFrame]:
    """Trimmed lines and their numbers, without blank lines and comment lines."""
    line = 1
    for run in runs:
        texts = pl.Series("text", [run]).str.split("\n").explode().str.strip_chars()
        lines = texts.to_frame().with_columns(line=line + np.arange(len(texts)))
        yield lines.filter(texts.str.contains("^[^%]"))
        line += run.count("\n")


def _header(
    parts: Iterator[pl.DataFrame],
) -> tuple[list[_Attribute], dict[str, list[str]], pl.DataFrame]:
    """The attributes, their roles, and the lines of the current part that follow @data."""
    roles: dict[str, list[str]] = {}
    declarations: list[tuple[int, list[str]]] = []
    for part in parts:
        for at, (text, line) in enumerate(part.iter_rows()):
            text = _uncommented(text)
            if text.lower() == "@data":
                attributes = [_attribute(" ".join(words), line) for line, words in declarations]
                if not attributes:
                    raise ValueError(f"line {line}: no @attribute comes before @data.")
                return attributes, roles, part[at + 1 :]
            if text.lower().startswith("@attribute"):
                declarations.append((line, [text]))
                check_width(len(declarations))
            elif role := re.match(r"@(input|output)s?\s(.*)", text, re.IGNORECASE):
                roles[role[1].lower()] = _listed(role[2])
            elif declarations and not text.startswith("@"):  # a long list of values goes on
                declarations[-1][1].append(text)
    raise ValueError("the ARFF file has no @data line.")


def _attribute(text: str, line: int) -> _Attribute:
    found = _ATTRIBUTE.fullmatch(text)
    name, kind = (_unquoted(found[1]), found[2]) if found else ("", "")
    if kind.startswith("{") and kind.endswith("}"):
        return _Attribute(name, [*_listed(kind[1:-1]), ""][0], is_nominal=True)
    word, *rest = _WORD.findall(kind) or [""]
    if re.match(r"(numeric|real|integer)\b", word, re.IGNORECASE):
        return _Attribute(name, "0", is_number=True)
    if word.lower() == "string":
        return _Attribute(name, "", is_text=True)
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
        records = Records.split(texts, lines["line"].to_numpy(), ",")
        if (records.widths == len(omitted)).all():
            return records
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
        if len(values) == len(omitted):
            return values
        tokens = _tokens(text)
        return tokens if len(tokens) == len(omitted) or len(values) == 1 else values
    if not text.endswith("}"):
        raise ValueError(f"line {line} begins a sparse row with {{, but does not end with }}.")
    row, listed, at = omitted.copy(), set(), 0
    entries = text[1:-1].strip().removesuffix(",")
    words = _TOKEN.findall(entries)
    if len(words) % 2 == 0 and all(map(str.isdecimal, words[::2])):
        entries = ",".join(map(" ".join, zip(words[::2], words[1::2], strict=True)))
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


def _tokens(text: str) -> list[str]:
    """As Weka splits a line: at any run of commas and blanks."""
    return [_unquoted(token) for token in _TOKEN.findall(text)]


def _listed(text: str) -> list[str]:
    """Between commas a value may hold a space, which Weka would want quoted."""
    values = list(filter(None, _values(text)))
    return values if "," in re.sub(_QUOTED, "", text) else _tokens(text)


def _uncommented(text: str) -> str:
    found = _BEFORE_COMMENT.match(text) if "%" in text else None
    return found[0].rstrip() if found else text


def _unquoted(word: str) -> str:
    word = word.strip()
    if len(word) < 2 or word[0] != word[-1] or word[0] not in "'\"":
        return word
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), word[1:-1])
