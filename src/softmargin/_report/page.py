"""The report: one HTML page that needs no other file and runs no script."""

from collections.abc import Callable, Iterator
from importlib.resources import files
from typing import Any

import jinja2

from softmargin import __version__
from softmargin._guarantees.wording import percent_down
from softmargin._report.methods import groups_in_words, methods_paragraph
from softmargin._report.model_words import short
from softmargin._report.page_figures import result_figures
from softmargin._report.theory import Theory
from softmargin._tables.cells.values import counted
from softmargin._workflow.record import FitRecord
from softmargin.bounds._display import percent, percent_exact, percent_up, printable

_MOST_NAMES = 100
_COLUMN_KINDS = {
    "numbers": "Numbers",
    "categories": "Categories",
    "dates": "Dates",
    "texts": "Text",
    "sequences": "Sequences",
}


def report_page(record: FitRecord, on_progress: Callable[[str, float], None]) -> str:
    on_progress("Report: plots", 0.0)
    figures = result_figures(record)
    on_progress("Report: margin bounds", 0.5)
    theory = Theory(record)
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_without_controls,
    )
    formats = percent, percent_up, percent_down, percent_exact
    environment.filters |= {each.__name__: each for each in formats} | {"commas": "{:,}".format}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        record=record,
        version=__version__,
        account=record.account,
        certificate=record.certificate,
        claim=record.certificate.sentences()[0],
        limits=[] if record.certificate.withheld else list(_limits(record.certificate.limits)),
        figures=figures,
        theory=theory,
        theory_figures=theory.figures(),
        facts=list(_facts(record)),
        left_out=_left_out(record.account["columns"]),
        methods=methods_paragraph(record, theory.table),
        has_warnings=any(note.is_warning for note in record.certificate.notes),
    )


def _without_controls(value: Any) -> Any:
    """Escaping leaves control characters, such as those that reverse the text after them."""
    return printable(value) if isinstance(value, str) and not value.isprintable() else value


def _limits(limits: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The weakest recall comes first."""
    if "positive" in limits:
        yield f"Sensitivity for “{limits['positive']}”", limits["sensitivity"]
        yield "Specificity", limits["specificity"]
    for name, limit in sorted(limits.get("recall", {}).items(), key=lambda p: p[1]["lower_bound"]):
        if name != limits.get("positive"):
            yield f"Recall of “{name}”", limit


def _facts(record: FitRecord) -> Iterator[tuple[str, str]]:
    account, columns = record.account, record.account["columns"]
    yield "Rows", f"{account['rows']:,} with a label"
    if account["groups"]:
        yield "Groups", f"{account['groups']:,}, {groups_in_words(record)}"
    if counts := account.get("class_counts"):
        yield "Classes", _some([f"“{name}” in {counted(n, 'row')}" for name, n in counts.items()])
    yield "Model", record.certificate.predictor
    if settings := account["settings"]:
        yield "Settings", ", ".join(f"{name} = {short(value)}" for name, value in settings.items())
    if "sparse" in columns:
        yield "Features", f"{columns['sparse']:,}, sparse"
    for kind, heading in _COLUMN_KINDS.items():
        if columns.get(kind):
            yield heading, _some(columns[kind])


def _left_out(columns: dict[str, Any]) -> dict[str, str]:
    by_reason: dict[str, list[str]] = {}
    for name, why in columns.get("left_out", {}).items():
        by_reason.setdefault(why, []).append(f"“{name}”")
    return {why: ", ".join(names) for why, names in by_reason.items()}


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
