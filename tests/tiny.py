"""A dataset, a backbone and a config that are small enough to run the whole pipeline in a second."""

import csv
import json

import numpy as np
import torch
from PIL import Image

COLOURS = {"red": (220, 40, 40), "green": (40, 200, 60), "blue": (50, 70, 230), "grey": (128, 128, 128)}
SHAPES = {"bar": np.s_[12:20, 2:30], "dot": np.s_[12:20, 12:20], "block": np.s_[3:29, 3:29]}
UNSEEN = {("red", "bar"): "val", ("green", "dot"): "val", ("blue", "block"): "test", ("grey", "bar"): "test"}
SETTINGS = {
    "features.size": 32,
    "model.hidden": 32,
    "model.width": 16,
    "model.stm_hidden": 8,
    "train.epochs": 3,
    "train.batch_size": 16,
    "train.min_steps": 1,
}
# For tests that train many times and are not about the model: narrow features, and nothing to solve for.
LEAN = {"features.layers": "last", "model.linear": False}


def draw(folder, each=6, unseen=UNSEEN):
    """A larger `each` keeps every earlier image and adds new ones."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = [("image", "state", "object", "split")]
    for s, (state, colour) in enumerate(COLOURS.items()):
        for o, (object_, region) in enumerate(SHAPES.items()):
            for number in range(each):
                pixels = np.random.default_rng([s, o, number]).normal(0, 25, (32, 32, 3))
                pixels[region] += colour
                path = folder / f"{state}-{object_}-{number}.png"
                if not path.exists():
                    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
                split = unseen.get((state, object_)) or {0: "val", 1: "test"}.get(number % 6, "train")
                rows.append((path.name, state, object_, split))
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


def backbone(folder, architecture="test_resnet"):
    """A weights folder with a tiny untrained timm model."""
    import timm
    from safetensors.torch import save_file

    torch.manual_seed(0)
    model = timm.create_model(architecture)
    folder.mkdir(parents=True)
    config = {
        key: model.pretrained_cfg[key]
        for key in ("input_size", "fixed_input_size", "mean", "std", "classifier")
    }
    (folder / "config.json").write_text(json.dumps({"architecture": architecture, "pretrained_cfg": config}))
    save_file(model.state_dict(), folder / "model.safetensors")
    return folder


def prepare(store, dataset, settings):
    """The plan of a run, with its features extracted."""
    from scen.datasets.source import Source
    from scen.pipeline import steps
    from scen.pipeline.runner import Runner
    from scen.settings import resolve

    runner = Runner(store)
    staged = steps.stage_dataset(runner, Source(uri=str(dataset), name="tiny"))
    plan = steps.plan_training(runner, staged, resolve("default", settings), "default")
    steps.extract_features(runner, staged, plan, "all")
    return plan


def pipeline(store, dataset, settings, splits=("val", "test"), force_id=None, **options):
    """`scen train` without Prefect."""
    from scen.datasets.source import Source
    from scen.pipeline import commands
    from scen.pipeline.parameters import Training
    from scen.pipeline.runner import Runner
    from scen.runs.references import find_run

    runner = Runner(store)
    runner.id = force_id
    training = Training(
        settings=settings, splits="all" if "test" in splits else "val", force=bool(force_id), **options
    )
    return find_run(store, commands.train(runner, Source(uri=str(dataset), name="tiny"), training).runs[0])
