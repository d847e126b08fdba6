"""Features that came with a dataset, or a user's own embeddings, copied into the store row by row."""

import io
import posixpath
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scen.datasets.dataset import IMPORTED
from scen.datasets.files.paths import match_names
from scen.datasets.files.torch_files import load_t7
from scen.errors import ScenError
from scen.progress import report
from scen.store.shards import feature_shards
from scen.store.store import Store, sha256

SUFFIXES = (".t7", ".pt", ".pth", ".npz", ".parquet")


def import_features(
    data: bytes, uri: str, images: set[str], store: Store, optional: Iterable[str] = ()
) -> dict[str, str]:
    """Store the row of each image that the file names, and return the rows' SHA-256 by image.

    The `optional` images never cause an error, or take a row from the others.
    """
    names, features = _read_features(data, uri)
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        first = positions.setdefault(posixpath.normpath(name.replace("\\", "/")), position)
        if first != position and not np.allclose(features[first], features[position], atol=1e-3):
            raise ScenError(
                f"{uri}, row {position + 1}: '{name}' has other features in row {first + 1}. Keep one."
            )
    matched = match_names(images, positions)
    if not matched:
        raise ScenError(
            f"{uri} names none of the dataset's images: it has '{names[0]}' where the labels have "
            f"'{min(images)}'. Use the labels' paths."
        )
    if others := set(optional) - images:
        for image, name in match_names(images | others, positions).items():
            if image in others and np.isfinite(features[positions[name]]).all():
                matched[image] = name
    contents = {}

    def rows() -> Iterator[tuple[str, bytes]]:
        for number, (image, name) in enumerate(sorted(matched.items()), start=1):
            row = features[positions[name]]
            if not np.isfinite(row).all():
                raise ScenError(
                    f"{uri}, row {positions[name] + 1}: the features of '{name}' are not all finite "
                    "float32 numbers. Compute them again."
                )
            contents[image] = sha256(row.tobytes())
            yield contents[image], row.tobytes()
            if number % 1000 == 0 or number == len(matched):
                report("Importing features", number, len(matched))

    feature_shards(store, IMPORTED).add(rows())
    return contents


def _read_features(data: bytes, uri: str) -> tuple[list[str], NDArray[np.float32]]:
    read, form = {
        ".npz": (_npz, "numpy.savez(path, features=[N, D] numbers, files=N strings)"),
        ".parquet": (_parquet, "Parquet with an image column and a features column of equally long lists"),
    }.get(
        posixpath.splitext(uri)[1].lower(),
        (_t7, "torch.save({'features': [N, D] tensor, 'files': N strings})"),
    )
    try:
        files, values = read(data, uri)
        with np.errstate(over="ignore"):  # Too large a value becomes infinite, and is refused by its row.
            features = np.asarray(values, dtype="<f4")
        names = [name.decode() if isinstance(name, bytes) else str(name) for name in files]
    except (LookupError, TypeError, ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise ScenError(f"Cannot read features from {uri} ({error}). Save them as {form}.") from None
    if features.ndim != 2 or len(features) != len(names) or not features.size:
        raise ScenError(
            f"{uri} has {len(names):,} names and features of shape {features.shape}. Save them as {form}."
        )
    return names, features


def _t7(data: bytes, uri: str) -> tuple[Any, Any]:
    import torch

    saved = load_t7(data, uri)
    if not isinstance(saved, dict):
        raise TypeError("it is not a dict")
    return saved["files"], torch.as_tensor(saved["features"]).detach().float().numpy()


def _npz(data: bytes, _uri: str) -> tuple[Any, Any]:
    saved = np.load(io.BytesIO(data), allow_pickle=False)
    return saved["files"], saved["features"]


def _parquet(data: bytes, _uri: str) -> tuple[Any, Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pq.ParquetFile(pa.BufferReader(data)).read(columns=["image", "features"])
    return table["image"].to_pylist(), np.stack(table["features"].to_numpy())
