"""All that a model file may hold: each type's name in the file, and its fitted attributes.

Files must open in every later release. So a name here stays for good, even if its class moves,
and an attribute that is added later must be optional. Parameters are stored by name, and one
that an old file lacks takes its default.
"""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from softmargin._formats import consistency
from softmargin._formats.consistency import Attribute, Rule


@dataclass(frozen=True)
class Layout:
    module: str
    attributes: dict[str, Attribute] = field(default_factory=dict)
    rule: Rule = consistency.no_rule


def _array(*axes: str, optional: bool = False, nullable: bool = False) -> Attribute:
    return Attribute(axes=axes, optional=optional, nullable=nullable)


_VALUE = Attribute()
_OPTIONAL = Attribute(optional=True)

_INPUT = {
    "n_features_in_": Attribute(counts="features"),
    "feature_names_in_": _array("features", optional=True),
}
_CLASSES = {"classes_": _array("classes")}
_NETWORK = _INPUT | dict.fromkeys(["coefs_", "intercepts_", "n_iter_", "objective_"], _VALUE)

# What `set_output` sets.
_OUTPUT = {"_sklearn_output_config": _OPTIONAL}
_PER_FEATURE = _array("features", nullable=True)


def _scaler(*per_feature: str, **others: Attribute) -> Layout:
    attributes = _INPUT | _OUTPUT | dict.fromkeys(per_feature, _PER_FEATURE) | others
    return Layout("sklearn.preprocessing", attributes)


LAYOUTS = {
    "Certificate": Layout("softmargin", rule=consistency.certificate),
    "CertifiedFit": Layout("softmargin", rule=consistency.certified_fit),
    "MarginMLPClassifier": Layout("softmargin", _NETWORK | _CLASSES, consistency.network),
    "MarginMLPRegressor": Layout("softmargin", _NETWORK, consistency.network),
    **{
        f"kernels.{name}": Layout("softmargin.kernels")
        for name in ("Constant", "Laplacian", "Linear", "Polynomial", "RBF", "Sigmoid")
    },
    **{
        f"kernels.{name}": Layout("softmargin.kernels", rule=consistency.kernel_parts)
        for name in ("Normalized", "Product", "Sum")
    },
    "tables.TableEncoder": Layout("softmargin._tables.encoder", {"columns_": _VALUE}),
    "tables.SparseScaler": Layout(
        "softmargin._tables.scaling",
        dict.fromkeys(["columns_", "center_", "scale_"], _array("kept")),
    ),
    "tables.ScaledTarget": Layout(
        "softmargin._tables.scaling", dict.fromkeys(["regressor_", "center_", "scale_"], _VALUE)
    ),
    "sklearn.Pipeline": Layout("sklearn.pipeline"),
    "sklearn.StandardScaler": _scaler("mean_", "var_", "scale_", n_samples_seen_=_VALUE),
    "sklearn.MinMaxScaler": _scaler(
        "min_", "scale_", "data_min_", "data_max_", "data_range_", n_samples_seen_=_VALUE
    ),
    "sklearn.MaxAbsScaler": _scaler("scale_", "max_abs_", n_samples_seen_=_VALUE),
    "sklearn.RobustScaler": _scaler("center_", "scale_"),
    "sklearn.Normalizer": _scaler(),
}

_NAMES = {name.rpartition(".")[2]: name for name in LAYOUTS}


def class_named(name: str) -> Any:
    """Imports on demand, so that a file loads only the estimators that it holds."""
    return getattr(import_module(LAYOUTS[name].module), name.rpartition(".")[2])


def type_name(kind: type) -> str | None:
    """None for a type that is not listed, even a subclass or a namesake of one that is."""
    name = _NAMES.get(kind.__name__)
    return name if name is not None and class_named(name) is kind else None
