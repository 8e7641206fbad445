"""The options for reading a data file."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True, kw_only=True)
class Reading:
    """One field for each flag. None means "detect it"."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: int | None = None  # the line with the names; 0 if there is none
    sheet: str | None = None
    dates: str | None = None
    first_index: int | None = None
    missing: Sequence[str] | None = None  # further marks for a missing value
    literal: Sequence[str] | None = None  # columns whose cells are categories as written
    transpose: bool | None = None

    def __post_init__(self) -> None:
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(
                f"--separator takes one character, tab or space, not {self.separator!r}."
            )
        if self.transpose and self.header is not None:
            raise ValueError("--header cannot be used with --transpose, whose names are a column.")
        if self.encoding is not None:
            try:
                codecs.getincrementaldecoder(self.encoding)
                "".encode(self.encoding)  # refuses codecs that are not for text, such as hex
            except (LookupError, ValueError):
                raise ValueError(
                    f"--encoding {self.encoding!r} is unknown. Usual ones are utf-8, utf-16, "
                    "cp1252 (Western), cp1250 (Central European) and cp1251 (Cyrillic)."
                ) from None


DETECT = Reading()
