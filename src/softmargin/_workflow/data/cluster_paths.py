"""The files that DATA stands for under --scheduler."""

import glob
from pathlib import Path


def matching_files(pattern: Path) -> list[Path]:
    """A file, a folder's Parquet files, or a pattern's matches: each once, in a fixed order."""
    if pattern.is_dir():
        found = [*pattern.rglob("*.parquet")]
    else:
        text = str(pattern.expanduser())
        found = [pattern] if pattern.exists() else [*map(Path, glob.glob(text, recursive=True))]  # noqa: PTH207
    if not (paths := sorted({path.resolve() for path in found if path.is_file()})):
        raise ValueError(f"{pattern}: there is no such Parquet file.")
    return paths
