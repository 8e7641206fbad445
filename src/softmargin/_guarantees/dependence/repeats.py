"""Noticing copies and replicates, which let a model be tested on rows that it has in effect seen.

Rows may also repeat by chance, and must then stay. So these are warnings, and nothing is removed.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import gen_batches

from softmargin._guarantees.dependence.row_keys import Comparable, Keys, row_keys, spreads
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.sources import LocalRows, Source
from softmargin._guarantees.holdout.splitting import Groups
from softmargin._guarantees.notes import warning
from softmargin._guarantees.wording import Voice
from softmargin._runtime.arrays import Floats, Mask, Rows
from softmargin.bounds._display import percent

_MANY = 0.1
# A class is oversampled if this share and number of its rows repeat, while hardly any others do.
_MANY_OF_A_CLASS, _FEWEST_COPIES, _HARDLY_ANY = 0.2, 4, 0.01
_FEWEST_ROWS, _FEWEST_SUBJECTS = 30, 15
_MOST_CELLS = 10_000_000
_N_PROBES, _N_NEIGHBORS = 100, 30
# About a tenth of independent rows have a gap of this many times the mean of their others.
_OUTSTANDING, _MOSTLY = 6.0, 0.6
# On a grid, the second nearest points are √2 times as far as the nearest.
_LEAST_RATIO = 1.45
_MOST_KEYS = 1 << 16  # which counts to about 0.4%
_WIDEST_SHUFFLED, _SHUFFLED_AT_ONCE = 1000, 10_000  # of sparse rows, which that makes dense


def repeat_notes(model: Any, rows: Source, claim: Claim) -> list[str]:
    """Warnings about copies and near twins.

    A sample of many rows seldom holds both a row and its copy. So beyond the sample, distinct rows
    are counted from the lowest hashes of each part (Beyer, Haas, Reinwald, Sismanis and Gemulla,
    "On Synopses for Distinct-Value Estimation Under Multiset Operations").
    """
    some = rows.sample()
    sample, labels = Comparable.for_model(model, some.X), None if claim.regression else some.y
    notes: list[str] = [*map(warning, _within(sample, rows.groups, claim.voice, labels))]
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
    message = (
        f"About {percent(repeated / rows.n_rows, 2)} of the rows have the same features "
        "as an earlier row. If they are copies or repeated measurements, the certificate is too "
        "good: remove the copies. Repeats by chance are fine."
    )
    return [warning(message)]


def _sketches(part: LocalRows, encoder: Any, finest: int | None) -> list[Keys]:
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


def _within(rows: Comparable, groups: Groups | None, voice: Voice, labels: Any) -> list[str]:
    if len(rows) < _FEWEST_ROWS:
        return []
    keys = np.concatenate([row_keys(block) for block in rows.blocks()])
    share = _repeated_share(keys, groups)
    if share >= _MANY and share - max(_share_by_chance(rows), _near_misses(rows, keys)) >= _MANY:
        where = "an earlier row" if groups is None else "a row of another group"
        return [
            f"{percent(share, 2)} of the rows have the same features as {where}. If they "
            "are copies or repeated measurements, the certificate is too good: remove the copies, "
            f"or put them in one group with {voice.option('groups=')}. Repeats by chance are fine."
        ]
    if labels is not None and share and (notes := _oversampled(keys, groups, labels, voice)):
        return notes
    if groups is None and isinstance(rows.whole, np.ndarray):
        distinct = np.sort(np.unique(keys, return_index=True)[1])
        if len(distinct) >= _FEWEST_ROWS and _share_with_twins(rows.whole[distinct]) > _MOSTLY:
            return [
                f"Most rows have a few near twins, as replicates of one subject do. If "
                "that is what they are, the certificate is too good for new subjects: say which "
                f"rows belong together, with {voice.option('groups=')}."
            ]
    return []


def _repeated_share(keys: Keys, groups: Groups | None) -> float:
    if groups is None:
        ordered = np.sort(keys)
        return np.count_nonzero(ordered[1:] == ordered[:-1]) / len(keys)
    return float(np.mean(_is_repeat(keys, groups)))


def _is_repeat(keys: Keys, groups: Groups | None) -> Mask:
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    units = np.arange(len(keys)) if groups is None else groups.codes
    return units != units[first][kind]


def _oversampled(keys: Keys, groups: Groups | None, labels: Any, voice: Voice) -> list[str]:
    """Copies that are few among all the rows may still be enough to flatter a rare class."""
    classes, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    copies = np.bincount(codes[_is_repeat(keys, groups)], minlength=len(classes))
    is_copied = copies >= np.maximum(_MANY_OF_A_CLASS * sizes, _FEWEST_COPIES)
    n_others = sizes[~is_copied].sum()
    others_are_clean = copies[~is_copied].sum() < _HARDLY_ANY * n_others
    if not (is_copied.any() and others_are_clean and 2 * n_others > len(keys)):
        return []
    worst = (is_copied * copies / sizes).argmax()
    return [
        f"{copies[worst]:,} of the {sizes[worst]:,} rows of class "
        f"{voice.label(classes.tolist()[worst])!r} have the same features as another row, unlike "
        "those of other classes. If they are copies, the certificate is too good: remove them, and "
        f"give that class more weight with {voice.option('balanced=True')}."
    ]


def _share_by_chance(rows: Comparable) -> float:
    """How many rows would repeat if each column were shuffled by itself."""
    random, keys = np.random.default_rng(0), []
    for block in rows.blocks():
        if sp.issparse(block):
            if block.shape[0] * block.shape[1] > _MOST_CELLS:
                return 0.0
            block = block.toarray()
        keys.append(row_keys(random.permuted(block, axis=0)))
    return _repeated_share(np.concatenate(keys), None)


def _near_misses(rows: Comparable, keys: Keys) -> float:
    """The share of rows that repeat another but for the finest column, if even that is coarse.

    Columns that depend on each other give more repeats than shuffling does. Unlike copies, those
    repeats come with as many near misses.
    """
    if not isinstance(rows.whole, np.ndarray):
        return 0.0
    distinct = rows.whole[np.unique(keys, return_index=True)[1]]
    n_values = 1 + np.count_nonzero(np.diff(np.sort(distinct, axis=0), axis=0), axis=0)
    if 2 * n_values.max() > len(distinct):
        return 0.0
    distinct[:, n_values.argmax()] = 0
    return _repeated_share(row_keys(distinct), None) * len(distinct) / len(keys)


def _share_with_twins(rows: Floats) -> float:
    """The share of rows for which a few others are much nearer than the next.

    Among independent rows, k·log(d[k+1] / d[k]) is exponential with the same mean for every k,
    where d[k] is the distance to the k-th neighbor. That mean is one over the local dimension.
    """
    rows = np.clip((rows - np.median(rows, axis=0)) / spreads(rows), -1e3, 1e3)
    probes = np.unique(np.linspace(0, len(rows) - 1, _N_PROBES).astype(np.intp))
    n_near = min(_N_NEIGHBORS, len(rows) // 4)
    squares, nearest = np.einsum("ij,ij->i", rows, rows), []
    for batch in np.array_split(probes, min(len(probes), 1 + len(rows) // 20_000)):
        distances = squares[batch, None] - 2 * rows[batch] @ rows.T + squares
        nearest.append(np.sort(np.partition(distances, n_near, axis=1)[:, : n_near + 1])[:, 1:])
    near = np.sqrt(np.maximum(np.concatenate(nearest), 1e-12))
    ratios = near[:, 1:] / near[:, :-1]
    gaps = np.arange(1, n_near) * np.log(ratios)
    others = (gaps.sum(axis=1, keepdims=True) - gaps) / (n_near - 2)
    stands_out = (gaps > _OUTSTANDING * others) & (ratios > _LEAST_RATIO)
    # A few large clusters are more likely classes than subjects.
    return float(stands_out[:, : len(rows) // _FEWEST_SUBJECTS].any(axis=1).mean())
