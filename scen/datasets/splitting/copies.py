"""Knowing a photo by what it shows, so that re-saved, resized and converted copies count as one."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, suppress

import numpy as np
from numpy.typing import NDArray

from scen.datasets.dataset import content_shards
from scen.datasets.splitting.neighbours import Indices, Vectors, blocks, near_duplicates
from scen.datasets.splitting.spool import Spool, spool
from scen.errors import DamagedFileError, ScenError
from scen.images import THUMBNAIL_SIDE, thumbnail
from scen.store.shards import Shards, image_shards, thumbnail_shards
from scen.store.store import Store

_PIXEL_BYTES = 3 * THUMBNAIL_SIDE**2
_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)
_LEAST_WIDTH = 8  # Among rows of fewer numbers, some are as near as rounded copies by chance.
_GLANCE = 8  # So many numbers of each row stay in memory. They tell most rows apart.
_FAR = 12  # No copy's thumbnail differs by as many levels, as a root mean square.


def find_photos(store: Store, contents: Iterable[str], *, imported: bool) -> dict[str, str]:
    """For each content that the store has, a name that its copies share: the least of their contents."""
    return _among_features(store, sorted(set(contents))) if imported else _among_images(store, set(contents))


def _among_images(store: Store, contents: set[str]) -> dict[str, str]:
    if not (thumbnails := _thumbnails(store, contents)):
        return {}
    names, joined = sorted(thumbnails), bytearray()
    for name in names:
        joined += thumbnails.pop(name)
    return _named(names, _first_thumbnails(np.frombuffer(joined, np.uint8).reshape(len(names), -1)))


def _among_features(store: Store, names: list[str]) -> dict[str, str]:
    photos: dict[str, str] = {}
    with ExitStack() as cleanup:
        by_size: dict[int, Spool] = {}  # Features of two widths are never copies.
        for content, data in _readable(content_shards(store, imported=True), names):
            if len(data) not in by_size:
                by_size[len(data)] = cleanup.enter_context(spool(len(names), len(data)))
            by_size[len(data)].put(bisect_left(names, content), data)
        for rows in by_size.values():
            photos |= _named([names[slot] for slot in rows.slots], _first_features(rows))
    return photos


def _named(names: list[str], firsts: Indices) -> dict[str, str]:
    return dict(zip(names, (names[first] for first in firsts), strict=True))


def _thumbnails(store: Store, contents: set[str]) -> dict[str, bytes]:
    """Those that are lost, or that an earlier release never made, are made from the store's images."""
    shards = thumbnail_shards(store)
    found = dict(_readable(shards, contents))
    made = {}
    for content, data in _readable(image_shards(store), contents - set(found)):
        with suppress(ScenError):  # An earlier release accepted an image that this one refuses.
            made[content] = thumbnail(data)
    shards.add(made.items())
    return found | made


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


def _first_features(features: Spool) -> Indices:
    if features.width < _LEAST_WIDTH:
        return np.arange(len(features))
    spreads = features[:2000].std(axis=0)
    spread, telling = (
        np.median(spreads),
        spreads.argsort()[-_GLANCE:],
    )  # How much features vary between images.
    glance = np.concatenate([block[:, telling] for block in blocks(features)])

    def are_rounded(these: Vectors, those: Vectors) -> NDArray[np.bool_]:
        """Whether each number differs by no more than rounding to bfloat16, or to a few decimals, does."""
        return np.asarray((np.abs(these - those) <= np.abs(these) / 128 + spread / 25).all(axis=1))

    def are_same(these: Indices, those: Indices) -> NDArray[np.bool_]:
        same = are_rounded(glance[these], glance[those])
        same[same] = are_rounded(features[these[same]], features[those[same]])
        return same

    return near_duplicates(features, are_same)
