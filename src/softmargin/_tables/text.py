"""From a file's bytes to its text."""

import codecs
import gzip
import zlib
from pathlib import Path

import charset_normalizer

# UTF-32 comes first, because its little-endian mark begins with that of UTF-16.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip archive, such as an Excel workbook or a NumPy .npz file",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"PAR1\x15": "a Parquet file",
    b"\x93NUMPY": "a NumPy array",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
}
WHAT_IS_READ = "softmargin reads CSV and LIBSVM text, plain or compressed with gzip."


def read_text(path: Path) -> tuple[str, list[str]]:
    """The file's text with every line ending as a line feed, and notes on what was guessed."""
    data = path.read_bytes()
    if data.startswith(b"\x1f\x8b"):
        try:
            data = gzip.decompress(data)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"the gzip file is damaged or cut short ({error}).") from error
    for start, name in _OTHER_FORMATS.items():
        if data.startswith(start):
            raise ValueError(f"the file is {name}. {WHAT_IS_READ}")
    text, notes = _decode(data)
    if "\0" in text:
        raise ValueError(f"the file is not text. {WHAT_IS_READ}")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\ufeff", "").removesuffix("\x1a")  # marks left by joined and DOS files
    if not text or text.isspace():
        raise ValueError("the file is empty.")
    return text, notes


def _decode(data: bytes) -> tuple[str, list[str]]:
    marked = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)
    try:
        text = data.decode(marked or "utf-8")
        if marked or "\0" not in text:
            return text, []
    except UnicodeDecodeError as error:
        if marked:
            raise ValueError(f"byte {error.start:,} is not valid {marked.upper()}.") from error
    matches = charset_normalizer.from_bytes(data)
    if (best := matches.best()) is None:
        raise ValueError(f"the file is not text in a known encoding. {WHAT_IS_READ}")
    # A few accents fit many code pages equally well, and the Western one is by far the commonest.
    western = any(
        "cp1252" in match.could_be_from_charset and match.chaos <= best.chaos + 0.05
        for match in matches
    )
    encoding = "cp1252" if western else best.encoding
    note = f"The file is not UTF-8 and was read as {encoding}; if names look wrong, save as UTF-8."
    return data.decode(encoding), [note]
