"""Models as ONNX, for programs that have no Python."""

import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import onnx


def to_onnx(model: Any) -> "onnx.ModelProto":
    """Convert a fitted model, with its preprocessing, to an ONNX graph that works in float64.

    The graph is run in onnxruntime on trial rows, and returned only if it answers as the model
    does. This needs the `onnx` extra.

    Parameters
    ----------
    model : estimator or CertifiedFit
        A softmargin estimator, alone or in a scikit-learn pipeline or search. Pass one of
        scikit-learn's own through `from_sklearn` first.

    Returns
    -------
    onnx.ModelProto
        Write it with `onnx.save`. Its input is the float64 matrix `X` or, for a model fitted on a
        data frame, one vector for each column that it uses, by name. Its outputs are `prediction`
        and, where the model has them, `scores` (of `decision_function`), `probabilities`, and the
        certified interval's `lower` and `upper`.

    Raises
    ------
    TypeError
        If some part has no conversion. The message names it.
    ValueError
        If the model is not fitted, is too large for ONNX, or fails the check.
    ImportError
        If onnx or onnxruntime is not installed.
    """
    return with_spellings(model, None)


def with_spellings(model: Any, spellings: Mapping[str, str] | None) -> "onnx.ModelProto":
    """`to_onnx`, with each class spelled as it was in the training file."""
    for package in ("onnx", "onnxruntime"):
        try:
            importlib.import_module(package)
        except ImportError as error:
            raise ImportError(
                f"Export to ONNX needs {package}. Install it with: pip install onnx onnxruntime",
                name=package,
            ) from error
    from softmargin._formats.onnx.assembly import checked_graph

    return checked_graph(model, spellings)
