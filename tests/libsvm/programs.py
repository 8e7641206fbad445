"""LIBSVM's programs and ours, behind one call, and data files for both."""

import shutil
import subprocess

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file
from typer.testing import CliRunner

from softmargin._cli import app

needs_libsvm = pytest.mark.skipif(
    not all(map(shutil.which, ["svm-train", "svm-predict", "svm-scale"])),
    reason="LIBSVM's programs are not on PATH; Debian has them in libsvm-tools",
)


def theirs(command):
    return subprocess.run(command.split(), capture_output=True, text=True, check=True, timeout=60)


def ours(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def sample(task, n_rows, seed=0):
    """Overlapping classes that first appear out of order, in rows with zeros."""
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n_rows, 5)) * (rng.random((n_rows, 5)) < 0.8)).round(4)
    scores = X[:, :4] + rng.normal(0, 0.7, (n_rows, 4))
    if task == "regression":
        return X, (np.sin(X[:, 0]) + 0.3 * scores[:, 1]).round(4)
    labels = np.array([7, -2, 30, 0] if task == "multiclass" else [-1, 1])
    y = labels[scores[:, : len(labels)].argmax(axis=1)]
    y[: len(labels)] = labels
    return X, y


def dump(path, X, y, zero_based=False):
    dump_svmlight_file(X, y, str(path), zero_based=zero_based)


def dump_kernel(path, matrix, y, serials):
    with path.open("w") as file:
        for label, serial, row in zip(y, serials, matrix, strict=True):
            print(label, f"0:{serial}", *(f"{j}:{v}" for j, v in enumerate(row, 1)), file=file)
