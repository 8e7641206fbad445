import os

import pytest

from softmargin._runtime.memory import require_memory


def test_the_check_works_without_sysconf_as_on_windows(monkeypatch):
    require_memory(2e8, "A small matrix", "")  # imports psutil, which on Linux reads sysconf once
    monkeypatch.delattr(os, "sysconf", raising=False)
    with pytest.raises(MemoryError, match=r"needs 1,000,000\.0 GB"):
        require_memory(1e15, "A huge matrix", "")
