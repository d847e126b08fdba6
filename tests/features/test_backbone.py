import copy

import numpy as np
import pytest
import torch
from PIL import Image

from scen.config import FeatureConfig
from scen.features.cache import open_backbone
from scen.features.eager import Eager
from scen.features.extractor import prepare_extractor
from scen.features.network import Network
from scen.features.pixels import Decoded
from scen.features.pooling import pool
from tests import tiny
from tests.features.tiny_siglip import save_siglip
from tests.features.touchy import Touchy

CPU = torch.device("cpu")
ARCHITECTURES = ["test_resnet", "test_vit", "test_convnext", "test_efficientnet"]
PIXELS = np.random.default_rng(0).integers(256, size=(3, 64, 64, 3), dtype=np.uint8)


def build(store, folder, **options):
    extractor = prepare_extractor(FeatureConfig(backbone=str(folder), **{"size": 64} | options), store)
    return extractor, open_backbone(store, extractor)


def embed(extractor, backbone, pixels=PIXELS):
    images = [("image", Image.fromarray(each)) for each in pixels]
    return torch.cat([features for _, features in Network(extractor, backbone, CPU).embed(images)])


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, "regnetx_002"])
def test_a_backbone_can_be_trained_also_after_a_network_has_run_it(store, tmp_path, architecture):
    extractor, backbone = build(store, tiny.backbone(tmp_path / "weights", architecture))
    before = copy.deepcopy(backbone.state_dict())
    embedded = embed(extractor, backbone)
    torch.testing.assert_close(backbone.state_dict(), before, atol=0, rtol=0)
    torch.testing.assert_close(backbone(torch.tensor(PIXELS).float()), embedded, atol=1e-4, rtol=1e-4)

    backbone(torch.zeros(2, 64, 64, 3, dtype=torch.uint8)).sum().backward()  # Flat maps have no spread.
    assert all(weight.grad.isfinite().all() for weight in backbone.parameters())

    names = {weight: name for name, weight in backbone.model.named_parameters()}
    stages = [[names[weight] for weight in stage.parameters()] for stage in backbone.stages()]
    assert [name for stage in stages for name in stage] == list(names.values())
    assert len(stages) >= 5


@pytest.mark.parametrize("size", [32, 52])
def test_siglip_gives_what_transformers_gives(store, tmp_path, size):
    model = save_siglip(tmp_path / "weights")
    _, backbone = build(store, tmp_path / "weights", size=size)

    pixels = torch.tensor(PIXELS[:, :size, :size])
    output = model.vision_model(
        pixels.permute(0, 3, 1, 2) / 127.5 - 1, interpolate_pos_encoding=True, output_hidden_states=True
    )
    maps = [output.hidden_states[1 + block].mT.unflatten(2, (size // 8, size // 8)) for block in (0, 1, 3)]
    expected = torch.cat([*map(pool, maps), output.pooler_output], dim=1)
    torch.testing.assert_close(backbone(pixels), expected, atol=1e-4, rtol=1e-4)
    assert (backbone.output_width, len(backbone.stages())) == (24, 1 + 7 + 1)


@pytest.mark.parametrize("architecture", ARCHITECTURES[:2])
def test_a_gpus_bfloat16_gives_float32s_features_whatever_the_neighbours(store, tmp_path, architecture):
    extractor, backbone = build(store, tiny.backbone(tmp_path / "weights", architecture))
    exact, streams = embed(extractor, backbone), set()
    backbone.stages()[2][0].register_forward_hook(lambda _, inputs, output: streams.add(output.dtype))
    eager = Eager(backbone, 64, CPU, bfloat16=True)  # PyTorch emulates it.
    ((_, rounded),), ((_, alone),) = (eager.batches(Decoded("", p) for p in PIXELS[n:]) for n in (0, 2))
    assert streams == {rounded.dtype} == {torch.float32}
    assert not torch.allclose(rounded, exact, atol=1e-5)
    assert torch.cosine_similarity(rounded, exact).min() > 0.999
    assert torch.equal(alone, rounded[2:])


def test_a_gpu_stays_in_float32_for_a_backbone_that_needs_it():
    backbone = Touchy()
    ((_, features),) = Eager(backbone, 64, CPU, bfloat16=True).batches(Decoded("", p) for p in PIXELS)
    torch.testing.assert_close(features, backbone(torch.tensor(PIXELS)), atol=1e-4, rtol=0)
