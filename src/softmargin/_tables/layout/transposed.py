"""Tables with a sample in each column, as gene expression is saved."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from softmargin._tables.cells.values import counted, name_key, numbers, shown
from softmargin._tables.layout.header import column_names, position_names
from softmargin._tables.layout.looks import above_numbers, is_number, is_word
from softmargin._tables.layout.records import Declared, Record, Records, Table, check_width
from softmargin._tables.notes import Notes

_CHARACTERISTIC = "!Sample_characteristics"  # GEO writes its cells as "name: value"
_GENES = re.compile(
    r"(genes?|probes?(et)?|transcripts?|protein|ensembl|entrez|hugo|mirna|otu)"
    r"(gene)?(id|name|symbol)?|symbol|idref|hybridizationref"
)
_GENE = re.compile(r"ENS[A-Z]*[GT]\d{6}.*|\S+_at|ILMN_\d+|cg\d{8}|A_\d\d_P\d+|hsa-\S+")
_SAMPLE = re.compile(r"GSM\d+.*|TCGA[-.].*|SRR\d+.*|.*\.CEL(\.gz)?")
_FEWEST_SAMPLES, _MOST_CLASSES = 6, 10


def transposed(parts: Iterable[Records], notes: Notes) -> Table:
    """The table whose rows are the file's columns. A row's "line" is its column's number."""
    records = Records.whole(parts)
    is_filled = records.n_filled() > 1
    if not is_filled.any():
        raise ValueError("--transpose needs a table of two columns or more.")
    width = int(np.bincount(records.widths[is_filled]).argmax())
    inside = np.flatnonzero(is_filled & (records.widths >= width - 1))
    first_line, first = records.record(inside[0])
    if len(first) == width - 1:  # R leaves out the name above the row names
        records = Records.joined([Records.of([["", *first]], [first_line]), records])
        is_filled = np.append(True, is_filled & (records.lines[1:] != first_line))
    is_comment = records.cells.gather(records.starts).str.contains("^(#|!Series_)").to_numpy()
    is_kept = is_filled & ((records.widths == width) | ~is_comment)
    is_kept &= (records.widths >= width) | (records.lines > first_line)
    if (uneven := is_kept & (records.widths != width)).any():
        line, row = records.record(int(uneven.argmax()))
        raise ValueError(f"line {line} has {counted(len(row), 'cell')}, not {width}.")
    records = records.where(is_kept)
    check_width(len(records))
    grid = np.arange(len(records.cells)).reshape(len(records), width)
    tags = records.cells.gather(grid[:, 0])
    has_names = 2 * tags.str.contains(r"^-?[0-9]*[.,][0-9]+").sum() <= len(tags)
    samples = np.arange(int(has_names), width)
    n_numbers = numbers(records.cells).is_not_null().to_numpy().reshape(grid.shape).sum(axis=0)
    is_sample = 10 * n_numbers[samples] >= np.median(n_numbers[samples])
    for at in samples[~is_sample]:
        notes.add(f"Skipped column {at + 1}, which describes the rows and is no sample.")
    samples = samples[is_sample]
    cells = records.cells.gather(grid[:, samples].reshape(-1))
    rows = [cells.slice(at * len(samples), len(samples)) for at in range(len(records))]
    notes.add("Read each column as a sample. A line in these notes is a column of the file.")
    if not has_names:
        frame = pl.DataFrame(dict(zip(position_names(len(rows)), rows, strict=True)))
        return Table(frame, samples + 1, False, np.zeros_like(samples))
    has_words = ~np.any(numbers(cells).is_not_null().to_numpy().reshape(len(rows), -1), axis=1)
    return _named(tags.to_list(), rows, list(has_words.flat), samples + 1)


def _named(
    tags: list[str], rows: list[pl.Series], has_words: list[bool], lines: np.ndarray
) -> Table:
    names = tags.copy()
    for at, tag in enumerate(tags):
        if tag.startswith(_CHARACTERISTIC):
            keys = rows[at].str.extract("^([^:]+):").drop_nulls().unique()
            if len(keys) == 1:
                names[at], rows[at] = keys[0], rows[at].str.replace("^[^:]+: *", "")
    names = column_names(_numbered(names))
    aside = {
        name: "a description of the samples"
        for at, (name, tag) in enumerate(zip(names, tags, strict=True))
        if tag.startswith("!") or tag == "ID_REF" or (at == 0 and _are_sample_names(rows[0]))
    }
    labels = [
        name
        for name, tag, row, is_text in zip(names, tags, rows, has_words, strict=True)
        if (tag.startswith(_CHARACTERISTIC) or (is_text and not tag.startswith("!")))
        and 1 < row.n_unique() <= len(row) / 2
    ]
    table = Table(pl.DataFrame(dict(zip(names, rows, strict=True))), lines, True, 0 * lines)
    target = labels[0] if len(labels) == 1 else None
    return replace(table, declared=Declared(target=target, aside=aside))


