"""Showing a claim without overstating it, and without letting its text act as markup."""

import html
import math
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_HALF_EVEN, Context, Decimal


def _decimal(value: float, digits: int, rounding: str) -> Decimal:
    # From the shortest repr, so that 0.1 is one tenth and does not round up to 0.101.
    return Context(prec=digits, rounding=rounding).create_decimal(repr(float(value)))


def _percent(share: Decimal) -> str:
    exact = Context(prec=20)
    return f"{share.scaleb(2, exact).normalize(exact):f}%"


def percent(share: float, digits: int = 3) -> str:
    return _percent(_decimal(share, digits, ROUND_HALF_EVEN))


def percent_up(share: float) -> str:
    """Rounded up to three digits: a limit that is rounded down may be false."""
    return _percent(_decimal(share, 3, ROUND_CEILING))


def percent_exact(share: float) -> str:
    return percent(share, digits=17)


def number_up(value: float) -> str:
    """A short number as it was typed; a long one rounded up to four digits."""
    if math.isfinite(value) and float(f"{value:.6g}") != value:
        value = float(_decimal(value, 4, ROUND_CEILING))
    return f"{value:.6g}"


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def text_table(title: str, rows: Iterable[tuple[str, str]]) -> str:
    return "\n".join(
        [title, *(f"  {printable(name):<11} {printable(text)}" for name, text in rows)]
    )


def html_table(title: str, rows: Iterable[tuple[str, str]]) -> str:
    def cell(tag: str, text: str) -> str:
        return f'<{tag} style="text-align:left">{html.escape(printable(text))}</{tag}>'

    body = "".join(f"<tr>{cell('th', name)}{cell('td', text)}</tr>" for name, text in rows)
    # The two classes keep a notebook from reading dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{cell("caption", title)}{body}</table>'
