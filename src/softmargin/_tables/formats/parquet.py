"""Parquet files and other typed frames, as the text that a clean CSV file would hold."""

import base64
import io
import json
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from softmargin._tables.cells.values import listed
from softmargin._tables.layout.header import column_names
from softmargin._tables.layout.records import Declared, Table, check_width, rows_at_once
from softmargin._tables.notes import Notes

# How pandas and Dask begin the name of an index that has none.
_UNNAMED_INDEXES = ("__index_level_", "__null_dask_index__")
_MOST_DIGITS = 38  # of a decimal that Polars can hold
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896  # the years 1 to 9999, in days since 1970
_TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6}


def scan(source: Path | bytes) -> tuple[pl.LazyFrame, list[str]]:
    """The file's rows, and the names of the columns that hold a frame's index."""

    def file() -> Path | io.BytesIO:
        return source.resolve() if isinstance(source, Path) else io.BytesIO(source)

    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as opened:
        metadata = pl.read_parquet_metadata(opened)
    if re.search(rb"[-+]\d\d:?\d\d\0", base64.b64decode(metadata.get("ARROW:schema", ""))):
        # Polars has no other way to accept a time zone such as +05:30.
        os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
    frame = pl.scan_parquet(file(), glob=False, hive_partitioning=False)
    schema = frame.collect_schema()
    check_width(len(schema))
    if wide := [name for name in schema if getattr(schema[name], "precision", 0) > _MOST_DIGITS]:
        others = frame.select(pl.selectors.by_name(set(schema) - set(wide)))
        frame = pl.concat([others, _wide_decimals(file(), wide).lazy()], how="horizontal")
        frame = frame.select(map(pl.selectors.by_name, schema))
    saved = json.loads(metadata.get("pandas", "{}")).get("index_columns", [])
    return frame, [name for name in schema if name in saved or name.startswith(_UNNAMED_INDEXES)]


def _wide_decimals(file: Path | io.BytesIO, names: list[str]) -> pl.DataFrame:
    try:
        import pyarrow.parquet
    except ImportError:
        raise ValueError(
            f"{listed(names)} holds decimals of over {_MOST_DIGITS} digits. To read them, run: "
            "pip install pyarrow"
        ) from None
    table = pyarrow.parquet.ParquetFile(file).read(names)
    return pl.DataFrame({name: table[name].cast("string") for name in names}).cast(pl.Float64)


def parquet_tables(source: Path | bytes, notes: Notes) -> Iterator[Table]:
    """The rows in batches. A row's "line" is its number, from 1."""
    n_rows = 0
    try:
        frame, indexes = scan(source)
        for batch in frame.collect_batches(chunk_size=rows_at_once(len(frame.collect_schema()))):
            if len(batch):
                yield typed_table(batch, notes, n_rows + 1, indexes)
                n_rows += len(batch)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"the Parquet file is damaged or cut short ({reason}).") from error
    if not n_rows:
        raise ValueError("the file has column names but no rows.")


def typed_table(
    frame: pl.DataFrame, notes: Notes, first_line: int = 1, indexes: Collection[str] = ()
) -> Table:
    names = column_names(["" if x.startswith(_UNNAMED_INDEXES) else x for x in frame.columns])
    columns = dict(zip(names, (cells.ext.storage() for cells in frame), strict=True))
    types = {name: cells.dtype for name, cells in columns.items()}
    if nested := [name for name in names if types[name].is_nested()]:
        notes.add(f"Lists and records are not read, so {listed(nested)} counts as empty.")
    declared = Declared(
        numbers=frozenset(x for x in names if types[x].is_numeric() or types[x] == pl.Duration),
        text=frozenset(x for x in names if types[x] == pl.String),
        classes=frozenset(x for x in names if types[x] in (pl.Categorical, pl.Enum)),
        aside={
            name: "the saved index"
            for name, own in zip(names, frame.columns, strict=True)
            if own in indexes
        },
    )
    return Table(
        pl.DataFrame({name: typed_text(cells.alias("")) for name, cells in columns.items()}),
        lines=first_line + np.arange(len(frame)),
        has_header=True,
        surplus=np.zeros(len(frame), dtype=np.int64),
        declared=declared,
    )


def _printable_dates(cells: pl.Series) -> pl.Series:
    """In UTC if the zone is an offset, and null for the "infinity" that databases have."""
    ticks, dtype, per_day = cells.to_physical(), cells.dtype, 1
    if isinstance(dtype, pl.Datetime):
        per_day = _TICKS_A_DAY.get(dtype.time_unit, 0)  # nanoseconds cannot leave the range
        if (dtype.time_zone or "").startswith(("+", "-")):
            cells = ticks.cast(pl.Datetime(dtype.time_unit, "UTC"))
    low, high = _FIRST_DAY * per_day, (_LAST_DAY + 1) * per_day - 1
    is_infinite = ~ticks.is_between(low, high) if per_day else ticks.abs() >= 2**63 - 1
    return cells.set(is_infinite.fill_null(False), None) if is_infinite.any() else cells


def typed_text(cells: pl.Series) -> pl.Series:
    cells = cells.ext.storage()
    if cells.dtype.is_nested():
        return pl.repeat("", len(cells), eager=True)
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if cells.dtype in (pl.Date, pl.Datetime):
        cells = _printable_dates(cells)
    if cells.dtype == pl.Binary:
        try:
            cells = cells.cast(pl.String)
        except pl.exceptions.PolarsError:
            cells = cells.bin.encode("hex")
    text = cells.cast(pl.String).fill_null("")
    return text if cells.dtype.is_numeric() else text.str.strip_chars()
