"""Figures as the bytes of a file, drawn alike whatever the user's Matplotlib settings are."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from cycler import cycler
from matplotlib.figure import Figure

_COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#9467bd", "#8c564b"),
    *("#7f7f7f", "#bcbd22", "#17becf", "#e377c2", "#393b79", "#637939"),
)
_STYLE = {
    "axes.edgecolor": "#777777",
    "axes.prop_cycle": cycler(color=_COLORS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "legend.edgecolor": "none",
    "savefig.dpi": 150,
    "svg.hashsalt": "softmargin",
}
_WITHOUT_DATES = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def house_style(file_format: str) -> Iterator[None]:
    """An SVG keeps its text as text, so a browser draws any script with fonts of its own."""
    as_text = {"svg.fonttype": "none"} if file_format == "svg" else {}
    with matplotlib.style.context(["default", _STYLE | as_text]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(width: float, height: float) -> Any:
    """Not through pyplot, which would start a back end and keep the figure."""
    return Figure(figsize=(width, height), layout="constrained")


def encoded(figure: Any, file_format: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=file_format, metadata=_WITHOUT_DATES.get(file_format))
    return file.getvalue()
