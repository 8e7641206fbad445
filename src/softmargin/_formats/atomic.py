"""Replacing a file in one step."""

import os
import secrets
import shutil
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

_FATAL_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_drafts: set[Path] = set()


def _remove_drafts_and_die(number: int, _: Any) -> None:
    for draft in list(_drafts):
        with suppress(OSError):
            draft.unlink()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process survives the signal


@contextmanager
def _draft_beside(target: Path) -> Iterator[Path]:
    """An unused name, whose file is removed when the block ends or a signal ends the process.

    A signal that the program handles or ignores is left alone.
    """
    draft = target.with_name(f".softmargin-{secrets.token_hex(8)}.tmp")
    signals = _FATAL_SIGNALS if threading.current_thread() is threading.main_thread() else []
    unhandled = [number for number in signals if signal.getsignal(number) is signal.SIG_DFL]
    try:
        _drafts.add(draft)
        for number in unhandled:
            signal.signal(number, _remove_drafts_and_die)
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()
        _drafts.discard(draft)
        for number in unhandled:
            signal.signal(number, signal.SIG_DFL)


def require_writable_folder(path: Path) -> None:
    """Raise OSError unless a file can be created beside `path`."""
    # Not tempfile, which on Windows can retry an unwritable folder for hours (CPython issue 66305).
    with _draft_beside(path.resolve()) as draft:
        draft.touch(exist_ok=False)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path` and rename, so that it holds the old file or the whole new one."""
    if path.exists() and not path.is_file():
        raise OSError(f"Cannot write to {path}: it is a folder or a device, not a file.")
    target = path.resolve()  # through a link, not over it
    with _draft_beside(target) as draft:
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


def write_atomically(path: Path, *pieces: bytes | memoryview) -> None:
    with replacing(path) as file:
        file.writelines(pieces)
