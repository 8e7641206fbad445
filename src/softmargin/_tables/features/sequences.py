"""Sequences of DNA, RNA, protein or any small alphabet, and whether they are aligned."""

import math
from collections import Counter
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._tables.features import terms

_AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWYX-*"
_SMALL_ALPHABET, _SHORTEST = 8, 8
_MOST_KMERS = 8000
_SAMPLE = 2000  # cells that decide the alphabet and the alignment
_MOST_TESTED_LETTERS = 100_000
_MOST_CLASSES = 10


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
    """The sequences' length if they should be encoded by position, and otherwise 0.

    They must have one length. Reads that were merely cut to one length are found out by their
    k-mers predicting `y` clearly better than their positions do.
    """
    lengths = Counter(len(cell) for cell in cells if cell)
    ((length, count),) = lengths.most_common(1)
    if count < 0.95 * lengths.total():
        return 0
    if y is None or np.size(y) != len(cells):
        return length
    size = max(min(_SAMPLE, _MOST_TESTED_LETTERS // length), 100)
    rows = np.random.default_rng(0).permutation(len(cells))[:size]
    sample, targets = [cells[row] for row in rows], _targets(np.ravel(y)[rows])
    ones = letter_codes(sample, alphabet, length)[:, :, None] == np.arange(len(alphabet))
    positions = sp.csr_matrix(ones.reshape(len(rows), -1)) / math.sqrt(length)
    kmers = terms.learn_vocabularies(sample, {terms.KMERS: longest_kmer(alphabet)})[1]
    gains = _held_out_losses(positions, targets) - _held_out_losses(kmers, targets)
    return 0 if gains.mean() > 1.5 * gains.std() / math.sqrt(len(gains)) else length


def _targets(y: np.ndarray) -> Floats:
    """A 0/1 column for each of the commonest classes, or the ranks of a numeric target."""
    _, labels, counts = np.unique(y.astype(str), return_inverse=True, return_counts=True)
    if y.dtype.kind in "fiu" and len(counts) > _MOST_CLASSES:
        return np.searchsorted(np.sort(y), y)[:, None] / len(y)
    return np.asarray(labels[:, None] == np.argsort(-counts)[:_MOST_CLASSES], dtype=np.float64)


def _held_out_losses(X: Rows, targets: Floats) -> Floats:
    """Each row's squared error in a cross-validated ridge regression. Rows have unit length."""
    from sklearn.linear_model import Ridge
    from sklearn.model_selection import cross_val_predict

    predicted = cross_val_predict(Ridge(alpha=0.5), X, targets, cv=3).reshape(targets.shape)
    return np.asarray(((predicted - targets) ** 2).sum(axis=1))
