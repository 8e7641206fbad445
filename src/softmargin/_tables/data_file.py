"""Opening a data file of any format. The format is recognized by content, not by name."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

from softmargin._tables.cells.values import name_key
from softmargin._tables.formats.arff import arff_tables, looks_like_arff
from softmargin._tables.formats.delimited import delimited_records
from softmargin._tables.formats.dialect import find_dialect
from softmargin._tables.formats.libsvm import looks_like_libsvm
from softmargin._tables.formats.parquet import parquet_tables
from softmargin._tables.formats.text import WHAT_IS_READ, Text, is_plain_file, open_bytes
from softmargin._tables.formats.workbook import sheet_records
from softmargin._tables.layout.framing import framed
from softmargin._tables.layout.header import Expected
from softmargin._tables.layout.records import Records, Table
from softmargin._tables.layout.transposed import transposed
from softmargin._tables.notes import Notes
from softmargin._tables.reading import Reading

CSV, LIBSVM, ARFF, EXCEL, PARQUET = "CSV", "LIBSVM text", "ARFF", "Excel", "Parquet"

_BINARY = {b"PK\x03\x04": EXCEL, b"\xd0\xcf\x11\xe0": EXCEL, b"PAR1\x15": PARQUET}
_NOT_READ = {
    rb"\x93NUMPY": "a NumPy array",
    rb"ARROW1": "an Arrow file",
    rb"%PDF-": "a PDF document",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"(?i)\s*<(\?xml|!doctype|html)": "HTML or XML",
    rb'(?s).{4}\0{4}\{"': "a model",
    rb"svm_type ": "a LIBSVM model, which `softmargin svm-predict` uses",
}


class DataFile:
    """An open file. A table is read once through `tables`, and LIBSVM text through `text`."""

    def __init__(
        self,
        path: Path,
        file: io.BufferedReader,
        reading: Reading,
        likely_encoding: str | None,
    ) -> None:
        self.notes = Notes()
        self.separator: str | None = None
        self.guessed_encoding: str | None = None
        self.is_transposed = False
        self._path, self._file, self._reading = path, file, reading
        first = file.peek()
        for start, name in _NOT_READ.items():
            if re.match(start, first):
                raise ValueError(f"the file is {name}. {WHAT_IS_READ}")
        self.format = next((name for start, name in _BINARY.items() if first.startswith(start)), "")
        if first.startswith(b"PAR1") and first.endswith(b"PAR1"):  # one without rows
            self.format = PARQUET
        if not self.format:
            code_page = None if "utf" in str(likely_encoding).lower() else likely_encoding
            self.text = Text(file, self.notes, reading.encoding, code_page)
            self.format = self._text_format()

    def _text_format(self) -> str:
        if looks_like_arff(self.text.head):
            return ARFF
        if self._reading.separator is not None:
            return CSV
        is_named = {".svm", ".libsvm"} & set(Path(self._path.name.lower()).suffixes[-2:])
        if (is_named and self._path.suffix != ".csv") or looks_like_libsvm(self.text.head):
            return LIBSVM
        return CSV

    def tables(self, expected: Expected) -> Iterator[Table]:
        """Batches of rows, at least one and none empty."""
        reading = self._reading
        if self.format == PARQUET:
            source = self._path if is_plain_file(self._file) else self._file.read()
            tables = parquet_tables(source, self.notes)
            if reading.transpose or expected.is_transposed:
                tables = self._framed([Table.joined(tables).records()], expected)
            yield from tables
        elif self.format == EXCEL:
            rows, typed = sheet_records(self._file.read(), reading, expected, self.notes)
            yield from self._framed([rows], expected, typed)
        elif self.format == ARFF:
            if reading.transpose:
                raise ValueError("ARFF has a sample in each row; omit --transpose.")
            yield from arff_tables(self.text)
        else:
            dialect = find_dialect(self.text.head, reading.separator, expected)
            self.separator = dialect.separator
            yield from self._framed(delimited_records(self.text, dialect, self.notes), expected)
        if self.format in (CSV, ARFF):
            self.guessed_encoding = reading.encoding or self.text.guessed

    def _framed(
        self, parts: Iterable[Records], expected: Expected, typed: Collection[int] = ()
    ) -> Iterator[Table]:
        self.is_transposed = bool(self._reading.transpose)
        if self._reading.transpose is None and expected.is_transposed:
            # As the training file was, unless the model's names are in a row of this one.
            first = next(parts := iter(parts))
            parts, known = chain([first], parts), set(map(name_key, expected.names))
            names = first.record(0)[1] if len(first) else []
            self.is_transposed = 2 * len(known.intersection(map(name_key, names))) <= len(known)
        if self.is_transposed:
            yield transposed(parts, self.notes)
        else:
            yield from framed(parts, self._reading, expected, self.notes, typed)


@contextmanager
def opened(path: Path, reading: Reading, likely_encoding: str | None = None) -> Iterator[DataFile]:
    with open_bytes(path) as file:
        yield DataFile(path, file, reading, likely_encoding)
