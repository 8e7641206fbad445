"""Making sure that a partition which is computed again holds the same rows in the same order.

A shuffle or an unseeded random step need not repeat itself. Rows would then cross between the
training set and a hold-out, or part from their labels, and nothing else would show it.
"""

from dataclasses import dataclass
from typing import Any

from softmargin._runtime.cluster.blocks import checksum, n_bytes
from softmargin._runtime.cluster.pieces import Pieces


class ChangedRows(ValueError):
    """Never to be taken for the failure of one fit among several."""


@dataclass(frozen=True)
class Seal:
    shape: tuple[int, ...]
    checksum: int


@dataclass(frozen=True)
class _Sealed:
    block: Any
    seal: Seal

    def __sizeof__(self) -> int:
        return n_bytes(self.block)


def sealed(pieces: Pieces, least_bytes: float) -> tuple[Pieces, list[tuple[int, ...]], int]:
    """The pieces, now bound to what they first held; their shapes; and their bytes in all."""
    pieces = held = pieces.map(_seal)
    if pieces.on_cluster and pieces.has_room_for(least_bytes):
        held = pieces.kept()  # at worst they are spilled once, before their size is known
    seals, sizes = zip(*held.map(_survey).compute(), strict=True)
    if pieces.has_room_for(sum(sizes)):
        pieces = held
    return pieces.map(_opened, each=seals), [seal.shape for seal in seals], sum(sizes)


def _seal(block: Any) -> _Sealed:
    return _Sealed(block, Seal(tuple(block.shape), checksum(block)))


def _survey(piece: _Sealed) -> tuple[Seal, int]:
    return piece.seal, n_bytes(piece.block)


def _opened(piece: _Sealed, seal: Seal) -> Any:
    if piece.seal != seal:
        raise ChangedRows(
            "A partition held other rows, or the same rows in another order, when it was computed "
            "again. A shuffle, a join, an unseeded random step or a file that changes can do that. "
            "Write the rows to Parquet and read them back, or persist() them first."
        )
    return piece.block
