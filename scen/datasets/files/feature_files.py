"""The forms that a file of features can have. Their rows are read a block at a time."""

import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from scen.datasets.files.torch_files import load_t7
from scen.errors import ScenError

_ROWS_AT_ONCE = 1024
_FORMS = {
    ".npz": "numpy.savez(path, features=[N, D] numbers, files=N strings)",
    ".parquet": "Parquet with an image column and a features column of equally long lists",
    ".t7": "torch.save({'features': [N, D] tensor, 'files': N strings})",
}

Opened = tuple[Any, tuple[int, ...], Iterator[Any]]  # The names, the features' shape, and blocks of them.


def read_features(file: IO[bytes], uri: str) -> tuple[list[str], Iterator[NDArray[np.float32]]]:
    """Each row's name, and the rows."""
    suffix = posixpath.splitext(uri)[1].lower()
    remedy = f"Save them as {_FORMS.get(suffix, _FORMS['.t7'])}."

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except (
            LookupError,
            TypeError,
            ValueError,
            EOFError,
            OSError,
            zipfile.BadZipFile,
            zlib.error,
        ) as error:
            raise ScenError(f"Cannot read features from {uri} ({error}). {remedy}") from None

    with explained():
        files, shape, blocks = {".npz": _npz, ".parquet": _parquet}.get(suffix, _t7)(file, uri)
        names = [name.decode() if isinstance(name, bytes) else str(name) for name in files]
    if len(shape) != 2 or shape[0] != len(names) or not all(shape):
        raise ScenError(f"{uri} has {len(names):,} names and features of shape {shape}. {remedy}")

    def rows() -> Iterator[NDArray[np.float32]]:
        with explained():
            for block in blocks:
                with np.errstate(
                    over="ignore"
                ):  # Too large a value becomes infinite, and is refused by its row.
                    values = np.asarray(block, dtype="<f4")
                if values.shape[1:] != shape[1:]:
                    raise ValueError("its rows differ in length")
                yield from values

    return names, rows()


def _t7(file: IO[bytes], uri: str) -> Opened:
    import torch

    saved = load_t7(file, uri)
    if not isinstance(saved, dict):
        raise TypeError("it is not a dict")
    features = torch.as_tensor(saved["features"]).detach()
    blocks = (block.float().numpy() for block in torch.atleast_1d(features).split(_ROWS_AT_ONCE))
    return saved["files"], tuple(features.shape), blocks


def _npz(file: IO[bytes], _uri: str) -> Opened:
    saved = np.load(file, allow_pickle=False)
    names, member = saved["files"], saved.zip.open("features.npy")
    read_header = npy.read_array_header_1_0 if npy.read_magic(member) == (1, 0) else npy.read_array_header_2_0
    shape, by_column, dtype = read_header(member)

    def blocks() -> Iterator[NDArray[Any]]:
        for start in range(0, shape[0], _ROWS_AT_ONCE):
            count = min(_ROWS_AT_ONCE, shape[0] - start)
            yield np.frombuffer(member.read(count * shape[1] * dtype.itemsize), dtype).reshape(
                count, shape[1]
            )
        saved.close()

    return names, shape, iter([saved["features"]]) if by_column else blocks()


def _parquet(file: IO[bytes], _uri: str) -> Opened:
    import pyarrow.parquet as pq

    table = pq.ParquetFile(file, buffer_size=2**20, pre_buffer=False)

    def blocks() -> Iterator[NDArray[Any]]:
        for batch in table.iter_batches(_ROWS_AT_ONCE, columns=["features"], use_threads=False):
            yield np.stack(batch["features"].to_numpy(zero_copy_only=False))

    names, width = table.read(columns=["image"])["image"].to_pylist(), next(blocks(), np.empty(0)).shape[1:]
    return names, (len(names), *width), blocks()
