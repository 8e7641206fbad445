"""Data files as LIBSVM's programs see them: a column for each index, and 0 where none is given."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Mask, Rows
from softmargin._tables.cells.values import numbers
from softmargin._tables.formats.libsvm import parse_libsvm
from softmargin._tables.formats.text import read_text


@dataclass(frozen=True)
class Examples:
    rows: Rows
    targets: Floats
    lines: Indices

    def only(self, places: Indices) -> Self:
        return replace(
            self, rows=self.rows[places], targets=self.targets[places], lines=self.lines[places]
        )

    def refuse(self, wrong: Mask, fault: str) -> None:
        if wrong.any():
            raise ValueError(f"line {self.lines[wrong.argmax()]}: {fault}")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Begin any refusal with the file's name."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


def read_examples(path: Path) -> Examples:
    with naming(path):
        table = parse_libsvm(read_text(path), first_index=0)
        examples = Examples(table.rows, numbers(table.labels).to_numpy(), table.lines)
        examples.refuse(
            np.isnan(examples.targets), "the row has no label. If it is unknown, give any number."
        )
    return examples


def lines_of(starts: Iterable[str], rows: Rows, number_format: str) -> Iterator[str]:
    """Each start, followed by its row's `index:value` entries, each of which ends in a space."""
    entry, ends = f"%d:{number_format} ", (2 * rows.indptr.astype(np.int64)).tolist()
    words: list[float] = [0] * ends[-1]
    words[::2], words[1::2] = rows.indices.tolist(), rows.data.tolist()
    for start, first, end in zip(starts, ends[:-1], ends[1:], strict=True):
        yield f"{start} {entry * ((end - first) // 2) % tuple(words[first:end])}\n"
