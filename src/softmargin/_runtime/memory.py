"""Refusing an allocation that cannot succeed, before any work is spent on it."""

from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def total_memory() -> float:
    """Bytes of RAM in the machine, or in its container if that has less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        try:
            limits.append(int(Path(path).read_text()))
        except (OSError, ValueError):  # absent, or "max"
            continue
    return min(limits)


def require_memory(n_bytes: float, what: str, alternative: str) -> None:
    """Raise MemoryError if `what` would take more than nine tenths of the RAM."""
    if n_bytes > 1e8 and n_bytes > 0.9 * (total := total_memory()):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, and this machine has {total / 1e9:,.1f} GB. "
            f"{alternative}"
        )
