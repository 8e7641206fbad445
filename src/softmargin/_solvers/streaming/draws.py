"""Random choices of rows that depend on their positions, not on how they are split in shards."""

from dataclasses import dataclass

import numpy as np

from softmargin._runtime.arrays import Floats, Indices, Mask
from softmargin._runtime.shards import Shard, Shards
from softmargin._runtime.threads import Workers

CENTERS, STAGES, CURVATURE = range(3)  # independent streams


def uniforms(positions: Indices, seed: int, stream: int) -> Floats:
    """A uniform number in (0, 1) for each position.

    SplitMix64: Steele, Lea and Flood, "Fast Splittable Pseudorandom Number Generators".
    """
    offset = np.random.SeedSequence([seed, stream]).generate_state(1, np.uint64)
    bits = positions.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) + offset
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return ((bits >> np.uint64(12)) + 0.5) * 2.0**-52


@dataclass(frozen=True)
class Subsample:
    """About `share` of the rows with weight. For one seed, smaller shares lie within larger."""

    seed: int
    share: float = 1.0

    def rows(self, shard: Shard) -> Indices:
        sample, rows = shard.memo.get("sample", (None, None))
        if sample == self:
            return rows
        rows = np.arange(len(shard.y)) if shard.weight is None else np.flatnonzero(shard.weight)
        if self.share < 1:
            rows = rows[uniforms(shard.start + rows, self.seed, STAGES) < self.share]
            shard.memo["sample"] = self, rows
        return rows


def draw_centers(shards: Shards, count: int, class_weights: Floats | None, seed: int) -> Indices:
    """Sorted positions of at most `count` rows, drawn in proportion to their weights.

    A quarter of them is set aside for the classes in equal parts, so that a rare one has some.
    The draw is that of Efraimidis and Spirakis, "Weighted Random Sampling with a Reservoir".
    """
    n_classes = 0 if class_weights is None else int(np.count_nonzero(class_weights))
    quota = max(1, count // (4 * n_classes)) if 0 < n_classes <= count else 0
    found = shards.map(_candidates, count, quota, class_weights, seed)
    positions, keys, labels = map(np.concatenate, zip(*found, strict=True))
    order, is_reserved = _ranked(keys, labels, quota)
    return np.sort(positions[np.r_[order[is_reserved], order[~is_reserved]][:count]])


def _candidates(
    shard: Shard, _: Workers, count: int, quota: int, class_weights: Floats | None, seed: int
) -> tuple[Indices, Floats, Indices]:
    weights = np.ones(len(shard.y)) if shard.weight is None else shard.weight
    labels = np.zeros(len(weights), np.int8) if class_weights is None else shard.y
    if class_weights is not None:
        weights = weights * class_weights[labels]
    rows = np.flatnonzero(weights)
    keys = np.log(-np.log(uniforms(shard.start + rows, seed, CENTERS))) - np.log(weights[rows])
    if len(rows) > count:  # spares sorting them all
        is_near_top = keys <= np.partition(keys, count)[count]
        is_short = np.bincount(labels[rows[is_near_top]], minlength=int(labels.max()) + 1) < quota
        kept = is_near_top | is_short[labels[rows]]
        rows, keys = rows[kept], keys[kept]
    order, is_wanted = _ranked(keys, labels[rows], quota)
    is_wanted[:count] = True
    best = order[is_wanted]
    return shard.start + rows[best], keys[best], labels[rows[best]]


def _ranked(keys: Floats, labels: Indices, quota: int) -> tuple[Indices, Mask]:
    """The order of the keys, and which in that order are among the first `quota` of their class."""
    order = keys.argsort()
    by_class = labels[order].argsort(kind="stable")
    grouped = labels[order][by_class]
    is_reserved = np.empty(len(keys), np.bool_)
    is_reserved[by_class] = np.arange(len(keys)) - grouped.searchsorted(grouped) < quota
    return order, is_reserved
