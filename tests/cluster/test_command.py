"""`softmargin fit --scheduler`."""

import contextlib
import json
import os
import socket

import dask
import numpy as np
import polars as pl
import pytest

import softmargin as sm
from softmargin._auto import learner as auto
from softmargin._runtime import dask_input
from softmargin._runtime.cluster import connection
from softmargin._workflow.data import cluster_files
from softmargin._workflow.split_learner import SplitLearner
from tests.command import run


def garden(n_rows, seed):
    """The best error for `kind` is near 4%, and `size` has noise of 20."""
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(2, n_rows))
    soil = rng.choice(["clay", "sand"], n_rows)
    score = x + y + (soil == "clay") + rng.normal(0, 0.2, n_rows)
    return pl.DataFrame(
        {
            "id": seed * 10_000 + np.arange(n_rows),
            "rain": 5000 + 1000 * x,
            "sun": pl.Series(y, dtype=pl.Float32).scatter([3], None),
            "soil": soil,
            "size": 1e6 + 100 * score,
            "kind": np.where(score > 0.5, "tall", "short"),
        }
    )


def written(folder, dropped):
    """Files as they come: one empty, one of a single class, one with its columns turned around."""
    first, second, third, fresh = (garden(400, seed).drop(dropped) for seed in range(4))
    if dropped != "kind":
        second = second.sort("kind").with_columns(pl.col("kind").str.replace("tall", "Tall "))
        third = third.with_columns(third["kind"].scatter([0, 1], None))
    parts = [first, first[:0], second[:100], second[100:], third.select(third.columns[::-1])]
    (folder / "data").mkdir()
    for number, part in enumerate(parts):
        part.write_parquet(folder / "data" / f"part{number}.parquet")
    fresh.write_csv(folder / "fresh.csv")
    return folder / "data" / "*.parquet"


@pytest.fixture
def no_cluster(monkeypatch):
    """The same job in this process, for what does not depend on where the tasks run."""
    monkeypatch.setattr(connection, "connected", contextlib.nullcontext)
    monkeypatch.setattr(cluster_files, "_CELLS_A_PARTITION", 1500)
    with dask.config.set(scheduler="synchronous"):
        yield


def test_a_model_from_the_cluster_is_an_ordinary_one(cluster, tmp_path):
    data, model = written(tmp_path, "size"), tmp_path / "kind.model"
    where = "--scheduler", cluster.scheduler_address
    settings = "--model", "linear", "--set", "C=0.01", "--set", "tol=0.5", "--positive", "TALL"
    account = json.loads(run("fit", data, *where, *settings, "-o", model, "--json").stdout)
    assert (account["rows"], account["unlabeled_rows"], account["claims"]) == (1198, 2, 3)
    assert (account["classes"], account["positive"]) == (["short", "tall"], "tall")
    assert account["columns"]["left_out"].keys() == {"id"}
    assert 0.02 < account["certificate"]["estimate"] < account["certificate"]["upper_bound"] < 0.12

    fresh = tmp_path / "fresh.csv"
    predicted = pl.read_csv(run("predict", model, fresh).stdout.encode())["prediction"]
    error = (predicted != pl.read_csv(fresh)["kind"]).mean()
    assert error < 0.08
    certified = json.loads(run("certify", model, fresh, "--json").stdout)
    assert certified["certificate"]["estimate"] == pytest.approx(error)
    assert "fitted" in run("certify", model, data.with_name("part3.parquet"), status=2).stderr
    run("export", model, "--to", "onnx", "-o", tmp_path / "kind.onnx")


def test_local_starts_a_cluster_and_ends_it(monkeypatch):
    started = []
    plain = connection.local_cluster
    monkeypatch.setattr(connection, "local_cluster", lambda: started.append(plain(1)) or started[0])
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with connection.connected("local") as client:
        assert "OMP_NUM_THREADS" not in os.environ  # or tuning would have one thread
        assert client.scheduler.address.startswith("tcp://127.0.0.1:")
        assert dask.delayed(abs)(-1).compute() == 1
    assert started[0].status.name == "closed"


def test_regression_is_in_the_targets_units(no_cluster, tmp_path):
    data, model = written(tmp_path, "kind"), tmp_path / "size.model"
    settings = "--set", "n_centers=30", "--set", "gamma=0.01", "--set", "alpha=0.001"
    result = run("fit", data.parent, "--scheduler", "local", *settings, "-o", model, "--json")
    account = json.loads(result.stdout)
    assert (account["task"], account["model"]) == ("regression", "nystrom")
    assert 30 < account["certificate"]["tolerance"] < 50
    fresh = pl.read_csv(tmp_path / "fresh.csv")
    low, high = sm.load(model).predict_interval(fresh).T
    assert fresh["size"].is_between(pl.Series(low), pl.Series(high)).mean() > 0.87


def test_encoding_and_tuning_see_no_held_out_row(no_cluster, tmp_path, monkeypatch):
    rows = garden(600, 0).drop("size", "id").with_columns(mark=np.arange(600) / 4)
    rows.write_parquet(tmp_path / "rows.parquet")
    learned, tested = [], []
    learner, encoder = SplitLearner, auto.TableEncoder
    plain_fit, plain_predict = encoder.fit, learner.predict

    def fit(self, X, y, categorical):
        learned.append(set(X["mark"]))
        tested.append(set())
        self.split = len(tested) - 1
        return plain_fit(self, X)

    def predict(self, X):
        tested[self.pipeline_[0].split].update(X["mark"])
        return plain_predict(self, X)

    def tune(model, estimator, X, y, **_):
        assert len(y) == len(learned[-1])
        return {}, []

    monkeypatch.setattr(encoder, "fit", fit)
    monkeypatch.setattr(auto, "tune", tune)
    monkeypatch.setattr(learner, "predict", predict)
    flags = "--model=linear", "--target=kind", "--features=mark,rain,sun", "--independent"
    run("fit", tmp_path / "rows.parquet", "--scheduler", "local", *flags)
    assert [seen ^ scored for seen, scored in zip(learned, tested, strict=True)] == 3 * [
        set(rows["mark"])
    ]
    assert len(set.union(*tested)) == sum(map(len, tested))


