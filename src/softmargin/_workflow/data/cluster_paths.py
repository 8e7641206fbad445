"""The files that DATA stands for under --scheduler."""

import glob
from pathlib import Path

_SUFFIXES = ".parquet", ".parq", ".pq", ".pqt"


def matching_files(pattern: Path) -> list[Path]:
    """A file, a folder's Parquet files, or a pattern's matches: each once, in a fixed order."""
    if pattern.is_dir():
        found = [
            path
            for path in pattern.rglob("*")
            if path.suffix.lower() in _SUFFIXES and not _is_hidden(path.relative_to(pattern))
        ]
    else:
        text = str(pattern.expanduser())
        found = [pattern] if pattern.exists() else [*map(Path, glob.glob(text, recursive=True))]  # noqa: PTH207
        # What the pattern itself spells out is wanted, whatever its name.
        n_given = next(
            (at for at, part in enumerate(Path(text).parts) if glob.has_magic(part)), None
        )
        if not pattern.exists():
            found = [path for path in found if not _is_hidden(Path(*path.parts[n_given:]))]
    if not (paths := sorted({path.resolve() for path in found if path.is_file()})):
        raise ValueError(f"{pattern}: there is no such Parquet file.")
    return paths


def _is_hidden(path: Path) -> bool:
    """As Spark and Hive have it: _temporary and _delta_log hold no data, but _year=2024 does."""
    return any(part.startswith((".", "_")) and "=" not in part for part in path.parts)
