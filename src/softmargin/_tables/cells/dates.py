"""Dates in their usual spellings, as ISO 8601 text and as numbers of days."""

import numpy as np
import polars as pl

from softmargin._runtime.arrays import Mask
from softmargin._tables.cells.values import not_plain, rewritten

_MONTH_NAMES = "january february march april may june july august september october november"
_MONTHS = {
    spelling: str(number)
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], start=1)
    for spelling in (name, name[:3], name[:4])
}
_CLOCK = (
    r"(?:,?[T ] ?(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-6][0-9](?:\.[0-9]+)?))?\s?(?<half>[AaPp][Mm])?"
    r" ?(?:Z|UTC|GMT|(?<sign>[-+])(?<zone_hour>[0-9]{2}):?(?<zone_minute>[0-9]{2})?)?)?$"
)
_TIME = r"(?<time>,?[T ] ?[0-9]{1,2}:[0-9]{2}.*)?$"
_DAY, _MONTH = "(?<day>[0-9]{1,2})", "(?<month>[0-9]{1,2})"
_YEAR, _NAME = "(?<year>[0-9]{4}|[0-9]{2})", r"(?<month>[A-Za-z]{3,9})\.?"
_ISO = r"^(?<date>[0-9]{4}-[0-9]{2}-[0-9]{2})"
_ONE_WAY = [
    rf"^(?<year>[0-9]{{4}})[-/.]{_MONTH}[-/.]{_DAY}{_TIME}",
    rf"^{_DAY}\. ?{_MONTH}\. ?(?<year>[0-9]{{4}}){_TIME}",
    rf"^(?<day>[0-9]{{2}})\.(?<month>[0-9]{{2}})\.(?<year>[0-9]{{2}}){_TIME}",
    rf"^{_DAY}(?:st|nd|rd|th|\.)?[-/ ]?{_NAME},?[-/ ]?{_YEAR}{_TIME}",
    rf"^{_NAME} {_DAY}(?:st|nd|rd|th)?,? {_YEAR}{_TIME}",
]
_EITHER_WAY = rf"^(?<a>[0-9]{{1,2}})/(?<b>[0-9]{{1,2}})/{_YEAR}{_TIME}"
_ANY_DATE = (
    r"^([0-9]{1,4}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]|[0-9]{1,2}(st|nd|rd|th)?[-/. ]*[A-Za-z]{3}"
    r"|[A-Za-z]{3,9}\.? [0-9])"
)
# Spellings that count only in a column of dates. Elsewhere 2019-07 may be a code.
_FURTHER = {
    r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +(.*[0-9]{4})": "$1",
    r"^([A-Za-z]{3}) +([0-9]{1,2}) ([0-9:]{8}) ([0-9]{4})$": "$2 $1 $4 $3",
    r"^([12][0-9]{3})[-/mM](0[1-9]|1[0-2])$": "$1-$2-01",
    r"^([12][0-9]{3})m([1-9])$": "$1-0$2-01",
    r"^(0?[1-9]|1[0-2])[-/]([12][0-9]{3})$": "$2/$1/1",
    r"^([A-Za-z]{3,9})\.?[- ]?([12][0-9]{3})$": "1 $1 $2",
    r"^([A-Za-z]{3})-([0-9]{2})$": "1 $1 $2",
    r"^([0-9]{1,2}/?[A-Za-z]{3}/?[0-9]{2,4}):": "$1 ",
    **{rf"^([12][0-9]{{3}})[- ]?[Qq]{n + 1}$": f"$1-{3 * n + 1:02}-01" for n in range(4)},
}


def date_readings(cells: pl.Series) -> tuple[Mask, Mask]:
    """Masks of the cells like 01/02/2024 that are valid month first, and valid day first."""
    month_first, day_first = np.zeros((2, len(cells)), dtype=bool)
    rows = cells.str.contains("^[0-9]{1,2}[-/][0-9]{1,2}[-/]").arg_true().to_numpy()
    if len(rows):
        mdy, dmy = _both_ways(cells.gather(rows))
        differ = mdy.ne_missing(dmy)
        month_first[rows] = (mdy.is_not_null() & differ).to_numpy()
        day_first[rows] = (dmy.is_not_null() & differ).to_numpy()
    return month_first, day_first


