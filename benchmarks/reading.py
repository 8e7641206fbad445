"""Time and peak memory of reading and encoding for `fit`, and of `predict`, as files grow.

    python -m benchmarks.reading [--rows 100000 1000000] [--formats csv parquet ...]

Each job runs in a process of its own, whose imports are left out of its time. The model is linear,
so that `predict` shows the cost of the files and not that of a kernel.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

FORMATS = "csv", "quoted", "german", "parquet", "arff", "libsvm", "xlsx"
JOBS = "fit", "predict"
MODEL_ROWS = 2000


def table(n_rows: int) -> pl.DataFrame:
    """An identifier, ten numbers (one with gaps), two categories, a date and a label."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 10))
    return pl.DataFrame(
        {
            "id": np.arange(n_rows),
            **{f"x{j}": (10 * X[:, j]).round(2 + j % 3) for j in range(9)},
            "gaps": pl.Series(X[:, 9].round(2)).scatter(np.arange(0, n_rows, 20), None),
            "soil": rng.choice(["clay", "sand", "peat"], n_rows),
            "site": pl.Series([f"site-{site}" for site in range(20)])[rng.integers(0, 20, n_rows)],
            "day": pl.Series(rng.integers(18_000, 20_000, n_rows)).cast(pl.Date),
            "label": np.where(X[:, 0] + X[:, 1] > 0, 1, -1),
        }
    )


def write(form: str, n_rows: int, path: Path) -> None:
    rows = table(n_rows)
    if form == "csv":
        rows.write_csv(path)
    elif form == "quoted":
        rows.write_csv(path, quote_style="non_numeric")
    elif form == "german":
        rows.write_csv(path, separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    elif form == "parquet":
        rows.write_parquet(path)
    elif form == "xlsx":
        rows.write_excel(path)
    elif form == "arff":
        kinds = {pl.String: "string", pl.Date: "date yyyy-MM-dd"}
        header = [f"@attribute {cells.name} {kinds.get(cells.dtype, 'real')}" for cells in rows]
        body = rows.write_csv(include_header=False, null_value="?")
        path.write_text("\n".join(["@relation rows", *header, "@data", body]))
    else:
        entries = (pl.format(f"{j + 1}:{{}}", f"x{j}").alias(f"x{j}") for j in range(9))
        rows.select("label", *entries).write_csv(path, separator=" ", include_header=False)


def measure(job: str, data: Path, model: Path) -> None:
    from softmargin._cli.files import load_model
    from softmargin._tables.features.encoder import TableEncoder
    from softmargin._tables.features.scaling import SparseScaler
    from softmargin._tables.reading import Reading
    from softmargin._workflow.data.dataset import LIBSVM, read_training
    from softmargin._workflow.data.target import CLASSIFICATION, labeled_sample
    from softmargin._workflow.predicting import predict_file

    fitted = load_model(model)
    start, cpu_start = time.perf_counter(), time.process_time()
    if job == "fit":
        dataset = read_training(data, None)
        encoder = SparseScaler() if dataset.layout.format == LIBSVM else TableEncoder()
        encoder.fit_transform(labeled_sample(dataset, CLASSIFICATION).X)
    else:
        with model.with_name("predictions.csv").open("w") as file:
            predict_file(fitted, data, Reading(), file.write, proba=False, keep=[])
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    # Unlike getrusage's figure, Linux's own does not include the parent's peak.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(json.dumps([seconds, cpu, int(status["VmHWM"].split()[0]) / 1000]))


def python(*arguments: object) -> str:
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS[:-1])
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        job, *paths = arguments.measure
        measure(job, *map(Path, paths))
        return
    print("| Format | Rows | File | Read and encode | `predict` |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data.xlsx"), Path(folder, "model")
        for form in arguments.formats:
            write(form, MODEL_ROWS, data)
            python("softmargin", "fit", data, "--model", "linear", "--set", "C=1", "-o", model)
            for n_rows in arguments.rows:
                write(form, n_rows, data)
                cells = [form, f"{n_rows:,}", f"{data.stat().st_size / 1e6:.0f} MB"]
                for job in JOBS:
                    result = python("benchmarks.reading", "--measure", job, data, model)
                    cells.append("{:.1f} s ({:.1f} s CPU), {:,.0f} MB".format(*json.loads(result)))
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
