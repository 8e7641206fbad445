"""A data file of any format, split into features and labels."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._tables.cells.column_forms import without_gap_marks
from softmargin._tables.cells.conventions import Conventions
from softmargin._tables.cells.labels import (
    class_spellings,
    label_counts,
    na_is_a_class,
    read_labels,
    respelled,
)
from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.quantities import without_unit
from softmargin._tables.cells.values import counted, find_columns, label_text, numbers
from softmargin._tables.data_file import CSV as CSV
from softmargin._tables.data_file import LIBSVM as LIBSVM
from softmargin._tables.data_file import DataFile, opened
from softmargin._tables.formats.libsvm import SparseTable, joined, libsvm_tables
from softmargin._tables.formats.parquet import typed_table
from softmargin._tables.layout.header import Expected
from softmargin._tables.layout.odd_rows import note_empty_rows, review_lengths
from softmargin._tables.layout.records import Table
from softmargin._tables.notes import Notes
from softmargin._tables.reading import DETECT, Reading
from softmargin._workflow.data.layout import Layout as Layout
from softmargin._workflow.data.layout import column_position as column_position
from softmargin._workflow.data.layout import group_name, training_layout, with_forms, with_target

MAX_CLASSES = 1000


@dataclass(frozen=True)
class Dataset:
    """`X` is text cells with plain numbers and ISO dates, or LIBSVM's values as they stand.

    `labels` is null where a row has none, and None where the file has no target column.
    `written` has the file's columns (for LIBSVM text, the label) as the user wrote them.
    `broken` marks the rows of the wrong length, whose label cannot be located.
    `categorical` names the features whose cells are categories just as written.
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


def read_training(
    path: Path, target: str | None, reading: Reading = DETECT, *, group: str | None = None
) -> Dataset:
    """The target of a table is its last column unless one is named. `group` is no feature."""
    with about(path), opened(path, reading) as file:
        if file.format == LIBSVM:
            _refuse_sparse_names(target, group)
            rows = joined(libsvm_tables(file.text), reading.first_index)
            last_index = rows.first_index + rows.rows.shape[1] - 1
            layout = Layout(LIBSVM, first_index=rows.first_index, last_index=last_index)
            return _from_libsvm(path, rows, layout, file.notes)
        table = whole_table(file, Expected([name for name in (target, group) if name]))
        layout = training_layout(file, table, target, group, reading)
        return training_data(path, table, layout, reading, file.notes)


def training_data(
    path: Path, table: Table, layout: Layout, reading: Reading, notes: Notes
) -> Dataset:
    """The table's rows, with a layout that has learned its classes, decimal mark and date order."""
    conventions = Conventions(reading, layout.separator)
    data = _from_table(path, table, layout, conventions, notes, is_training=True)
    layout = replace(layout, decimal=conventions.decimal.learned, dates=conventions.dates.learned)
    labels = data.labels
    if labels is not None:
        spellings = _spellings(labels, layout.target in layout.literal)
        labels = respelled(labels, spellings)
        layout = replace(layout, labels=spellings if len(spellings) <= MAX_CLASSES else None)
    return replace(
        data,
        labels=labels,
        layout=layout,
        categorical=tuple(name for name in layout.literal if name != layout.target),
        votes=conventions.decimal.votes | conventions.dates.votes,
    )


def _spellings(labels: pl.Series, is_literal: bool) -> list[str]:
    if labels.n_unique() > 10 * MAX_CLASSES:
        return []
    return class_spellings(label_counts(labels), literal=is_literal)


def read_for_model(
    path: Path,
    layout: Layout,
    reading: Reading = DETECT,
    *,
    group: str | None = None,
    target: str | None = None,
) -> Dataset:
    """Read new rows for a model whose training file had `layout`."""
    with about(path), opened(path, reading, layout.encoding) as file:
        if _is_sparse(file, layout):
            _refuse_sparse_names(target, group)
            return next(_sparse_for_model(path, file, layout, reading, whole=True))
        table = _named_for(whole_table(file, layout.expected()), layout, file.notes)
        if group is not None:
            layout = replace(layout, group=group_name(group, table, target or layout.target))
        layout = with_target(layout, table, target, file.notes)
        layout = _for_later_file(layout, table, reading, file.notes)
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
            for table in file.tables(replace(layout.expected(categories), keeps_totals=True)):
                note_empty_rows(table, "Predicted {}, all of whose values are missing", file.notes)
                table = _named_for(table, layout, file.notes)
                if conventions is None:
                    conventions = _conventions(file.separator, layout, reading)
                    wanted = _for_later_file(wanted, table, reading, file.notes)
                yield _from_table(path, table, wanted, conventions, file.notes)
        notes += file.notes.lines()


def from_frame(path: Path, frame: pl.DataFrame, layout: Layout, first_row: int = 1) -> Dataset:
    """Some rows of the Parquet file `path`, for a model whose training file had `layout`."""
    notes = Notes()
    with about(path):
        table = _named_for(typed_table(frame, notes, first_row), layout, notes)
        conventions = _conventions(None, layout, DETECT)
        return _from_table(path, table, layout, conventions, notes)


