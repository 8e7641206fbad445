"""Arguments that several commands take."""

import math
from pathlib import Path
from typing import Annotated

import typer

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A file from `softmargin fit`.")]
Confidence = Annotated[
    float, typer.Option(metavar="P", help="The probability that the claim is true.")
]
Tolerance = Annotated[
    float | None,
    typer.Option(metavar="T", help="Regression: bound the share of rows missed by more than T."),
]
MissRate = Annotated[
    float | None,
    typer.Option(metavar="P", help="Regression: certify a tolerance that only this share exceed."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def check_claim(confidence: float, tolerance: float | None, miss_rate: float | None) -> None:
    """Refuse in the flags' own words, and before any file is read."""
    for flag, share, example in ("--confidence", confidence, 0.95), ("--miss-rate", miss_rate, 0.1):
        if share is not None and not 0 < share < 1:
            raise ValueError(f"{flag} must lie between 0 and 1, such as {example}, not {share:g}.")
    if tolerance is not None and not 0 <= tolerance < math.inf:
        raise ValueError(f"--tolerance must be a finite number of at least 0, not {tolerance:g}.")
    if tolerance is not None and miss_rate is not None:
        raise ValueError("Give --tolerance or --miss-rate, not both: each certifies the other.")
