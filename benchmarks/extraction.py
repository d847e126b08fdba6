"""From image files to features: beside the peers, through Python and through the commands."""

import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import chain, cycle, islice

import torch

from benchmarks import inputs, peers
from benchmarks.commands import prefect_server
from benchmarks.measure import Setting, scen, seconds, show
from scen.datasets.dataset import read_samples
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.devices import available_cores
from scen.features.backbone import Backbone
from scen.features.cache import open_backbone
from scen.features.extractor import Extractor, Weights, prepare_extractor
from scen.features.network import MANY, Network
from scen.features.pixels import to_pixels
from scen.settings import resolve
from scen.store.folder import Folder
from scen.store.shards import image_shards
from scen.store.store import Store, open_store

CPU = torch.device("cpu")
SECONDS = {"default": 60, "fast": 30}  # What the peer would need for a command's images.


def extraction(setting: Setting) -> None:
    """At 160 px. The ratios are to OpenVINO's mean rate just before and just after, as machines drift."""
    store = open_store(str(setting.folder / "store"))
    photos = {"drawn 60 x 80": [inputs.jpeg(number, 60, 80) for number in range(16)]}
    if setting.dataset:
        contents = read_samples(store, stage(Source(uri=setting.dataset), store), "train").contents
        photos["your photos"] = [data for _, data in image_shards(store).read(contents[:MANY])]
    for preset in SECONDS:
        _beside_peers(setting, store, preset, photos)


def _beside_peers(setting: Setting, store: Store, preset: str, photos: dict[str, list[bytes]]) -> None:
    extractor = prepare_extractor(resolve(preset, {"features.size": 160}).features, store)
    backbone = open_backbone(store, extractor)
    timers = peers.timers(backbone)
    before = timers["OpenVINO"]()
    rows = chain(  # Each is measured as the loop asks for it.
        [("ONNX Runtime", [timers["ONNX Runtime"]()])],
        _through_python(extractor, backbone, photos, max(MANY, int(8 * before))),
        _through_commands(setting, preset, int(SECONDS[preset] * before)),
    )
    for name, rates in rows:
        after = timers["OpenVINO"]()
        peer, before = (before + after) / 2, after
        ratios = "; whole process ".join(f"{rate:.1f}, {rate / peer:.2f} times" for rate in rates)
        show(f"`{preset}`, {name}", f"images/s: OpenVINO {peer:.1f}; this {ratios}")


def _through_python(
    extractor: Extractor, backbone: Backbone, photos: dict[str, list[bytes]], count: int
) -> Iterator[tuple[str, list[float]]]:
    network = Network(extractor, backbone, CPU)

    def embed(files: list[bytes], count: int) -> None:
        list(network.embed(("image", file.__bytes__) for file in islice(cycle(files), count)))

    assert network._compiled  # Here and not in the first timing. The commands' rows include it.
    for name, files in photos.items():
        yield name, [count / seconds(partial(embed, files, count))]


def _through_commands(setting: Setting, preset: str, count: int) -> Iterator[tuple[str, list[float]]]:
    """Each command's time beyond its own with next to nothing to extract, and its whole time."""
    photos = inputs.photo_dataset(setting.folder / f"photos-{count}", count)
    shutil.rmtree(store := setting.folder / "extraction", ignore_errors=True)
    prepare_extractor(resolve(preset).features, open_store(str(store)))
    train = ("train", photos, "--method", "probe", "--preset", preset, "--set", "probe.penalty=1")
    one, output = photos / "0.jpg", ("--output", store / "predictions.parquet")
    with prefect_server() as server:
        run = partial(scen, **server, SCEN_STORE=str(store))
        for name, many, few in (
            ("train", train, (*train, "--force")),
            ("predict", ("predict", "latest", photos, *output), ("predict", "latest", one, *output)),
            ("tag", ("tag", "latest", photos), ("tag", "latest", one, "--topk", 2)),
        ):
            whole, start = run(*many).seconds, run(*few).seconds
            yield f"scen {name}, {count:,} images, less its start", [count / (whole - start), count / whole]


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
    contents = list(map(str, range(MANY - 1)))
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
