"""What the fit job asks of its training data, and the answers for a file in memory."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from softmargin._auto.models import REGRESSION
from softmargin._workflow.data.dataset import Dataset, Layout, about
from softmargin._workflow.data.review import far_target_notes, odd_cells
from softmargin._workflow.data.target import (
    LabeledRows,
    check_learnable,
    given_labels,
    labeled_sample,
    marked_if_classes,
)
from softmargin._workflow.table_model import file_digest


class Source(Protocol):
    @property
    def path(self) -> Path: ...

    @property
    def layout(self) -> Layout: ...

    def naming_the_file(self) -> AbstractContextManager[None]:
        """Within this, an error begins with the file's name."""

    def some_labels(self, seed: int) -> pl.Series:
        """Enough labels, as text, to guess the task from. Categorical if they are classes."""

    def labeled(self, task: str, *, count_unreadable: bool) -> LabeledRows:
        """The rows to learn from, with all notes on how they were read."""

    def cell_notes(self, encoder: Any) -> list[str]:
        """Notes on the cells that were missing or meant nothing to the fitted encoder."""

    def digest(self) -> str | None:
        """The checksums by which `certify` knows the training files."""

    def saved_layout(self, rows: LabeledRows) -> Layout:
        """The layout with all that was learned from the `rows`."""


@dataclass(frozen=True)
class LocalSource:
    data: Dataset

    @property
    def path(self) -> Path:
        return self.data.path

    @property
    def layout(self) -> Layout:
        return self.data.layout

    def naming_the_file(self) -> AbstractContextManager[None]:
        return about(self.path)

    def some_labels(self, seed: int) -> pl.Series:
        return marked_if_classes(given_labels(self.data).drop_nulls(), self.layout)

    def labeled(self, task: str, *, count_unreadable: bool) -> LabeledRows:
        rows = labeled_sample(self.data, task, count_unreadable=count_unreadable)
        doubts = check_learnable(rows, task, self.layout.target)
        far = far_target_notes(self.data) if task == REGRESSION else []
        return replace(rows, notes=[*self.data.notes, *rows.notes, *doubts, *far])

    def cell_notes(self, encoder: Any) -> list[str]:
        return odd_cells(encoder, self.data)

    def digest(self) -> str | None:
        return file_digest(self.path)

    def saved_layout(self, rows: LabeledRows) -> Layout:
        return self.layout
