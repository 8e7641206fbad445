"""Hashes of a fit's rows, so that `certify` can recognize them.

Fresh rows may equal old ones, and in discrete data most do. So a match proves nothing by itself:
each test here asks whether the two samples agree more than two independent ones would.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import bdtrc, betainccinv, gammaln

from softmargin._guarantees.columns import Name
from softmargin._guarantees.dependence.row_keys import Comparable, row_keys, spreads, text_key
from softmargin._guarantees.holdout.sources import LocalRows, Source
from softmargin._guarantees.holdout.splitting import Groups
from softmargin._guarantees.wording import listed
from softmargin._runtime.arrays import Floats, Indices
from softmargin.bounds._display import percent

# With more distinct rows, those with the lowest keys are kept: a sample that any file can follow.
_MOST_KEYS, _MOST_COMPARED, _SAMPLE = 50_000, 500_000, 1000
# Rows are rounded to about this many bits in all, so that saving with fewer digits changes few.
_ROW_BITS, _FEWEST_BITS, _MOST_BITS = 40, 5, 14
_MANY_VALUES = 20
_SUSPECT, _UNLIKELY, _BEYOND_CHANCE = 1e-2, 1e-3, 1e-6
_NOTICEABLY, _SELDOM, _LARGELY = 0.01, 0.1, 0.25
_GIVE_FRESH = "so a certificate from them would be false. Give rows that played no part in the fit."


@dataclass(frozen=True)
class Reuse:
    """The `share` of some rows that a fit had too. `others` has the rest, if they can be told."""

    share: float = 0.0
    others: Indices | None = None


def fingerprints(
    model: Any, rows: Source, groups: Groups | None, subjects: dict[Name, Groups]
) -> dict[str, Any]:
    """Plain data, as a model file holds it. Only keys below "ceiling" are kept."""
    some = Comparable.for_model(model, rows.sample(_SAMPLE).X)
    sample = some.sample(_SAMPLE)
    record = {"width": sample.shape[1], "steps": _steps(sample)}
    if groups is not None:
        record["groups"] = _some_group_keys(groups)
    if subjects:
        record["subjects"] = {name: _some_group_keys(each) for name, each in subjects.items()}
    keys, counts, ceiling = _lowest_keys(rows, some.encoder, record["steps"], _MOST_KEYS)
    counts = counts.astype(np.min_scalar_type(counts.max()))
    return record | {"ceiling": ceiling, "keys": keys, "counts": counts}


def _lowest_keys(rows: Source, encoder: Any, steps: Floats, most: int) -> tuple[Any, Indices, int]:
    """At most `most` distinct keys with their counts, and the key below which none is left out."""
    keys, counts = rows.apply(_keys, encoder, steps, most + 1).reduce(_merged)[:2]
    return keys[:most].copy(), counts[:most], int(keys[most]) if len(keys) > most else 2**32


def _keys(part: LocalRows, encoder: Any, steps: Floats, most: int) -> tuple[Any, Indices, int]:
    return _merged([(_short_keys(part, encoder, steps), np.ones(part.n_rows, np.int64), most)])


def _short_keys(part: LocalRows, encoder: Any, steps: Floats) -> Any:
    keys = np.concatenate([row_keys(b, steps) for b in Comparable(part.X, encoder).blocks()])
    return (keys >> np.uint64(32)).astype(np.uint32)


def _merged(found: list[tuple[Any, Indices, int]]) -> tuple[Any, Indices, int]:
    keys, counts, (most, *_) = zip(*found, strict=True)
    distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
    totals = np.bincount(places, np.concatenate(counts))
    return distinct[:most].copy(), totals[:most].astype(np.int64), most


def _steps(sample: Any) -> Floats:
    if sp.issparse(sample):
        size = np.abs(sample.data).mean() if sample.data.any() else 1.0
        n_telling = (len(np.unique(sample.data)) > _MANY_VALUES) * sample.nnz / sample.shape[0]
        spread = np.array([size])
    else:
        n_values = 1 + np.count_nonzero(np.diff(np.sort(sample, axis=0), axis=0), axis=0)
        n_telling, spread = np.count_nonzero(n_values > _MANY_VALUES), spreads(sample)
    bits = np.clip(_ROW_BITS / max(n_telling, 1), _FEWEST_BITS, _MOST_BITS)
    # An irrational factor keeps round numbers off the boundaries between steps.
    return spread * 2.0**-bits * (np.pi / 3)


def _group_keys(names: Sequence[Any]) -> Any:
    plain = (int(n) if isinstance(n, float) and n.is_integer() else n for n in names)
    return np.array([text_key(str(name)) for name in plain], dtype=np.uint64)


def _some_group_keys(groups: Groups) -> Any:
    names = groups.names[:: -(-len(groups.names) // _MOST_KEYS)]
    return np.unique(_group_keys([name for name in names if name is not None]))


def known_groups(known: Any, groups: Groups) -> list[Any]:
    """The names of those whose keys are `known`."""
    return list(compress(groups.names, np.isin(_group_keys(groups.names), known)))


def find_reuse(record: dict[str, Any], model: Any, rows: Source) -> Reuse | None:
    """None if the rows cannot be compared. A ValueError if they are largely the fit's own."""
    some = Comparable.for_model(model, rows.sample(_SAMPLE).X)
    if some.sample(_SAMPLE).shape[1] != record["width"]:
        return None
    keys, counts, ceiling = _lowest_keys(rows, some.encoder, record["steps"], _MOST_COMPARED)
    ceiling = min(ceiling, record["ceiling"])  # compare the two where both are complete
    old, new = (each.astype(np.int64) < ceiling for each in (record["keys"], keys))
    share = _reused_share(record["keys"][old], record["counts"][old], keys[new], counts[new])
    if not share or record["ceiling"] < 2**32:
        return Reuse(share)
    keys = rows.apply(_short_keys, some.encoder, record["steps"]).reduce(np.concatenate)
    return Reuse(share, np.flatnonzero(~np.isin(keys, record["keys"])))


