"""Features that came with a dataset, or a user's own embeddings, copied into the store row by row."""

import posixpath
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np
from numpy.typing import NDArray

from scen.datasets.dataset import IMPORTED
from scen.datasets.files.feature_files import read_features
from scen.datasets.files.paths import match_names
from scen.errors import ScenError
from scen.progress import report
from scen.store.shards import feature_shards
from scen.store.store import Store, sha256

SUFFIXES = (".t7", ".pt", ".pth", ".npz", ".parquet")


def import_features(
    file: IO[bytes], uri: str, images: set[str], store: Store, optional: Iterable[str] = ()
) -> dict[str, str]:
    """Store the row of each image that the file names, and return the rows' SHA-256 by image.

    The `optional` images never cause an error, or take a row from the others.
    """
    names, features = read_features(file, uri)
    positions: dict[str, int] = {}
    firsts = [positions.setdefault(_path(name), position) for position, name in enumerate(names)]
    repeated = {first for position, first in enumerate(firsts) if first != position}
    matched = match_names(images, positions)
    if not matched:
        raise ScenError(
            f"{uri} names none of the dataset's images: it has '{names[0]}' where the labels have "
            f"'{min(images)}'. Use the labels' paths."
        )
    if others := set(optional) - images:
        matched |= {
            image: name for image, name in match_names(images | others, positions).items() if image in others
        }
    is_wanted = np.zeros(len(names), bool)
    is_wanted[[positions[name] for name in matched.values()]] = True
    contents: list[str | None] = [None] * len(names)

    def rows() -> Iterator[tuple[str, bytes]]:
        kept: dict[int, NDArray[np.float32]] = {}
        for position, (first, row) in enumerate(zip(firsts, features, strict=True)):
            if position in repeated:
                kept[position] = row.copy()
            if first != position and not np.allclose(kept[first], row, atol=1e-3):
                raise ScenError(
                    f"{uri}, row {position + 1}: '{names[position]}' has other features in row {first + 1}. "
                    "Keep one."
                )
            if is_wanted[position] and np.isfinite(row).all():
                contents[position] = content = sha256(data := row.tobytes())
                yield content, data
            if (position + 1) % 1000 == 0 or position + 1 == len(names):
                report("Importing features", position + 1, len(names))

    feature_shards(store, IMPORTED).add(rows())
    found = {image: content for image, name in matched.items() if (content := contents[positions[name]])}
    if faulty := [matched[image] for image in images if image in matched and image not in found]:
        raise ScenError(
            f"{uri}, row {positions[min(faulty)] + 1}: the features of '{min(faulty)}' are not all finite "
            "float32 numbers. Compute them again."
        )
    return found


def _path(name: str) -> str:
    path = posixpath.normpath(name.replace("\\", "/"))
    return name if path == name else path  # One string serves for both.
