"""What a fit on Dask costs for each row and each partition, and a projection from that.

    python -m benchmarks.cluster [--scale 1] [--workers 2]

Each model is fitted on few and on many rows, in the same number of partitions, on a cluster of this
machine's cores. A pass is one round of tasks over all partitions, and a step one Newton iteration.
Bytes are all that crossed the loopback interface, Dask's own messages included, so nothing else
should be using it.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
import psutil
from distributed import Client, wait

import softmargin as sm
from softmargin._runtime.cluster.connection import local_cluster

N_COLUMNS, N_PARTITIONS = 20, 16
ROWS, WORKERS, PARTITION_ROWS, BYTES_A_SECOND = 1e9, 100, 1e6, 1e9  # of the projection

MODELS: dict[str, tuple[Callable[[], Any], int, int]] = {
    "LinearSVC": (sm.LinearSVC, 400_000, 8_000_000),
    "NystromSVC": (lambda: sm.NystromSVC(n_centers=1000, random_state=0), 200_000, 1_600_000),
    "NystromRidge": (lambda: sm.NystromRidge(n_centers=1000, random_state=0), 200_000, 1_600_000),
}


@dataclass(frozen=True)
class Run:
    n_rows: int
    n_steps: int
    n_passes: int
    seconds: float
    n_bytes: int


def block(n_rows: int, block_id: tuple[int, int]) -> np.ndarray:
    """The features, and a quantity whose sign is the class."""
    rng = np.random.default_rng(block_id[0])
    X = rng.normal(size=(n_rows, N_COLUMNS))
    return np.c_[X, X[:, 0] + np.sin(X[:, 1]) + X[:, 2] * X[:, 3] / 2 + rng.normal(0, 0.3, n_rows)]


def loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return sum(each.bytes_sent for name, each in counters.items() if name.lower().startswith("lo"))


def measure(client: Any, model: Any, n_rows: int) -> Run:
    size = n_rows // N_PARTITIONS
    chunks = ((size,) * N_PARTITIONS, (N_COLUMNS + 1,))
    table = da.map_blocks(block, size, chunks=chunks, meta=np.empty((0, 0)))
    y = table[:, -1] if isinstance(model, sm.NystromRidge) else table[:, -1] > 0
    X, y = client.persist([table[:, :-1].map_blocks(np.ascontiguousarray), y])
    wait([X, y])

    plain_get, passes = Client.get, []

    def counted_get(*arguments: Any, **options: Any) -> Any:
        passes.append(1)
        return plain_get(*arguments, **options)

    Client.get = counted_get
    try:
        before, start = loopback_bytes(), time.perf_counter()
        model.fit(X, y)
        seconds, n_bytes = time.perf_counter() - start, loopback_bytes() - before
    finally:
        Client.get = plain_get
    return Run(size * N_PARTITIONS, model.n_iter_, len(passes), seconds, n_bytes)


def projection(few: Run, many: Run, n_workers: int) -> list[str]:
    """Seconds a pass are a straight line in the rows. Its intercept is charged to the partitions,
    and to the scheduler alone, so that more workers do not shorten it."""
    short, long = few.seconds / few.n_passes, many.seconds / many.n_passes
    slope = (long - short) / (many.n_rows - few.n_rows)
    row_seconds = n_workers * slope
    partition_seconds = max(short - slope * few.n_rows, 0) / N_PARTITIONS
    partition_bytes = many.n_bytes / many.n_passes / N_PARTITIONS
    n_partitions = ROWS / PARTITION_ROWS
    parts = [
        ROWS * row_seconds / WORKERS,
        n_partitions * partition_seconds,
        n_partitions * partition_bytes / BYTES_A_SECOND,
    ]
    return [
        f"{row_seconds * 1e9:,.0f} ns",
        f"{partition_seconds * 1e3:.1f} ms",
        f"{partition_bytes / 1e3:,.0f} kB",
        " + ".join(f"{part:.1f}" for part in parts) + " s",
        f"{many.n_passes * sum(parts) / 60:.0f} min",
    ]


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    line(*cells)
    print("|---" * len(cells) + "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the rows")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    runs: dict[str, list[Run]] = {}
    heading("Model", "Rows", "Steps", "Passes", "Fit", "Time a step", "Bytes a step", "Rows' bytes")
    with local_cluster(options.workers) as cluster, Client(cluster) as client:
        for name, (make, *sizes) in MODELS.items():
            measure(client, make(), 8000)  # imports and compiled code
            runs[name] = [measure(client, make(), int(options.scale * size)) for size in sizes]
            for run in runs[name]:
                line(
                    *(f"`{name}`", f"{run.n_rows:,}", run.n_steps, run.n_passes),
                    *(f"{run.seconds:.1f} s", f"{run.seconds / run.n_steps:.2f} s"),
                    f"{run.n_bytes / run.n_steps / 1e6:.2f} MB",
                    f"{8 * N_COLUMNS * run.n_rows / 1e6:,.0f} MB",
                )
    print(f"\nProjection, not a measurement: {ROWS:,.0f} rows on {WORKERS} one-core workers.\n")
    heading("Model", "c", "t", "b", "One pass", "Fit")
    for name, (few, many) in runs.items():
        line(f"`{name}`", *projection(few, many, options.workers))


if __name__ == "__main__":
    main()
