"""Quantities that are not written as bare numbers: 08:30, 1:30:00 and 12 kg."""

import polars as pl

from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.values import numbers, rewritten

CLOCK = "h:mm"  # stands for the unit of a column of times

_CLOCK = (
    r"^(?:(?<days>-?[0-9]+) days?,? \+?)?(?<minus>-)?(?<hours>[0-9]{1,6}):(?<minutes>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?)|(?<fraction>\.[0-9]+))?\s?(?<half>[AaPp][Mm])?$"
)
_MEASURE = (
    r"^(?<number>[-+−]?[.,]?[0-9](?:[0-9.,'’\s]*[0-9])?(?:[eE][-+]?[0-9]+)?)\s?"
    r"(?<unit>[\p{L}°℃‰/][\p{L}°/²³^·.]{0,15}(?: ?[\p{L}/²³]{1,8})?(?:\^?[23])?)$"
)


def quantities(text: pl.Series) -> pl.Series:
    """Float64: each cell's number, or its time in seconds. Null where it has neither."""
    return numbers(without_unit(plain_numbers(text), CLOCK))


def common_unit(text: pl.Series) -> str | None:
    """The unit that follows most of the cells, if no cell has another. `text` has no gaps."""
    if 2 * text.str.contains(_CLOCK).sum() > len(text):
        return CLOCK
    units = text.str.extract(_MEASURE, 2).drop_nulls()
    is_common = 2 * len(units) > len(text) and _unit_key(units).n_unique() == 1
    return units[0] if is_common else None


def without_unit(cells: pl.Series, unit: str) -> pl.Series:
    """The cells with 12 kg as 12 or, for `CLOCK`, 08:30 as 30600. Other text stays as it is."""
    if unit == CLOCK:
        return rewritten(cells, cells.str.contains(_CLOCK), _seconds)

    def bare(some: pl.Series) -> pl.Series:
        number, own = some.str.extract_groups(_MEASURE).struct.unnest()
        return number.zip_with(_unit_key(own) == _unit_key(pl.Series([unit]))[0], some)

    return rewritten(cells, cells.str.contains(_MEASURE), bare)


def _unit_key(units: pl.Series) -> pl.Series:
    """Equal for "year" and "years", and for "lb" and "lbs.". Case counts, as in mW and MW."""
    return units.str.strip_chars_end(".").str.replace(r"^(\p{L}{2,})s$", "$1")


def _seconds(cells: pl.Series) -> pl.Series:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    afternoon = pl.col("half").str.to_lowercase() == "pm"
    hours = (number("hours") % 12 + 12 * afternoon).fill_null(number("hours"))
    time = 60 * (60 * hours + number("minutes")) + number("seconds")
    # A stopwatch's 12:34.5 has minutes and seconds.
    time = (
        pl.when(pl.col("fraction").is_null()).then(time).otherwise(time / 60 + number("fraction"))
    )
    signed = pl.when(pl.col("minus").is_null()).then(time).otherwise(-time)
    parts = cells.str.extract_groups(_CLOCK).struct.unnest()
    return parts.select((86_400 * number("days") + signed).cast(pl.String)).to_series()
