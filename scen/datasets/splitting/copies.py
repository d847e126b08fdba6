"""Knowing a photo by what it shows, so that re-saved, resized and converted copies count as one."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from scen.datasets.dataset import content_shards
from scen.datasets.splitting.neighbours import Indices, Vectors, near_duplicates
from scen.errors import DamagedFileError, ScenError
from scen.images import THUMBNAIL_SIDE, thumbnail
from scen.store.shards import Shards, image_shards, thumbnail_shards
from scen.store.store import Store

_PIXEL_BYTES = 3 * THUMBNAIL_SIDE**2
_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_LEAST_WIDTH = 8  # Among rows of fewer numbers, some are as near as rounded copies by chance.
_FAR = 12  # No copy's thumbnail differs by as many levels, as a root mean square.


def find_photos(store: Store, contents: Iterable[str], *, imported: bool) -> dict[str, str]:
    """For each content that the store has, a name that its copies share: the least of their contents."""
    wanted = set(contents)
    items = _readable(content_shards(store, imported), wanted) if imported else _thumbnails(store, wanted)
    by_size: dict[int, dict[str, bytes]] = defaultdict(dict)  # Features of two widths are never copies.
    for content, data in items:
        by_size[len(data)][content] = data
    photos: dict[str, str] = {}
    for group in by_size.values():
        names, joined = sorted(group), bytearray()
        for name in names:
            joined += group.pop(name)
        rows = np.frombuffer(joined, "<f4" if imported else np.uint8).reshape(len(names), -1)
        firsts = _first_features(rows) if imported else _first_thumbnails(rows)
        photos.update(zip(names, (names[first] for first in firsts.tolist()), strict=True))
    return photos


def _thumbnails(store: Store, contents: set[str]) -> Iterable[tuple[str, bytes]]:
    """Those that are lost, or that an earlier release never made, are made from the store's images."""
    shards = thumbnail_shards(store)
    found = dict(_readable(shards, contents))
    made = {}
    for content, data in _readable(image_shards(store), contents - set(found)):
        with suppress(ScenError):  # An earlier release accepted an image that this one refuses.
            made[content] = thumbnail(data)
    shards.add(made.items())
    return (found | made).items()


def _readable(shards: Shards, contents: Collection[str]) -> Iterator[tuple[str, bytes]]:
    for group in shards.by_shard(content for content in contents if content in shards).values():
        with suppress(DamagedFileError):
            yield from shards.read(group)


def _first_thumbnails(thumbnails: Vectors) -> Indices:
    pixels = thumbnails[:, :_PIXEL_BYTES]

    def are_same(these: Indices, those: Indices) -> NDArray[np.bool_]:
        change = pixels[these].astype(np.float32) - pixels[those]
        same: NDArray[np.bool_] = np.einsum("nd,nd->n", change, change) < _FAR**2 * _PIXEL_BYTES
        same[same] = _within_saving_noise(thumbnails[these[same]], thumbnails[those[same]])
        return same

    return near_duplicates(pixels, are_same)


def _within_saving_noise(these: Vectors, those: Vectors) -> NDArray[np.bool_]:
    """Whether two thumbnails differ by no more than JPEG at quality 70, and resizing by half, explain.

    The bounds are in levels of 255. They were fitted on copies of drawings, of photos and of tiny product
    shots. Both kinds of noise grow with an image's contrast, and weigh more in a small image.
    """
    both = np.stack([these, those])
    sizes = both[..., _PIXEL_BYTES:].copy().view("<u4")  # [2, N, short and long side]
    pixels = both[..., :_PIXEL_BYTES].reshape(2, len(these), THUMBNAIL_SIDE**2, 3)
    planes = _YCBCR @ pixels.swapaxes(2, 3)  # [2, N, 3, pixels]
    light, colour = planes[0, :, 0] - planes[1, :, 0], planes[0, :, 1:] - planes[1, :, 1:]
    contrast = planes[:, :, 0].std(axis=2).min(axis=0)
    colourfulness = np.ptp(planes[:, :, 1:], axis=3).max(axis=2).min(axis=0)
    smallness = np.minimum(64 / sizes[..., 0].min(axis=0), 2)

    if_resaved = np.minimum(0.2 + 0.4 * smallness + contrast * (0.012 + 0.018 * smallness), 2.2)
    if_resized = np.minimum(0.5 + 0.12 * contrast, 4) * np.maximum(smallness, 1)
    noise = np.where((sizes[0] == sizes[1]).all(axis=1), if_resaved, if_resized)
    checks = [
        light.std(axis=1) <= noise,
        np.abs(light.mean(axis=1)) <= 2.5 * np.maximum(smallness, 1),
        # A small product on a plain ground changes few pixels, so each pixel is held to a bound too.
        np.abs(light).max(axis=1) <= 2 + 5 * noise,
        np.abs(colour).max(axis=(1, 2)) <= (4 + 0.15 * colourfulness) * np.maximum(1.1 * smallness, 0.7),
    ]
    return np.asarray(np.logical_and.reduce(checks))


def _first_features(features: Vectors) -> Indices:
    if features.shape[1] < _LEAST_WIDTH:
        return np.arange(len(features))
    spread = np.median(features[:2000].std(axis=0))  # How much a typical feature varies between images.

    def are_same(these: Indices, those: Indices) -> NDArray[np.bool_]:
        """Whether each number differs by no more than rounding to bfloat16, or to a few decimals, does."""
        rounding = np.abs(features[these]) / 128 + spread / 25
        return np.asarray((np.abs(features[these] - features[those]) <= rounding).all(axis=1))

    return near_duplicates(features, are_same)
