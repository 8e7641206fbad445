import numpy as np
import polars as pl
import pytest


@pytest.fixture(scope="session")
def garden():
    """Rows whose `size` and `kind` follow from the rest. The best error for `kind` is near 4%."""

    def draw(n_rows, seed=0):
        rng = np.random.default_rng(seed)
        x, y = rng.normal(size=(2, n_rows))
        soil = rng.choice(["clay", "sand"], n_rows)
        score = x + y + (soil == "clay") + rng.normal(0, 0.2, n_rows)
        return pl.DataFrame(
            {
                "id": np.arange(n_rows),
                "rain": (5000 + 1000 * x).round(1),
                "sun": y.round(3),
                "soil": soil,
                "age": pl.Series(rng.integers(1, 9, n_rows)).scatter([3, 7], None),
                "size": (1e6 + 100 * score).round(2),
                "kind": np.where(score > 0.5, "tall", "short"),
            }
        )

    return draw


@pytest.fixture(scope="session")
def files(tmp_path_factory, garden, run):
    """A folder with data and a fitted model for each task, which tests must not change."""
    folder = tmp_path_factory.mktemp("files")
    for name, rows in ("train", garden(300)), ("fresh", garden(1000, seed=1)):
        rows.drop("size").write_csv(folder / f"kind-{name}.csv")
        rows.drop("kind").write_csv(folder / f"size-{name}.csv")
    for target in "kind", "size":
        run("fit", folder / f"{target}-train.csv", "-o", folder / f"{target}.model")
    return folder
