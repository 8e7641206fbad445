import pytest

from tests import command


@pytest.fixture(scope="session")
def run():
    return command.run


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, default=1, metavar="N", help="run every Nth test")


def pytest_collection_modifyitems(config, items):
    step = config.getoption("--sample")
    config.hook.pytest_deselected(items=[item for i, item in enumerate(items) if i % step])
    items[:] = items[::step]


def pytest_itemcollected(item):
    """A fit that falls short, or arithmetic that overflows, fails any test that did not ask for it.

    This is not in pyproject.toml, where it would also apply to scikit-learn's own tests.
    """
    for category in ("sklearn.exceptions.ConvergenceWarning", "RuntimeWarning"):
        item.add_marker(pytest.mark.filterwarnings(f"error::{category}"), append=False)