def _reused_share(old_keys: Any, old_counts: Indices, keys: Any, counts: Indices) -> float:
    pooled = np.union1d(old_keys, keys)
    old, new = np.zeros((2, len(pooled)), dtype=np.int64)
    old[pooled.searchsorted(old_keys)] = old_counts
    new[pooled.searchsorted(keys)] = counts
    copied, is_sure = _copied_share(old, new) if len(keys) else (0.0, False)
    if copied > 0.99 or (is_sure and copied >= _LARGELY):
        extent = "these rows" if copied > 0.99 else f"about {percent(copied, 2)} of these rows"
        raise ValueError(f"The model was fitted or chosen on {extent}, {_GIVE_FRESH}")
    return copied


def refuse_groups(shared: list[Any]) -> None:
    """Raise a ValueError if there are any of these groups, which the fit is known to have had."""
    if shared:
        raise ValueError(
            f"The model was fitted or chosen on groups that are here again ({listed(shared)}), but "
            "the claim is about new groups. Leave them out or, if only the names are the same, "
            "rename them."
        )


def _copied_share(old: Indices, new: Indices) -> tuple[float, bool]:
    """The share of the new rows that are copies, and whether chance is all but ruled out.

    `old` and `new` have each distinct row's count in the two samples.
    """
    m, n = int(old.sum()), int(new.sum())
    if (new <= old).all() and _log_chance_of_a_subset(old, new) < np.log(_BEYOND_CHANCE):
        return 1.0, True
    # Good and Turing: a fresh row equals an old one about as often as an old one equals another.
    # Those equalities come in pairs, so they count as half as many trials.
    n_repeated, n_matched = m - np.count_nonzero(old == 1), int(new[old > 0].sum())
    if n_repeated == m or n_matched == 0:
        return 0.0, False
    share = float((n_matched / n - n_repeated / m) / (1 - n_repeated / m))
    at_most = betainccinv(n_repeated / 2 + 1, (m - n_repeated) / 2, _UNLIKELY)
    if bdtrc(n_matched - 1, n, at_most) <= _UNLIKELY:
        return share, True
    if n_repeated > _SELDOM * m:
        return 0.0, False
    # That test is blunt for a small sample that seldom repeats. There, a row that occurs twice in
    # all should have one copy in each sample no more often than two rows drawn at random do.
    is_pair, by_chance = old + new == 2, 2 * m * n / ((m + n) * (m + n - 1))
    n_across = np.count_nonzero(is_pair & (old == 1))
    chance = bdtrc(n_across - 1, np.count_nonzero(is_pair), by_chance) if n_across else 1.0
    if chance > (_UNLIKELY if n_repeated else _SUSPECT) or share < _NOTICEABLY:
        return 0.0, False
    return share, bool(chance <= _UNLIKELY)


def _log_chance_of_a_subset(old: Indices, new: Indices) -> float:
    """At most how likely a random division of the pooled rows is to nest as these samples do."""
    from scipy.stats import hypergeom

    totals, m, n = old + new, old.sum(), new.sum()
    if m == n:
        return float(_log_choose(totals, new).sum() - _log_choose(m + n, n))
    # The counts of a random division are negatively associated, so the product is an upper limit.
    sizes, repeats = np.unique(totals, return_counts=True)
    return float(repeats @ np.log(np.maximum(hypergeom.cdf(sizes // 2, m + n, sizes, n), 1e-300)))


def _log_choose(n: Any, k: Any) -> Any:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
