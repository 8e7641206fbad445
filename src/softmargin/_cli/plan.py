"""`softmargin plan`."""

from typing import Annotated, Any

import typer

from softmargin._cli.options import AsJson, Confidence, check_claim
from softmargin._cli.printing import say, say_json
from softmargin._cli.running import plain_endings


def plan(
    max_error: Annotated[
        float, typer.Option(metavar="P", help="The error rate to be shown, such as 0.05.")
    ],
    observed_error: Annotated[
        float, typer.Option(metavar="P", help="The share of your rows that the model gets wrong.")
    ] = 0.0,
    margin: Annotated[
        float | None,
        typer.Option(metavar="G", help="Also plan margin bounds, for this margin over the radius."),
    ] = None,
    confidence: Confidence = 0.95,
    as_json: AsJson = False,
) -> None:
    """Say how many rows a claim needs."""
    with plain_endings():
        check_claim(confidence, None, None)
        if not 0 < max_error < 1:
            raise ValueError(
                f"--max-error must lie between 0 and 1, such as 0.05, not {max_error:g}."
            )
        if not 0 <= observed_error <= 1:
            raise ValueError(f"--observed-error must lie between 0 and 1, not {observed_error:g}.")
        if margin is not None and not 0 < margin <= 1:
            raise ValueError(
                f"--margin is a share of the radius, above 0 and up to 1, not {margin:g}."
            )
        from softmargin._workflow import planning

        account = planning.plan(max_error, confidence, observed_error, margin)
        if as_json:
            say_json(account)
        else:
            _say_plan(account)


def _say_plan(account: dict[str, Any]) -> None:
    from softmargin.bounds._display import percent_exact

    goal, seen, confidence = (
        percent_exact(account[key]) for key in ("max_error", "observed_error", "confidence")
    )
    say(f"To show an error rate of at most {goal} with {confidence} confidence,")
    say(f"if the model is wrong on {seen} of the rows that it is judged on:")
    say()
    if account["rows"] is None:
        say("No number of rows will do: --observed-error must be below --max-error.")
        return
    say(f"fit         {account['rows']:,} rows, of which {account['holdout_rows']:,} are held out")
    say(f"certify     {account['fresh_rows']:,} fresh rows")
    if "margin" in account:
        say()
        say(f"From training rows alone, with margins of {account['margin']:g} times the radius:")
        for name, size in account["margin_rows"].items():
            say(f"{name:<12}{'never' if size is None else f'{size:,} rows'}")
