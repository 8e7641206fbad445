"""`softmargin fit --report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from softmargin import __version__
from softmargin._cli.files import check_output
from softmargin._cli.printing import tell
from softmargin._cli.running import OnProgress, with_progress

if TYPE_CHECKING:
    from softmargin._report.study import Study
    from softmargin._workflow.record import FitRecord
    from softmargin._workflow.table_model import TableModel

ReportFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", help="Write the claim, plots and methods as one page."),
]


def check_report(report: Path | None, output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before the long work, a path that cannot or must not be written."""
    if report is None:
        return
    check_output(report, *filter(None, inputs), flag="--report")
    if output is not None and output.resolve() == report.resolve():
        raise ValueError(f"{report}: the report would replace the model. Choose another --report.")
    if report.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"{report}: --report writes a web page, so its name must end in .html.")


def write_report(
    path: Path, fitted: "TableModel", account: dict[str, Any], record: "FitRecord"
) -> None:
    """Call this last, so that nothing in it can cost the user the fit."""
    from softmargin._formats.atomic import write_atomically

    def work(on_progress: OnProgress) -> str:
        from softmargin._report.page import report_page
        from softmargin._workflow.data.review import without_cell_warnings

        with without_cell_warnings():  # the account has them as notes
            return report_page(study_of(fitted, account, record), on_progress)

    write_atomically(path, with_progress(work).encode())
    tell(f"Wrote {path}")


def study_of(fitted: "TableModel", account: dict[str, Any], record: "FitRecord") -> "Study":
    import numpy as np

    from softmargin._report.study import Study
    from softmargin._tables.features.marks import UNREADABLE

    is_readable = np.ones(len(record.y), dtype=bool)
    if UNREADABLE in getattr(record.X, "columns", ()):
        is_readable = ~record.X.get_column(UNREADABLE).to_numpy()
    return Study(
        fit=fitted.fit,
        account=account,
        version=__version__,
        file_name=record.path.name,
        spellings=fitted.spellings,
        X=record.X,
        y=record.y,
        is_readable=is_readable,
        training=record.training,
        n_fitted=record.n_fitted,
        held_out=record.held_out,
        predicted=record.predicted,
        n_pilot=0 if record.pilot is None else int(record.pilot.sum()),
        n_unlabeled=record.n_unlabeled,
        n_disagreements=record.n_disagreements,
        tuning=record.tuning,
        fixed=tuple(record.options.settings),
        tolerance=record.options.tolerance,
        seed=record.options.seed,
    )
