"""The stages through Python."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import torch
from torch.utils.flop_counter import FlopCounterMode

import scen
from benchmarks import baselines, inputs
from benchmarks.measure import Setting, seconds, show
from scen.acceleration import linear
from scen.datasets.dataset import read_samples
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.devices import available_cores
from scen.features.cache import extract_missing, open_backbone
from scen.features.extractor import Extractor, Weights, prepare_extractor
from scen.features.network import Network
from scen.features.pixels import to_pixels
from scen.runs.plan import make_plan
from scen.runs.training import load_training_data
from scen.settings import Settings, resolve
from scen.store.folder import Folder
from scen.store.shards import image_shards
from scen.store.store import Store, open_store
from scen.training.records import Epoch
from scen.training.trainer import Trainer
from tests.evaluation import dense

CPU = torch.device("cpu")


def limits(setting: Setting) -> None:
    matrix = torch.randn(2048, 2048)
    for name, product in (("torch.mm", torch.mm), ("oneDNN, as SCEN uses it", linear)):
        show(
            f"float32 matrix product, {name}",
            f"{2 * 2048**3 / 1e9 / seconds(partial(product, matrix, matrix), 8):.0f} GFLOP/s",
        )
    files = list(inputs.photo_dataset(setting.folder / "photos-16000", 16_000).glob("*.jpg"))
    show(
        "reading small cached files",
        f"{len(files) / seconds(lambda: [f.read_bytes() for f in files], 2):,.0f} files/s",
    )


def training(setting: Setting) -> None:
    for name, size in (("Fashion", inputs.FASHION), ("C-GQA", inputs.CGQA)):
        for preset, width in (("paper", 512), ("fast", 2048), ("default", 5376)):
            epochs = Trainer(inputs.features(size, width), resolve(preset), 0).epochs()
            with FlopCounterMode(display=False, custom_mapping=_ONEDNN) as counter:
                next(epochs)
            elapsed = seconds(partial(next, epochs), 3)
            rate = counter.get_total_flops() / 1e9 / elapsed
            show(f"`{preset}` epoch with validation, {name}'s size", f"{elapsed:.2f} s, {rate:.0f} GFLOP/s")
    show(
        "baseline epoch, Fashion's size",
        f"{seconds(partial(baselines.epoch, inputs.features(inputs.FASHION))):.2f} s",
    )

    if setting.dataset:
        store = open_store(str(setting.folder / "store"))
        dataset = stage(Source(uri=setting.dataset), store)
        config = resolve("fast", {"train.epochs": 2})
        plan = make_plan(dataset, config, "fast", store)
        if plan.extractor:
            contents = (
                read_samples(store, dataset, "train").contents + read_samples(store, dataset, "val").contents
            )
            extract_missing(store, plan.extractor, contents, CPU)
        history: list[Epoch] = []
        elapsed = seconds(
            lambda: history.extend(Trainer(load_training_data(store, plan, CPU)[0], config, 0).epochs())
        )
        show(
            "`fast`, 2 epochs from your dataset's stored features",
            f"{elapsed:.2f} s, AUC {history[-1].val_score:.1f}",
        )


def _product_flops(inputs: torch.Size, weight: torch.Size, *_: object, **__: object) -> int:
    return 2 * inputs.numel() * weight[0]


_ONEDNN = {torch.ops.mkldnn._linear_pointwise: _product_flops} if torch.backends.mkldnn.is_available() else {}


def extraction(setting: Setting) -> None:
    store = open_store(str(setting.folder / "store"))
    for count, width, height in ((640, 60, 80), (128, 2000, 1500)):
        files = [inputs.jpeg(number % 16, width, height) for number in range(count)]
        for preset in ("paper", "fast"):
            show(f"`{preset}`, {width} x {height}", _extraction_rate(store, preset, {}, files))
        show(
            f"baseline, {width} x {height}",
            f"{128 / seconds(partial(baselines.extract, files[:128]), 2):.0f} images/s",
        )


class _Distant(Folder):
    def read(self, key: str) -> bytes:
        time.sleep(0.05)
        return super().read(key)


class _Idle(torch.nn.Module):
    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return pixels[:, 0, 0].float()


def feed(setting: Setting) -> None:
    """Everything before the network, beside the rate at which the cores decode files in memory."""
    store, photo = Store(_Distant(setting.folder / "feed")), inputs.jpeg(0, 4000, 3000)
    contents = list(map(str, range(64)))
    image_shards(store).add((content, photo + content.encode()) for content in contents)
    weights = Weights(library="timm", size=224, files={})
    extractor = Extractor(weights=weights, size=224, crop=False, layers="last", version=0)
    network, shards = Network(extractor, _Idle(), CPU), image_shards(store)

    def from_the_store() -> None:
        list(network.embed((content, partial(bytes, data)) for content, data in shards.read(contents)))

    def from_memory() -> None:
        with ThreadPoolExecutor(available_cores()) as pool:
            list(pool.map(lambda _: to_pixels(photo, extractor), contents))

    for name, work in (("from shards 50 ms away", from_the_store), ("decoding alone", from_memory)):
        show(f"12-megapixel JPEGs, {name}", f"{len(contents) / seconds(work, 2):.1f} images/s")


def backbones(setting: Setting) -> None:
    store, files = (
        open_store(str(setting.folder / "store")),
        [inputs.jpeg(number, 60, 80) for number in range(32)],
    )
    for name, size in (("resnet50", 160), ("dinov2", 112), ("dinov2", 224), ("siglip", 160), ("siglip", 224)):
        show(
            f"{name} at {size} px",
            _extraction_rate(store, "fast", {"features.backbone": name, "features.size": size}, files),
        )


def _extraction_rate(store: Store, preset: str, settings: Settings, files: list[bytes]) -> str:
    extractor = prepare_extractor(resolve(preset, settings).features, store)
    network = Network(extractor, open_backbone(store, extractor), CPU)
    images = [("image", partial(bytes, file)) for file in files]
    return f"{len(files) / seconds(lambda: list(network.embed(images)), 2):.0f} images/s"


def evaluation(_: Setting) -> None:
    size = inputs.MIT_STATES
    count = size.seen + size.unseen
    torch.manual_seed(0)
    ids = torch.randperm(size.states * size.objects)[:count]
    pairs, seen = (
        torch.stack([ids // size.objects, ids % size.objects], dim=1),
        torch.arange(count) < size.seen,
    )
    scores, truth = torch.randn(size.held_out, count), torch.randint(count, (size.held_out,))
    scores[torch.arange(size.held_out), truth] += 3
    for name, work in (
        ("scen.score", partial(scen.score, scores, pairs, truth, seen)),
        ("dense baseline", partial(dense.evaluate, scores, pairs, truth, seen, 1)),
        ("one pass over the scores", scores.amax),
    ):
        show(f"{name}, 12,995 x 1,662", f"{seconds(work, 3):.3f} s")