def _are_sample_names(row: pl.Series) -> bool:
    return row.n_unique() == len(row) and not row.str.contains(r"^-?[0-9]*\.[0-9]+$").any()


def _numbered(names: list[str]) -> list[str]:
    """Several probes may measure one gene. The second is TP53.1, as in R and pandas."""
    taken, seen, distinct = set(names), Counter[str](), []
    for name in names:
        own = name
        while name and seen[name] and own in taken:
            own = f"{name}.{seen[name]}"
            seen[name] += own in taken
        seen[name] += 1
        taken.add(own)
        distinct.append(own)
    return distinct


def refuse_samples_in_columns(reason: str) -> ValueError:
    return ValueError(
        f"the samples seem to be in columns: {reason}. Give --transpose to read them so, or "
        "--no-transpose if the rows are what you want to predict."
    )


def check_first_rows(sample: list[Record]) -> None:
    """Refuse a training file whose first rows show that each column is a sample."""
    for line, cells in sample:
        if cells[0].startswith(("!Sample_", "!series_matrix_table_begin")):
            raise refuse_samples_in_columns(f"line {line} is from a GEO series matrix")
    width = Counter(len(cells) for _, cells in sample).most_common(1)[0][0]
    rows = [(line, cells) for line, cells in sample if len(cells) >= width - 1 and any(cells)]
    body = [cells for _, cells in rows[1:] if len(cells) == width]
    if width <= _FEWEST_SAMPLES or len(body) < _FEWEST_SAMPLES:
        return
    # Names of their own head the columns. So do repeated names, but with a second level below.
    for at, (line, cells) in enumerate(rows[:4]):
        others = [other for _, other in rows[:2] if other is not cells]
        is_second_level = at < 2 and any(
            not any(map(is_number, other[1:])) and len(set(other)) < len(other) for other in others
        )
        if not is_second_level and holds_classes(cells, body[at:]) and is_word(cells[0]):
            raise refuse_samples_in_columns(f"line {line} gives each column a class")
    names, last = rows[0][1], [cells[-1] for cells in body]
    if not all(map(is_word, (cells[0] for cells in body[:20]))) and not _GENES.fullmatch(
        name_key(names[0])
    ):
        return
    is_measured = len(above_numbers(body[0][2:], [cells[2:] for cells in body])) >= min(
        width - 2, 200
    )
    if is_measured and len(set(last)) > _MOST_CLASSES and _names_genes(names, body):
        raise refuse_samples_in_columns("the rows are genes, and each column holds measurements")


def holds_classes(row: list[str], others: list[list[str]]) -> bool:
    """Whether all but the row's first cell are a few words, where `others` have numbers."""
    cells = row[1:]
    return (
        len(cells) >= _FEWEST_SAMPLES
        and 1 < len(set(cells)) <= min(_MOST_CLASSES, len(cells) / 3)
        and all(map(is_word, cells))
        and len(above_numbers(cells, [other[1:] for other in others])) == min(len(cells), 200)
    )


def _names_genes(names: list[str], body: list[list[str]]) -> bool:
    return (
        bool(_GENES.fullmatch(re.sub(r"[\W_]", "", names[0].lower())))
        or all(map(_SAMPLE.fullmatch, names[2:]))
        or 2 * sum(bool(_GENE.fullmatch(cells[0])) for cells in body) > len(body)
    )


def check_target(table: Table, target: str | None) -> None:
    """Refuse a training table whose target is one of its rows."""
    names, first = table.cells.columns, table.cells.to_series(0).alias("")
    if target is not None and name_key(target) not in map(name_key, names):
        tags = [*(row[0] for row in table.header_rows), *first]
        if name_key(target) in map(name_key, tags):
            raise refuse_samples_in_columns(f"{shown(target)} names a row, and no column")
    elif len(first) > _FEWEST_SAMPLES and is_word(table.cells[-1, -1]):
        *others, last = map(list, table.cells.tail(_FEWEST_SAMPLES).rows())
        if holds_classes(last, others):
            raise refuse_samples_in_columns(f"line {table.lines[-1]} gives each column a class")
