"""One block of rows, be it an array, a sparse matrix, or a pandas or Polars frame."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from dask.sizeof import sizeof


def _is_pandas(block: Any) -> bool:
    return hasattr(block, "iloc")


def _is_polars(block: Any) -> bool:
    return hasattr(block, "hash_rows")


def rows_of(block: Any, rows: Any) -> Any:
    """The rows at a slice or at an array of positions."""
    if block is None:
        return None
    if sp.issparse(block):
        return block.tocsr()[rows]
    return block.iloc[rows] if _is_pandas(block) else block[rows]


def joined(blocks: Sequence[Any]) -> Any:
    first = blocks[0]
    if first is None or len(blocks) == 1:
        return first
    if sp.issparse(first):
        return sp.vstack(blocks, format="csr")
    if _is_pandas(first):
        import pandas as pd

        return pd.concat(blocks)
    if _is_polars(first):
        import polars as pl

        return pl.concat(blocks)
    return np.ma.concatenate(blocks) if np.ma.isMaskedArray(first) else np.concatenate(blocks)


def n_bytes(block: Any) -> int:
    return int(block.estimated_size() if _is_polars(block) else sizeof(block))


def checksum(block: Any) -> int:
    """Changes with the values and with their order. It guards against accidents, not attacks."""
    total = 0
    for array in _arrays(block):
        total = zlib.crc32(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data, total)
    return total


def _arrays(block: Any) -> Iterator[Any]:
    if isinstance(block, Part):
        yield np.array([checksum(each) for each in (block.X, block.y) if each is not None])
    elif sp.issparse(block):
        block = block.tocsr()
        yield from (block.data, block.indices, block.indptr)
    elif _is_polars(block):
        yield block.hash_rows().to_numpy()
    elif _is_pandas(block):
        from pandas.util import hash_pandas_object

        yield hash_pandas_object(block, index=False).to_numpy()
    elif block.dtype.kind in "OT":  # their bytes are addresses
        yield np.frombuffer(repr(block.tolist()).encode(), np.uint8)
    else:
        yield block


@dataclass(frozen=True)
class Part:
    """Rows with their targets. Dask reads `__sizeof__` to decide what to spill or move."""

    X: Any
    y: Any
    weight: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.X.shape)

    def __sizeof__(self) -> int:
        return sum(map(n_bytes, (self.X, self.y, self.weight)))

    def only(self, rows: Any) -> "Part":
        return Part(rows_of(self.X, rows), rows_of(self.y, rows), rows_of(self.weight, rows))

    @classmethod
    def joined(cls, parts: Sequence["Part"]) -> "Part":
        columns = zip(*((part.X, part.y, part.weight) for part in parts), strict=True)
        return cls(*map(joined, columns))
