"""`softmargin svm-scale`."""

import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from softmargin._cli.libsvm.files import check_destination, write_text
from softmargin._cli.printing import tell_notes
from softmargin._cli.running import plain_endings


def svm_scale(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="LIBSVM text.")],
    lower: Annotated[float, typer.Option("-l", metavar="LOWER", help="For each minimum.")] = -1,
    upper: Annotated[float, typer.Option("-u", metavar="UPPER", help="For each maximum.")] = 1,
    label_limits: Annotated[
        tuple[float, float] | None,
        typer.Option("-y", metavar="LOWER UPPER", help="Scale the labels too, to these limits."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option("-s", metavar="FILE", help="Save the ranges and limits.")
    ] = None,
    restore: Annotated[
        Path | None, typer.Option("-r", metavar="FILE", help="Use saved ranges and limits.")
    ] = None,
) -> None:
    """Scale the features, with LIBSVM's flags and files."""
    with plain_endings():
        for flags, limits in ("-l and -u", (lower, upper)), ("-y", label_limits):
            if limits is not None and not 0 < limits[1] - limits[0] < math.inf:
                raise ValueError(
                    f"{flags} must give finite limits, the lower first, not {limits[0]:g} and "
                    f"{limits[1]:g}."
                )
        if save is not None and restore is not None:
            raise ValueError("Give -s to save ranges or -r to use saved ones, not both.")
        if save is not None:
            check_destination(save, data)

        from softmargin._formats.libsvm import ranges as scaling
        from softmargin._formats.libsvm.rows import naming, read_examples
        from softmargin._tables.cells.values import counted

        examples = read_examples(data)
        if restore is None:
            ranges, notes = scaling.ranges_of(examples.rows, lower, upper), list[str]()
        else:
            ranges, notes = scaling.read_ranges(restore)
        if label_limits is not None and ranges.target is None:
            ends = examples.targets.min(), examples.targets.max()
            ranges = replace(ranges, target=scaling.TargetRange(*label_limits, *ends))
            if restore is not None:
                notes.append(f"{restore} has no range for the labels, so -y used this file's own.")
        with naming(data):
            scaled = scaling.Scaled(examples, ranges)
        if restore is not None and len(scaled.dropped):
            notes.append(
                f"Left out {counted(len(scaled.dropped), 'feature')} that {restore} does not list, "
                f"from index {scaled.dropped[0]}."
            )
        if ranges.lower != 0 and scaled.n_entries > 2 * examples.rows.nnz:
            notes.append(
                f"Scaling turns {examples.rows.nnz:,} entries into {scaled.n_entries:,}. With "
                "-l 0, the zeros of features that are never negative stay 0."
            )
        if save is not None:
            write_text(save, scaling.range_text(ranges))
        tell_notes(notes)
        sys.stdout.writelines(scaled.text())
