"""LIBSVM text: a row a line, as `label index:value index:value ...`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Indices, Rows
from softmargin._tables.cells.values import numbers, shown

MAX_INDEX = 2**31 - 2
_LINES_AT_ONCE = 20_000
_LINES_COMPARED, _START_OF_A_LINE = 20, 1000
# Any label, or several, so that a file that we cannot take is still refused as what it is.
_ROW = re.compile(r"([-+.\d]+(?:,\s*\d+)+\s+|[^\s,;:]+\s+)?((?:\d+|qid):\s*[^\s,;]+(?:\s.*)?)")
_NUMBERS = re.compile(r"[-+.\deE]+")
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?")


@dataclass(frozen=True)
class SparseTable:
    """Column 0 of `rows` is the file's index `first_index`. A label is null where there is none."""

    rows: Rows
    labels: pl.Series
    lines: Indices
    first_index: int


def looks_like_libsvm(text: str) -> bool:
    """Whether most of the first lines, bare labels aside, are a label and index:value pairs."""
    lines = (line.partition("#")[0].strip() for line in text[:1_000_000].split("\n"))
    telling = list(islice((x for x in lines if x and not _NUMBERS.fullmatch(x)), _LINES_COMPARED))
    are_rows = [_is_sparse_row(line[:_START_OF_A_LINE]) for line in telling]
    if telling and not are_rows[0] and not all(map(_NUMBERS.fullmatch, telling[0].split()[:1])):
        return False  # names, or a date
    return 2 * sum(are_rows) >= len(are_rows) > 0 and not any(map(_has_hours, telling))


def _is_sparse_row(line: str) -> bool:
    if not (row := _ROW.fullmatch(line)):
        return False
    label, words = (row[1] or "0").strip(), re.sub(r":\s+", ":", row[2]).split()
    pairs = list(takewhile(lambda word: ":" in word, words))
    if all(map(_CLOCK.fullmatch, pairs)):
        return pairs == words and bool(re.fullmatch(r"[-+]?[.\d]+([eE][-+]?\d+)?", label))
    return len(pairs) > 1 or pairs == words


def _has_hours(line: str) -> bool:
    """Whether the line has a time such as 08:30. No program writes an index with a leading 0."""
    return bool(re.search(r"(^|\s)0\d:[0-5]\d(\s|:|$)", line[:_START_OF_A_LINE]))


def parse_libsvm(text: str, first_index: int | None = None) -> SparseTable:
    """Indices count from `first_index`: by default from 0 if the file has a 0, or else from 1."""
    return joined(libsvm_tables([text]), first_index)


def libsvm_tables(runs: Iterable[str]) -> Iterator[SparseTable]:
    """Batches of rows from runs of whole lines, with the file's own indices as columns."""
    first_line, n_rows = 1, 0
    for run in runs:
        texts = pl.Series([run]).str.split("\n").explode()
        lines = texts.to_frame("text").with_row_index("line", offset=first_line)
        lines = lines.with_columns(pl.col("text").str.replace("#.*", "").str.strip_chars())
        for part in lines.filter(pl.col("text") != "").iter_slices(_LINES_AT_ONCE):
            n_rows += len(part)
            yield _table(part.with_row_index("row"))
        first_line += run.count("\n")
    if not n_rows:
        raise ValueError("the file has comments but no rows.")


def joined(batches: Iterable[SparseTable], first_index: int | None) -> SparseTable:
    """The batches of `libsvm_tables` as one, whose column 0 is `first_index`."""
    import scipy.sparse as sp

    parts = list(batches)
    for part in parts:
        part.rows.resize(part.rows.shape[0], MAX_INDEX + 1)
    rows = sp.vstack([part.rows for part in parts], format="csr")
    lines = np.concatenate([part.lines for part in parts])
    zeros = np.flatnonzero(rows.indices == 0)
    if first_index is None:
        first_index = 0 if len(zeros) else 1
    if first_index == 1 and len(zeros):
        line = lines[np.searchsorted(rows.indptr, zeros[0], side="right") - 1]
        raise ValueError(
            f"line {line} has index 0, where indices count from 1. If this file counts from 0, "
            "give --first-index 0."
        )
    columns = rows.indices - first_index
    shape = len(lines), int(columns.max(initial=0)) + 1
    rows = sp.csr_matrix((rows.data, columns, rows.indptr), shape=shape)
    return SparseTable(rows, pl.concat([part.labels for part in parts]), lines, first_index)


def _table(lines: pl.DataFrame) -> SparseTable:
    import scipy.sparse as sp

    labels = lines["text"].str.extract(r"^([^\s:]+)(?:\s|$)")
    wrong = (labels != "?") & numbers(labels).is_null()
    _refuse(lines.with_columns(word=labels), wrong, "is not a label: that is one finite number")
    entries = _entries(lines)
    columns = entries["index"].to_numpy()
    rows = sp.csr_matrix(
        (entries["value"].to_numpy(), (entries["row"].to_numpy(), columns)),
        shape=(len(lines), columns.max(initial=0) + 1),
    )
    return SparseTable(rows, labels.replace("?", None), lines["line"].cast(int).to_numpy(), 0)


def _entries(lines: pl.DataFrame) -> pl.DataFrame:
    features = pl.col("text").str.replace(r"^[^\s:]+(\s|$)", "")
    if lines["text"].str.contains(r":\s").any():  # values padded to a width
        features = features.str.replace_all(r":\s+", ":")
    words = lines.select("row", "line", word=features.str.extract_all(r"\S+"))
    words = words.explode("word").drop_nulls("word")
    parts = words["word"].str.splitn(":", 2).struct.unnest()
    index, value = parts.to_series(0), parts.to_series(1)
    _refuse(words, index == "qid", "names a query for ranking, which softmargin does not do")
    _refuse(words, value.is_null(), "is not of the form index:value")
    index, value = index.cast(pl.Int64, strict=False), numbers(value)
    in_range = index.is_between(0, MAX_INDEX).fill_null(False)
    _refuse(words, ~in_range, f"has an index that is not a whole number from 0 to {MAX_INDEX:,}")
    _refuse(words, value.is_null(), "has a value that is NaN, infinite or not a number")
    place = words["row"].cast(pl.Int64) * (MAX_INDEX + 1) + index
    _refuse(words, ~place.is_first_distinct(), "repeats an index of the same line")
    return words.select("row", "line").with_columns(index=index, value=value)


def _refuse(words: pl.DataFrame, wrong: pl.Series, fault: str) -> None:
    if wrong.any():
        first = words.filter(wrong).row(0, named=True)
        raise ValueError(f"line {first['line']}: {shown(first['word'])} {fault}.")
