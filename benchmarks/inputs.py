"""Synthetic inputs of the field's sizes."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from PIL import Image

from scen.methods.data import Examples, TrainingData
from scen.pairs import Vocabulary
from scen.results.query import query
from scen.runs.publication import publish_rows
from scen.runs.run import Evaluation, Run, evaluation_key, run_key
from scen.store.store import Store


class Size(NamedTuple):
    states: int
    objects: int
    seen: int
    unseen: int
    train: int
    held_out: int


FASHION = Size(29, 56, 303, 53, 9_930, 2_597)
UT_ZAPPOS = Size(16, 12, 83, 15, 22_998, 3_214)
MIT_STATES = Size(115, 245, 1_262, 400, 30_338, 12_995)
CGQA = Size(413, 674, 5_592, 1_040, 26_920, 7_280)


def features(size: Size, width: int = 512, device: str = "cpu") -> TrainingData:
    """Each row is its state's vector plus its object's, in noise."""
    torch.manual_seed(0)
    words = torch.randn(size.states + size.objects, width) / 5
    each = torch.arange(max(size.states, size.objects))
    covering = (each % size.states * size.objects + each % size.objects).tolist()
    order = list(dict.fromkeys(covering + torch.randperm(size.states * size.objects).tolist()))
    seen, candidates = order[: size.seen], order[: size.seen + size.unseen]

    def rows(ids: list[int], count: int) -> Examples:
        pairs = torch.tensor(ids)[torch.randperm(max(count, len(ids)))[:count] % len(ids)]
        matrix = torch.randn(count, width)
        for part, labels in zip(matrix.split(10_000), pairs.split(10_000), strict=True):
            part.add_(words[labels // size.objects] + words[size.states + labels % size.objects]).relu_()
        return Examples(matrix.to(device), pairs.to(device))

    names = (
        [f"{kind}{number:04}" for number in range(count)] for kind, count in zip("so", size, strict=False)
    )
    vocabulary = Vocabulary(states=next(names), objects=next(names), seen=sorted(seen))
    return TrainingData(
        vocabulary, rows(seen, size.train), rows(candidates, size.held_out), tuple(sorted(candidates))
    )


def feature_dataset(folder: Path, size: Size) -> list[object]:
    """Write a table with embeddings, and return the arguments that stage it."""
    data = features(size)
    labels = [
        (*data.vocabulary.names(pair), split)
        for split, rows in (("train", data.train), ("val", data.val))
        for pair in rows.pairs.tolist()
    ]
    files = [f"{number}.jpg" for number in range(len(labels))]
    folder.mkdir(parents=True, exist_ok=True)
    columns = dict(
        zip(("image", "state", "object", "split"), (files, *zip(*labels, strict=True)), strict=True)
    )
    pq.write_table(pa.table(columns), folder / "labels.parquet")
    np.savez(folder / "own.npz", features=torch.cat([data.train.features, data.val.features]), files=files)
    return [folder / "labels.parquet", "--features", folder / "own.npz"]


def jpeg(number: int, width: int, height: int) -> bytes:
    coarse = np.random.default_rng(number).integers(256, size=(height // 8, width // 8, 3), dtype=np.uint8)
    file = io.BytesIO()
    Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR).save(file, "JPEG", quality=85)
    return file.getvalue()


def photo_dataset(folder: Path, count: int) -> Path:
    """Distinct 60 x 80 JPEGs of noise, in 10 x 10 pairs, with no split."""
    if not (folder / "labels.csv").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            (folder / f"{number}.jpg").write_bytes(jpeg(number, 60, 80))
        with (folder / "labels.csv").open("w", newline="") as file:
            rows = ((f"{n}.jpg", f"s{n % 10}", f"o{n // 10 % 10}") for n in range(count))
            csv.writer(file).writerows([("image", "state", "object"), *rows])
    return folder


def copy_run(store: Store, run: Run, count: int) -> None:
    """More seeds of a run, each with a row in `runs`, and token weights that --force has replaced once."""
    evaluation = store.read(evaluation_key(run, run.plan.dataset, "val"), Evaluation)
    assert evaluation
    (row,) = query(store, "SELECT * FROM runs WHERE run_id = ?", [run.run_id]).as_dicts()
    for seed in range(100, 100 + count):
        names = {"run_id": run.plan.run_id(seed), "seed": seed}
        for age in ("replaced", "current"):
            weights = {"weights": store.put("models", f"{age} {seed}".encode(), ".safetensors")}
            copy = run.model_copy(update=names | weights)
            store.write(evaluation_key(copy, run.plan.dataset, "val"), evaluation.model_copy(update=weights))
        store.write(run_key(copy.run_id), copy)
        publish_rows(store, "runs", copy.run_id, [row | names])
