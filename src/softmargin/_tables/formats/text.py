"""Decompressing a file and decoding it into chunks of whole lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from softmargin._tables.cells.values import counted
from softmargin._tables.notes import Notes

BYTES_AT_ONCE = 2**21
LONGEST_LINE = 20_000_000
# A compressed file may expand to this many bytes, or to this many times its size if that is more.
MOST_EXPANDED, MOST_EXPANSION = 500_000_000, 100
WHAT_IS_READ = "softmargin reads CSV, Excel, Parquet, ARFF and LIBSVM text."

_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
# A few accents among many digits fit any code page, so only the commonest one is a candidate.
_ENCODINGS = "ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"


def check_expansion(n_expanded: int, n_packed: int) -> None:
    if n_expanded > max(MOST_EXPANDED, MOST_EXPANSION * n_packed):
        raise ValueError(
            f"decompressed, the file is past the limit of {MOST_EXPANDED // 10**6} MB or "
            f"{MOST_EXPANSION} times its size, whichever is more. If it really holds that much "
            "data, give it uncompressed."
        )


class _Counted(io.RawIOBase):
    """A file that counts the bytes read from it, and checks them against those of `packed`."""

    def __init__(self, file: Any, packed: "_Counted | None" = None) -> None:
        self._file, self._packed, self.n_read = file, packed, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        n_bytes: int = self._file.readinto(buffer)
        self.n_read += n_bytes
        if self._packed is not None:
            check_expansion(self.n_read, self._packed.n_read)
        return n_bytes


def _expanded(file: io.BufferedReader, module: Any) -> io.BufferedReader:
    if file.seekable():
        # Parsing is far slower than decompressing, so a suspect file is measured first.
        trial = _Counted(module.open(packed := _Counted(file)), packed)
        while trial.read(BYTES_AT_ONCE) and trial.n_read > MOST_EXPANSION * packed.n_read / 8:
            pass
        file.seek(0)
    packed = _Counted(file)
    return io.BufferedReader(_Counted(module.open(packed), packed), BYTES_AT_ONCE)


@contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedReader]:
    """The file, decompressed. Its `peek` shows `BYTES_AT_ONCE` bytes, even of a pipe."""
    with path.open("rb") as file:
        for magic, module in _COMPRESSIONS.items():
            if re.match(magic, file.peek(8)):
                try:
                    yield _expanded(file, module)
                except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                    message = f"the compressed file is damaged or cut short ({error})."
                    raise ValueError(message) from error
                return
        yield io.BufferedReader(file, BYTES_AT_ONCE)


def is_plain_file(file: io.BufferedReader) -> bool:
    """Whether `open_bytes` opened a file on disk that is not compressed."""
    return isinstance(file.raw, io.BufferedReader) and Path(file.name).is_file()


class Text:
    """Iterates once over chunks of whole lines. Every line ends in a line feed.

    `head` is the first chunk. Without `encoding`, the file is read as Unicode or else in
    `code_page`. `guessed` is that code page, if it was used.
    """

    def __init__(
        self,
        file: io.BufferedReader,
        notes: Notes,
        encoding: str | None = None,
        code_page: str | None = None,
    ) -> None:
        self._notes, self.guessed, self.ends_in_newline = notes, None, True
        if encoding is None and (encoding := _detected(_sample(file))) == "cp1252":
            self.guessed = encoding = code_page or encoding
            notes.add(
                f"The file is not UTF-8 and was read as {encoding}; if names look wrong, give "
                "--encoding."
            )
        self._chunks = self._read(io.TextIOWrapper(file, encoding, errors="replace"))
        self.head = next((chunk for chunk in self._chunks if chunk.strip()), "")
        if not self.head:
            raise ValueError("the file is empty.")

    def __iter__(self) -> Iterator[str]:
        return chain([self.head], self._chunks)

    def _read(self, file: io.TextIOWrapper) -> Iterator[str]:
        line = 1
        while chunk := file.read(BYTES_AT_ONCE) + file.readline(LONGEST_LINE + 1):
            if len(chunk) > LONGEST_LINE:
                _check_last_line(chunk, line)
            # These marks are left by joined files, by DOS and by fixed-width exports.
            chunk = chunk.replace("\ufeff", "").replace("\x1a", "").replace("\0", "")
            if "\ufffd" in chunk:
                self._note_damage(chunk, line)
            line += chunk.count("\n")
            self.ends_in_newline = chunk.rstrip(" \t")[-1:] in ("", "\n")
            yield chunk.removesuffix("\n") + "\n"

    def _note_damage(self, text: str, first_line: int) -> None:
        line = first_line + text.count("\n", 0, text.index("\ufffd"))
        self._notes.count(
            "undecoded",
            text.count("\ufffd"),
            lambda total: (
                f"Could not decode {counted(total, 'character')} (first on line {line}); "
                "--encoding names another encoding."
            ),
        )


def _check_last_line(chunk: str, first_line: int) -> None:
    above, _, last = chunk.removesuffix("\n").rpartition("\n")
    if len(last) > LONGEST_LINE:
        line = first_line + chunk.count("\n", 0, len(above) + 1)
        raise ValueError(f"line {line} is longer than the limit of {LONGEST_LINE:,} characters.")


def _sample(file: io.BufferedReader) -> bytes:
    """The first part that is not plain ASCII; of a stream that cannot rewind, the first part."""
    sample = file.peek()
    if sample.isascii() and b"\0" not in sample and is_plain_file(file):
        parts = iter(lambda: file.read(BYTES_AT_ONCE) + file.readline(BYTES_AT_ONCE), b"")
        sample = next((part for part in parts if not part.isascii()), b"")
        file.seek(0)
    return sample


def _detected(sample: bytes) -> str:
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=BYTES_AT_ONCE)
    if found["encoding"] is None:
        raise ValueError(f"the file is not text. {WHAT_IS_READ}")
    return codecs.lookup(found["encoding"]).name.replace("ascii", "utf-8")


def read_text(path: Path, *, as_ended: bool = False) -> str:
    """The whole text. With `as_ended`, a last line that has no line feed is not given one."""
    with open_bytes(path) as file:
        whole = "".join(text := Text(file, Notes()))
    return whole.removesuffix("\n") if as_ended and not text.ends_in_newline else whole
