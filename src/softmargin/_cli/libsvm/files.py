"""Output files of the commands that follow LIBSVM, whose users often name a device."""

import os
import sys
from pathlib import Path

from softmargin._cli.files import check_output


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _is_stdout(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(sys.stdout.fileno()))
    except OSError:
        return False


def check_destination(path: Path, *inputs: Path) -> None:
    if path.is_dir():
        raise ValueError(f"{path}: this is a folder; give the name of a file.")
    if _is_stream(path):
        return
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"{path}: the output would replace the input. Choose another name.")
    check_output(path)


def write_text(path: Path, text: str) -> None:
    from softmargin._formats.atomic import write_atomically

    if _is_stdout(path):
        sys.stdout.write(text)
    elif _is_stream(path):
        path.write_bytes(text.encode())
    else:
        write_atomically(path, text.encode())
