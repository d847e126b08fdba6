"""Rows of features that wait on the disk, when they are many, while their copies are looked for."""

import io
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import IO

import numpy as np
from numpy.typing import NDArray

from scen.datasets.files.scratch import scratch_folder
from scen.errors import ScenError

_MOST_HELD_BYTES = 256 * 2**20


class Spool:
    """Rows are put in numbered slots, in any order. They are read as a matrix of the filled slots."""

    def __init__(self, file: IO[bytes], slots: int, row_bytes: int) -> None:
        self._file, self._row_bytes, self.width = file, row_bytes, row_bytes // 4
        self._is_filled = np.zeros(slots, bool)

    def put(self, slot: int, row: bytes) -> None:
        self._file.seek(slot * self._row_bytes)
        self._file.write(row)
        self._is_filled[slot] = True

    @cached_property
    def slots(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._is_filled)

    def __len__(self) -> int:
        return len(self.slots)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> NDArray[np.float32]:
        slots, parts = self.slots[rows], []
        for run in (
            np.split(slots.ravel(), np.flatnonzero(np.diff(slots.ravel()) != 1) + 1) if slots.size else ()
        ):
            self._file.seek(int(run[0]) * self._row_bytes)
            parts.append(self._file.read(len(run) * self._row_bytes))
        return np.frombuffer(b"".join(parts), "<f4").reshape(*slots.shape, self.width)


@contextmanager
def spool(slots: int, row_bytes: int) -> Iterator[Spool]:
    if slots * row_bytes <= _MOST_HELD_BYTES:
        yield Spool(io.BytesIO(), slots, row_bytes)
        return
    with scratch_folder() as folder:
        if slots * row_bytes > shutil.disk_usage(folder).free:
            raise ScenError(
                f"Looking for copies needs {slots * row_bytes / 1e9:.1f} GB in {folder.parent}. "
                "Free some, or point SCEN_CACHE at a larger disk."
            )
        with (folder / "rows").open("w+b") as file:
            yield Spool(file, slots, row_bytes)
