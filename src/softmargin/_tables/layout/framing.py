"""Finding the table among a sheet's rows: without titles, comments, totals and footnotes."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np

from softmargin._tables.cells.values import counted, shown
from softmargin._tables.layout.header import Expected, Top, find_top
from softmargin._tables.layout.looks import is_word
from softmargin._tables.layout.records import Records, Table, regrouped, rows_at_once
from softmargin._tables.layout.transposed import check_first_rows
from softmargin._tables.notes import Notes
from softmargin._tables.reading import Reading

_SAMPLE_ROWS = 200
_MOST_LINES_BELOW = 20
_TOTAL = re.compile(r"(grand )?(totals?|sum|mean|average):?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(s\.?[de]\.?m?\.?|st(d|d?\.? ?dev)\.?|standard \w+|median|(min|max)(imum)?|n|count):?",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"(sources?|notes?)\b.*\w|[*†©].*\w", re.IGNORECASE)


def framed(
    parts: Iterable[Records],
    reading: Reading,
    expected: Expected,
    notes: Notes,
    typed: Collection[int] = (),
) -> Iterator[Table]:
    """The table in batches, none of them empty. `typed` has the positions of stored numbers."""
    parts = iter(parts)
    n_sampled = _SAMPLE_ROWS + (reading.header or 0)
    first = next(regrouped(parts, n_sampled), Records.of([], []))
    sample = [first.record(row) for row in range(min(len(first), n_sampled))]
    if sample and reading.transpose is None and expected.has_header is None:
        check_first_rows(sample)
    is_quoted = first.is_quoted()
    quoted = set(first.lines[:n_sampled][is_quoted[first.starts[:n_sampled]]].tolist())
    top = find_top(sample, quoted, reading.header, expected, notes)
    header = first.starts[top.n_above - len(top.header)], first.widths[: top.n_above].sum()
    quotes_text = bool(top.header and is_quoted[slice(*header)].all())
    body = chain([first.where(np.arange(len(first)) >= top.n_above)], parts)
    body_parts = regrouped(
        (_data_rows(part, top, notes) for part in body), rows_at_once(len(top.names))
    )
    numbers = frozenset(top.names[at] for at in typed if at < len(top.names))
    declared = replace(top.declared, numbers=numbers)
    n_rows = 0
    for part in _without_footer(body_parts, len(top.names), expected, notes):
        if len(part):
            n_rows += len(part)
            _note_spare_separators(part, len(top.names), notes)
            table = part.table(
                top.names, declared, has_header=bool(top.header), quotes_text=quotes_text
            )
            yield replace(table, header_rows=top.header, has_row_names=top.has_row_names)
    if not n_rows:
        raise ValueError("the file has column names but no rows. If it has no names, --header 0.")
    if len(top.names) == 1 and np.diff(first.lines).max(initial=1) > 1:
        notes.add("Blank lines were skipped. With one column, write NA for a missing value.")


def _note_spare_separators(part: Records, width: int, notes: Notes) -> None:
    """A separator too many is harmless at a row's end, but may have come from its middle."""
    spare = (part.widths > width) & (part.n_filled(width) == 0) & (part.n_filled(width - 1) > 0)
    if 0 < 2 * spare.sum() < len(part):
        first = f"(first on line {part.lines[spare.argmax()]})"
        notes.count(
            "spare separators",
            spare.sum(),
            lambda total: (
                f"Ignored an empty extra cell in {counted(total, 'row')} {first}. Check that no "
                "separator within a cell has shifted the others."
            ),
        )


def _data_rows(part: Records, top: Top, notes: Notes) -> Records:
    first = part.cells.gather(part.starts)
    suspects = first.str.contains(r"^(#|---|===|```)")
    if top.header:
        suspects |= first.is_in([row[top.has_row_names] for row in top.header])
    kept = np.ones(len(part), dtype=bool)
    for row in np.flatnonzero(suspects.to_numpy() & (part.n_filled() > 0)).tolist():
        line, cells = part.record(row)
        if what := _not_data(cells, top):
            kept[row] = False
            _note_skipped(notes, what, line)
    return part.where(kept)


def _not_data(cells: list[str], top: Top) -> str | None:
    width = len(top.names)
    if cells in top.header or (top.has_row_names and cells == top.header[0][1:]):
        return "repeated header"
    if all(re.fullmatch("-{3,}|={3,}|```|", cell) for cell in cells):
        return "ruled line"
    is_alone = width > 1 and not any(cells[1:])
    if cells[0].startswith("# ") and (is_alone or len(cells) != width):
        return "comment"
    return "comment" if cells[0].startswith("#") and len(cells) == 1 < width else None


def _note_skipped(notes: Notes, what: str, line: int) -> None:
    notes.count(what, 1, lambda total: f"Skipped {counted(total, what)} (first on line {line}).")


def _without_footer(
    parts: Iterator[Records], width: int, expected: Expected, notes: Notes
) -> Iterator[Records]:
    """Each part's last rows wait for the next, since only the file's end shows a footer."""
    held = Records.of([], [])
    for part, following in pairwise(chain(parts, [None])):
        assert part is not None
        part = Records.joined([held, part]) if len(held) else part
        if following is None:
            yield part.where(np.arange(len(part)) < _footer_start(part, width, expected, notes))
            return
        is_ready = np.arange(len(part)) < _end_of_values(part) - _MOST_LINES_BELOW
        yield part.where(is_ready)
        held = part.where(~is_ready)


def _end_of_values(part: Records) -> int:
    return int(np.flatnonzero(part.n_filled()).max(initial=-1)) + 1


def _footer_start(part: Records, width: int, expected: Expected, notes: Notes) -> int:
    if width == 1:
        return len(part)
    filled = np.flatnonzero(part.n_filled())
    start = len(filled)
    for at in range(len(filled) - 1, max(len(filled) - _MOST_LINES_BELOW, 0), -1):
        line, cells = part.record(filled[at])
        text = next(filter(None, cells))
        words = list(filter(is_word, cells))
        if any(map(expected.knows, words)):
            break
        is_summary = part.cells.is_in(words).sum() == len(words)  # no other row has its words
        if expected.keeps_totals and len(list(filter(None, cells))) > 1:
            if is_summary and _TOTAL.fullmatch(text):
                notes.add(f"Line {line} ({shown(text)}) was predicted like any other row.")
            break
        if is_summary and _TOTAL.fullmatch(text):
            start = at
        elif is_summary and _STATISTIC.fullmatch(text):
            continue  # SD or Max may be a row's own name, unless a total or mean is above it
        elif width > 2 and not any(cells[1:]) and re.search(r"[^\W\d].* \S", text):
            is_set_off = line > part.lines[filled[at - 1]] + 1
            start = at if is_set_off or _FOOTNOTE.match(text) else start
        else:
            break
    for row in filled[start:]:
        line, cells = part.record(row)
        notes.add(f"Skipped line {line} below the table ({shown(next(filter(None, cells)))}).")
    end = int(filled[start - 1]) + 1 if start else 0
    if n_empty := len(part) - end - (len(filled) - start):
        notes.add(f"Skipped {counted(n_empty, 'empty row')} below the table.")
    return end
