"""A data file of any format, split into features and labels."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._tables.cells.conventions import Conventions
from softmargin._tables.cells.labels import respelled, usual_spellings
from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.values import counted, find_columns, label_text, listed, shown
from softmargin._tables.data_file import CSV as CSV
from softmargin._tables.data_file import LIBSVM as LIBSVM
from softmargin._tables.data_file import PARQUET, DataFile, opened
from softmargin._tables.formats.libsvm import SparseTable, joined, libsvm_tables
from softmargin._tables.formats.parquet import typed_table
from softmargin._tables.layout.header import Expected, is_unnamed
from softmargin._tables.layout.odd_rows import note_empty_rows, review_lengths
from softmargin._tables.layout.records import Table
from softmargin._tables.notes import Notes
from softmargin._tables.reading import DETECT, Reading

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Layout:
    """How the training file was laid out, so that later files are read in the same way.

    Model files hold these fields, so a new one needs a default.
    """

    format: str
    target: str = "label"
    columns: list[str] | None = None
    has_header: bool = False
    first_index: int = 1
    last_index: int | None = None
    group: str | None = None
    labels: list[str] | None = None  # the usual spelling of each class that is no number
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None


@dataclass(frozen=True)
class Dataset:
    """`X` is text cells with plain numbers and ISO dates, or LIBSVM's values as they stand.

    `labels` is null where a row has none, and None where the file has no target column.
    `written` has the file's columns (for LIBSVM text, the label) as the user wrote them.
    `broken` marks the rows of the wrong length, whose label cannot be located.
    `categorical` names the columns that the file declares to be codes.
    `votes` has each row's support for a guessed way of reading the file, as in `Convention`.
    """

    path: Path
    X: Any
    labels: pl.Series | None
    written: pl.DataFrame
    lines: Indices
    layout: Layout
    notes: list[str]
    groups: pl.Series | None = None
    broken: Mask | None = None
    categorical: tuple[str, ...] = ()
    votes: dict[str, Floats] = field(default_factory=dict)


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Name the file in a complaint about what it holds."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def column_position(name: str, names: list[str]) -> int:
    (position,) = find_columns([name], names)
    if position is None:
        raise ValueError(f"no column is named {shown(name)}. The columns are {listed(names, 40)}.")
    return position


def read_training(
    path: Path, target: str | None, reading: Reading = DETECT, *, group: str | None = None
) -> Dataset:
    """The target of a table is its last column unless one is named. `group` is no feature."""
    with about(path), opened(path, reading) as file:
        if file.format == LIBSVM:
            if target is not None:
                raise ValueError("LIBSVM text has its label first on each line; omit --target.")
            _refuse_sparse_groups(group)
            rows = joined(libsvm_tables(file.text), reading.first_index)
            last_index = rows.first_index + rows.rows.shape[1] - 1
            layout = Layout(LIBSVM, first_index=rows.first_index, last_index=last_index)
            return _from_libsvm(path, rows, layout, file.notes)
        table = _whole(file, Expected([name for name in (target, group) if name]))
        layout = _training_layout(file, table, target, group)
        conventions = Conventions(reading, file.separator)
        data = _from_table(path, table, layout, conventions, file.notes)
    assert data.labels is not None
    spellings = usual_spellings(data.labels)
    layout = replace(
        layout,
        labels=spellings if len(spellings) <= MAX_CLASSES else None,
        decimal=conventions.decimal.learned,
        dates=conventions.dates.learned,
    )
    return replace(
        data,
        labels=respelled(data.labels, spellings),
        layout=layout,
        categorical=tuple(sorted(table.coded.intersection(data.X.columns))),
        votes=conventions.decimal.votes | conventions.dates.votes,
    )


def read_for_model(
    path: Path, layout: Layout, reading: Reading = DETECT, *, group: str | None = None
) -> Dataset:
    """Read new rows for a model whose training file had `layout`."""
    with about(path), opened(path, reading, layout.encoding) as file:
        if _is_sparse(file, layout):
            _refuse_sparse_groups(group)
            return next(_sparse_for_model(path, file, layout, reading, whole=True))
        table = _named_for(_whole(file, _expected(layout)), layout, file.notes)
        if group is not None:
            layout = replace(layout, group=_group_name(group, table, layout.target))
        return _from_table(
            path, table, layout, _conventions(file.separator, layout, reading), file.notes
        )


def stream_for_model(
    path: Path,
    layout: Layout,
    reading: Reading,
    needed: Collection[str],
    notes: list[str],
    categories: Collection[str] = (),
) -> Iterator[Dataset]:
    """Every row in batches, with the `needed` features only. Notes join `notes` at the end."""
    with opened(path, reading, layout.encoding) as file:
        if _is_sparse(file, layout):
            yield from _sparse_for_model(path, file, layout, reading, whole=False)
        else:
            conventions, wanted = None, replace(layout, columns=list(needed), group=None)
            for table in file.tables(_expected(layout, categories)):
                conventions = conventions or _conventions(file.separator, layout, reading)
                note_empty_rows(table, "Predicted {}, all of whose values are missing", file.notes)
                table = _named_for(table, layout, file.notes)
                yield _from_table(path, table, wanted, conventions, file.notes)
        notes += file.notes.lines()


def from_frame(path: Path, frame: pl.DataFrame, layout: Layout, first_row: int = 1) -> Dataset:
    """Some rows of the Parquet file `path`, for a model whose training file had `layout`."""
    notes = Notes()
    with about(path):
        table = _named_for(typed_table(frame, notes, first_row), layout, notes)
        conventions = _conventions(None, layout, DETECT)
        return _from_table(path, table, layout, conventions, notes)


def _expected(layout: Layout, categories: Collection[str] = ()) -> Expected:
    return Expected(layout.columns or [], layout.has_header, [*categories, *(layout.labels or [])])


def _conventions(separator: str | None, layout: Layout, reading: Reading) -> Conventions:
    training = Reading(separator=layout.separator, decimal=layout.decimal, dates=layout.dates)
    return Conventions(reading, separator, training)


def _whole(file: DataFile, expected: Expected) -> Table:
    table = Table.joined(file.tables(expected))
    empty = note_empty_rows(table, "Skipped {}", file.notes)
    if empty.all():
        raise ValueError("the file has column names but no values.")
    return table.where(~empty) if empty.any() else table


def _training_layout(file: DataFile, table: Table, target: str | None, group: str | None) -> Layout:
    names = table.cells.columns
    # A separator at the end of each line leaves an empty column.
    while len(names) > 1 and (is_unnamed(names[-1]) or not table.has_header):
        if (table.cells.to_series(len(names) - 1).alias("") != "").any():
            break
        names.pop()
    if len(names) < 2:
        cure = " If the file has more, give their separator with --separator."
        raise ValueError(
            f"there is only one column, {shown(names[0])}, and a model needs a target and "
            f"features.{cure if file.format == CSV else ''}"
        )
    if target is None:
        aside = group and names[column_position(group, names)]
        others = [name for name in names if name != aside]
        if file.format == PARQUET:  # pandas puts its index last
            others.sort(key=lambda name: not is_unnamed(name))
        target = others[-1]
        file.notes.add(f"The target is the last column, {shown(target)}; --target picks another.")
    target = names[column_position(target, names)]
    return Layout(
        file.format,
        target,
        names,
        table.has_header,
        group=None if group is None else _group_name(group, table, target),
        separator=file.separator,
        encoding=file.guessed_encoding,
    )


def _group_name(group: str, table: Table, target: str) -> str:
    names = table.cells.columns
    position = column_position(group, names)
    if [position] == find_columns([target], names):
        raise ValueError(f"--group {shown(group)} is the target. Name the column with the groups.")
    return names[position]


def _named_for(table: Table, layout: Layout, notes: Notes) -> Table:
    """The table under the training file's names, if one of the two has none of its own."""
    names, own = layout.columns or [], table.cells.columns
    has_a_name = any(position is not None for position in find_columns(names, own))
    if table.has_header and (layout.has_header or has_a_name):
        return table
    cells = table.cells.get_columns()
    while len(cells) > len(names) and not (cells[-1].alias("") != "").any():
        cells.pop()
    if len(cells) == len(names) - 1:
        names = [name for name in names if name != layout.target]
    if len(cells) != len(names):
        raise ValueError(
            f"the columns go by position, and the rows have {counted(len(cells), 'cell')}, but "
            f"the training file's had {len(names)}, the target included."
        )
    if table.has_header:
        notes.add("The training file had no names, so the columns go by position.")
    return replace(
        table,
        cells=pl.DataFrame(dict(zip(names, cells, strict=True))),
        typed=frozenset(name for name, old in zip(names, own, strict=False) if old in table.typed),
    )


