"""`softmargin svm-train`."""

import math
import re
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from softmargin._cli.libsvm.files import check_destination, write_text
from softmargin._cli.printing import say, tell_notes
from softmargin._cli.running import OnProgress, plain_endings, with_progress

# -h is shrinking, and -wLABEL is a family of flags, which arrive among the arguments.
TRAINING_CONTEXT = {"help_option_names": ["--help"], "ignore_unknown_options": True}
_TYPES = "0 C-SVC, 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR."
_KERNELS = "0 linear, 1 polynomial, 2 RBF, 3 sigmoid, 4 precomputed."


def _flag(name: str, metavar: str, meaning: str) -> Any:
    return typer.Option(name, metavar=metavar, help=meaning)


def svm_train(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="DATA [MODEL]",
            help="LIBSVM text, and the file to write: by default DATA's name + .model, here.",
        ),
    ],
    svm_type: Annotated[int, _flag("-s", "TYPE", _TYPES)] = 0,
    kernel_type: Annotated[int, _flag("-t", "KERNEL", _KERNELS)] = 2,
    degree: Annotated[int, _flag("-d", "DEGREE", "Of the polynomial kernel.")] = 3,
    gamma: Annotated[float, _flag("-g", "GAMMA", "0 stands for 1 / the highest index.")] = 0,
    coef0: Annotated[float, _flag("-r", "COEF0", "Of the polynomial and sigmoid kernels.")] = 0,
    cost: Annotated[float, _flag("-c", "C", "The cost of slack, for types 0, 3 and 4.")] = 1,
    nu: Annotated[float, _flag("-n", "NU", "For types 1, 2 and 4.")] = 0.5,
    epsilon: Annotated[float, _flag("-p", "EPSILON", "The tube's half-width, for type 3.")] = 0.1,
    cache_size: Annotated[float, _flag("-m", "MB", "Memory for kernel values.")] = 100,
    tol: Annotated[float, _flag("-e", "TOL", "How near the optimum to stop.")] = 0.001,
    shrinking: Annotated[int, _flag("-h", "0|1", "Set aside rows that look settled.")] = 1,
    probability: Annotated[int, _flag("-b", "0|1", "Also fit probabilities.")] = 0,
    n_folds: Annotated[int | None, _flag("-v", "FOLDS", "Cross-validate; write no model.")] = None,
    quiet: Annotated[bool, typer.Option("-q", help="Leave out the account of the fit.")] = False,
) -> None:
    """Train, with LIBSVM's flags and files.

    -wLABEL WEIGHT multiplies C for one class of a C-SVC, as in -w1 5 -w-1 0.5.
    """

    def work(on_progress: OnProgress) -> tuple[str | None, list[str], list[str]]:
        from softmargin._formats.libsvm import training
        from softmargin._formats.libsvm.prediction import validation_lines
        from softmargin._formats.libsvm.record import ESTIMATORS, KERNELS
        from softmargin._formats.libsvm.rows import naming, read_examples
        from softmargin._formats.libsvm.text import model_text

        settings = {"degree": degree, "gamma": gamma, "coef0": coef0, "C": cost, "nu": nu}
        settings |= {"epsilon": epsilon, "cache_size": cache_size, "tol": tol}
        settings |= {"shrinking": bool(shrinking)}
        types = list(ESTIMATORS)[svm_type], list(KERNELS)[kernel_type]
        recipe = training.Recipe(*types, settings, class_weights, bool(probability))
        examples = read_examples(data)
        on_progress("Training", 0.0)
        with naming(data), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            recipe = training.settled(recipe, examples)
            if n_folds is None:
                fitted, lines = training.train(recipe, examples)
                text, lines = model_text(fitted), [] if quiet else lines
            else:
                values = training.cross_validate(
                    recipe, examples, n_folds, lambda share: on_progress("Validating", share)
                )
                text, lines = None, validation_lines(recipe.svm_type, values, examples.targets)
        return text, lines, list(dict.fromkeys(str(each.message) for each in caught))

    with plain_endings():
        class_weights, data, model = _weights_and_files(arguments)
        for flag, value, is_legal, legal in (
            ("-s", svm_type, 0 <= svm_type <= 4, "0, 1, 2, 3 or 4"),
            ("-t", kernel_type, 0 <= kernel_type <= 4, "0, 1, 2, 3 or 4"),
            ("-d", degree, kernel_type != 1 or 0 <= degree < 2**31, "at least 0"),
            ("-g", gamma, 0 <= gamma < math.inf, "finite and at least 0"),
            ("-r", coef0, math.isfinite(coef0), "finite"),
            ("-c", cost, svm_type in (1, 2) or cost > 0, "above 0"),
            ("-c", cost, svm_type != 4 or cost < math.inf, "finite"),
            ("-n", nu, svm_type in (0, 3) or 0 < nu <= 1, "above 0 and at most 1"),
            ("-p", epsilon, svm_type != 3 or 0 <= epsilon < math.inf, "finite and at least 0"),
            ("-m", cache_size, 0 < cache_size < math.inf, "finite and above 0"),
            ("-e", tol, 0 < tol < math.inf, "finite and above 0"),
            ("-h", shrinking, shrinking in (0, 1), "0 or 1"),
            ("-b", probability, probability in (0, 1), "0 or 1"),
            ("-v", n_folds, n_folds is None or n_folds >= 2, "at least 2"),
        ):
            if not is_legal:
                raise ValueError(f"{flag} must be {legal}, not {value}.")
        degree = degree if kernel_type == 1 else 3
        if n_folds is None:
            check_destination(model, data)
        text, lines, notes = with_progress(work)
        if text is not None:
            write_text(model, text)
        tell_notes(notes)
        for line in lines:
            say(line)


def _weights_and_files(arguments: list[str]) -> tuple[dict[int, float], Path, Path]:
    weights: dict[int, float] = {}
    files, words = [], iter(arguments)
    for word in words:
        if not word.startswith("-"):
            files.append(Path(word))
            continue
        if not word.startswith("-w"):
            raise ValueError(f"There is no flag {word}. --help lists them.")
        if not re.fullmatch(r"[-+]?[0-9]{1,10}", word[2:]):
            raise ValueError(f"-w is joined to a class's label, as in -w1 5 or -w-1 5, not {word}.")
        try:
            weight = float(next(words, ""))
        except ValueError:
            weight = math.nan
        if not 0 <= weight < math.inf:
            raise ValueError(f"{word} must be followed by a finite weight of at least 0.")
        weights[int(word[2:])] = weights.get(int(word[2:]), 1.0) * weight
    if not 1 <= len(files) <= 2:
        raise ValueError(f"Give DATA and perhaps MODEL, not {len(files)} files.")
    return weights, files[0], files[1] if len(files) == 2 else Path(f"{files[0].name}.model")
