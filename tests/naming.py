import re


def stable_name(value):
    """A test's name without memory addresses, on which parallel workers would disagree."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value))