def iso_dates(cells: pl.Series, order: str | None = None) -> pl.Series:
    """The cells with each date beginning as 2024-12-31 does, and any other text as it was.

    01/02/2024 has two readings. It takes that of `order`, and stays as it is without one.
    """

    def dates(text: pl.Series) -> pl.Series:
        odd = text.str.contains(_ANY_DATE) & ~text.str.contains(_ISO)
        return rewritten(text, odd, lambda some: _iso(some, order))

    return rewritten(cells, not_plain(cells), dates)


def days(cells: pl.Series) -> pl.Series:
    """Days since the start of 1970 in UTC, null where a cell is no date with one reading."""
    is_further = cells.str.contains("|".join(_FURTHER))
    cells = rewritten(cells, cells.str.contains("^[0-9]{4}-?W[0-9]{2}$"), _mondays)
    cells = iso_dates(rewritten(cells, is_further, _in_full))
    parts = cells.str.extract_groups(_ISO + _CLOCK).struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    afternoon = pl.col("half").str.to_lowercase() == "pm"
    hour = (number("hour") % 12 + 12 * afternoon).fill_null(number("hour"))
    zone = (60 * number("zone_hour") + number("zone_minute")) * (
        1 - 2 * pl.col("sign").eq_missing("-").cast(pl.Float64)
    )
    seconds = 60 * (60 * hour + number("minute") - zone) + number("second")
    date = pl.col("date").str.to_date("%Y-%m-%d", strict=False).to_physical()
    return parts.select(date + seconds / 86_400).to_series()


def _in_full(cells: pl.Series) -> pl.Series:
    """Without its weekday, a month or a quarter as its first day, and a space before the time."""
    for pattern, full in _FURTHER.items():
        cells = cells.str.replace(pattern, full)
    return cells


def _mondays(weeks: pl.Series) -> pl.Series:
    return (weeks.str.replace("-", "") + "-1").str.to_date("%GW%V-%u", strict=False).cast(pl.String)


def _iso(cells: pl.Series, order: str | None) -> pl.Series:
    mdy, dmy = _both_ways(cells)
    unclear = (mdy != dmy).fill_null(False) & (order is None)
    first, second = (dmy, mdy) if order == "dmy" else (mdy, dmy)
    dates = _or_else(first, second).set(unclear, None)
    for pattern in _ONE_WAY:
        if cells.str.contains(pattern).any():
            dates = _or_else(dates, _assembled(cells.str.extract_groups(pattern).struct.unnest()))
    return _or_else(dates, cells)


def _both_ways(cells: pl.Series) -> tuple[pl.Series, pl.Series]:
    # Dashes need a full year: 10-11-12 could as well begin with its year, or be a code.
    cells = cells.str.replace("^([0-9]{1,2})-([0-9]{1,2})-([0-9]{4})", "$1/$2/$3")
    parts = cells.str.extract_groups(_EITHER_WAY).struct.unnest()
    return (
        _assembled(parts.rename({"a": "month", "b": "day"})),
        _assembled(parts.rename({"a": "day", "b": "month"})),
    )


def _assembled(parts: pl.DataFrame) -> pl.Series:
    """ISO text, null where the parts make no date. Two-digit years run from 1969 to 2068."""
    year = pl.col("year")
    century = pl.when(year >= "69").then(pl.lit("19")).otherwise(pl.lit("20"))
    year = pl.when(year.str.len_bytes() == 2).then(century + year).otherwise(year)
    month = pl.col("month").str.to_lowercase().replace(_MONTHS)
    date = pl.concat_str(year, month.str.zfill(2), pl.col("day").str.zfill(2), separator="-")
    date = date.str.to_date("%Y-%m-%d", strict=False).cast(pl.String)
    return parts.select(date + pl.col("time").fill_null("")).to_series()


def _or_else(first: pl.Series, second: pl.Series) -> pl.Series:
    return first.zip_with(first.is_not_null(), second)
