"""`softmargin predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from softmargin._cli.files import check_output, load_model
from softmargin._cli.options import ModelFile
from softmargin._cli.printing import say, tell, tell_notes
from softmargin._cli.running import OnProgress, plain_endings, with_progress


def predict(
    model: ModelFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Rows like the training file's.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write the CSV here, not to stdout."),
    ] = None,
    proba: Annotated[bool, typer.Option("--proba", help="Add each class's probability.")] = False,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Copy this column to the output. Repeatable."),
    ] = None,
) -> None:
    """Predict each row, with the certified interval in regression."""

    def work(on_progress: OnProgress) -> Any:
        from softmargin._tables.writing import csv_text
        from softmargin._workflow.applying import predict_dataset
        from softmargin._workflow.dataset import read_for_model

        fitted = load_model(model)
        rows = read_for_model(data, fitted.layout)
        answers, notes = predict_dataset(
            fitted, rows, proba=proba, keep=keep or [], on_progress=on_progress
        )
        text, writing_notes = csv_text(answers)
        return text, notes + writing_notes, fitted.fit.certificate

    with plain_endings():
        if output is not None:
            check_output(output, model, data)
        text, notes, certificate = with_progress(work)
        tell_notes(notes)
        if output is not None:
            from softmargin._formats.atomic import write_atomically

            write_atomically(output, text.encode())
        elif sys.stdout.isatty():
            for line in text.removesuffix("\n").split("\n"):
                say(line)
        else:
            sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
        tell(str(certificate))
