"""Training rows in half the memory, where that loses nothing that training could tell."""

import ctypes
import platform
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa
import torch
from torch import Tensor

from scen.features.cache import load_features
from scen.methods.catalog import BUILT_IN
from scen.methods.standardiser import scale_of
from scen.runs.plan import Plan
from scen.store.shards import feature_shards
from scen.store.store import Store

_MOST_ERROR = 0.01  # Of a feature's spread, and of a row's length. Rounding usually changes 0.0002.
_ROWS_AT_ONCE = 128


def load_training_features(store: Store, plan: Plan, contents: Sequence[str]) -> Tensor:
    """A user's own method is promised single precision."""
    _return_freed_memory()
    half = _in_half(store, plan.features, contents) if plan.method in BUILT_IN else None
    features = load_features(store, plan.features, contents) if half is None else half
    _return_freed_memory()
    return features


def _return_freed_memory() -> None:
    """Arrow and glibc keep what staging and reading have freed: hundreds of bytes for each row."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _in_half(store: Store, key: str, contents: Sequence[str]) -> Tensor | None:
    """None if the values are too large, too small, or too close together for it."""
    matrix, sums = None, torch.tensor(0.0, dtype=torch.float64)
    for rows, block in _blocks(store, key, contents):
        if matrix is None:
            matrix = torch.empty(len(contents), block.shape[1], dtype=torch.float16)
        matrix[rows] = rounded = block.half()
        exact = block.double()
        squares, errors = exact.square(), rounded.double().sub_(exact).square_()
        if not (errors.sum(dim=1) <= _MOST_ERROR**2 * squares.sum(dim=1)).all():
            return None
        sums = sums + torch.stack([each.sum(dim=0) for each in (exact, squares, errors)])
    if matrix is None:
        return None
    mean, mean_square, error = sums / len(contents)
    spread = (mean_square - mean.square()).clamp(min=0).sqrt()
    return matrix if (error.sqrt() <= _MOST_ERROR * scale_of(spread)).all() else None


def _blocks(store: Store, key: str, contents: Sequence[str]) -> Iterator[tuple[list[int], Tensor]]:
    """Some places among the contents and their features, until each place has had its turn."""
    order = array("q", sorted(range(len(contents)), key=contents.__getitem__))  # A dict is far larger.
    names = [contents[row] for row in order]
    found = (
        (row, data)
        for content, data in feature_shards(store, key).views(contents)
        for row in order[bisect_left(names, content) : bisect_right(names, content)]
    )
    while some := list(islice(found, _ROWS_AT_ONCE)):
        values = bytearray().join(data for _, data in some)
        yield [row for row, _ in some], torch.frombuffer(values, dtype=torch.float32).view(len(some), -1)
