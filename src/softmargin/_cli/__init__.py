"""The `softmargin` command. Each module parses, calls one function and prints.

The numerical packages are imported inside the commands, so that `--help` is quick.
"""

import os
import sys
from typing import Annotated

import typer

from softmargin import __version__
from softmargin._cli.certify import certify
from softmargin._cli.export import export
from softmargin._cli.fit import fit
from softmargin._cli.libsvm.predict import svm_predict
from softmargin._cli.libsvm.scale import svm_scale
from softmargin._cli.libsvm.train import TRAINING_CONTEXT, svm_train
from softmargin._cli.margins import margins
from softmargin._cli.plan import plan
from softmargin._cli.predict import predict

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (fit, predict, certify, margins, plan, export):
    app.command()(command)
app.command(context_settings=TRAINING_CONTEXT)(svm_train)
app.command()(svm_predict)
app.command()(svm_scale)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"softmargin {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fast support vector machines that tell you how wrong they can be."""


def main() -> None:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by `>&-`
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    # On Windows, Typer would expand a quoted 'data/*.parquet' into several arguments.
    app(prog_name="softmargin", windows_expand_args=False)
