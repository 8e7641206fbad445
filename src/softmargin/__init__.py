"""Fast support vector machines that tell you how wrong they can be."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names resolve on first use, so that `softmargin --help` loads neither numba nor scikit-learn.
_HOMES = {
    "SVC": "_estimators.svc",
    "SVCCV": "_estimators.svc_cv",
    "SVRCV": "_estimators.svr_cv",
    "KernelRidgeCV": "_estimators.kernel_ridge_cv",
    "NuSVC": "_estimators.svc",
    "SVR": "_estimators.svr",
    "NuSVR": "_estimators.svr",
    "OneClassSVM": "_estimators.one_class",
    "LinearSVC": "_estimators.linear_svc",
    "l1_min_c": "_estimators.linear_svc",
    "LinearSVR": "_estimators.linear_svr",
    "KernelRidge": "_estimators.kernel_ridge",
    "GaussianProcessRegressor": "_estimators.gaussian_process",
    "LPBoostClassifier": "_estimators.lpboost",
    "MarginMLPClassifier": "_estimators.mlp",
    "MarginMLPRegressor": "_estimators.mlp",
    "NystromSVC": "_estimators.nystrom",
    "NystromRidge": "_estimators.nystrom",
    "Certificate": "_guarantees.certificate",
    "CertifiedFit": "_guarantees.certified_fit",
    "fit_certified": "_guarantees.holdout",
    "certify": "_guarantees.holdout",
    "margins": "_guarantees.margin_distribution",
    "Margins": "_guarantees.margin_distribution",
    "margin_bounds": "_guarantees.margin_table",
    "MarginBounds": "_guarantees.bound_table",
    "save": "_formats.model_file",
    "load": "_formats.model_file",
    "from_sklearn": "_formats.from_sklearn",
    "to_onnx": "_formats.onnx_export",
    "save_libsvm": "_formats.libsvm_model",
    "load_libsvm": "_formats.libsvm_model",
    "MarginDisplay": "_report.margin_display",
    "MarginBoundsDisplay": "_report.bounds_display",
    "TuningDisplay": "_report.tuning_display",
    "ConfusionDisplay": "_report.confusion_display",
    "ResidualDisplay": "_report.residual_display",
    "BoundaryDisplay": "_report.boundary_display",
}
_NAMESPACES = ("bounds", "kernels")

__all__ = [*_HOMES, *_NAMESPACES]

if TYPE_CHECKING:
    from softmargin import bounds as bounds
    from softmargin import kernels as kernels
    from softmargin._estimators.gaussian_process import (
        GaussianProcessRegressor as GaussianProcessRegressor,
    )
    from softmargin._estimators.kernel_ridge import KernelRidge as KernelRidge
    from softmargin._estimators.kernel_ridge_cv import KernelRidgeCV as KernelRidgeCV
    from softmargin._estimators.linear_svc import LinearSVC as LinearSVC
    from softmargin._estimators.linear_svc import l1_min_c as l1_min_c
    from softmargin._estimators.linear_svr import LinearSVR as LinearSVR
    from softmargin._estimators.lpboost import LPBoostClassifier as LPBoostClassifier
    from softmargin._estimators.mlp import MarginMLPClassifier as MarginMLPClassifier
    from softmargin._estimators.mlp import MarginMLPRegressor as MarginMLPRegressor
    from softmargin._estimators.nystrom import NystromRidge as NystromRidge
    from softmargin._estimators.nystrom import NystromSVC as NystromSVC
    from softmargin._estimators.one_class import OneClassSVM as OneClassSVM
    from softmargin._estimators.svc import SVC as SVC
    from softmargin._estimators.svc import NuSVC as NuSVC
    from softmargin._estimators.svc_cv import SVCCV as SVCCV
    from softmargin._estimators.svr import SVR as SVR
    from softmargin._estimators.svr import NuSVR as NuSVR
    from softmargin._estimators.svr_cv import SVRCV as SVRCV
    from softmargin._formats.from_sklearn import from_sklearn as from_sklearn
    from softmargin._formats.libsvm_model import load_libsvm as load_libsvm
    from softmargin._formats.libsvm_model import save_libsvm as save_libsvm
    from softmargin._formats.model_file import load as load
    from softmargin._formats.model_file import save as save
    from softmargin._formats.onnx_export import to_onnx as to_onnx
    from softmargin._guarantees.bound_table import MarginBounds as MarginBounds
    from softmargin._guarantees.certificate import Certificate as Certificate
    from softmargin._guarantees.certified_fit import CertifiedFit as CertifiedFit
    from softmargin._guarantees.holdout import certify as certify
    from softmargin._guarantees.holdout import fit_certified as fit_certified
    from softmargin._guarantees.margin_distribution import Margins as Margins
    from softmargin._guarantees.margin_distribution import margins as margins
    from softmargin._guarantees.margin_table import margin_bounds as margin_bounds
    from softmargin._report.boundary_display import BoundaryDisplay as BoundaryDisplay
    from softmargin._report.bounds_display import MarginBoundsDisplay as MarginBoundsDisplay
    from softmargin._report.confusion_display import ConfusionDisplay as ConfusionDisplay
    from softmargin._report.margin_display import MarginDisplay as MarginDisplay
    from softmargin._report.residual_display import ResidualDisplay as ResidualDisplay
    from softmargin._report.tuning_display import TuningDisplay as TuningDisplay


def __getattr__(name: str) -> Any:
    if name in _NAMESPACES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])
