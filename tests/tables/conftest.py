import itertools

import pytest

from softmargin._tables.data_file import opened
from softmargin._tables.layout.header import Expected
from softmargin._tables.layout.records import Table
from softmargin._tables.reading import Reading


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Writes text or bytes to a new file, whose name says nothing of its format."""
    folder, numbers = tmp_path_factory.mktemp("saved"), itertools.count()

    def saved(content):
        path = folder / str(next(numbers))
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return saved


@pytest.fixture(scope="session")
def read(saved):
    def read(content, names=(), **flags):
        with opened(saved(content), Reading(**flags)) as file:
            return Table.joined(file.tables(Expected(names)))

    return read
