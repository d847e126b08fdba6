"""Features in the store, keyed by image content, so that each image is extracted once."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from scen import progress
from scen.datasets.dataset import IMPORTED
from scen.features.extractor import Extractor, unpacked
from scen.store.shards import feature_shards, image_shards
from scen.store.store import Manifest, Store

if TYPE_CHECKING:
    import torch

    from scen.features.backbone import Backbone

logger = logging.getLogger(__name__)


class Layout(Manifest):
    """What training needs to know of a backbone, so that it need not load it."""

    output_width: int


def features_key(extractor: Extractor | None) -> str:
    return extractor.key if extractor else IMPORTED


def missing(store: Store, extractor: Extractor, contents: Sequence[str]) -> dict[str, list[str]]:
    """The images that have no features yet, by the image shard that holds them."""
    done = feature_shards(store, extractor.key)
    wanted = [content for content in contents if content not in done]
    return image_shards(store).by_shard(wanted) if wanted else {}


def extract_missing(
    store: Store, extractor: Extractor, contents: Sequence[str], device: torch.device
) -> None:
    """Extract and store the features that these images lack. Each finished shard survives a crash."""
    contents = [content for shard in missing(store, extractor, contents).values() for content in shard]
    if not contents:
        return
    from scen.features.network import Network

    network = Network(extractor, open_backbone(store, extractor), device)
    images = ((content, partial(bytes, data)) for content, data in image_shards(store).read(contents))

    def rows() -> Iterator[tuple[str, bytes]]:
        done = 0
        for names, features in network.embed(images):
            yield from zip(names, map(to_bytes, features.cpu()), strict=True)
            done += len(names)
            progress.report("Extracting features", done, len(contents))

    feature_shards(store, extractor.key).add(rows())
    logger.info("Extracted the features of %d images", len(contents))


def output_width(store: Store, extractor: Extractor) -> int:
    """How many of the features, the last ones, are the backbone's own output."""
    layout = store.read_if_sound(_layout_key(extractor), Layout)
    return (layout or open_backbone(store, extractor)).output_width


def open_backbone(store: Store, extractor: Extractor) -> Backbone:
    """For training, as it writes to the store."""
    from scen.features.backbone import Backbone

    with unpacked(extractor.weights, store) as folder:
        backbone = Backbone(extractor, folder)
    store.write(_layout_key(extractor), Layout(output_width=backbone.output_width))
    return backbone


def _layout_key(extractor: Extractor) -> str:
    return f"features/{extractor.key}/layout.json"


def to_bytes(row: torch.Tensor) -> bytes:
    return row.numpy().astype("<f4").tobytes()


def load_features(store: Store, key: str, contents: Sequence[str]) -> torch.Tensor:
    """One row for each content, in the order given. Memory holds the result and a few shards."""
    import numpy as np
    import torch

    rows = {content: row for row, content in enumerate(contents)}
    matrix = np.empty((0, 0), np.float32)
    for content, data in feature_shards(store, key).views(rows):
        if not len(matrix):
            matrix = np.empty((len(contents), len(data) // 4), np.float32)
        matrix[rows[content]] = np.frombuffer(data, "<f4")
    for row, content in enumerate(contents):
        if rows[content] != row:  # It is given more than once.
            matrix[row] = matrix[rows[content]]
    return torch.from_numpy(matrix)
