import pytest

from softmargin._runtime.cluster import connection

MEMORY_LIMIT = 650_000_000
PATIENCE = 300  # seconds, so that a busy machine is not taken for a fault
SETTINGS = {
    # The libraries take most of so small a limit, and compiling may take the rest. So a pause might
    # never end, and spilling would only collect garbage. The test of the limit enforces it itself.
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.terminate": 4.0,
    "distributed.comm.timeouts.connect": f"{PATIENCE}s",
    "distributed.comm.timeouts.tcp": f"{PATIENCE}s",
    # Dask's own setting returns each array to the system, and page faults then take the time.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**25,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**24,
    "distributed.worker.profile.enabled": False,
}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    import dask

    monkeypatch.setattr(connection, "_CONNECT_SECONDS", PATIENCE)
    with dask.config.set(SETTINGS), connection.environment_kept():  # a worker may be restarted
        yield


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback. Without a client it is nobody's default scheduler."""
    import dask

    with dask.config.set(SETTINGS):
        cluster = connection.local_cluster(2, memory_limit=MEMORY_LIMIT)
    yield cluster
    cluster.close(timeout=PATIENCE)


@pytest.fixture
def client(cluster, patient):
    from distributed import Client

    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=PATIENCE)
        yield client
