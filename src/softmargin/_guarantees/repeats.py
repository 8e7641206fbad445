"""Noticing copies and replicates, which let a model be tested on rows that it has in effect seen.

Rows may also repeat by chance, and must then stay. So these are warnings, and nothing is removed.
"""

import numpy as np
import scipy.sparse as sp

from softmargin._guarantees.row_keys import Comparable, Keys, row_keys, spreads
from softmargin._guarantees.splitting import Groups
from softmargin._guarantees.wording import WARNING, Voice
from softmargin._runtime.arrays import Floats
from softmargin.bounds._display import percent

_MANY = 0.1
_FEWEST_ROWS = 30
_MOST_CELLS = 10_000_000
_N_PROBES, _N_NEIGHBORS = 100, 30
# On a line, the worst case, 57% of independent rows have such gaps; in three dimensions, 3%.
_FIRST_GAP, _GAP, _MOSTLY = 4.0, 2.0, 0.7


def repeat_notes(rows: Comparable, groups: Groups | None, voice: Voice) -> list[str]:
    if len(rows) < _FEWEST_ROWS:
        return []
    keys = np.concatenate([row_keys(block) for block in rows.blocks()])
    share = _repeated_share(keys, groups)
    probe = rows.sample(20)
    is_small = len(rows) * probe.size <= _MOST_CELLS * probe.shape[0]
    if share >= _MANY and share - _share_by_chance(rows, is_small) >= _MANY:
        where = "an earlier row" if groups is None else "a row of another group"
        return [
            f"{WARNING}{percent(share, 2)} of the rows have the same features as {where}. If they "
            "are copies or repeated measurements, the certificate is too good: remove the copies, "
            f"or put them in one group with {voice.option('groups=')}. Repeats by chance are fine."
        ]
    if groups is None and is_small and not sp.issparse(probe):
        distinct = np.sort(np.unique(keys, return_index=True)[1])
        if len(distinct) >= _FEWEST_ROWS and _have_twins(rows.take(distinct)):
            return [
                f"{WARNING}Most rows have a few near twins, as replicates of one subject do. If "
                "that is what they are, the certificate is too good for new subjects: say which "
                f"rows belong together, with {voice.option('groups=')}."
            ]
    return []


def _repeated_share(keys: Keys, groups: Groups | None) -> float:
    if groups is None:
        ordered = np.sort(keys)
        return np.count_nonzero(ordered[1:] == ordered[:-1]) / len(keys)
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    return float(np.mean(groups.codes != groups.codes[first][kind]))


def _share_by_chance(rows: Comparable, is_small: bool) -> float:
    """How many rows would repeat if each column were shuffled by itself."""
    random, keys = np.random.default_rng(0), []
    for block in [rows.take(np.arange(len(rows)))] if is_small else rows.blocks():
        if sp.issparse(block):
            if block.shape[0] * block.shape[1] > _MOST_CELLS:
                return 0.0
            block = block.toarray()
        keys.append(row_keys(random.permuted(block, axis=0)))
    return _repeated_share(np.concatenate(keys), None)


def _have_twins(rows: Floats) -> bool:
    """Whether, for most rows, a few others are much nearer than the next."""
    rows = np.clip((rows - np.median(rows, axis=0)) / spreads(rows), -1e3, 1e3)
    probes = np.unique(np.linspace(0, len(rows) - 1, _N_PROBES).astype(np.intp))
    # More neighbors would reach across from one well separated class to the next.
    n_near = min(_N_NEIGHBORS, len(rows) // 8)
    squares, nearest = np.einsum("ij,ij->i", rows, rows), []
    for batch in np.array_split(probes, min(len(probes), 1 + len(rows) // 20_000)):
        distances = squares[batch, None] - 2 * rows[batch] @ rows.T + squares
        nearest.append(np.sort(np.partition(distances, n_near, axis=1)[:, : n_near + 1])[:, 1:])
    near = np.sqrt(np.maximum(np.concatenate(nearest), 1e-12))
    gaps = near[:, 1:] / near[:, :-1]
    needed = np.where(np.arange(n_near - 1) == 0, _FIRST_GAP, _GAP)
    return bool((gaps > needed).any(axis=1).mean() > _MOSTLY)
