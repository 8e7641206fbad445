"""Parquet files as partitions that the workers read. Each must see the files at the same paths."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from softmargin._auto.models import REGRESSION
from softmargin._guarantees.holdout.sources import total
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.checksums import with_checksums
from softmargin._runtime.cluster.partitions import Partitions
from softmargin._runtime.cluster.pieces import Pieces
from softmargin._tables.cells.dates import date_readings
from softmargin._tables.cells.labels import label_keys
from softmargin._tables.cells.number_marks import decimal_readings
from softmargin._tables.cells.values import class_keys, counted, listed, numbers, shown
from softmargin._tables.data_file import PARQUET
from softmargin._tables.formats.parquet import SAVED_INDEXES, typed_table, typed_text
from softmargin._tables.notes import Notes
from softmargin._tables.reading import Reading
from softmargin._workflow.data.cluster_paths import matching_files
from softmargin._workflow.data.dataset import (
    MAX_CLASSES,
    Dataset,
    Layout,
    about,
    column_position,
    from_frame,
)
from softmargin._workflow.data.review import odd_cells
from softmargin._workflow.data.target import LabeledRows, typed_labels
from softmargin._workflow.table_model import file_digest

_CELLS_A_PARTITION = 8_000_000
_LABELS_FOR_THE_TASK, _REVIEWED_ROWS = 100_000, 10_000
_MOST_SPELLINGS = 10 * MAX_CLASSES

Span = tuple[Path, int, int]  # a file, a first row and a number of rows


@dataclass(frozen=True)
class ClusterSource:
    """A `Source` of Parquet files.

    `names` maps the files' own names to the layout's. `numeric` columns skip the text form.
    """

    path: Path
    spans: list[Span]
    layout: Layout
    names: dict[str, str]
    numeric: list[str]
    notes: list[str]

    @classmethod
    def of(cls, pattern: Path, target: str | None, reading: Reading) -> "ClusterSource":
        paths = matching_files(pattern)
        schemas, lengths = zip(*Pieces.of_values(paths).map(_describe).compute(), strict=True)
        notes = Notes()
        if indexes := {name for each in schemas for name in each if name.startswith(SAVED_INDEXES)}:
            notes.add(f"Left out the saved index, {listed(sorted(indexes))}.")
            schemas = tuple({n: each[n] for n in each if n not in indexes} for each in schemas)
        if any("=" in path.parent.name for path in paths):
            notes.add("A folder's name, such as year=2024, is not read as a column.")
        for path, schema in zip(paths, schemas, strict=True):
            if odd := schema.keys() ^ schemas[0].keys():
                raise ValueError(f"{path} and {paths[0]} do not both have {listed(sorted(odd))}.")
        with about(paths[0]):
            columns = typed_table(pl.DataFrame(schema=schemas[0]), notes).cells.columns
            if len(columns) < 2:
                raise ValueError("a model needs a target and features, and so two columns.")
            if target is None:
                target = columns[-1]
                notes.add(
                    f"The target is the last column, {shown(target)}; --target picks another."
                )
            target = columns[column_position(target, columns)]
        layout = Layout(
            PARQUET, target, columns, True, decimal=reading.decimal, dates=reading.dates
        )
        names = dict(zip(schemas[0], columns, strict=True))
        numeric = [
            name
            for own, name in names.items()
            if name != target and all(_is_plain_number(schema[own]) for schema in schemas)
        ]
        size = max(1, _CELLS_A_PARTITION // len(columns))
        spans = [
            (path, first, min(size, length - first))
            for path, length in zip(paths, lengths, strict=True)
            for first in range(0, length, size)
        ]
        if not spans:
            raise ValueError(f"{pattern}: there are column names but no rows.")
        return cls(pattern, spans, layout, names, numeric, notes.lines())

    @property
    def n_rows(self) -> int:
        return sum(n_rows for _, _, n_rows in self.spans)

    def read(self, span: Span) -> Dataset:
        path, first, n_rows = span
        with about(path), _readable():
            frame = _scan(path).slice(first, n_rows).collect()
        columns = {name: frame.get_column(own).alias(name) for own, name in self.names.items()}
        plain = {name: columns.pop(name) for name in self.numeric}
        with about(path):
            for cells in columns.values():
                _refuse_two_readings(cells, self.layout, first + 1)
        data = from_frame(path, pl.DataFrame(columns), self.layout, first + 1)
        plain = {name: _as_float(cells) for name, cells in plain.items()}
        found = plain | {cells.name: cells for cells in data.X}
        X = pl.DataFrame({name: found[name] for name in self.names.values() if name in found})
        return replace(data, X=X)

    def naming_the_file(self) -> AbstractContextManager[None]:
        return nullcontext()  # each worker names the file that it reads

    def some_labels(self, seed: int) -> pl.Series:
        labels = self._text_labeled.transformed(_labels_alone)
        return labels.sample(_LABELS_FOR_THE_TASK, seed).y.to_series()

    def labeled(self, task: str, *, count_unreadable: bool) -> LabeledRows:
        rows, target, notes = self._text_labeled, self.layout.target, self.notes.copy()
        if n_unlabeled := self.n_rows - rows.n_rows:
            notes.append(f"Left out {counted(n_unlabeled, 'row')} with no label.")
        found = LabeledRows(
            X=rows, y=None, n_rows=rows.n_rows, n_unlabeled=n_unlabeled, notes=notes
        )
        if task == REGRESSION:
            return replace(found, X=_with_quantities(rows, target))
        return _with_classes(found, target)

    def cell_notes(self, encoder: Any) -> list[str]:
        path, first, n_rows = self.spans[0]
        data = self.read((path, first, n_rows := min(n_rows, _REVIEWED_ROWS)))
        try:
            notes = [*data.notes, *odd_cells(encoder, data)]
        except ValueError as error:  # these rows may be unlike the rest, which is no reason to fail
            notes = [str(error)]
        return [f"In the first {n_rows:,} rows of {path.name}: {note}" for note in notes]

    def saved_layout(self, rows: LabeledRows) -> Layout:
        if not rows.spellings:
            return self.layout
        texts = pl.Series(list(rows.spellings.values()))
        return replace(self.layout, labels=texts.filter(numbers(texts).is_null()).to_list())

    @cached_property
    def _text_labeled(self) -> Partitions:
        """`y` is a frame with the labels as text. Rows that have none are left out."""
        reader = replace(self, spans=[])
        parts = Pieces.of_values(self.spans).map(_labeled, reader)
        parts, shapes, n_bytes = with_checksums(parts, 8 * self.n_rows * len(self.names))
        if not any(n_rows for n_rows, _ in shapes):
            raise ValueError(f"No row has a value for the target, {shown(self.layout.target)}.")
        return Partitions.of(parts, [n for n, _ in shapes], len(self.names) - 1, n_bytes)

    def digest(self) -> str:
        """One for each file with rows. Copies would put the same rows on both sides of a split."""
        paths = list(dict.fromkeys(path for path, _, _ in self.spans))
        owners: dict[str, Path] = {}
        for path, digest in zip(
            paths, Pieces.of_values(paths).map(file_digest).compute(), strict=True
        ):
            if owners.setdefault(digest, path) != path:
                raise ValueError(
                    f"{path} is a copy of {owners[digest]}, so a certificate would be false. "
                    "Leave one out."
                )
        return " ".join(owners)


def _refuse_two_readings(cells: pl.Series, layout: Layout, first_row: int) -> None:
    """Refuse ambiguous numbers and dates: a guess would vary by partition, held-out or not."""
    if cells.dtype.is_numeric() or cells.dtype.is_temporal():
        return
    text = typed_text(cells.alias(""))
    distinct = text.unique(maintain_order=True)
    is_formatted = distinct.cast(pl.Float64, strict=False).is_null().to_numpy()
    for given, readings, cure in (
        (layout.decimal, decimal_readings, "--decimal . or --decimal ,"),
        (layout.dates, date_readings, "--dates mdy or --dates dmy"),
    ):
        if given is None and (unclear := np.logical_and(*readings(distinct)) & is_formatted).any():
            cell = distinct[int(unclear.argmax())]
            raise ValueError(
                f"row {first_row + (text == cell).arg_true()[0]}, column {shown(cells.name)}: "
                f"{shown(cell)} can be read in two ways. With --scheduler, say which: {cure}"
            )


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise ValueError("a worker has no such file. All need it at this same path.") from error
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ValueError(
            f"--scheduler reads only Parquet, and this is another format or damaged ({reason})."
        ) from None


def _describe(path: Path) -> tuple[dict[str, Any], int]:
    with about(path), _readable():
        return dict(_scan(path).collect_schema()), _scan(path).select(pl.len()).collect().item()


def _is_plain_number(dtype: Any) -> bool:
    return bool(dtype.is_integer() or dtype.is_float())


def _as_float(cells: pl.Series) -> pl.Series:
    """The number that the cell's text would give, as it does in `softmargin predict`."""
    is_short = cells.dtype.is_float() and cells.dtype != pl.Float64
    return (cells.cast(pl.String) if is_short else cells).cast(pl.Float64)