def _for_later_file(layout: Layout, table: Table, reading: Reading, notes: Notes) -> Layout:
    """A model that was fitted in Python has seen no file, and so takes its units from this one."""
    if reading.literal:
        raise ValueError("--literal is for `softmargin fit`, and the model remembers it.")
    layout = layout.with_flags(reading)
    if layout.units is not None or layout.version == 1:
        return layout
    return replace(layout, units=with_forms(layout, table, notes).units)


def _conventions(separator: str | None, layout: Layout, reading: Reading) -> Conventions:
    training = Reading(separator=layout.separator, decimal=layout.decimal, dates=layout.dates)
    return Conventions(reading, separator, training)


def whole_table(file: DataFile, expected: Expected) -> Table:
    table = Table.joined(file.tables(expected))
    empty = note_empty_rows(table, "Skipped {}", file.notes)
    if empty.all():
        raise ValueError("the file has column names but no values.")
    return table.where(~empty) if empty.any() else table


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
    return table.renamed(names)


def _from_table(
    path: Path,
    table: Table,
    layout: Layout,
    conventions: Conventions,
    notes: Notes,
    *,
    is_training: bool = False,
) -> Dataset:
    review_lengths(table, notes)
    own = table.cells.columns
    names = list(dict.fromkeys([*(layout.columns or []), *filter(None, [layout.group])]))
    places = dict(zip(names, find_columns(names, own), strict=True))
    found = {name: at for name, at in places.items() if at is not None}
    groups = table.cells.to_series(found.pop(layout.group)) if layout.group in found else None
    columns = _plain_columns(table, found, layout, conventions, notes)
    labels = broken = None
    if (at := found.get(layout.target)) is not None:
        broken = (table.surplus > 0) | (len(own) + table.surplus <= at)
        cells = columns.pop(layout.target).alias("")
        if own[at] in table.declared.numbers:  # text among numbers
            cells = plain_numbers(cells)
        classes = [*(layout.labels or [])]
        if layout.version > 1:
            is_text = own[at] in table.declared.text
            classes += _classes_like_gaps(cells, layout, is_text, is_training, notes)
        labels = respelled(read_labels(cells, classes), layout.labels or [])
        labels = labels.set(pl.Series(broken), None)
    X = pl.DataFrame(columns)
    return Dataset(path, X, labels, table.cells, table.lines, layout, notes.lines(), groups, broken)


def _plain_columns(
    table: Table, places: dict[str, int], layout: Layout, conventions: Conventions, notes: Notes
) -> dict[str, pl.Series]:
    """The columns at `places`: gaps emptied and, unless literal, with plain numbers and dates."""
    own, literal = table.cells.columns, set(layout.literal)
    as_written = literal.union(places) if layout.version == 1 else literal
    columns = [
        (
            table.column(at)
            if name in literal or name == layout.target
            else table.cells.to_series(at)
        ).alias(name)
        for name, at in places.items()
    ]
    columns = without_gap_marks(columns, layout.missing, as_written, table.lines, notes)
    found = dict(zip(places, columns, strict=True))
    for name, unit in (layout.units or {}).items():
        if name in found:
            found[name] = without_unit(found[name].alias(""), unit)
    typed = {name for name, at in places.items() if own[at] in table.declared.numbers}
    guessed = {name: cells for name, cells in found.items() if name not in literal}
    return found | conventions.plain(guessed, typed, table.lines, notes)


def _classes_like_gaps(
    cells: pl.Series, layout: Layout, is_text: bool, is_training: bool, notes: Notes
) -> list[str]:
    """The labels, such as NA, that elsewhere would mean "missing" but here name a class."""
    labels = label_text(cells)
    doubtful = cells.filter(labels.is_null() & (cells != "")).unique().to_list()
    if not doubtful or layout.target in layout.literal:
        return doubtful
    if is_text and 2 * numbers(labels).count() < labels.count():
        return doubtful
    if is_training and "NA" in doubtful and na_is_a_class(label_counts(cells)):
        notes.add("The label NA is taken as a class, like the other codes; or give --missing NA.")
        return ["NA"]
    return []


def _is_sparse(file: DataFile, layout: Layout) -> bool:
    """Whether the model is for LIBSVM text; an error if the file is of the other kind."""
    if layout.format == LIBSVM and file.format == CSV:  # perhaps labels alone, or faulty
        line = file.text.head.partition("\n")[0].partition("#")[0]
        if not set(line) & set(",;|"):
            return True
    if (file.format == LIBSVM) != (layout.format == LIBSVM):
        raise ValueError(f"this is {file.format}, but the model was fitted on {layout.format}.")
    return file.format == LIBSVM


def _refuse_sparse_names(target: str | None, group: str | None) -> None:
    if target is not None:
        raise ValueError("LIBSVM text has its label first on each line; omit --target.")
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
