"""From a file's bytes to its text, a part at a time."""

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

import charset_normalizer

from softmargin._tables.cells.values import counted
from softmargin._tables.notes import Notes

BYTES_AT_ONCE = 2**21
WHAT_IS_READ = "softmargin reads CSV, Excel, Parquet, ARFF and LIBSVM text."

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1e]")


@contextmanager
def byte_parts(path: Path) -> Iterator[tuple[Iterator[bytes], bool]]:
    """The file's bytes, decompressed, and whether `path` itself can be opened again for them."""
    with path.open("rb") as file:
        start = file.peek(8)
        for magic, module in _COMPRESSIONS.items():
            if re.match(magic, start):
                with module.open(file) as inner:
                    yield _decompressed(inner), False
                return
        yield iter(lambda: file.read(BYTES_AT_ONCE), b""), path.is_file()


def _decompressed(file: Any) -> Iterator[bytes]:
    try:
        yield from iter(lambda: file.read(BYTES_AT_ONCE), b"")
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"the compressed file is damaged or cut short ({error}).") from error


class Text:
    """Iterates once over runs of whole lines, each line ending in a line feed.

    `head` is the first run. `guessed` is the encoding, if it had to be guessed; `likely` is
    taken in place of a guess, if it fits.
    """

    def __init__(
        self,
        parts: Iterator[bytes],
        notes: Notes,
        encoding: str | None = None,
        likely: str | None = None,
    ) -> None:
        self.guessed: str | None = None
        self._notes, self._likely = notes, likely
        self._runs = self._whole_lines(self._decoded(parts, encoding))
        self.head = ""
        for run in self._runs:
            self.head += run
            if 8 * len(self.head) >= BYTES_AT_ONCE and not self.head.isspace():
                break
        if not self.head.strip():
            raise ValueError("the file is empty.")

    def __iter__(self) -> Iterator[str]:
        return chain([self.head], self._runs)

    def _decoded(self, parts: Iterator[bytes], encoding: str | None) -> Iterator[str]:
        first = next(parts, b"")
        marks = (name for mark, name in _BYTE_ORDER_MARKS.items() if first.startswith(mark))
        encoding, decoder = next(marks, encoding), None
        for data in chain([first], parts):
            if encoding is None and data.isascii() and not _is_wide(data):
                text = data.decode("ascii")  # the same in any encoding that may yet turn up
            else:
                encoding = encoding or self._detected(data)
                decoder = decoder or codecs.getincrementaldecoder(encoding)("replace")
                text = decoder.decode(data)
            if data is first and len(_CONTROL.findall(text[:5000])) > 2 + len(text[:5000]) / 20:
                raise ValueError(f"the file is not text. {WHAT_IS_READ}")
            yield text
        if decoder is not None:
            yield decoder.decode(b"", final=True)

    def _detected(self, data: bytes) -> str:
        if not _is_wide(data) and _fits(data, "utf-8"):
            return "utf-8"
        is_likely = self._likely and not _is_wide(data) and _fits(data, self._likely)
        self.guessed = encoding = self._likely if self._likely and is_likely else _guess(data)
        self._notes.add(
            f"The file is not UTF-8 and was read as {encoding}; if names look wrong, give "
            "--encoding."
        )
        return encoding

    def _whole_lines(self, texts: Iterator[str]) -> Iterator[str]:
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        pending: list[str] = []
        line = 1
        for text in texts:
            # These marks are left by joined files, by DOS and by fixed-width exports.
            text = newlines.decode(text).replace("\ufeff", "").replace("\x1a", "")
            text = text.replace("\0", "")
            if "\ufffd" in text:
                self._note_damage(text, line)
            line += text.count("\n")
            whole, end, rest = text.rpartition("\n")
            if end:
                yield "".join([*pending, whole, end])
                pending.clear()
            pending.append(rest)
        if any(pending):
            yield "".join([*pending, "\n"])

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


def _is_wide(data: bytes) -> bool:
    """Whether this could be UTF-16 or UTF-32, in which digits and separators have a zero byte."""
    return 10 * data.count(0) > len(data)


def _fits(data: bytes, encoding: str) -> bool:
    """Whether the encoding extends ASCII, and has most of the bytes that go beyond it."""
    text = codecs.getincrementaldecoder(encoding)("replace").decode(data)
    n_beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return b"a,".decode(encoding, "replace") == "a," and 2 * text.count("\ufffd") <= n_beyond_ascii


def _guess(data: bytes) -> str:
    if is_wide := _is_wide(data):
        matches = charset_normalizer.from_bytes(data)
    else:  # the detector samples its input, and would miss a few accents among many digits
        lines = [line for line in data.splitlines(keepends=True) if not line.isascii()]
        is_cut = len(lines) > 1 and len(data) == BYTES_AT_ONCE
        matches = charset_normalizer.from_bytes(b"".join(lines[: len(lines) - is_cut]))
    if (best := matches.best()) is None:
        if is_wide:
            raise ValueError(f"the file is not text in a known encoding. {WHAT_IS_READ}")
        return "cp1252"
    # A few accents fit many code pages equally well, and the Western one is by far the commonest.
    is_western = any(
        "cp1252" in match.could_be_from_charset and match.chaos <= best.chaos + 0.05
        for match in matches
    )
    return "cp1252" if is_western else best.encoding


def read_text(path: Path) -> tuple[str, list[str]]:
    """The file's text with every line ending as a line feed, and notes on what was guessed."""
    notes = Notes()
    with byte_parts(path) as (parts, _):
        return "".join(Text(parts, notes)), notes.lines()
