"""Giving a public class the module that users import it from."""

from typing import TypeVar

Definition = TypeVar("Definition")


def public(definition: Definition) -> Definition:
    """Pickles and error messages then name `softmargin.SVC`, wherever its file lies."""
    parts = definition.__module__.split(".")
    definition.__module__ = ".".join(parts[: [part[0] for part in parts].index("_")])
    return definition
