import io

import pytest
from PIL import Image

from scen.config import FeatureConfig
from scen.features.extractor import Weights, needs_photo_side, prepare_extractor
from scen.features.photo_size import typical_side
from scen.images import thumbnail
from scen.store.shards import image_shards, thumbnail_shards
from scen.store.store import sha256


@pytest.mark.parametrize("with_thumbnails", [0, 2, 5])
def test_the_typical_side_is_the_median_of_the_longer_ones(store, with_thumbnails):
    files = {}
    for size in [(60, 80), (900, 20), (10, 10), (70, 30), (100, 500)]:
        Image.new("RGB", size).save(file := io.BytesIO(), "JPEG")
        files[sha256(file.getvalue())] = file.getvalue()
    image_shards(store).add(files.items())
    thumbnail_shards(store).add((name, thumbnail(files[name])) for name in list(files)[:with_thumbnails])
    assert typical_side(store, files) == 80


@pytest.mark.parametrize(
    ("config", "sizes"),
    [
        (FeatureConfig(backbone="siglip"), [160, 160, 224, 224]),
        (FeatureConfig(backbone="siglip", size=192), [192] * 4),
        (FeatureConfig(backbone="dinov2"), [224] * 4),
    ],
)
def test_siglips_size_follows_the_photos(store, monkeypatch, config, sizes):
    weights = Weights(library="siglip", size=224, files={})
    monkeypatch.setattr("scen.features.extractor._store_download", lambda *_: weights)
    assert [prepare_extractor(config, store, side).size for side in (32, 112, 113, None)] == sizes
    assert needs_photo_side(config) == (len(set(sizes)) > 1)
