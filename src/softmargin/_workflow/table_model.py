"""What `softmargin fit` saves."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from softmargin._auto.models import CLASSIFICATION, REGRESSION
from softmargin._guarantees.certified_fit import CertifiedFit
from softmargin._workflow.data.dataset import Layout


def file_digest(path: Path) -> str | None:
    """None for a pipe, which cannot be read twice."""
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class TableModel:
    """A certified pipeline, with what is needed to read files for it and to spell its answers."""

    fit: CertifiedFit
    layout: Layout
    spellings: dict[str, str]
    training_digest: str | None = None

    @property
    def task(self) -> str:
        return CLASSIFICATION if self.fit.certificate.tolerance is None else REGRESSION

    def file_notes(self) -> dict[str, Any]:
        return {
            "layout": dataclasses.asdict(self.layout),
            "spellings": self.spellings,
            "training_digest": self.training_digest,
        }

    @classmethod
    def from_file(cls, saved: Any, notes: dict[str, Any]) -> "TableModel":
        if not isinstance(saved, CertifiedFit) or "layout" not in notes:
            raise ValueError(
                "this model was saved from Python, so it does not say how to read a data file. "
                "Use it through softmargin.load, or make one with `softmargin fit`."
            )
        return cls(
            saved,
            Layout(**{"version": 1} | notes["layout"]),
            notes["spellings"],
            notes.get("training_digest"),
        )
