"""Replacing a file in one step."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path` and rename, so that it holds the old file or the whole new one."""
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot write to {path}: it is a folder or a device, not a file.")
    target = path.resolve()  # through a link, not over it
    draft = target.with_name(f".softmargin-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None or str(error.filename or draft) != str(draft):
            raise  # about another file
        raise OSError(error.errno, error.strerror, str(path)) from None  # not the draft's name
    finally:
        if draft.exists():
            draft.unlink()


def write_atomically(path: Path, *pieces: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.writelines(pieces)