def _from_table(
    path: Path, table: Table, layout: Layout, conventions: Conventions, notes: Notes
) -> Dataset:
    review_lengths(table, notes)
    own = table.cells.columns
    names = list(dict.fromkeys([*(layout.columns or []), *filter(None, [layout.group])]))
    places = dict(zip(names, find_columns(names, own), strict=True))
    columns = {name: table.cells.to_series(at) for name, at in places.items() if at is not None}
    groups = columns.pop(layout.group, None) if layout.group else None
    typed = {name for name, cells in columns.items() if cells.name in table.typed}
    columns = conventions.plain(columns, typed, table.lines, notes)
    labels = broken = None
    if (at := places.get(layout.target)) is not None:
        broken = (table.surplus > 0) | (len(own) + table.surplus <= at)
        cells = columns.pop(layout.target).alias("")
        cells = plain_numbers(cells) if layout.target in typed else cells  # text among numbers
        labels = respelled(label_text(cells), layout.labels or [])
        labels = labels.set(pl.Series(broken), None)
    X = pl.DataFrame(columns)
    return Dataset(path, X, labels, table.cells, table.lines, layout, notes.lines(), groups, broken)


def _is_sparse(file: DataFile, layout: Layout) -> bool:
    """Whether the model is for LIBSVM text; an error if the file is of the other kind."""
    if layout.format == LIBSVM and file.format == CSV:  # perhaps labels alone, or faulty
        line = file.text.head.partition("\n")[0].partition("#")[0]
        if not set(line) & set(",;|"):
            return True
    if (file.format == LIBSVM) != (layout.format == LIBSVM):
        raise ValueError(f"this is {file.format}, but the model was fitted on {layout.format}.")
    return file.format == LIBSVM


