"""The stages through Python."""

from functools import partial
from itertools import islice

import torch
from torch.utils.flop_counter import FlopCounterMode

import scen
from benchmarks import baselines, inputs
from benchmarks.measure import Setting, seconds, show
from scen.acceleration import linear
from scen.config import RunConfig
from scen.datasets.dataset import Dataset, read_samples
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.features.cache import extract_missing
from scen.runs.plan import Plan, make_plan
from scen.runs.training import load_training_data
from scen.settings import resolve
from scen.store.shards import image_shards
from scen.store.store import Store, open_store
from scen.training.trainer import Trainer
from scen.tuning.tuner import start_training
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


def _product_flops(inputs: torch.Size, weight: torch.Size, *_: object, **__: object) -> int:
    return 2 * inputs.numel() * weight[0]


_ONEDNN = {torch.ops.mkldnn._linear_pointwise: _product_flops} if torch.backends.mkldnn.is_available() else {}


def tuning(setting: Setting) -> None:
    """One epoch with its validation. Both take 60 x 80 photos at 96 px, in batches of 32."""
    store = open_store(str(setting.folder / "store"))
    dataset = stage(Source(uri=str(inputs.photo_dataset(setting.folder / "photos-2000", 2000))), store)
    config = resolve("fast", {"tune.enabled": True, "tune.min_steps": 1, "train.epochs": 1})
    data, images = load_training_data(store, _with_features(store, dataset, config), CPU)
    assert images
    *_, epoch = islice(start_training(data, config, 0, images).epochs(), 2)
    files = dict(image_shards(store).read([*images.train, *images.val]))
    train, val = ([files[content] for content in split] for split in (images.train, images.val))
    plain = seconds(partial(baselines.fine_tune, train, val, 96))
    show(f"`fast` tuning epoch, {len(train):,} images and {len(val):,} to validate", f"{epoch.seconds:.1f} s")
    show("plain fine-tuning with a DataLoader", f"{plain:.1f} s, {plain / epoch.seconds:.2f} times as long")


def _with_features(store: Store, dataset: Dataset, config: RunConfig) -> Plan:
    plan = make_plan(dataset, config, "fast", store)
    if plan.extractor:
        for split in ("train", "val"):
            extract_missing(store, plan.extractor, read_samples(store, dataset, split).contents, CPU)
    return plan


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
