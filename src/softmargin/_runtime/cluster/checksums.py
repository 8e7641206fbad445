"""Making sure that a partition which is computed again holds the same rows in the same order.

A shuffle or an unseeded random step need not repeat itself. Rows would then cross between the
training set and a hold-out, or get the wrong labels, with no other sign of it.
"""

from dataclasses import dataclass
from typing import Any

from softmargin._runtime.cluster.blocks import checksum, n_bytes
from softmargin._runtime.cluster.pieces import Pieces


class ChangedRows(ValueError):
    """The data changed between passes. This ends the whole job, not just one of its fits."""


@dataclass(frozen=True)
class _Checksummed:
    block: Any
    checksum: tuple[tuple[int, ...], int]  # the block's shape and CRC

    def __sizeof__(self) -> int:
        return n_bytes(self.block)


def with_checksums(pieces: Pieces, least_bytes: float) -> tuple[Pieces, list[tuple[int, ...]], int]:
    """Pieces that raise ChangedRows if they ever change; their shapes; and their total bytes."""
    pieces = held = pieces.map(_checksummed)
    if pieces.on_cluster and pieces.has_room_for(least_bytes):
        held = pieces.kept()  # at worst they are spilled once, before their size is known
    checksums, sizes = zip(*held.map(_checksum_and_size).compute(), strict=True)
    if pieces.has_room_for(sum(sizes)):
        pieces = held
    return pieces.map(_verified, each=checksums), [shape for shape, _ in checksums], sum(sizes)


def _checksummed(block: Any) -> _Checksummed:
    return _Checksummed(block, (tuple(block.shape), checksum(block)))


def _checksum_and_size(piece: _Checksummed) -> tuple[Any, int]:
    return piece.checksum, n_bytes(piece.block)


def _verified(piece: _Checksummed, expected: Any) -> Any:
    if piece.checksum != expected:
        raise ChangedRows(
            "A partition held other rows, or the same rows in another order, when it was computed "
            "again. A shuffle, a join, an unseeded random step or a file that changes can do that. "
            "Write the rows to Parquet and read them back, or persist() them first."
        )
    return piece.block
