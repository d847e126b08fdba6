"""How large a dataset's photos are."""

import heapq
from collections.abc import Iterable
from contextlib import suppress
from statistics import median_low

from scen.errors import DamagedFileError
from scen.images import thumbnail
from scen.store.shards import image_shards, thumbnail_shards
from scen.store.store import Store

_SAMPLE = 51


def typical_side(store: Store, contents: Iterable[str]) -> int:
    """The median longer side, in pixels, of a few of the images. Their order does not matter."""
    sample = heapq.nsmallest(_SAMPLE, set(contents))  # They are hashes, so this is a random sample.
    shards = thumbnail_shards(store)
    thumbnails: dict[str, bytes] = {}
    with suppress(DamagedFileError):
        thumbnails.update(shards.read(content for content in sample if content in shards))
    if rest := set(sample) - set(thumbnails):  # Lost, or staged by a release that made none.
        thumbnails.update((content, thumbnail(data)) for content, data in image_shards(store).read(rest))
    return median_low(int.from_bytes(each[-4:], "little") for each in thumbnails.values())
