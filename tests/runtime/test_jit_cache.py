"""Compiled code is reused from the disk, unless it is damaged or out of date."""

import errno
import runpy
import sys
import types
from pathlib import Path

import numba
import pytest

from softmargin._runtime import jit_cache

LOOPS = """
from softmargin._runtime.jit import compiled
from softmargin.middle import FACTOR

@compiled
def scaled(x):
    return FACTOR * x
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Loads a small package as a new process would. Returns `scaled(x)` and the cache's hits."""
    (tmp_path / "loops.py").write_text(LOOPS)
    (tmp_path / "middle.py").write_text("from softmargin import (\n    constants,\n)")
    (tmp_path / "constants.py").write_text("FACTOR = 2")
    monkeypatch.setattr(jit_cache, "_ROOT", tmp_path)
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))

    def run(x=1):
        jit_cache._stamp.cache_clear()
        jit_cache._source_and_imports.cache_clear()
        middle, loops = types.ModuleType("middle"), types.ModuleType("loops")
        middle.FACTOR = runpy.run_path(tmp_path / "constants.py")["FACTOR"]
        monkeypatch.setitem(sys.modules, "softmargin.middle", middle)
        monkeypatch.setitem(sys.modules, "loops", loops)
        exec(compile(LOOPS, tmp_path / "loops.py", "exec"), vars(loops))
        return loops.scaled(x), loops.scaled.stats.cache_hits.total()

    return run


def test_each_signature_is_compiled_once(run):
    assert [run(1), run(0.25), run(1), run(0.25)] == [(2, 0), (0.5, 0), (2, 1), (0.5, 1)]


@pytest.mark.parametrize(
    "damage",
    [lambda old: b"", lambda old: old[:-99], lambda old: old[:999] + bytes(99) + old[1098:]],
    ids=["emptied", "truncated", "overwritten"],
)
def test_a_damaged_cache_is_a_miss_and_is_repaired(run, tmp_path, damage):
    run()
    for path in filter(Path.is_file, (tmp_path / "cache").rglob("*")):
        path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(2, 0), (2, 1)]


def test_a_full_disk_does_not_stop_the_work(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert [run(), run()] == [(2, 0), (2, 0)]


def test_an_edit_to_an_imported_file_or_an_upgrade_is_a_miss(run, tmp_path, monkeypatch):
    run()
    (tmp_path / "unrelated.py").write_text("FACTOR = 5")
    assert run() == (2, 1)
    (tmp_path / "constants.py").write_text("FACTOR = 3")
    assert run() == (3, 0)
    monkeypatch.setattr(jit_cache, "__version__", "99")
    assert run() == (3, 0)
    assert len(list((tmp_path / "cache").rglob("*.nbc"))) == 1
