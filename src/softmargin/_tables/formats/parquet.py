"""Parquet files and other typed frames, as the text that a clean CSV file would hold."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from softmargin._tables.cells.values import listed
from softmargin._tables.layout.header import column_names
from softmargin._tables.layout.records import Table, check_width, rows_at_once
from softmargin._tables.notes import Notes

# How pandas and Dask begin the name of an index that has none.
SAVED_INDEXES = ("__index_level_", "__null_dask_index__")


def parquet_tables(source: Path | bytes, notes: Notes) -> Iterator[Table]:
    """The rows in batches. A row's "line" is its number, from 1."""
    n_rows = 0
    try:
        file = source.resolve() if isinstance(source, Path) else io.BytesIO(source)
        frame = pl.scan_parquet(file, glob=False, hive_partitioning=False)
        check_width(width := len(frame.collect_schema()))
        for batch in frame.collect_batches(chunk_size=rows_at_once(width)):
            if len(batch):
                yield typed_table(batch, notes, first_line=n_rows + 1)
                n_rows += len(batch)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(f"the Parquet file is damaged or cut short ({reason}).") from error
    if not n_rows:
        raise ValueError("the file has column names but no rows.")


def typed_table(frame: pl.DataFrame, notes: Notes, first_line: int = 1) -> Table:
    written = ["" if name.startswith(SAVED_INDEXES) else name for name in frame.columns]
    columns = dict(
        zip(column_names(written), (cells.ext.storage() for cells in frame), strict=True)
    )
    if nested := [name for name, cells in columns.items() if cells.dtype.is_nested()]:
        notes.add(f"Lists and records are not read, so {listed(nested)} counts as empty.")
    return Table(
        pl.DataFrame({name: typed_text(cells.alias("")) for name, cells in columns.items()}),
        lines=first_line + np.arange(len(frame)),
        has_header=True,
        surplus=np.zeros(len(frame), dtype=np.int64),
        typed=frozenset(
            name
            for name, cells in columns.items()
            if cells.dtype.is_numeric() or cells.dtype == pl.Duration
        ),
    )


def typed_text(cells: pl.Series) -> pl.Series:
    cells = cells.ext.storage()
    if cells.dtype.is_nested():
        return pl.repeat("", len(cells), eager=True)
    if cells.dtype == pl.Duration:
        cells = cells.dt.total_microseconds() / 1e6
    if cells.dtype == pl.Binary:
        try:
            cells = cells.cast(pl.String)
        except pl.exceptions.PolarsError:
            cells = cells.bin.encode("hex")
    text = cells.cast(pl.String).fill_null("")
    return text if cells.dtype.is_numeric() else text.str.strip_chars()
