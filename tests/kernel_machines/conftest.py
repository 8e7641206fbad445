import pytest


@pytest.fixture(params=["single rows", "blocks"])
def each_method(request, monkeypatch):
    """With "blocks", a small problem is solved as a large one would be."""
    if request.param == "blocks":
        monkeypatch.setattr("softmargin._gram.binding._LARGEST_SMALL_SET", 0)
