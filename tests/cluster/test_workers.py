"""On a cluster of separate processes."""

import ipaddress
import itertools
import os

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Future
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import softmargin as sm
from softmargin._runtime.cluster.collections import partitions
from softmargin._runtime.cluster.partitions import Partitions
from tests.cluster.rows import classes, lazy, never_twice, of_unknown_sizes, quantities

# No row is beyond the margin, so the loss is quadratic. Passes are what these tests pay for.
IN_ONE_STEP = sm.LinearSVC(C=1e-4, tol=0.5)


def test_every_port_is_on_loopback(client, cluster):
    pids = [os.getpid(), *(nanny.pid for nanny in cluster.workers.values())]
    assert len(set(pids)) == 3
    for pid in pids:
        sockets = psutil.Process(pid).net_connections()
        hosts = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
        assert hosts
        assert all(ipaddress.ip_address(host).is_loopback for host in hosts)


@pytest.mark.parametrize(
    "model",
    [
        sm.LinearSVC(tol=1e-6),
        sm.NystromSVC(n_centers=30, tol=1e-6, random_state=0),
        sm.NystromRidge(n_centers=30, tol=1e-6, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_model_is_the_local_one(client, model):
    """Some partitions are empty, and all but one of the others have a single class."""
    method = "decision_function" if hasattr(model, "decision_function") else "predict"
    X, y = quantities() if method == "predict" else classes()
    found = clone(model).fit(of_unknown_sizes(X), lazy(y, (0.5, 1)))
    expected = getattr(clone(model).fit(X, y), method)(X)
    assert_allclose(getattr(found, method)(lazy(X)).compute(), expected, atol=1e-5)


def test_a_shuffled_frame_is_certified(client):
    X, y = classes()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(kind=y)
    rows = dd.from_pandas(frame, npartitions=2).shuffle("a", shuffle_method="p2p")
    fit = sm.fit_certified(IN_ONE_STEP, rows[list("abcd")], rows["kind"])
    assert 0.05 < fit.certificate.estimate < 0.11 < 2 * fit.certificate.upper_bound
    found = sm.margin_bounds(fit, rows[list("abcd")], rows["kind"])
    local = sm.margin_bounds(fit, frame[list("abcd")], y)
    assert found.best.upper_bound == pytest.approx(local.best.upper_bound, rel=0.01)


def test_the_tuners_send_their_folds_to_the_workers(client):
    X, y = classes(n_rows=150)
    grid = {"gammas": [0.1, 1], "cv": 2}
    for search in sm.SVCCV(Cs=[1, 10], **grid), sm.KernelRidgeCV(criterion="cv", **grid):
        expected = clone(search).fit(X, y).cv_results_["mean_test_score"]
        with joblib.parallel_config(backend="dask"):
            assert_allclose(search.fit(X, y).cv_results_["mean_test_score"], expected)
            search.set_params(scoring=lambda *_: os.getpid()).fit(X, y)
        pids = set(search.cv_results_["split0_test_score"])
        assert pids <= set(client.run(os.getpid).values())


def test_more_rows_than_the_workers_can_hold(client, cluster, monkeypatch):
    """Copies of a few rows, so that the answer is known."""
    limit = sum(nanny.memory_manager.memory_limit for nanny in cluster.workers.values())
    (few, labels), copies = classes(n_rows=100, n_features=64), 300
    sizes = (100 * copies,) * (limit // (copies * few.nbytes) + 1)
    X = da.map_blocks(lambda: np.tile(few, (copies, 1)), chunks=(sizes, (64,)), meta=few[:0])
    y = da.map_blocks(lambda: np.tile(labels, copies), chunks=(sizes,), meta=labels[:0])
    assert X.nbytes > limit
    expected, pids = sm.LinearSVC(C=1e-4).fit(few, labels), client.run(os.getpid)
    for nanny in cluster.workers.values():  # end one that holds even half of its share of the rows
        most = psutil.Process(nanny.pid).memory_info().rss + X.nbytes / 4
        manager = nanny.memory_manager
        monkeypatch.setattr(manager, "memory_terminate_fraction", most / manager.memory_limit)
    found = sm.LinearSVC(C=1e-4 * len(few) / len(X), tol=0.5).fit(X, y)
    assert client.run(os.getpid) == pids
    assert_allclose(found.coef_, expected.coef_, atol=1e-9)


def test_a_killed_worker_changes_nothing(client, cluster, monkeypatch):
    """Unless its rows cannot be had again as they were, which must then be an error."""
    X, y = classes()
    rows = lazy(X, (0.3, 0.6, 1)), y
    with dask.config.set(scheduler="synchronous"):
        expected = sm.fit_certified(IN_ONE_STEP, *rows)
    plain_sum, n_passes, lost = Partitions.sum, itertools.count(), {}

    def unrepeatable_rows_on(address):
        """The scheduler takes the address as a hint, or it could not compute them again."""
        for _ in range(100):
            with dask.annotate(workers=[address], allow_other_workers=True):
                rows = partitions(never_twice(X), y)
            held = [each for each in rows.pieces.graph.values() if isinstance(each, Future)]
            last = next(each for each in held if each.key[1] == 6)  # 30% of the rows
            if list(client.who_has([last])[last.key]) == [address]:
                return rows
        pytest.fail("The rows never came to that worker.")

    def sum_after_a_kill(shards, *arguments):
        if next(n_passes) == 1:
            held = [each for each in shards.pieces.graph.values() if isinstance(each, Future)]
            address = client.who_has(held)[held[0].key][0]
            lost["rows"] = unrepeatable_rows_on(address)
            (lost["pid"],) = (
                n.pid for n in cluster.workers.values() if n.worker_address == address
            )
            psutil.Process(lost["pid"]).kill()
        return plain_sum(shards, *arguments)

    monkeypatch.setattr(Partitions, "sum", sum_after_a_kill)
    found = sm.fit_certified(IN_ONE_STEP, *rows)
    assert lost["pid"] not in client.run(os.getpid).values()
    assert_array_equal(found.model.coef_, expected.model.coef_)
    assert found.certificate == expected.certificate
    with pytest.raises(ValueError, match="same rows in another order"):
        lost["rows"].take(np.arange(len(y)))
