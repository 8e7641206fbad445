"""The disk cache of compiled code. Any failure to read or write it is a miss.

numba chooses the folder and serializes the code. The files are ours, because numba's raise when
they are damaged, share an index that concurrent processes corrupt, and outlive a change to
anything outside the function's own source file.
"""

import functools
import hashlib
import pickle
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from softmargin import __version__

_ROOT = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^from softmargin([\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_DIGEST_BYTES = hashlib.sha256().digest_size


@functools.cache
def _source_and_imports(path: Path) -> tuple[bytes, set[Path]]:
    """A digest of the file, and the files of this package that it imports at module level."""
    source, candidates = path.read_bytes(), set()
    for module, names in _IMPORT.findall(source):
        stem = _ROOT.joinpath(*module.decode().split("."))
        candidates.add(stem.with_suffix(".py"))
        if stem.is_dir():
            members = ["__init__", *re.findall(r"\w+", names.decode())]
            candidates.update(stem / f"{name}.py" for name in members)
    return hashlib.sha256(source).digest(), set(filter(Path.is_file, candidates))


@functools.cache
def _stamp(path: Path) -> bytes:
    """Changes with our version, numba's, and each file that code in `path` can depend on."""
    digests: dict[Path, bytes] = {}
    pending = {path}
    while pending:
        file = pending.pop()
        digests[file], imports = _source_and_imports(file)
        pending |= imports - digests.keys()
    return f"{__version__} {numba.__version__}".encode() + b"".join(sorted(digests.values()))


class _Files:
    """A file for each signature and processor: a checksum, and then the pickled code.

    The checksum includes the stamp, so stale and half-written files fail the same test.
    """

    def __init__(self, prefix: Path, stamp: bytes) -> None:
        self._prefix, self._stamp = prefix, stamp

    def _path(self, key: Any) -> Path:
        signature, processor, _ = key
        name = hashlib.sha256(repr((signature, processor)).encode()).hexdigest()[:16]
        return Path(f"{self._prefix}.{name}.nbc")

    def _checksum(self, body: bytes) -> bytes:
        return hashlib.sha256(self._stamp + body).digest()

    def load(self, key: Any) -> Any:
        content = self._path(key).read_bytes()
        if content[:_DIGEST_BYTES] != self._checksum(body := content[_DIGEST_BYTES:]):
            return None
        stored_key, code = pickle.loads(body)
        return code if stored_key == key else None

    def save(self, key: Any, code: Any) -> None:
        body = dumps((key, code))
        self._path(key).write_bytes(self._checksum(body) + body)


class DiskCache(FunctionCache):
    """Raises on construction if there is no writable folder or no source file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        prefix = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _Files(prefix, _stamp(Path(function.__code__.co_filename)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(Exception):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, code: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, code)
