"""Public data sets by name: from a folder if one is given, otherwise from OpenML.

A folder holds NAME.npz (X, y and perhaps X_test, y_test), or NAME.svm.gz in LIBSVM's text format
and perhaps NAME_test.svm.gz. OpenML's copies may differ from those in row order or split, so
compare timings only within one run.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import datasets
from sklearn.preprocessing import StandardScaler

# OpenML's name for each set, and how many of its rows are for training (None: all).
_OPENML = {
    "a9a": ("a9a", 32561),
    "fashion_mnist": ("Fashion-MNIST", 60000),
    "ijcnn1": ("ijcnn", 49990),
    "letter": ("letter", 16000),
    "magic": ("MagicTelescope", None),
    "pima": ("diabetes", None),
    "shuttle": ("shuttle", 43500),
    "usps": ("usps", 7291),
    "spambase": ("spambase", None),
    "w8a": ("w8a", 49749),
}
REGRESSION = {
    *("abalone", "california", "concrete", "cpu_act", "cpusmall", "diamonds"),
    "wine_quality_white",
}


@dataclass(frozen=True)
class Dataset:
    """Float64 rows, dense or CSR. The test part is None where there is no standard one."""

    X: Any
    y: Any
    X_test: Any = None
    y_test: Any = None


def load(name: str, data_dir: Path | str | None = None) -> Dataset:
    parts = _fetch(name) if data_dir is None else _read(name, Path(data_dir))
    return Dataset(*(part.astype(np.float64) for part in parts))


def standardized(X: Any) -> Any:
    return StandardScaler().fit_transform(X.toarray() if sp.issparse(X) else X)


def _read(name: str, folder: Path) -> list[Any]:
    if (archive := folder / f"{name}.npz").exists():
        with np.load(archive) as arrays:
            return [arrays[key] for key in ("X", "y", "X_test", "y_test") if key in arrays]
    train, test = folder / f"{name}.svm.gz", folder / f"{name}_test.svm.gz"
    if not train.exists():
        raise SystemExit(f"{folder} has neither {archive.name} nor {train.name}.")
    parts = datasets.load_svmlight_files([str(path) for path in (train, test) if path.exists()])
    for X in parts[::2]:  # scikit-learn's solvers refuse 64-bit indices
        X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return list(parts)


def _fetch(name: str) -> list[Any]:
    try:
        if name == "california":
            return list(datasets.fetch_california_housing(return_X_y=True))
        if name == "news20":
            return list(datasets.fetch_20newsgroups_vectorized(return_X_y=True))
        if name == "covtype15k":
            return [part[:15120] for part in datasets.fetch_covtype(return_X_y=True)]
        title, n_train = _OPENML[name]
        X, labels = datasets.fetch_openml(title, version=1, return_X_y=True, as_frame=False)
    except OSError as error:
        raise SystemExit(f"Could not download {name} ({error}). Use --data DIR.") from error
    y = np.unique(labels, return_inverse=True)[1]
    return [X, y] if n_train is None else [X[:n_train], y[:n_train], X[n_train:], y[n_train:]]
