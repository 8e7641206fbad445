"""Sequences of DNA, RNA, protein or any small alphabet, and whether they are aligned."""

import math
from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtrc

from softmargin._runtime.arrays import Indices

_AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWYX-*"
_SMALL_ALPHABET, _SHORTEST = 8, 8
_MOST_KMERS = 8000
_SAMPLE = 2000  # cells that decide the alphabet
_MOST_TESTED_LETTERS = 2_000_000
_FALSE_ALIGNMENT = 1e-4


def alphabet_of(text: pl.Series) -> str:
    """The letters of these cells in upper case, or "" if they are no sequences.

    Letters as rare as the codes for an unclear base are not among them.
    """
    cells = text.gather_every(math.ceil(len(text) / _SAMPLE)).str.to_uppercase()
    is_sequence = cells.str.contains(rf"^[A-Z*.-]{{{_SHORTEST},}}$")
    if is_sequence.sum() < 0.8 * len(cells) or 4 * cells.n_unique() < len(cells):
        return ""
    counts = Counter("".join(cells.filter(is_sequence).str.head(1000)))
    letters = "".join(sorted(letter for letter, n in counts.items() if 500 * n > counts.total()))
    if len(letters) > _SMALL_ALPHABET:
        return letters if set(letters) <= set(_AMINO_ACIDS) else ""
    return letters if len(letters) > 1 else ""


def longest_kmer(alphabet: str) -> int:
    """6 for DNA, and 3 for protein."""
    return int(math.log(_MOST_KMERS + 1, min(len(alphabet), 20)))


def letter_codes(cells: list[str | None], alphabet: str, length: int) -> Indices:
    """For each cell and position, the letter's place in the alphabet, or -1."""
    table = np.full(128, -1, dtype=np.int8)
    for place, letter in enumerate(alphabet):
        table[[ord(letter), ord(letter.lower())]] = place
    padded = "".join((cell or "")[:length].ljust(length) for cell in cells)
    return table[np.frombuffer(padded.encode("ascii", "replace"), np.uint8)].reshape(-1, length)


def aligned_length(cells: list[str | None], alphabet: str, y: Any) -> int:
    """The sequences' length if their positions mean something, and otherwise 0.

    They must have one length. With labels, some position must also have other letter frequencies
    than the rest, overall or in one class. Reads that were merely cut to one length have none.
    """
    lengths = Counter(len(cell) for cell in cells if cell)
    ((length, count),) = lengths.most_common(1)
    if count < 0.95 * lengths.total():
        return 0
    if y is None or np.size(y) != len(cells):
        return length
    step = math.ceil(length * len(cells) / _MOST_TESTED_LETTERS)
    codes = letter_codes(cells[::step], alphabet, length)
    codes = codes[:, (codes != codes[0]).mean(axis=0) > 0.05]  # not a primer that all of them have
    groups = [codes, *(codes[rows] for rows in _classes(np.ravel(y)[::step]))]
    level = _FALSE_ALIGNMENT / (length * len(groups))
    return length if any(_has_odd_position(each, len(alphabet), level) for each in groups) else 0


def _classes(y: np.ndarray) -> list[np.ndarray]:
    """Masks of the rows of each class, or of each half of a numeric target."""
    labels = np.unique(y.astype(str), return_inverse=True)[1]
    if y.dtype.kind in "fiu" and labels.max() > 10:
        labels = (y > np.median(y)).astype(np.int64)
    return [labels == label for label in np.flatnonzero(np.bincount(labels) >= 10)]


def _has_odd_position(codes: Indices, n_letters: int, level: float) -> bool:
    """A likelihood-ratio test of each position's letters against those of all positions."""
    counts = np.stack([(codes == letter).sum(axis=0) for letter in range(n_letters)])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    ratios = np.divide(counts, expected, out=np.ones(counts.shape), where=counts > 0)
    statistics = 2 * (counts * np.log(ratios)).sum(axis=0)
    return bool(chdtrc(n_letters - 1, statistics.max(initial=0)) < level)