def _labeled(span: Span, source: ClusterSource) -> Part:
    data = source.read(span)
    assert data.labels is not None
    has_label = data.labels.is_not_null()
    return Part(data.X.filter(has_label), data.labels.filter(has_label).to_frame("label"))


def _labels_alone(part: Part) -> Part:
    return replace(part, X=None)


def _with_quantities(rows: Partitions, target: str) -> Partitions:
    rows = rows.transformed(_quantities, target)
    if len(ends := set(rows.apply(_ends).reduce(total))) < 2:
        raise ValueError(f"The target, {shown(target)}, has only one value, {ends.pop():g}.")
    return rows


def _ends(part: Part) -> list[float]:
    return [part.y.min(), part.y.max()]


def _quantities(part: Part, target: str) -> Part:
    values = numbers(labels := part.y.to_series())
    if values.has_nulls():
        cell = labels.filter(values.is_null())[0]
        raise ValueError(f"Regression needs numbers in {shown(target)}, not {shown(cell)}.")
    return replace(part, y=values.to_numpy())


def _with_classes(rows: LabeledRows, target: str) -> LabeledRows:
    """Labels that differ only in case, spaces or the form of a number become one class."""
    found = rows.X.apply(_label_counts, target).reduce(total)
    texts = pl.Series(sorted(found, key=lambda text: (-found[text], text)))
    firsts: dict[str, tuple[str, str]] = {}
    key_of, counts = {}, Counter[str]()
    for text, alike, key in zip(texts, label_keys(texts), class_keys(texts), strict=True):
        key_of[text] = firsts.setdefault(alike, (key, text))[0]
        counts[key_of[text]] += found[text]
    _require_few(len(counts), MAX_CLASSES, target)
    if len(counts) < 2:
        raise ValueError(f"The target, {shown(target)}, has only one class, {shown(texts[0])}.")
    keys = sorted(counts)
    labels = typed_labels(keys)
    places = {text: keys.index(key) for text, key in key_of.items()}
    return replace(
        rows,
        X=rows.X.transformed(_classes, places, labels),
        spellings=dict(firsts.values()),
        class_counts=dict(sorted(counts.items())),
    )


def _require_few(n_labels: int, most: int, target: str) -> None:
    if n_labels > most:
        raise ValueError(
            f"The target, {shown(target)}, has over {MAX_CLASSES:,} different labels, too many to "
            "be classes. Check --target, or give --miss-rate 0.1 for regression."
        )


def _label_counts(part: Part, target: str) -> Counter[str]:
    counts = part.y.to_series().value_counts()
    _require_few(len(counts), _MOST_SPELLINGS, target)
    return Counter(dict(counts.iter_rows()))


def _classes(part: Part, places: dict[str, int], labels: Any) -> Part:
    return replace(part, y=labels[np.asarray(part.y.to_series().replace_strict(places))])
