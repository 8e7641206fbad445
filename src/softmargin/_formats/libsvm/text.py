"""The text of a LIBSVM model file: a header of named values, `SV`, and a line for each vector."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import scipy.sparse as sp

from softmargin._formats.libsvm.record import (
    CLASSIFIERS,
    ESTIMATORS,
    KERNEL_SETTINGS,
    LARGEST_WHOLE,
    N_DENSITY_MARKS,
    REGRESSORS,
    LibsvmModel,
)
from softmargin._formats.libsvm.rows import lines_of, naming
from softmargin._runtime.arrays import Floats, Indices, Rows
from softmargin._tables.cells.values import counted, numbers, shown
from softmargin._tables.formats.libsvm import parse_libsvm
from softmargin._tables.formats.text import read_text

_KEYS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)
_VALUES_AT_ONCE = 1 << 18


def model_text(model: LibsvmModel) -> str:
    """Every number has the digits that it needs to be read back exactly."""
    values = {
        "svm_type": model.svm_type,
        "kernel_type": model.kernel_type,
        **model.kernel_settings,
        "nr_class": 2 if model.labels is None else len(model.labels),
        "total_sv": model.coef.shape[1],
        "rho": model.rho,
        "label": model.labels,
        "probA": model.prob_a,
        "probB": model.prob_b,
        "prob_density_marks": model.density_marks,
        "nr_sv": None if model.labels is None else model.n_support,
    }
    lines = [
        " ".join(map(str, [key, *np.ravel(value).tolist()])) + "\n"
        for key in _KEYS
        if (value := values.get(key)) is not None
    ]
    lines.append("SV\n")
    number_format = "%d" if model.kernel_type == "precomputed" else "%r"
    n_vectors = model.coef.shape[1]
    step = max(1, _VALUES_AT_ONCE * n_vectors // (model.vectors.nnz + model.coef.size + 1))
    for first in range(0, n_vectors, step):
        part = slice(first, first + step)
        starts = (" ".join(map(repr, line)) for line in model.coef[:, part].T.tolist())
        lines.extend(lines_of(starts, model.vectors[part], number_format))
    return "".join(lines)


def _start_of(path: Path) -> bytes:
    if not path.is_file():  # a pipe can be read only once
        return b""
    with path.open("rb") as file:
        return file.read(64)


def is_libsvm_model(path: Path) -> bool:
    """Judged by the first word alone."""
    return _start_of(path).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"svm_type")


def read_model(path: Path) -> LibsvmModel:
    with naming(path):
        if b'{"' in _start_of(path):
            raise ValueError(
                "this is not a LIBSVM model file. If softmargin wrote it, use softmargin.load or "
                "`softmargin predict`."
            )
        return parse_model(read_text(path, as_ended=True))


def parse_model(text: str) -> LibsvmModel:
    lines = text.split("\n")
    header = _Header(lines)
    svm_type = header.choice("svm_type", ESTIMATORS)
    kernel_type = header.choice("kernel_type", KERNEL_SETTINGS)
    settings = {key: header.setting(key) for key in KERNEL_SETTINGS[kernel_type]}
    n_classes = int(header.whole("nr_class", 1, least=1)[0])
    n_vectors = int(header.whole("total_sv", 1, least=0)[0])
    labels, n_support = None, np.array([n_vectors])
    if svm_type in CLASSIFIERS:
        labels = header.whole("label", n_classes, least=-LARGEST_WHOLE - 1)
        n_support = header.whole("nr_sv", n_classes, least=0)
        header.require("label", len(set(labels)) == n_classes, "names a class twice")
        header.require("nr_sv", n_support.sum() == n_vectors, "does not add up to total_sv")
    else:
        header.require("nr_class", n_classes == 2, f"must be 2 for {svm_type}")
    n_machines = math.comb(n_classes, 2)
    rho = header.numbers("rho", n_machines)

    prob_a = prob_b = marks = None
    if svm_type in CLASSIFIERS and ("probA" in header or "probB" in header):
        prob_a, prob_b = header.numbers("probA", n_machines), header.numbers("probB", n_machines)
    elif svm_type in REGRESSORS and "probA" in header:
        prob_a = header.numbers("probA", 1)
    elif svm_type == "one_class" and "prob_density_marks" in header:
        marks = header.numbers("prob_density_marks", N_DENSITY_MARKS)
        header.require("prob_density_marks", (np.diff(marks) >= 0).all(), "must ascend")

    body = pl.DataFrame({"text": lines}).with_row_index("line", offset=1)[header.n_lines :]
    body = body.filter(pl.col("text").str.contains(r"^\s*[^\s#]"))
    if len(body) != n_vectors:
        cause = ": it was cut short" if len(body) < n_vectors else ""
        found = counted(len(body), "support vector")
        raise ValueError(f"total_sv is {n_vectors:,}, but the file has {found}{cause}.")
    if n_vectors and body["line"][-1] == len(lines):
        raise ValueError(
            "the last line has no line break, so the file may have been cut short. If it is "
            "whole, add one."
        )
    coef, vectors = _parse_vectors(body, n_classes - 1)
    if kernel_type == "precomputed":
        _check_row_numbers(vectors, body["line"])
    return LibsvmModel(
        svm_type,
        kernel_type,
        settings,
        vectors,
        coef,
        rho,
        n_support,
        labels,
        prob_a,
        prob_b,
        marks,
    )


class _Header:
    """The lines before `SV`, by their first words."""

    def __init__(self, lines: list[str]) -> None:
        self._entries: dict[str, tuple[int, list[str]]] = {}
        for number, line in enumerate(lines, start=1):
            if not (words := line.partition("#")[0].split()):
                continue
            key = words[0]
            if words == ["SV"]:
                self.n_lines = number
                return
            if key == "solver_type":
                raise ValueError("this is a LIBLINEAR model file; only LIBSVM's are read.")
            if key not in _KEYS and not self._entries:
                raise ValueError(
                    f"this is not a LIBSVM model file: it begins with {shown(key)}, not svm_type."
                )
            if key not in _KEYS:
                raise ValueError(f"line {number}: {shown(key)} has no place in the header.")
            if key in self._entries:
                raise ValueError(f"line {number}: {key} is given twice.")
            self._entries[key] = number, words[1:]
        raise ValueError("the file ends before its SV line: it was cut short.")

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def require(self, key: str, condition: Any, fault: str) -> None:
        if not condition:
            raise ValueError(f"line {self._entries[key][0]}: {key} {fault}.")

    def _words(self, key: str, count: int) -> list[str]:
        if key not in self:
            raise ValueError(f"the header has no {key} line.")
        words = self._entries[key][1]
        fault = f"needs {counted(count, 'value')}, but has {len(words):,}"
        self.require(key, len(words) == count, fault)
        return words

    def choice(self, key: str, names: dict[str, Any]) -> str:
        (name,) = self._words(key, 1)
        self.require(key, name in names, f"is {shown(name)}, not one of {', '.join(names)}")
        return name

    def numbers(self, key: str, count: int) -> Floats:
        words = self._words(key, count)
        values = numbers(pl.Series(words, dtype=pl.String)).to_numpy()
        for place in np.flatnonzero(np.isnan(values)):
            self.require(key, False, f"has {shown(words[place])}, which is not a finite number")
        return values

    def whole(self, key: str, count: int, least: int) -> Indices:
        values = self.numbers(key, count)
        fits = (values == np.floor(values)) & (least <= values) & (values <= LARGEST_WHOLE)
        self.require(key, fits.all(), f"takes whole numbers from {least:,} to {LARGEST_WHOLE:,}")
        return values.astype(np.int64)

    def setting(self, key: str) -> float:
        if key == "degree":
            return int(self.whole(key, 1, least=0)[0])
        value = float(self.numbers(key, 1)[0])
        self.require(key, key != "gamma" or value >= 0, "must not be negative")
        return value


def _parse_vectors(body: pl.DataFrame, n_lines: int) -> tuple[Floats, Rows]:
    """A vector's line is a data file's, with `n_lines` coefficients where the label would be."""
    if body.is_empty():
        return np.zeros((n_lines, 0)), sp.csr_matrix((0, 1))
    start, text = r"^\s*(?:[^\s:]+(?:\s+|$))*", body["text"].str.replace("#.*", "")
    words = text.str.extract(start, 0).str.extract_all(r"\S+")
    if (wrong := words.list.len() != n_lines).any() or n_lines == 0:
        place = wrong.arg_max() or 0
        raise ValueError(
            f"line {body['line'][place]}: a support vector begins with "
            f"{counted(n_lines, 'coefficient')}, but this one has {len(words[place]):,}."
        )
    words = words.explode()
    coef = numbers(words).to_numpy()
    for place in np.flatnonzero(np.isnan(coef))[:1].tolist():
        line = body["line"][place // n_lines]
        raise ValueError(f"line {line}: {shown(words[place])} is not a finite number.")
    # Blank lines stand for the header, so that the parser's messages name the right line.
    lines = pl.repeat("", body["line"][-1], eager=True)
    lines = lines.scatter(body["line"] - 1, text.str.replace(start, "0 "))
    vectors = parse_libsvm(lines.str.join("\n").item(), first_index=0).rows
    return np.ascontiguousarray(coef.reshape(-1, n_lines).T), vectors


def _check_row_numbers(vectors: Rows, lines: pl.Series) -> None:
    serials = vectors[:, :1].toarray()[:, 0]
    wrong = (serials < 1) | (serials > LARGEST_WHOLE) | (serials != np.floor(serials))
    if (wrong := wrong | (np.diff(vectors.indptr) != 1)).any():
        raise ValueError(
            f"line {lines[int(wrong.argmax())]}: with a precomputed kernel, a support vector is "
            "only 0:N, where N numbers the training rows from 1."
        )
