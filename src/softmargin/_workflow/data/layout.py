"""How a training file was laid out, which a model remembers for later files."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from softmargin._tables.cells.column_forms import find_forms
from softmargin._tables.cells.values import find_columns, listed, shown
from softmargin._tables.data_file import CSV, DataFile
from softmargin._tables.layout.header import Expected, is_unnamed
from softmargin._tables.layout.records import Table
from softmargin._tables.layout.transposed import check_target
from softmargin._tables.notes import Notes
from softmargin._tables.reading import Reading

VERSION = 2
UNKNOWN_TARGET = ""  # that of a model from Python, which was given its labels apart


@dataclass(frozen=True)
class Layout:
    """Model files hold these fields, so a new one needs a default.

    Attributes
    ----------
    labels
        The spelling of each class that its value as a number does not tell.
    version
        Of the rules for reading. Version 1 takes single quotes and Stata's .a for text, and a
        sheet's times for dates.
    header_rows
        As written, if there were several.
    has_row_names
        Whether the header was one name short.
    missing
        The marks that --missing gave.
    literal
        The columns whose cells are categories just as written.
    units
        By column, what follows its numbers. None if no training file showed them.
    aside
        The columns that the file declares to be no features, each with the reason.
    """

    format: str
    target: str = "label"
    columns: list[str] | None = None
    has_header: bool = False
    first_index: int = 1
    last_index: int | None = None
    group: str | None = None
    labels: list[str] | None = None
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    version: int = VERSION
    header_rows: list[list[str]] = field(default_factory=list)
    has_row_names: bool = False
    is_transposed: bool = False
    missing: list[str] = field(default_factory=list)
    literal: list[str] = field(default_factory=list)
    units: dict[str, str] | None = None
    aside: dict[str, str] = field(default_factory=dict)

    def expected(self, categories: Collection[str] = ()) -> Expected:
        return Expected(
            self.columns or [],
            self.has_header,
            [*categories, *(self.labels or [])],
            self.header_rows,
            row_name_separator=self.separator if self.has_row_names else None,
            is_transposed=self.is_transposed,
            is_first_version=self.version == 1,
        )

    def with_flags(self, reading: Reading) -> "Layout":
        """With the marks of --missing and the columns of --literal added."""
        names = self.columns or []
        literal = [names[column_position(name, names)] for name in reading.literal or ()]
        return replace(
            self,
            missing=list(dict.fromkeys([*self.missing, *map(str.strip, reading.missing or ())])),
            literal=list(dict.fromkeys([*self.literal, *literal])),
        )


def column_position(name: str, names: list[str]) -> int:
    (position,) = find_columns([name], names)
    if position is None:
        raise ValueError(f"no column is named {shown(name)}. The columns are {listed(names, 40)}.")
    return position


def training_layout(
    file: DataFile, table: Table, target: str | None, group: str | None, reading: Reading
) -> Layout:
    names = used_names(table)
    if len(names) < 2:
        cure = " If the file has more, give their separator with --separator."
        raise ValueError(
            f"there is only one column, {shown(names[0])}, and a model needs a target and "
            f"features.{cure if file.format == CSV else ''}"
        )
    if reading.transpose is None:
        check_target(table, target)
    if target is None and file.is_transposed and table.declared.target is None:
        raise ValueError(
            f"give the row to predict with --target. The rows are {listed(names, 40)}."
        )
    target = chosen_target(table, names, target, group, file.notes)
    layout = replace(
        file_layout(file, table, target),
        group=None if group is None else group_name(group, table, target),
    )
    return with_forms(layout.with_flags(reading), table, file.notes)


def file_layout(file: DataFile, table: Table, target: str) -> Layout:
    return Layout(
        file.format,
        target,
        used_names(table),
        table.has_header,
        separator=file.separator,
        encoding=file.guessed_encoding,
        header_rows=table.header_rows if len(table.header_rows) > 1 else [],
        has_row_names=table.has_row_names,
        is_transposed=file.is_transposed,
    )


def used_names(table: Table) -> list[str]:
    """Without the empty columns that a separator at the end of each line leaves."""
    names = table.cells.columns
    while len(names) > 1 and (is_unnamed(names[-1]) or not table.has_header):
        if (table.cells.to_series(len(names) - 1).alias("") != "").any():
            break
        names.pop()
    return names


def chosen_target(
    table: Table, names: list[str], target: str | None, group: str | None, notes: Notes
) -> str:
    """The column that the user names, or else the one that the file declares, or the last."""
    if target is None and (target := table.declared.target):
        notes.add(f"The file gives {shown(target)} as the target; --target picks another.")
    if target is None:
        others = {*table.declared.aside, group and names[column_position(group, names)]}
        target = ([name for name in names if name not in others] or names)[-1]
        notes.add(f"The target is the last column, {shown(target)}; --target picks another.")
    return names[column_position(target, names)]


def with_target(layout: Layout, table: Table, target: str | None, notes: Notes) -> Layout:
    """For a later file. An unknown target is the last column that the model does not have."""
    names, own = used_names(table), layout.columns or []
    if target is None and layout.target == UNKNOWN_TARGET:
        others = [name for name in names if find_columns([name], own) == [None]]
        if not others:
            raise ValueError("the file has only the model's own columns, and so no target.")
        target = chosen_target(table, others, None, layout.group, notes)
    if target is None:
        return layout
    target = names[column_position(target, names)]
    features = [name for name in own if name != layout.target]
    if find_columns([target], features) != [None]:
        raise ValueError(f"--target {shown(target)} is one of the model's own columns.")
    literal = [target if name == layout.target else name for name in layout.literal]
    return replace(layout, target=target, columns=[*features, target], literal=literal)


def group_name(group: str, table: Table, target: str) -> str:
    names = table.cells.columns
    position = column_position(group, names)
    if [position] == find_columns([target], names):
        raise ValueError(f"--group {shown(group)} is the target. Name the column with the groups.")
    return names[position]


def with_forms(layout: Layout, table: Table, notes: Notes) -> Layout:
    """The layout with what the table shows of its columns: codes, units and non-features."""
    open_names = set(layout.columns or []) - {*layout.literal, layout.group}
    columns = [
        table.column(at) for at, name in enumerate(table.cells.columns) if name in open_names
    ]
    literal, units = find_forms(columns, table.declared, layout.target, layout.missing)
    if units:
        each = ", ".join(f"{shown(name)} in {units[name]}" for name in list(units)[:20])
        notes.add(f"Read as numbers: {each}{' and more' if len(units) > 20 else ''}.")
    aside = {name: why for name, why in table.declared.aside.items() if name != layout.target}
    return replace(layout, literal=[*layout.literal, *literal], units=units, aside=aside)
