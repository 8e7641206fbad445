"""`softmargin fit --report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from softmargin._cli.files import check_output
from softmargin._cli.printing import tell
from softmargin._cli.running import OnProgress, with_progress

if TYPE_CHECKING:
    from softmargin._workflow.record import FitRecord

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


def write_report(path: Path, record: "FitRecord") -> None:
    """Call this last, so that a failure here does not lose the fit."""
    from softmargin._formats.atomic import write_atomically

    def work(on_progress: OnProgress) -> str:
        from softmargin._report.page import report_page
        from softmargin._workflow.data.review import without_cell_warnings

        with without_cell_warnings():  # the account has them as notes
            return report_page(record, on_progress)

    write_atomically(path, with_progress(work).encode())
    tell(f"Wrote {path}")
