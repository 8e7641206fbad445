import datetime as dt

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softmargin._tables.cells.dates import days, iso_dates
from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.values import numbers

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


@seeded
@given(
    values=st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ".,", " ,", "\u202f,", "'.", "_,", "_."]),
    digits=st.integers(0, 4),
    form=st.sampled_from(["{}", "${}", "{} €"]),
)
def test_numbers_keep_their_value_in_any_locale(values, marks, digits, form):
    values = [value / 10**digits for value in values]
    written = [f"{value:,.{digits}f}".translate(str.maketrans(",.", marks)) for value in values]
    cells = pl.Series([form.format(cell.replace("_", "")) for cell in written])
    assert numbers(plain_numbers(cells, marks[1])).to_list() == values


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *{"7,4": 7.4, "0,125": 0.125, "1.234": 1.234, "1.234.567": 1234567}.items(),
        *{"12,34,567": 1234567, "12,5 %": 0.125, "(1.5)": -1.5, "−3": -3, "2.50-": -2.5}.items(),
        *{"-$5": -5, "1,5E-3": 0.0015, "１２": 12}.items(),
        *dict.fromkeys(["1,234", "1,2,3", "10²", "1-2", "5 5", "$", "e", "2-", "1.2.3"]).items(),
    ],
)
def test_a_cell_alone_is_read_only_if_it_has_one_reading(cell, value):
    plain = plain_numbers(pl.Series([cell]))
    assert numbers(plain)[0] == value
    assert value is not None or plain[0] == cell


@seeded
@given(
    moments=st.lists(st.datetimes(dt.datetime(1969, 1, 1), dt.datetime(2068, 1, 1)), min_size=1),
    date=st.sampled_from(
        ["%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%y", "%B %d, %Y"]
        + [first + last for first in ("%d/%m/", "%m/%d/") for last in ("%Y", "%y")]
        + ["%d-%m-%Y"]
    ),
    time=st.sampled_from(["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p", " %H:%M:%S.%f%z"]),
    offset=st.sampled_from([0, 60, -210]),
)
def test_dates_mean_what_python_reads(moments, date, time, offset):
    zone = dt.timezone(dt.timedelta(minutes=offset))
    written = [moment.replace(tzinfo=zone).strftime(date + time) for moment in moments]
    read = [dt.datetime.strptime(cell, date + time) for cell in written]
    expected = [(at.replace(tzinfo=at.tzinfo or dt.UTC) - EPOCH) / dt.timedelta(1) for at in read]
    order = "mdy" if date.startswith("%m") else "dmy"
    found = days(iso_dates(pl.Series(written), order))
    assert found.to_list() == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "cell", ["01/02/2024", "31/02/2024", "10-11-12", "1.2.3", "Mayor 5 2020", "12:30", "2024"]
)
def test_other_text_is_no_date(cell):
    assert iso_dates(pl.Series([cell]))[0] == cell
    assert days(pl.Series([cell]))[0] is None


@seeded
@given(st.lists(st.text("0123,.-/ %$()e:TMay", max_size=12).map(str.strip), min_size=1))
def test_any_text_is_rewritten_to_a_value_or_left_alone(cells):
    cells = pl.Series(cells)
    plain = plain_numbers(cells)
    assert ((plain == cells) | plain.cast(pl.Float64, strict=False).is_not_null()).all()
    assert plain_numbers(plain).equals(plain)
    assert days(iso_dates(cells)).equals(days(cells))
