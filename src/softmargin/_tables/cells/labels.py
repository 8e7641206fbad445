"""Which spellings of a label are one class, and which labels are missing."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import polars as pl

from softmargin._tables.cells.dates import iso_dates
from softmargin._tables.cells.number_marks import plain_numbers
from softmargin._tables.cells.values import by_distinct, class_keys, folded, label_text, numbers

PADDED = r"^0[0-9]+$"
_GENOTYPE = re.compile(r"(?:([a-z])[/ ]?\1+)+", re.IGNORECASE)
_FEWEST_OF_A_CLASS = 5


def label_keys(text: pl.Series) -> pl.Series:
    """Equal for labels that differ only in case, spaces or the form of a number."""
    return by_distinct(lambda some: folded(class_keys(some)), text)


def label_key(text: str) -> str | None:
    """For a label that the user typed. None if it means "missing"."""
    return label_keys(label_text(iso_dates(plain_numbers(pl.Series([text.strip()])))))[0]


def is_slip(n_rows: int, n_usual: int) -> bool:
    """Whether a spelling is rare enough, beside the usual one, to be a typing error."""
    return n_rows < n_usual and n_rows <= max(2, n_usual / 20)


def label_counts(labels: pl.Series) -> dict[str, int]:
    return dict(labels.drop_nulls().alias("label").value_counts().iter_rows())


def class_spellings(counts: Mapping[str, int], *, literal: bool = False) -> list[str]:
    """The spellings that each stand for a class, given the rows of every spelling.

    Yes, yes and YES are one class. Codes such as a and A, or 058 and 0058, are two unless one is
    rare, and so are any two `literal` spellings. A number is listed only if its value does not
    tell its class.
    """
    texts = pl.Series(sorted(counts, key=lambda text: (-counts[text], text)), dtype=pl.String)
    alike = defaultdict(list)
    for text, key, value in zip(texts, label_keys(texts), numbers(texts), strict=True):
        alike[key, value is not None].append(text)
    spellings = []
    for (_, is_number), forms in alike.items():
        if not literal:
            forms = _classes_among(forms, counts, is_number, is_all=len(alike) == 1)
        if len(forms) > 1 or not is_number:
            spellings += forms
    return spellings


def _classes_among(
    forms: list[str], counts: Mapping[str, int], is_number: bool, *, is_all: bool
) -> list[str]:
    """Of spellings that are alike, the commonest first, those that are classes of their own."""
    usual = forms[0]
    if len(forms) == 1 or (not is_number and all(map(_GENOTYPE.fullmatch, forms))):
        return forms
    common = [form for form in forms if not is_slip(counts[form], counts[usual])]
    if is_number:
        plain = [form for form in common if not re.match(PADDED, form)]
        return [form for form in common if form not in plain[1:]]
    cased = {re.sub(r"\s|\.$", "", form): form for form in reversed(common)}
    is_word = all(map(_is_word, cased)) or any(" " in form for form in common)
    return [usual] if is_word and not is_all else [f for f in common if f in cased.values()]


def _is_word(text: str) -> bool:
    """Written as words are, and too long to be a symbol such as Co or mM."""
    is_long = sum(map(str.isalpha, text)) > 2 or text.lower() in ("no", "ok", "ja", "да", "sí")
    return is_long and text in (text.lower(), text.upper(), text.capitalize(), text.title())


def na_is_a_class(counts: Mapping[str, int]) -> bool:
    """Whether NA is one of several codes of its kind, as among the regions EU, AS and NA."""
    texts = pl.Series(list(counts), dtype=pl.String)
    others = label_text(texts).drop_nulls().to_list()
    return (
        counts.get("NA", 0) >= _FEWEST_OF_A_CLASS
        and all(re.fullmatch("(?!YES)[A-Z]{2,5}", text) for text in others)
        and any(re.fullmatch("..|EMEA|APAC|LATAM", text) for text in others)
        and not any(map(_GENOTYPE.fullmatch, others))
    )


def read_labels(cells: pl.Series, classes: Collection[str]) -> pl.Series:
    """Trimmed text, null where a row has no label. One of the `classes` is never a gap."""
    labels = label_text(cells)
    if not classes or not labels.has_nulls():
        return labels
    return cells.zip_with(labels.is_null() & cells.is_in(list(classes)), labels)


def respelled(labels: pl.Series, spellings: Sequence[str]) -> pl.Series:
    """Each label as it is among `spellings`, or else as the first that is like it."""
    usual = pl.Series(spellings, dtype=pl.String)
    words = usual.filter(folded(usual).is_first_distinct() & numbers(usual).is_null())
    if words.is_empty():
        return labels

    def respell(some: pl.Series) -> pl.Series:
        found = folded(some).replace_strict(folded(words), words, default=None)
        return found.zip_with(found.is_not_null() & ~some.is_in(list(spellings)), some)

    return by_distinct(respell, labels)


def keys_of_classes(labels: pl.Series, spellings: Sequence[str]) -> pl.Series:
    """One text for each class: 1, +1 and 1.0 are all 1, unless `spellings` lists them."""

    def keys(some: pl.Series) -> pl.Series:
        return some.zip_with(some.is_in(list(spellings)).fill_null(False), class_keys(some))

    return by_distinct(keys, labels)
