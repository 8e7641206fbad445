"""Recognizing a fit's own rows among rows on Dask, from the lowest keys of each partition."""

from typing import Any

import numpy as np

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.dependence import fingerprints
from softmargin._guarantees.dependence.row_keys import Comparable
from softmargin._guarantees.holdout.fresh import doubts_about_rows
from softmargin._guarantees.wording import Voice
from softmargin._runtime.arrays import Floats, Indices
from softmargin._runtime.cluster.blocks import Part
from softmargin._runtime.cluster.partitions import Partitions

_SAMPLE = 1000
Keys = tuple[Any, Indices]  # distinct and increasing, with their counts


def fingerprints_of(model: Any, rows: Partitions) -> dict[str, Any]:
    sample = Comparable.for_model(model, rows.sample(_SAMPLE, 0).X)
    record = fingerprints.fingerprints(sample, None)
    return fingerprints.with_keys(record, *_lowest_keys(rows, sample.encoder, record["steps"]))


def doubts_about(model: Any, rows: Partitions, voice: Voice) -> list[str]:
    """As `doubts_about_rows`, but for repeats, of which the one row that it sees here has none."""
    if not isinstance(model, CertifiedFit):
        return []
    X = rows.sample(1, 0).X
    notes = doubts_about_rows(CertifiedFit(model.model, model.certificate), X, None, voice)
    if (record := model._fingerprints) is None:
        return notes
    sample = Comparable.for_model(model.model, X)
    if sample.sample(1).shape[1] != record["width"]:
        return fingerprints.refuse_reuse(record, sample, None) + notes  # which says that it cannot
    keys, counts = _lowest_keys(rows, sample.encoder, record["steps"])
    # Compare the two where both are complete.
    ceiling = min(record["ceiling"], fingerprints.with_keys(record, keys, counts)["ceiling"])
    old, new = (each.astype(np.int64) < ceiling for each in (record["keys"], keys))
    record = record | {"keys": record["keys"][old], "counts": record["counts"][old]}
    return fingerprints.refuse_reused_keys(record, keys[new], counts[new]) + notes


def _lowest_keys(rows: Partitions, encoder: Any, steps: Floats) -> Keys:
    return rows.apply(_keys, encoder, steps).reduce(_merged)


def _keys(part: Part, encoder: Any, steps: Floats) -> Keys:
    keys = fingerprints.short_keys(Comparable(part.X, encoder), steps)
    return _merged([(keys, np.ones(len(keys), np.int64))])


def _merged(found: list[Keys]) -> Keys:
    keys, counts = map(np.concatenate, zip(*found, strict=True))
    keys, places = np.unique(keys, return_inverse=True)
    kept = fingerprints._MOST_KEYS + 1
    return keys[:kept].copy(), np.bincount(places, counts)[:kept].astype(np.int64)
