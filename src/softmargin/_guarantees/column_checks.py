"""What a certified fit learns from its columns one by one, once the model is chosen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import get_tags

from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._guarantees.columns import MOST_ROWS, Columns
from softmargin._guarantees.giveaways import deciding_columns, deciding_note, running_numbers
from softmargin._guarantees.holdout.claims import Claim
from softmargin._guarantees.holdout.sources import Source
from softmargin._guarantees.shift import summarize
from softmargin._tables.features.encoder import TableEncoder
from softmargin._tables.features.scaling import SparseScaler


def with_column_checks(
    fit: CertifiedFit, rows: Source, claim: Claim, group_columns: Sequence[str] = ()
) -> CertifiedFit:
    """The fit with a summary of its rows, and a note on any column that decides the label."""
    if get_tags(fit.model).input_tags.pairwise:
        return fit
    sample = rows.sample(MOST_ROWS)
    columns = Columns.sampled(sample.X, _used_columns(fit.model))
    certificate = fit.certificate
    if len(columns.names) > 1:
        names = deciding_columns(columns, sample.y[columns.rows], claim.regression)
        notes = [deciding_note(names, claim.voice.uses_flags)] if names else []
        certificate = replace(certificate, notes=(*notes, *certificate.notes))
    # New rows differ in these by their nature.
    labels_rows = running_numbers(columns) | np.isin(list(map(str, columns.names)), group_columns)
    groups = None if sample.groups is None else sample.groups.codes
    columns = columns.where(~labels_rows)
    summary = summarize(columns, groups, group_columns) if columns.names else None
    return replace(fit, certificate=certificate, _summary=summary)


def _used_columns(model: Any) -> set[Any] | None:
    """None if the model may use all of them."""
    first = model.steps[0][1] if hasattr(model, "steps") else None
    if isinstance(first, TableEncoder):
        return {column["name"] for column in first.columns_ if column["kind"] != "unused"}
    return set(first.columns_.tolist()) if isinstance(first, SparseScaler) else None
