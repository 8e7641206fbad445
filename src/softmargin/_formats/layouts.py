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
_LINEAR = _INPUT | dict.fromkeys(["coef_", "intercept_", "n_iter_"], _VALUE)
_KERNEL_MACHINE = _INPUT | {
    "kernel_": _VALUE,
    "gamma_": _VALUE,
    "shape_fit_": _VALUE,
    "support_": _array("vectors"),
    "n_support_": _array("groups"),
    "support_vectors_": _VALUE,
    "dual_coef_": _array("lines", "vectors"),
    "intercept_": _array("machines"),
    "slack_": _array("lines", "rows"),
    "weight_norm_": _array("machines"),
    "objective_": _array("machines"),
    "duality_gap_": _array("machines"),
    "n_iter_": _VALUE,
    "fit_status_": _VALUE,
    "_weights": _array("machines", "features", nullable=True),
    "_callable_rows": _VALUE,
}
_KERNEL_CLASSIFIER = (
    _KERNEL_MACHINE
    | _CLASSES
    | {
        "class_weight_": _array("classes"),
        "probA_": _array("sigmoids"),
        "probB_": _array("sigmoids"),
    }
)
_KERNEL_REGRESSOR = _KERNEL_MACHINE | {"epsilon_": _VALUE}
_ONE_CLASS = _KERNEL_MACHINE | {"offset_": _array("machines")}
_KERNEL_RIDGE = _INPUT | {
    "X_fit_": _array("rows", "features"),
    "dual_coef_": _VALUE,
    "intercept_": _VALUE,
    "loo_residuals_": _OPTIONAL,
    "_kernel": _VALUE,
    "_primal_coef": _VALUE,
}
_GAUSSIAN_PROCESS = _INPUT | {
    "kernel_": _VALUE,
    "amplitude_": _VALUE,
    "noise_": _VALUE,
    "log_marginal_likelihood_value_": _VALUE,
    "_rows": _array("rows", "features"),
    "_row_noise": _array("rows"),
    "_coef": _array("rows", "targets"),
    "_center": _array("targets"),
    "_scale": _array("targets"),
}
_BOOSTER = _INPUT | {
    **_CLASSES,
    "hypotheses_": _VALUE,
    "estimator_weights_": _array("hypotheses"),
    "n_estimators_": _array("machines"),
    "intercept_": _array("machines"),
    "rho_": _array("machines"),
    "objective_": _array("machines"),
    "duality_gap_": _array("machines"),
    "gap_is_proven_": _VALUE,
    "n_iter_": _array("machines"),
}
_SEARCH = _INPUT | dict.fromkeys(
    ["best_estimator_", "best_params_", "best_score_", "best_index_", "cv_results_", "criterion_"],
    _VALUE,
)

# What `set_output` sets.
_OUTPUT = {"_sklearn_output_config": _OPTIONAL}
_PER_FEATURE = _array("features", nullable=True)


def _scaler(*per_feature: str, **others: Attribute) -> Layout:
    attributes = _INPUT | _OUTPUT | dict.fromkeys(per_feature, _PER_FEATURE) | others
    return Layout("sklearn.preprocessing", attributes)


LAYOUTS = {
    "Certificate": Layout("softmargin", rule=consistency.certificate),
    "CertifiedFit": Layout("softmargin", rule=consistency.certified_fit),
    "SVC": Layout("softmargin", _KERNEL_CLASSIFIER, consistency.kernel_machine),
    "NuSVC": Layout("softmargin", _KERNEL_CLASSIFIER, consistency.kernel_machine),
    "SVR": Layout("softmargin", _KERNEL_REGRESSOR, consistency.kernel_machine),
    "NuSVR": Layout("softmargin", _KERNEL_REGRESSOR, consistency.kernel_machine),
    "OneClassSVM": Layout("softmargin", _ONE_CLASS, consistency.kernel_machine),
    **{name: Layout("softmargin", _SEARCH) for name in ("SVCCV", "SVRCV", "KernelRidgeCV")},
    "LinearSVC": Layout("softmargin", _LINEAR | _CLASSES, consistency.linear_machine),
    "LinearSVR": Layout("softmargin", _LINEAR, consistency.linear_machine),
    "KernelRidge": Layout("softmargin", _KERNEL_RIDGE, consistency.kernel_ridge),
    "GaussianProcessRegressor": Layout("softmargin", _GAUSSIAN_PROCESS),
    "LPBoostClassifier": Layout("softmargin", _BOOSTER, consistency.booster),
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
    # Unfitted only, as LPBoost's `estimator`. It keeps its fitted trees as arrays.
    "sklearn.DecisionTreeClassifier": Layout("sklearn.tree"),
    "sklearn.ExtraTreeClassifier": Layout("sklearn.tree"),
}

_NAMES = {name.rpartition(".")[2]: name for name in LAYOUTS}


def class_named(name: str) -> Any:
    """Imports on demand, so that a file loads only the estimators that it holds."""
    return getattr(import_module(LAYOUTS[name].module), name.rpartition(".")[2])


def type_name(kind: type) -> str | None:
    """None for a type that is not listed, even a subclass or a namesake of one that is."""
    name = _NAMES.get(kind.__name__)
    return name if name is not None and class_named(name) is kind else None
