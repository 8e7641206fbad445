"""One form for all the ways of writing the same weighted sample."""

import hashlib
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from softmargin._runtime.arrays import Floats, Indices, Rows


def distinct_rows(X: Rows, targets: Floats | Indices, weights: Floats) -> tuple[Indices, Floats]:
    """One row number for each distinct (x, target) of positive weight, and its total weight.

    They come in the order of a digest of their values. So a solver sees the same problem, and picks
    the same optimum among equals, whatever the order of the rows, whether a row is repeated or
    weighted, and whether X is dense or sparse.
    """
    present = np.flatnonzero(weights)
    digests = np.frombuffer(b"".join(_digests(X)), dtype=np.uint64).reshape(-1, 2)
    target_bits = (targets.reshape(len(weights), -1) + 0.0).view(np.uint64)  # -0.0 becomes 0.0
    keys = np.hstack([digests, target_bits])[present]
    order = np.lexsort(keys.T[::-1])
    keys, present = keys[order], present[order]
    firsts = np.flatnonzero(np.r_[True, (keys[1:] != keys[:-1]).any(axis=1)])
    return present[firsts], np.add.reduceat(weights[present], firsts)


def _digests(X: Rows) -> list[bytes]:
    digests = []
    step = max(1, (1 << 20) * X.shape[0] // max(1, X.size))
    for start in range(0, X.shape[0], step):
        block = sp.csr_array(X[start : start + step], dtype=np.float64, copy=True)
        block.eliminate_zeros()
        entries = np.column_stack([block.indices, block.data]).tobytes()
        digests += [
            hashlib.blake2b(entries[first:end], digest_size=16).digest()
            for first, end in pairwise((16 * block.indptr.astype(np.int64)).tolist())
        ]
    return digests
