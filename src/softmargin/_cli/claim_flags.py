"""The flags that `fit` and `certify` share for classes and groups."""

from typing import Annotated

import typer

Positive = Annotated[
    str | None,
    typer.Option(metavar="LABEL", help="Also certify this class's sensitivity and specificity."),
]
Group = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Rows that share this column's value, such as a patient, are alike."
    ),
]


def per_class_flag(default: str) -> typer.models.OptionInfo:
    return typer.Option(
        "--per-class/--no-per-class",
        help=f"Also certify each class's recall.  [default: {default}]",
        show_default=False,
    )
