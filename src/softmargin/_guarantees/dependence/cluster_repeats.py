"""Noticing copies among rows on Dask.

A sample of many rows seldom holds both a row and its copy. So the distinct rows are counted from
the lowest hashes of each partition (Beyer, Haas, Reinwald, Sismanis and Gemulla, "On Synopses for
Distinct-Value Estimation Under Multiset Operations").
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import gen_batches

from softmargin._guarantees.dependence.repeats import _MANY, repeat_notes
from softmargin._guarantees.dependence.row_keys import Comparable, Keys, row_keys
from softmargin._guarantees.wording import WARNING, Voice
from softmargin._runtime.arrays import Rows
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.partitions import Partitions
from softmargin.bounds._display import percent

_MOST_KEYS = 1 << 16  # which counts to about 0.4%
_WIDEST_SHUFFLED, _SHUFFLED_AT_ONCE = 1000, 10_000  # of sparse rows, which that makes dense


def repeats_among(model: Any, rows: Partitions, voice: Voice, *, has_classes: bool) -> list[str]:
    """`repeat_notes` of a sample, which may be all the rows; or else a note on copies in all."""
    some = rows.sample(rows.sample_size, 0)
    sample = Comparable.for_model(model, some.X)
    notes = repeat_notes(sample, None, voice, some.y if has_classes else None)
    if len(sample) == rows.n_rows:
        return notes
    few, finest = sample.sample(), None
    if not sp.issparse(few):
        finest = int(np.count_nonzero(np.diff(np.sort(few, axis=0), axis=0), axis=0).argmax())
    found = rows.apply(_sketches, sample.encoder, finest).reduce(_merged)
    distinct, shuffled, coarser, n_values = map(_n_distinct, found)
    # The same two allowances for chance as in memory.
    by_chance = rows.n_rows - shuffled if shuffled else 0
    near_misses = distinct - coarser if 0 < 2 * n_values <= distinct else 0
    repeated = rows.n_rows - distinct
    if repeated - max(by_chance, near_misses, 0) < _MANY * rows.n_rows:
        return notes
    return [
        f"{WARNING}About {percent(repeated / rows.n_rows, 2)} of the rows have the same features "
        "as an earlier row. If they are copies or repeated measurements, the certificate is too "
        "good: remove the copies. Repeats by chance are fine."
    ]


def _sketches(part: Part, encoder: Any, finest: int | None) -> list[Keys]:
    """Of the rows; with each column shuffled; without the finest column; and of that alone."""
    found = []
    for block in Comparable(part.X, encoder).blocks():
        keys = row_keys(block)
        shuffled = coarser = alone = keys[:0]
        if not sp.issparse(block) or block.shape[1] <= _WIDEST_SHUFFLED:
            shuffled = _shuffled_keys(block, np.random.default_rng(keys[:8]))
        if finest is not None:
            coarser, alone = row_keys(np.delete(block, finest, 1)), row_keys(block[:, [finest]])
        found.append([keys, shuffled, coarser, alone])
    return _merged(found)


def _shuffled_keys(block: Rows, random: np.random.Generator) -> Keys:
    if not sp.issparse(block):
        return row_keys(random.permuted(block, axis=0))
    batches = gen_batches(block.shape[0], _SHUFFLED_AT_ONCE)
    return np.concatenate([_shuffled_keys(block[rows].toarray(), random) for rows in batches])


def _merged(found: list[list[Keys]]) -> list[Keys]:
    return [_lowest(np.concatenate(each)) for each in zip(*found, strict=True)]


def _lowest(keys: Keys) -> Keys:
    keys.sort()
    return np.delete(keys, np.flatnonzero(keys[1:] == keys[:-1]))[:_MOST_KEYS].copy()


def _n_distinct(lowest: Keys) -> float:
    return len(lowest) if len(lowest) < _MOST_KEYS else (_MOST_KEYS - 1) * 2.0**64 / int(lowest[-1])
