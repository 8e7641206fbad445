"""`softmargin certify`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from softmargin._cli.files import load_model
from softmargin._cli.options import AsJson, Confidence, MissRate, ModelFile, Tolerance, check_claim
from softmargin._cli.printing import say_result
from softmargin._cli.running import OnProgress, plain_endings, with_progress


def certify(
    model: ModelFile,
    data: Annotated[
        Path, typer.Argument(metavar="FRESH_DATA", help="Labeled rows that fit never saw.")
    ],
    confidence: Confidence = 0.95,
    tolerance: Tolerance = None,
    miss_rate: MissRate = None,
    as_json: AsJson = False,
) -> None:
    """Bound a saved model's error from fresh rows."""

    def work(on_progress: OnProgress) -> Any:
        from softmargin._workflow.applying import certify_dataset
        from softmargin._workflow.dataset import read_for_model

        fitted = load_model(model)
        rows = read_for_model(data, fitted.layout)
        on_progress("Testing", 0.5)
        return certify_dataset(
            fitted, rows, confidence=confidence, tolerance=tolerance, miss_rate=miss_rate
        )

    with plain_endings():
        check_claim(confidence, tolerance, miss_rate)
        certificate, account = with_progress(work)
        facts = [("Model", certificate.predictor), ("Tested on", f"{account['rows']:,} rows")]
        say_result(certificate, account, facts, as_json=as_json)