def _refuse_sparse_groups(group: str | None) -> None:
    if group is not None:
        raise ValueError("LIBSVM text has no named columns, so --group cannot be used with it.")


def _sparse_for_model(
    path: Path, file: DataFile, layout: Layout, reading: Reading, *, whole: bool
) -> Iterator[Dataset]:
    first_index = layout.first_index if reading.first_index is None else reading.first_index
    batches, has_zero = libsvm_tables(file.text), False
    for parts in [batches] if whole else ([batch] for batch in batches):
        rows = joined(parts, first_index)
        has_zero = has_zero or bool(np.any(rows.rows.indices == 0))
        if first_index == 0 and reading.first_index is None and not has_zero:
            if rows.rows.shape[1] - 2 == layout.last_index:
                raise ValueError(
                    f"the training file's indices ran from 0 to {layout.last_index}, but these "
                    "seem to count from 1. Give --first-index 1, or else --first-index 0."
                )
            file.notes.add("Indices count from 0, as in the training file; see --first-index.")
        yield _from_libsvm(path, rows, replace(layout, first_index=first_index), file.notes)


def _from_libsvm(path: Path, table: SparseTable, layout: Layout, notes: Notes) -> Dataset:
    written = table.labels.to_frame(layout.target)
    return Dataset(path, table.rows, table.labels, written, table.lines, layout, notes.lines())
