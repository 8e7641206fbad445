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
Independent = Annotated[
    bool,
    typer.Option(
        "--independent",
        help="Your word that the rows are independent: do not look for repeated subjects, copies, "
        "twins or an order in time.",
    ),
]


def per_class_flag(default: str) -> typer.models.OptionInfo:
    return typer.Option(
        "--per-class/--no-per-class",
        help=f"Also certify each class's recall.  [default: {default}]",
        show_default=False,
    )
