"""`softmargin margins`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from softmargin._cli.files import load_model
from softmargin._cli.options import AsJson, Confidence, ModelFile, Tolerance, check_claim
from softmargin._cli.printing import say, say_json, tell_notes
from softmargin._cli.running import OnProgress, plain_endings, with_progress


def margins(
    model: ModelFile,
    data: Annotated[
        Path, typer.Argument(metavar="TRAINING_DATA", help="The file that fit was given.")
    ],
    confidence: Confidence = 0.95,
    tolerance: Tolerance = None,
    as_json: AsJson = False,
) -> None:
    """Show a saved model's margins, and every margin bound."""

    def work(on_progress: OnProgress) -> Any:
        from softmargin._workflow.applying import margins_of_dataset
        from softmargin._workflow.dataset import read_for_model

        fitted = load_model(model)
        rows = read_for_model(data, fitted.layout)
        on_progress("Measuring", 0.5)
        return fitted.fit.certificate, *margins_of_dataset(
            fitted, rows, confidence=confidence, tolerance=tolerance
        )

    with plain_endings():
        check_claim(confidence, tolerance, None)
        certificate, found, table, account = with_progress(work)
        tell_notes(account["notes"])
        if as_json:
            results = {"margins": found, "margin_bounds": table, "certificate": certificate}
            say_json(account | {name: result.to_dict() for name, result in results.items()})
            return
        for line in f"{found!r}\n\n{table!r}".splitlines():
            say(line)
