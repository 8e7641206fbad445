"""What shows only in a process of its own."""

import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

# A fit that never returns to Python, as a long factorization does not.
ENDLESS_FIT = """
import hashlib
from softmargin._cli import main
from softmargin._workflow import fitting

def endless(*arguments, **options):
    print("fitting", flush=True)
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2**31 - 1)

fitting.fit_dataset = endless
main()
"""


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "softmargin", "fit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "--miss-rate" in result.stdout
    assert "typer" in loaded
    assert not loaded & {"numba", "numpy", "polars", "rich", "sklearn"}


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_does_not_wait_for_the_work(tmp_path):
    (tmp_path / "data").write_text("x,y\n1,a\n2,b\n")
    (tmp_path / "model").write_text("precious")
    with subprocess.Popen(
        [sys.executable, "-c", ENDLESS_FIT, "fit", "data", "-o", "model"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        # A test run in the background would pass on its own deafness to SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert process.stdout.readline() == "fitting\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[1] == "Interrupted.\n"
        finally:
            process.kill()
    assert process.returncode == 130
    assert (tmp_path / "model").read_text() == "precious"


def test_the_demo_writes_the_data_that_it_promises(tmp_path):
    script = Path(__file__).parents[2] / "examples" / "write_demo_csv.py"
    subprocess.run([sys.executable, script, tmp_path / "new" / "demo.csv"], check=True)
    table = pl.read_csv(tmp_path / "new" / "demo.csv")
    assert table.shape == (569, 31)
    assert (table["diagnosis"] == "malignant").sum() == 212
