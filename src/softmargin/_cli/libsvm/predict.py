"""`softmargin svm-predict`."""

from pathlib import Path
from typing import Annotated

import typer

from softmargin._cli.libsvm.files import check_destination, write_text
from softmargin._cli.printing import say
from softmargin._cli.running import OnProgress, plain_endings, with_progress


def svm_predict(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="LIBSVM text.")],
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A LIBSVM model file.")],
    output: Annotated[Path, typer.Argument(metavar="OUTPUT", help="Gets a line for each row.")],
    probability: Annotated[
        int, typer.Option("-b", metavar="0|1", help="Give probabilities, and the likeliest class.")
    ] = 0,
    quiet: Annotated[bool, typer.Option("-q", help="Print no score.")] = False,
) -> None:
    """Predict, with LIBSVM's flags and files."""

    def work(on_progress: OnProgress) -> tuple[str, list[str]]:
        from softmargin._formats.libsvm import prediction
        from softmargin._formats.libsvm.rows import naming, read_examples
        from softmargin._formats.libsvm.text import is_libsvm_model, read_model

        if is_libsvm_model(data):
            raise ValueError(f"{data} is a model. The order is DATA MODEL OUTPUT.")
        fitted = read_model(model)
        if probability and not fitted.has_probabilities:
            raise ValueError(f"{model} has no probabilities. Train it with -b 1.")
        examples = read_examples(data)
        on_progress("Predicting", 0.0)
        with naming(data):
            answers = prediction.predict(
                fitted, examples.rows, with_probabilities=bool(probability)
            )
        lines = prediction.noise_lines(fitted) if probability else []
        return answers.text(), lines + prediction.result_lines(fitted, answers, examples.targets)

    with plain_endings():
        if probability not in (0, 1):
            raise ValueError(f"-b must be 0 or 1, not {probability}.")
        check_destination(output, data, model)
        text, lines = with_progress(work)
        write_text(output, text)
        for line in [] if quiet else lines:
            say(line)
