import pytest

from softmargin._runtime.cluster.connection import local_cluster

MEMORY_LIMIT = 650_000_000


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback. Without a client it is nobody's default scheduler."""
    import dask

    # The libraries themselves take most of so small a limit, so a pause might never end.
    settings = {"distributed.worker.memory.pause": False}
    settings |= {f"distributed.comm.timeouts.{name}": "300s" for name in ("connect", "tcp")}
    with dask.config.set(settings), local_cluster(2, memory_limit=MEMORY_LIMIT) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster) as client:
        client.wait_for_workers(2, timeout=300)
        yield client