def quick_fit(data, *flags, status=0):
    settings = "--model", "linear", "--set", "C=0.01", "--set", "tol=0.5"
    result = run("fit", data, "--scheduler", "local", *settings, *flags, "--json", status=status)
    return result.stderr if status else json.loads(result.stdout)


def test_a_saved_index_is_neither_the_target_nor_a_feature(no_cluster, tmp_path):
    """In rows sorted by class it would give the answer away."""
    for number, name in enumerate(["__null_dask_index__", "__index_level_0__"]):
        (folder := tmp_path / f"plot={number}").mkdir()
        rows = garden(100, number).select("rain", "kind").sort("kind")
        rows.with_columns(pl.Series(name, range(100))).write_parquet(folder / "rows.parquet")
    account = quick_fit(tmp_path)
    assert account["target"] == "kind"
    assert "index" not in json.dumps(account["columns"])
    assert "Left out the saved index" in account["notes"][0]
    assert "is not read as a column" in account["notes"][1]


@pytest.mark.parametrize(
    ("cells", "flag", "choice"),
    [(["25/01/2024", "01/02/2024"], "--dates", "dmy"), (["7,5", "1,234"], "--decimal", ",")],
    ids=["dates", "decimal"],
)
def test_no_partition_settles_how_a_cell_is_read(no_cluster, tmp_path, cells, flag, choice):
    data, model = tmp_path / "rows.parquet", tmp_path / "rows.model"
    garden(100, 0).select("rain", pl.Series("odd", 50 * cells), "kind").write_parquet(data)
    complaint = quick_fit(data, status=2)
    assert f"row 2, column 'odd': '{cells[1]}' can be read in two ways" in complaint
    assert flag in complaint
    quick_fit(data, flag, choice, "-o", model)
    (tmp_path / "one.csv").write_text(f'rain,odd\n5000,"{cells[1]}"\n')
    if flag == "--dates":  # a decimal mark is not carried over to a file of another format
        run("predict", model, tmp_path / "one.csv")


def test_copied_rows_and_a_column_of_groups_are_noticed(no_cluster, tmp_path):
    rows = garden(100, 0).select("rain", "sun", pl.Series("patient", np.arange(100) // 4), "kind")
    rows.write_parquet(tmp_path / "monday.parquet")
    rows[20:].write_parquet(tmp_path / "tuesday.parquet")
    by_patient = quick_fit(tmp_path)["certificate"]
    assert (by_patient["unit"], by_patient["grouped_by"]) == ("group", ["patient"])
    assert by_patient == quick_fit(tmp_path, "--group=patient")["certificate"] | {
        "notes": by_patient["notes"]
    }
    for path in tmp_path.glob("*.parquet"):
        pl.read_parquet(path).drop("patient").write_parquet(path)
    assert quick_fit(tmp_path)["certificate"]["unit"] == "distinct row"


def test_an_unreachable_scheduler_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_SECONDS", 1)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        result = run("fit", written(tmp_path, "size"), "--scheduler", address, status=2)
    assert f"No Dask scheduler answered at {address}" in result.stderr
    assert "Traceback" not in result.output


def test_without_the_extra_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_input, "find_spec", lambda name: None)
    result = run("fit", written(tmp_path, "size"), "--scheduler", "local", status=2)
    assert "pip install 'dask[array,dataframe,distributed]'" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--certificate margin", "--certificate margin cannot be used"),
        ("--max-time 5", "--max-time cannot be used"),
        ("--separator ;", "--separator cannot be used"),
        ("--model gp", "fits --model auto, nystrom or linear, not gp"),
        ("--model linear --target rain", "--set kernel=linear"),
        ("--target height", "no column is named 'height'"),
        ("--target soil --tolerance 1", "Regression needs numbers in 'soil'"),
        ("--target id --model svc", "too many to be classes"),
        ("--positive wide", "'wide' is not one of the classes"),
    ],
    ids=lambda value: value if value.startswith("--") and "cannot" not in value else "",
)
def test_what_cannot_be_done_is_refused_by_name(no_cluster, tmp_path, flags, message):
    result = run("fit", written(tmp_path, "size"), "--scheduler", "local", *flags.split(), status=2)
    assert message in result.stderr


def test_files_that_do_not_fit_together_are_named(no_cluster, tmp_path):
    data = written(tmp_path, "size")

    def complaint(pattern=data):
        return run("fit", pattern, "--scheduler", "local", status=2).stderr

    assert "no such Parquet file" in complaint(tmp_path / "*.parquet")
    assert "reads only Parquet" in complaint(tmp_path / "fresh.csv")
    garden(9, 0).with_columns(kind=1.5).write_parquet(tmp_path / "flat.parquet")
    flat = run("fit", tmp_path / "flat.parquet", "--scheduler", "local", "--tolerance", 1, status=2)
    assert "has only one value, 1.5" in flat.stderr
    data.with_name("twin.parquet").write_bytes(data.with_name("part0.parquet").read_bytes())
    assert "twin.parquet is a copy of" in complaint()
    garden(9, 0).write_parquet(data.with_name("wider.parquet"))
    assert "wider.parquet and " in complaint()
    assert "do not both have 'size'" in complaint()
