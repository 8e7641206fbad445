"""`softmargin fit`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from softmargin._auto.models import AUTO, MODEL_NAMES
from softmargin._cli.claim_flags import Group, Independent, Positive, per_class_flag
from softmargin._cli.files import check_output
from softmargin._cli.options import (
    AsJson,
    Confidence,
    MissRate,
    Reading,
    Tolerance,
    check_claim,
    reads_data,
)
from softmargin._cli.printing import say_result, tell
from softmargin._cli.report import ReportFile, check_report, write_report
from softmargin._cli.running import OnProgress, plain_endings, with_progress
from softmargin._runtime.deadline import Deadline
from softmargin._workflow.data.cluster_paths import matching_files

ModelName = Literal[MODEL_NAMES]  # type: ignore[valid-type]
Task = Literal["classification", "regression"]
Method = Literal["holdout", "margin", "support"]


@reads_data
def fit(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="CSV, Excel, Parquet, ARFF or LIBSVM text.")
    ],
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="What to predict.  [default: the last]")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Save the model here.")
    ] = None,
    report: ReportFile = None,
    drop: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Do not predict from this column. Repeatable."),
    ] = None,
    features: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B,...", help="Predict from these columns only. Repeatable."),
    ] = None,
    group: Group = None,
    independent: Independent = False,
    positive: Positive = None,
    per_class: Annotated[bool | None, per_class_flag("if they are imbalanced")] = None,
    balanced: Annotated[
        bool, typer.Option("--balanced", help="Let a rare class count as much as a common one.")
    ] = False,
    task: Annotated[
        Task | None, typer.Option(help="[default: what the model or the target suggests]")
    ] = None,
    model: Annotated[
        ModelName | None, typer.Option(help="[default: auto; with --set, svc or svr]")
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Do not change to nystrom, however many the rows.")
    ] = False,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=VALUE", help="Fix a setting, such as C=10. Repeatable."
        ),
    ] = None,
    method: Annotated[
        Method,
        typer.Option("--certificate", help="margin and support hold out no rows, but are looser."),
    ] = "holdout",
    unlabeled: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Fresh rows without labels, to certify a fit on all of DATA."
        ),
    ] = None,
    confidence: Confidence = 0.95,
    tolerance: Tolerance = None,
    miss_rate: MissRate = None,
    max_time: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Do the best that this time allows.")
    ] = None,
    scheduler: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS|local",
            help="Fit on a Dask cluster. DATA may then be a pattern such as 'data/*.parquet'.",
        ),
    ] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="Draws the hold-outs.")
    ] = 0,
    as_json: AsJson = False,
    *,
    reading: Reading,
) -> None:
    """Scale, tune, fit and certify a model."""
    deadline = Deadline(max_time)

    def work(on_progress: OnProgress) -> Any:
        from softmargin._workflow.choices import Options, check_dask_options, check_options
        from softmargin._workflow.data.dataset import read_training
        from softmargin._workflow.fitting import fit_dataset, fit_on_cluster
        from softmargin._workflow.settings import parse_settings

        options = Options(
            model=model,
            task=task,
            settings=parse_settings(assignments or []),
            exact=exact,
            method=method,
            confidence=confidence,
            tolerance=tolerance,
            miss_rate=miss_rate,
            drop=tuple(drop or ()),
            features=tuple(features or ()),
            group=group,
            independent=independent,
            positive=positive,
            per_class=per_class,
            balanced=balanced,
            seed=seed,
        )
        check_options(options, unlabeled is not None)
        if scheduler is not None:
            others = {"--unlabeled": unlabeled, "--max-time": max_time, "--report": report}
            check_dask_options(options, reading, others)
            return fit_on_cluster(data, target, scheduler, options, on_progress, reading)
        rows = read_training(data, target, reading, group=group)
        return fit_dataset(rows, options, deadline, on_progress, unlabeled, reading)

    with plain_endings():
        check_claim(confidence, tolerance, miss_rate)
        if max_time is not None and not max_time > 0:
            raise ValueError(f"--max-time must be more than 0 seconds, not {max_time:g}.")
        if output is not None:
            inputs = [data] if scheduler is None else matching_files(data)
            check_output(output, *inputs, unlabeled or data)
        check_report(report, output, data, unlabeled)
        record = with_progress(work)
        if output is not None:
            from softmargin._formats.native.model_file import save_with_notes

            save_with_notes(record.fit, output, record.saved.file_notes())
        try:
            say_result(record.certificate, record.account, _facts(record), as_json=as_json)
            tell(f"Saved {output}" if output else "The model was not saved; -o MODEL saves it.")
        finally:  # even if stdout is a closed pipe
            if report is not None:
                write_report(report, record)


def _facts(record: Any) -> Iterator[tuple[str, str]]:
    from softmargin._tables.cells.values import counted, listed, shown

    certificate, account, kind = record.certificate, record.account, "a quantity"
    if "classes" in account:
        kind = f"{len(account['classes'])} classes: {listed(account['classes'])}"
    yield "Target", f"{shown(account['target'])}, as {kind}" + ", balanced" * account["balanced"]
    rests_on = {
        "holdout": "tested on {:,} others",
        "disagreement": "compared with a model that was tested on {:,}",
        "margin": "bounded by the margins of {:,}",
        "support": "bounded by its support vectors among those {:,}",
    }[certificate.method]
    if account["groups"]:
        yield "Groups", f"{account['groups']:,}, {record.groups_in_words()}"
        rests_on = "tested on one row from each of the other {:,} groups"
    rests_on = f", {rests_on.format(certificate.n_units)}" * (not certificate.withheld)
    yield "Model", certificate.predictor + rests_on
    if account["model"] == AUTO:
        yield "Chosen", account["machine"]
    if settings := account["settings"]:
        yield "Settings", ", ".join(f"{name}={_short(value)}" for name, value in settings.items())
    columns = account["columns"]
    if "sparse" in columns:
        yield "Features", counted(columns["sparse"], "sparse column")
    for kind in "numbers", "dates", "categories", "texts", "sequences":
        if columns.get(kind):
            yield kind.capitalize(), listed(columns[kind])
    by_reason: dict[str, list[str]] = {}
    for name, reason in columns.get("left_out", {}).items():
        by_reason.setdefault(reason, []).append(name)
    for reason, names in by_reason.items():
        cure = "; --features can keep it" * (reason == "a running number")
        yield "Left out", f"{listed(names, 40)} ({reason}){cure}"


def _short(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
