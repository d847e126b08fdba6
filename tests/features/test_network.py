import io
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torchvision import transforms

from scen.config import FeatureConfig
from scen.errors import ScenError
from scen.features.extractor import prepare_extractor, unpacked
from scen.features.network import Network
from scen.features.pooling import pool
from scen.settings import resolve
from tests import tiny


def embed(store, config, images):
    extractor = prepare_extractor(config, store)
    with unpacked(extractor.weights, store) as folder:
        network = Network(extractor, folder, torch.device("cpu"))
    return torch.cat([features for _, features in network.embed(("image", image) for image in images)])


def noise(width, height):
    coarse = np.random.default_rng(width).integers(256, size=(height // 9, width // 9, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def test_the_paper_preset_is_torchvisions_recipe(store):
    images = [noise(60, 80), noise(641, 333), noise(224, 224)]
    recipe = transforms.Compose(
        [
            transforms.Resize(256),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
        ]
    )
    with torch.no_grad():
        expected = timm.create_model("resnet18.tv_in1k", pretrained=True, num_classes=0).eval()(
            torch.stack([recipe(image) for image in images])
        )
    torch.testing.assert_close(
        embed(store, resolve("paper").features, images), expected, atol=0.01, rtol=0.01
    )


def test_features_do_not_depend_on_the_batch(store):
    images = [noise(40 + step, 50) for step in range(11)]
    config = FeatureConfig(size=64)
    assert torch.equal(embed(store, config, images)[[9, 2]], embed(store, config, [images[9], images[2]]))


def test_a_large_jpeg_decoded_small_gives_the_features_of_the_whole(store):
    image, file = noise(2000, 1500), io.BytesIO()
    image.save(file, "JPEG", quality=95)
    quick, whole = embed(store, FeatureConfig(), [file.getvalue, Image.open(file)])
    assert torch.cosine_similarity(quick, whole, dim=0) > 0.995


@pytest.mark.parametrize("architecture", ["test_vit", "test_convnext", "test_efficientnet"])
def test_any_timm_model_gives_its_output_after_its_inner_layers(store, tmp_path, architecture):
    folder = str(tiny.backbone(tmp_path / "weights", architecture))
    inner, last = (
        embed(store, FeatureConfig(backbone=folder, size=64, layers=layers), [noise(64, 64)])
        for layers in ("all", "last")
    )
    assert inner.shape[1] > last.shape[1]
    torch.testing.assert_close(inner[:, -last.shape[1] :], last)


def test_weights_come_from_the_store_once_they_are_there(store, monkeypatch):
    first = prepare_extractor(FeatureConfig(), store)
    monkeypatch.setattr("huggingface_hub.snapshot_download", Mock(side_effect=ConnectionError))
    assert prepare_extractor(FeatureConfig(), store) == first
    with pytest.raises(ScenError, match=r"Cannot download timm/resnet34.*--backbone a folder"):
        prepare_extractor(FeatureConfig(backbone="resnet34"), store)


def test_bad_backbones_are_named(store, tmp_path, quick):
    with pytest.raises(ScenError, match="no backbone 'resnet19'"):
        prepare_extractor(FeatureConfig(backbone="resnet19"), store)
    with pytest.raises(ScenError, match=r"has no config\.json"):
        prepare_extractor(FeatureConfig(backbone=str(tmp_path)), store)
    folder = shutil.copytree(quick["features.backbone"], tmp_path / "cut")
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(ScenError, match="Cannot load the backbone"):
        embed(store, FeatureConfig(backbone=str(folder)), [noise(32, 32)])


def test_pooling_gives_the_whole_and_the_centre():
    maps = torch.zeros(1, 1, 10, 10)
    maps[..., 3:7, 3:7] = 1
    whole, centre, whole_spread, _ = pool(maps)[0].tolist()
    assert (whole, whole_spread) == pytest.approx((0.16, float(maps.std(correction=0))))
    assert centre > 0.6
