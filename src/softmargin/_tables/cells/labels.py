"""Labels that differ only in case, spaces or a closing full stop are one class."""

from collections.abc import Sequence

import polars as pl

from softmargin._tables.cells.dates import iso_dates
from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.values import by_distinct, class_keys, folded, label_text, numbers


def label_keys(text: pl.Series) -> pl.Series:
    """Equal for labels of one class."""
    return by_distinct(lambda some: folded(class_keys(some)), text)


def label_key(text: str) -> str | None:
    """For a label that the user typed. None if it means "missing"."""
    return label_keys(label_text(iso_dates(plain_numbers(pl.Series([text.strip()])))))[0]


def usual_spellings(labels: pl.Series) -> list[str]:
    """The commonest spelling of each label that is not a number."""
    words = labels.filter(numbers(labels).is_null()).drop_nulls()
    counts = (
        words.alias("text").value_counts(name="n").sort(["n", "text"], descending=[True, False])
    )
    return counts["text"].filter(folded(counts["text"]).is_first_distinct()).to_list()


def respelled(labels: pl.Series, spellings: Sequence[str]) -> pl.Series:
    """Each label as it is among `spellings`, if it is there."""
    if not spellings:
        return labels
    usual = pl.Series(spellings, dtype=pl.String)

    def respell(some: pl.Series) -> pl.Series:
        found = folded(some).replace_strict(folded(usual), usual, default=None)
        return found.zip_with(found.is_not_null(), some)

    return by_distinct(respell, labels)
