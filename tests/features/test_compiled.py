import gc
import logging
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from PIL import Image
from torch.multiprocessing.reductions import StorageWeakRef

from scen.config import FeatureConfig
from scen.errors import ScenError
from scen.features.cache import open_backbone
from scen.features.compiled import Compiled
from scen.features.extractor import prepare_extractor
from scen.features.network import MANY, Network
from tests import tiny
from tests.features.tiny_siglip import save_siglip
from tests.features.touchy import Touchy

pytestmark = pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is for x86 processors")
emulates_bfloat16 = pytest.mark.skipif(
    torch.backends.cpu.get_cpu_capability() != "AVX512", reason="OpenVINO's bfloat16 needs AVX-512"
)
COARSE = np.random.default_rng(0).integers(256, size=(MANY + 3, 4, 4, 3), dtype=np.uint8)
IMAGES = [(str(number), Image.fromarray(each).resize((32, 32))) for number, each in enumerate(COARSE)]
PIXELS = torch.tensor(np.stack([image for _, image in IMAGES]))


@pytest.fixture(autouse=True)
def two_streams(monkeypatch):
    """Some faults of a compiled model show only with several."""
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)


@pytest.fixture
def bfloat16(monkeypatch):
    monkeypatch.setattr("scen.features.network.has_bfloat16", lambda _: True)


def network_of(store, folder, module=None, **options):
    extractor = prepare_extractor(FeatureConfig(backbone=str(folder), size=32, **options), store)
    return Network(extractor, module or open_backbone(store, extractor), torch.device("cpu"))


def embed(network, images=IMAGES):
    names, features = zip(*network.embed(images), strict=True)
    assert [name for batch in names for name in batch] == [name for name, _ in images]
    return torch.cat(features)


@pytest.mark.parametrize("architecture", ["test_resnet", "test_convnext", "siglip"])
def test_many_images_get_pytorchs_features_whatever_their_neighbours(store, tmp_path, architecture):
    folder = tmp_path / "weights"
    save_siglip(folder) if architecture == "siglip" else tiny.backbone(folder, architecture)
    network = network_of(store, folder)
    features = embed(network)
    assert isinstance(network._compiled, Compiled) and "_eager" not in vars(network)
    torch.testing.assert_close(features, network.backbone(PIXELS), atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(embed(network, IMAGES[1:]), features[1:], atol=1e-6, rtol=1e-6)


def test_a_few_images_wait_for_no_compiling_and_bad_ones_are_still_named(store, quick):
    network = network_of(store, quick["features.backbone"])
    embed(network, IMAGES[: MANY - 1])
    assert "_compiled" not in vars(network)
    with pytest.raises(ScenError, match="last: is empty"):
        embed(network, [*IMAGES, ("last", bytes)])


@emulates_bfloat16
def test_bfloat16_keeps_the_cosine(store, quick, bfloat16):
    network = network_of(store, quick["features.backbone"])
    rounded, exact = embed(network), network.backbone(PIXELS)
    assert not torch.allclose(rounded, exact, atol=1e-4)
    assert torch.cosine_similarity(rounded, exact).min() > 0.999


@emulates_bfloat16
def test_float32_stays_for_a_backbone_that_needs_it_and_for_the_fields_crop(store, quick, bfloat16):
    touchy = network_of(store, quick["features.backbone"], Touchy())
    torch.testing.assert_close(embed(touchy), touchy.backbone(PIXELS), atol=1e-4, rtol=0)
    cropping = network_of(store, quick["features.backbone"], crop=True)
    torch.testing.assert_close(embed(cropping)[:3], embed(cropping, IMAGES[:3]), atol=1e-4, rtol=1e-4)
    assert touchy._compiled and cropping._compiled


def test_compiling_keeps_no_weights_behind(store, quick):
    network = network_of(store, quick["features.backbone"])
    assert network._compiled
    weights = StorageWeakRef(next(network.backbone.parameters()).untyped_storage())
    del network
    gc.collect()
    assert weights.expired()


class Unknown(torch.nn.Module):
    def forward(self, pixels):
        return torch.special.bessel_j0(pixels[:, 0, 0].float())


class Untraceable(torch.nn.Module):
    def forward(self, pixels):
        return pixels[:, 0, 0] + torch.tensor(pixels[:, 1, 1].tolist()).float()


@pytest.mark.parametrize("module", [Unknown(), Untraceable()], ids=["unknown", "untraceable"])
def test_pytorch_runs_what_openvino_cannot_or_gets_wrong(store, quick, module):
    level = logging.root.level
    assert torch.equal(embed(network_of(store, quick["features.backbone"], module)), module(PIXELS))
    assert logging.root.level == level


def test_openvino_keeps_no_id_to_report_under(tmp_path):
    """With consent it makes one as it is imported, before anything is sent. The proxy leads nowhere."""
    script = "from scen.features.compiled import import_openvino; import_openvino()"
    environment = {"HOME": str(tmp_path), "PATH": os.defpath, "https_proxy": "http://127.0.0.1:1"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert not (tmp_path / "intel").exists()
