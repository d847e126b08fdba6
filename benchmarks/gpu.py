"""Check a GPU against the CPU, and time it: `python -m benchmarks.gpu [DEVICE]`.

It needs no network, no Prefect and no data. On a CPU, which shows only that the script works, all is small.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks import inputs
from benchmarks.measure import seconds, show
from benchmarks.whole_path import whole_path
from scen.calibration.choices import calibrate
from scen.devices import describe, open_device
from scen.evaluation.metrics import validation_score
from scen.methods.data import TrainingData, truth_of
from scen.settings import resolve
from scen.store.store import open_store
from scen.training.trainer import Trainer
from tests import tiny
from tests.features.tiny_siglip import save_siglip
from tests.tiny_tokenizer import add_tokenizer

SMALL = inputs.Size(12, 12, 90, 30, 2_000, 2_000)


def check(preset: str, device: torch.device) -> None:
    here, there = (inputs.features(SMALL, device=str(each)) for each in ("cpu", device))
    config = resolve(preset, {"train.epochs": 10, "train.learning_rate": 1e-3})
    first, second = Trainer(there, config, 0), Trainer(there, config, 0)
    next(first.epochs())
    second.restore({name: tensor.cpu() for name, tensor in first.state().items()}, first.history)
    reference = Trainer(here, config, 0)
    trained = [max(epoch.val_score for epoch in trainer.epochs()) for trainer in (reference, second)]
    show(
        f"`{preset}`: validation AUC on the CPU, and resumed on the device",
        f"{trained[0]:.1f}, {trained[1]:.1f}",
    )
    assert trained[0] > 30, "near chance, the comparisons would show nothing"
    assert abs(trained[0] - trained[1]) < 3, "the devices draw other random numbers, but should end as well"

    def open_auc(data: TrainingData) -> float:
        model = calibrate(second.best.method.to(data.val.features.device), data)
        best = model.decision("open").shortlist(model.scorer(data.val.features, "open"), 1)
        return validation_score(best, truth_of(data.val.pairs, data.vocabulary))

    scored = open_auc(there), open_auc(here)
    show(f"`{preset}`: one model's open-world AUC on both", f"{scored[0]:.2f}, {scored[1]:.2f}")
    assert abs(scored[0] - scored[1]) < 0.2

    if device.type == "cuda":
        assert second.step
        second.step(rows := torch.arange(128, device=device))
        torch.cuda.set_sync_debug_mode("error")
        second.step(rows)
        torch.cuda.set_sync_debug_mode("default")


def extraction(architecture: str, size: int, device: torch.device) -> None:
    """With random weights, and decoding included."""
    from scen.features.backbone import Backbone
    from scen.features.extractor import Extractor, Weights
    from scen.features.network import Network
    from scen.features.pixels import to_pixels

    weights = Weights(library="timm", size=size, files={})
    extractor = Extractor(weights=weights, size=size, crop=False, layers="all", version=0)
    with TemporaryDirectory() as folder:
        backbone = Backbone(extractor, tiny.backbone(Path(folder, "weights"), architecture))
    network, file = Network(extractor, backbone, device), inputs.jpeg(0, 320, 240)
    images = [("image", partial(bytes, file))] * (4096 if device.type == "cuda" else 8)

    ((_, there),) = network.embed(images[:1])
    with torch.no_grad():
        cosine = float(
            torch.cosine_similarity(there.cpu(), backbone(torch.tensor(to_pixels(file, extractor))[None]))
        )
    rate = len(images) / seconds(lambda: [features.cpu() for _, features in network.embed(images)], 2)
    show(f"{architecture}: cosine with the CPU's float32", f"{cosine:.5f}, {rate:,.0f} images/s")
    assert cosine > 0.999


def paper_schedule(device: torch.device) -> None:
    data = inputs.features(inputs.UT_ZAPPOS, device=str(device))
    epochs = Trainer(data, resolve("paper-ut-zappos"), 0).epochs()
    show(
        "`paper-ut-zappos`: 500 times the best of 3 epochs",
        f"{500 * seconds(partial(next, epochs), 3):.0f} s",
    )


def default_recipe(device: torch.device, folder: Path) -> None:
    """With tuning, on a SigLIP of random weights: the base model on a GPU."""
    from transformers import SiglipConfig, SiglipModel

    weights = folder / "siglip"
    if device.type == "cuda":
        SiglipModel(SiglipConfig()).save_pretrained(weights)
        each, settings = 300, {"features.size": 160}
    else:
        save_siglip(weights)
        each, settings = 6, tiny.SETTINGS | {"tune.min_steps": 1}
    add_tokenizer(weights)
    photos, store = tiny.draw(folder / "photos", each), open_store(str(folder / "store"))
    whole_path(store, photos, settings | {"features.backbone": str(weights)}, device)


def main() -> None:
    device = open_device(sys.argv[1] if len(sys.argv) > 1 else "cuda")
    print(describe(device))
    for preset in ("paper", "default"):
        check(preset, device)
    extraction("resnet18", 160, device)
    if device.type == "cuda":
        extraction("vit_base_patch16_siglip_224", 224, device)
        paper_schedule(device)
    with TemporaryDirectory() as folder:
        default_recipe(device, Path(folder))


if __name__ == "__main__":
    main()
