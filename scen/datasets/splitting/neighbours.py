"""Finding the vectors that are nearly equal, in N log N time however alike they all are.

Each round halves the vectors again and again along random directions, and compares each with its nearest
neighbour in the few that end up with it. Two that are nearly equal are seldom parted in every round.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scen.datasets.splitting.groups import DisjointSets
from scen.datasets.splitting.spool import Spool

_ROUNDS = 8
_LEAF = 64
_DIMENSIONS = 24
_BLOCK = 2048  # Vectors at a time, which keeps temporary arrays small.

Vectors = NDArray[Any]  # [N, D]
Indices = NDArray[np.intp]
AreSame = Callable[[Indices, Indices], NDArray[np.bool_]]  # For each place, of the two vectors it names.


def near_duplicates(vectors: Vectors | Spool, are_same: AreSame) -> Indices:
    """For each vector, the first of those that it is the same as, directly or through others."""
    generator = np.random.default_rng(0)
    sets = DisjointSets[int]()
    firsts = np.arange(len(vectors))
    for _ in range(_ROUNDS):
        points = _project(vectors, generator)
        for these, those in _nearest_in_leaves(points, _leaves(points, generator), firsts):
            same = are_same(these, those)
            for this, that in zip(these[same].tolist(), those[same].tolist(), strict=True):
                sets.join(this, that)
        firsts[list(sets.parents)] = [sets.find(member) for member in list(sets.parents)]
    return firsts


def blocks(vectors: Vectors | Spool) -> Iterator[Vectors]:
    return (vectors[start : start + _BLOCK] for start in range(0, len(vectors), _BLOCK))


def _project(vectors: Vectors | Spool, generator: np.random.Generator) -> Vectors:
    """Onto a few directions in which these vectors do differ."""
    these, those = vectors[generator.integers(len(vectors), size=(2, _DIMENSIONS))].astype(np.float64)
    basis = np.linalg.qr((these - those).T)[0].astype(np.float32)
    return np.concatenate([block.astype(np.float32, copy=False) @ basis for block in blocks(vectors)])


def _leaves(points: Vectors, generator: np.random.Generator) -> Indices:
    """[leaves, at most _LEAF]. Some points are repeated, so that all leaves are of one size."""
    depth = ((len(points) - 1) // _LEAF).bit_length()
    size = -(-len(points) // 2**depth)
    nodes = np.resize(generator.permutation(len(points)), (1, size * 2**depth))
    for _ in range(depth):
        members = points.take(nodes, axis=0)
        this, that = generator.choice(nodes.shape[1], 2, replace=False)
        along = (members @ (members[:, this] - members[:, that])[..., None])[..., 0]
        half = nodes.shape[1] // 2
        nodes = np.take_along_axis(nodes, along.argpartition(half), axis=1).reshape(-1, half)
    return nodes


def _nearest_in_leaves(
    points: Vectors, leaves: Indices, firsts: Indices
) -> Iterator[tuple[Indices, Indices]]:
    """Each point with the nearest in its leaf that is not yet known to be the same."""
    for start in range(0, len(leaves), _BLOCK // _LEAF):
        block = leaves[start : start + _BLOCK // _LEAF]
        members = points[block] - points[block[:, :1]]
        distances = (members**2).sum(axis=2)[:, None] - 2 * members @ members.transpose(0, 2, 1)
        distances[firsts[block][:, None] == firsts[block][..., None]] = np.inf
        yield block.ravel(), np.take_along_axis(block, distances.argmin(axis=2), axis=1).ravel()
