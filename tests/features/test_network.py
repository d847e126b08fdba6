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
from scen.errors import ScenError, StorageUnavailableError
from scen.features.cache import open_backbone
from scen.features.extractor import prepare_extractor, unpacked
from scen.features.network import Network
from scen.features.pixels import to_pixels
from scen.features.pooling import pool
from scen.settings import resolve
from tests import tiny


def embed(store, config, images):
    extractor = prepare_extractor(config, store)
    network = Network(extractor, open_backbone(store, extractor), torch.device("cpu"))
    return torch.cat([features for _, features in network.embed(("image", image) for image in images)])


@pytest.fixture
def network(store, quick):
    extractor = prepare_extractor(FeatureConfig(backbone=quick["features.backbone"], size=32), store)
    return Network(extractor, open_backbone(store, extractor), torch.device("cpu"))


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
    config = FeatureConfig(backbone="resnet18", size=64)
    assert torch.equal(embed(store, config, images)[[9, 2]], embed(store, config, [images[9], images[2]]))


def test_one_image_is_not_padded(network):
    sizes = []
    network.backbone.register_forward_pre_hook(lambda _, inputs: sizes.append(len(inputs[0])))
    for count in (1, 9):
        list(network.embed([("image", noise(40, 40))] * count))
    assert sizes == [1, 8, 8]


def test_the_batch_is_halved_until_it_fits_in_memory(network):
    images = [(str(step), noise(40 + step, 50)) for step in range(11)]
    expected = network.backbone(torch.tensor(np.stack([to_pixels(i, network._extractor) for _, i in images])))

    def run_out(_, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError

    room = 3
    network.backbone.register_forward_pre_hook(run_out)
    names, features = zip(*network.embed(images), strict=True)
    assert [name for batch in names for name in batch] == [name for name, _ in images]
    torch.testing.assert_close(torch.cat(features), expected, atol=1e-4, rtol=1e-4)
    room = 0
    with pytest.raises(torch.OutOfMemoryError):
        list(network.embed(images))


def test_unreadable_images_are_handed_over_but_storage_that_is_down_is_not(network):
    images = [
        ("text", lambda: b"words"),
        ("good", noise(40, 40)),
        ("gone", Mock(side_effect=FileNotFoundError("no such file"))),
        ("denied", Mock(side_effect=ScenError("no rights"))),
    ]
    reasons = {}
    assert [names for names, _ in network.embed(images, reasons.__setitem__)] == [["good"]]
    assert list(reasons) == ["text", "gone", "denied"]
    assert "not a JPEG" in reasons["text"]
    with pytest.raises(ScenError, match=r"Cannot read 3 of the images:\n  denied: no rights"):
        list(network.embed(images))
    with pytest.raises(StorageUnavailableError):
        list(network.embed([("far", Mock(side_effect=StorageUnavailableError))], reasons.__setitem__))


def test_a_large_jpeg_decoded_small_gives_the_features_of_the_whole(store):
    image, file = noise(2000, 1500), io.BytesIO()
    image.save(file, "JPEG", quality=95)
    quick, whole = embed(store, FeatureConfig(backbone="resnet18"), [file.getvalue, Image.open(file)])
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


def test_weights_on_this_machine_are_not_copied_but_are_verified(store, quick):
    weights = prepare_extractor(FeatureConfig(backbone=quick["features.backbone"]), store).weights
    key = weights.files["model.safetensors"]
    with unpacked(weights, store) as folder:
        assert (folder / "model.safetensors").samefile(f"{store.uri}/{key}")
    store.location.write(key, b"changed")
    with pytest.raises(ScenError, match="checksum"), unpacked(weights, store):
        pass


def test_weights_come_from_the_store_once_they_are_there(store, monkeypatch):
    first = prepare_extractor(FeatureConfig(backbone="resnet18"), store)
    monkeypatch.setattr("huggingface_hub.snapshot_download", Mock(side_effect=ConnectionError))
    assert prepare_extractor(FeatureConfig(backbone="resnet18"), store) == first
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
