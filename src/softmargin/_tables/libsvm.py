"""LIBSVM text: a row a line, as `label index:value index:value ...`."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse as sp

from softmargin._runtime.arrays import Indices, Rows
from softmargin._tables.cells import numbers, shown

MAX_INDEX = 2**31 - 2
_LINES_AT_ONCE = 5_000
_ROW = re.compile(r"([^\s,;]+\s+|[\d,]+\s+)?(\d+|qid):[^\s,;:]+(\s.*)?")


@dataclass(frozen=True)
class SparseTable:
    """Column 0 of `rows` is the file's index `first_index`. A label is null where there is none."""

    rows: Rows
    labels: pl.Series
    lines: Indices
    first_index: int
    notes: list[str]


def looks_like_libsvm(text: str) -> bool:
    """Judged by the first line that is more than a comment or a bare number."""
    for line in text[:1_000_000].split("\n"):
        line = line.partition("#")[0].strip()
        if line and not re.fullmatch(r"[-+.\deE]+", line):
            return bool(_ROW.fullmatch(line))
    return False


def parse_libsvm(text: str, first_index: int | None = None) -> SparseTable:
    """Indices count from `first_index`: by default from 0 if the file has a 0, or else from 1."""
    lines = pl.DataFrame({"text": text.split("\n")}).with_row_index("line", offset=1)
    lines = lines.with_columns(pl.col("text").str.replace("#.*", "").str.strip_chars())
    lines = lines.filter(pl.col("text") != "").with_row_index("row")
    if lines.is_empty():
        raise ValueError("the file has comments but no rows.")
    labels = lines["text"].str.extract(r"^([^\s:]+)(?:\s|$)")
    wrong = (labels != "?") & numbers(labels).is_null()
    _refuse(lines.with_columns(word=labels), wrong, "is not a label: that is one finite number")
    entries = pl.concat(_entries(part) for part in lines.iter_slices(_LINES_AT_ONCE))

    notes = []
    zeros = entries.filter(pl.col("index") == 0)
    if first_index is None:
        first_index = 1 if zeros.is_empty() else 0
    if first_index == 1 and not zeros.is_empty():
        raise ValueError(
            f"line {zeros['line'][0]} has index 0, but the model's training file counted from 1. "
            "Number the features in the same way in both."
        )
    if first_index == 0 and zeros.is_empty():
        notes.append("No row has index 0; indices still count from 0, as in the training file.")
    columns = entries["index"].to_numpy() - first_index
    rows = sp.csr_matrix(
        (entries["value"].to_numpy(), (entries["row"].to_numpy(), columns)),
        shape=(len(lines), columns.max(initial=0) + 1),
    )
    labels = labels.replace("?", None)
    return SparseTable(rows, labels, lines["line"].to_numpy().astype(np.int64), first_index, notes)


def _entries(lines: pl.DataFrame) -> pl.DataFrame:
    features = pl.col("text").str.replace(r"^[^\s:]+(\s|$)", "")
    words = lines.select("row", "line", word=features.str.extract_all(r"\S+"))
    words = words.explode("word").drop_nulls("word")
    parts = words["word"].str.splitn(":", 2).struct.unnest()
    index, value = parts.to_series(0), parts.to_series(1)
    _refuse(words, index == "qid", "groups the rows, and a certificate needs independent rows")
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
