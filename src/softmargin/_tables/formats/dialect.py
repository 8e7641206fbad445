"""A text table's separator, quotation mark and escape, chosen together from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from softmargin._tables.cells.values import name_key
from softmargin._tables.layout.header import Expected

DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*(?=\n)')  # Excel's convention

# Commas come last, since they also occur as decimal marks in files that use one of the others.
_SEPARATORS = "\t;|,"
_SAMPLE_ROWS = 200
_LONGEST_CELL = 2**31 - 1
_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_TWO_NUMBERS = re.compile(rf"(?:^|\t) *{_NUMBER}(?:  +| (?!\d{{3}}\b)){_NUMBER}(?:\s|$)")


@dataclass(frozen=True)
class Dialect:
    """A space as `separator` stands for any run of blanks."""

    separator: str
    quote: str = '"'
    has_backslash: bool = False  # before a quotation mark within a cell

    def prepared(self, text: str) -> str:
        """The text as the csv module needs it."""
        if self.separator == " ":
            text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
        elif f"{self.quote} " in text:  # spaces after a closing quote would be an error
            quote, separator = self.quote, re.escape(self.separator)
            text = re.sub(rf"(?<=[^{quote}]{quote}) +(?={separator}|\n)", "", text)
        if self.has_backslash:  # any other backslash, as in C:\data, is part of the cell
            escape = rf"\\([\\\"'{re.escape(self.separator)}])?"
            text = re.sub(escape, lambda found: found[0] if found[1] else "\\\\", text)
        return text

    def reader(self, lines: Iterable[str], *, strict: bool) -> Any:
        csv.field_size_limit(_LONGEST_CELL)
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            escapechar="\\" if self.has_backslash else None,
            skipinitialspace=True,
            strict=strict,
        )


def find_dialect(head: str, separator: str | None, expected: Expected) -> Dialect:
    """The dialect that splits the first lines most regularly, and with the fewest faults."""
    if separator is None and (declared := DECLARATION.match(head)):
        separator = declared[1]
    lines = [line for line in islice(io.StringIO(head), 5 * _SAMPLE_ROWS) if line.strip()]
    lines = ([line for line in lines if not line.startswith("# ")] or lines)[:_SAMPLE_ROWS]
    lone_name = name_key(lines[0].strip().strip('"')) in set(map(name_key, expected.names))
    if separator is None and lone_name:
        # A single column, whose commas and spaces are part of its cells, but for row names.
        separator = expected.row_name_separator or "\t"
    if "\\" in head:  # the first escape may come late
        lines += islice(filter(re.compile(r"\\[\"']").search, io.StringIO(head)), 20)
    text = "".join(lines)
    scores = {
        dialect: _score(text, dialect)
        for each in separator or _SEPARATORS + " " * _may_be_spaced(lines)
        for dialect in _dialects(text, each, expected)
    }
    if separator is None:
        is_spaced = _is_spaced(lines, scores)
        scores = {each: scores[each] for each in scores if (each.separator == " ") == is_spaced}
    best = max(scores, key=lambda dialect: scores[dialect])
    return best if separator or scores[best] > 0 else Dialect(",")


def _dialects(text: str, separator: str, expected: Expected) -> Iterator[Dialect]:
    """Those for which the text gives a reason. Of equally good ones, the first is taken."""
    edge = r"\s" if separator == " " else rf"{re.escape(separator)}\n"
    quotes = '"'
    if not expected.is_first_version and not re.search(rf'(?:^|[{edge}]) *"', text):
        n_opened = len(re.findall(rf"(?:^|[{edge}]) *'", text))
        n_closed = len(re.findall(rf"' *[{edge}]", text))
        # An apostrophe may also begin a cell, as in '90s, or end one, as in 5'.
        if n_opened and n_closed >= 0.9 * n_opened:
            quotes = "'\""
    for quote in quotes:
        yield Dialect(separator, quote)
        if f"\\{quote}" in text:
            yield Dialect(separator, quote, has_backslash=True)


def _score(text: str, dialect: Dialect) -> float:
    """Near 1 if nearly all rows split into the same number of cells, two or more."""
    if dialect.separator not in text and dialect.separator != " ":
        return 0
    lines = io.StringIO(dialect.prepared(text)).readlines()
    rows = list(dialect.reader(lines, strict=False))
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0
    n_faulty = _n_errors(lines, dialect) if dialect.quote in text else 0
    return (widths.total() + max(widths.values()) - n_faulty / 4) / (2 * len(rows))


def _n_errors(lines: list[str], dialect: Dialect) -> int:
    reader, n_errors = dialect.reader(lines, strict=True), 0
    while reader.line_num < len(lines):
        try:
            next(reader)
        except csv.Error:
            n_errors += 1
    return n_errors


def _may_be_spaced(lines: list[str]) -> bool:
    """Spaces are common within cells, so they count only where no other mark could separate."""
    bare = (re.sub(r'"(?:[^"\\]|\\.)*+"', "", line) for line in lines)
    return 2 * sum(bool(re.search(r"[;|]|(?<!\d),|,(?!\d)", line)) for line in bare) < len(lines)


def _is_spaced(lines: list[str], scores: dict[Dialect, float]) -> bool:
    """Whether blanks separate. Tabs are preferred, unless they leave several numbers in a cell."""

    def best(separators: str) -> float:
        return max((scores[each] for each in scores if each.separator in separators), default=0)

    if best(" ") < 0.9 - 0.5 / len(lines) or best(" ") <= best(";|,"):
        return False
    if best("\t") < 0.5:
        return True
    n_crowded = sum(bool(_TWO_NUMBERS.search(line)) for line in lines)
    return best(" ") >= best("\t") and 2 * n_crowded > len(lines)
