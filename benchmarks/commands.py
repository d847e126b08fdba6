"""The stages through the command line: whole processes, with their peak memory."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Cost, Setting, process, scen, show
from scen.results.query import query
from scen.results.schemas import table_key, to_parquet
from scen.runs.references import find_run
from scen.runs.run import held_out_run
from scen.store.store import open_store
from scen_flows.server import prefect_api
from tests import tiny


@contextmanager
def prefect_server() -> Iterator[dict[str, str]]:
    from prefect.settings import get_current_settings

    with prefect_api():
        yield {"PREFECT_API_URL": str(get_current_settings().api.url)}


def _fresh(setting: Setting, name: str) -> Path:
    shutil.rmtree(setting.folder / name, ignore_errors=True)
    return setting.folder / name


def latency(setting: Setting) -> None:
    store = _fresh(setting, "latency")
    os.environ["SCEN_STORE"] = str(store)
    show("scen --help", min(scen("--help") for _ in range(3)))
    show("scen demo", scen("demo"))
    own = ("train", setting.dataset, "--preset", "fast", "--store", setting.folder / "store")
    again = own if setting.dataset else ("demo",)
    scen(*again)
    show("scen train, all done already, embedded", scen(*again))
    with prefect_server() as server:
        show("scen train, all done already, with a server", min(scen(*again, **server) for _ in range(2)))
    image = next(store.glob("demo/images/*"))
    scen("train", image.parents[1], "--store", default := _fresh(setting, "latency-default"))
    for preset, where in (("fast", store), ("default", default)):
        predict = ("predict", "latest", image, "--store", where)
        show(f"scen predict, one image, `{preset}`", min(scen(*predict) for _ in range(3)))
    show(
        "importing torch and timm", min(process(sys.executable, "-c", "import torch, timm") for _ in range(3))
    )

    opened = open_store(str(store))
    for table in ("runs", "metrics"):
        rows = query(opened, f"SELECT * FROM {table}").as_dicts()
        for run in map(str, range(999)):
            opened.location.write(
                table_key(table, run), to_parquet(table, [row | {"run_id": run} for row in rows])
            )
    for tables in ("runs", "runs JOIN metrics USING (run_id)"):
        cache = str(_fresh(setting, "empty-cache"))
        for state in ("first", "again"):
            sql = f"SELECT preset, avg(val_auc) FROM {tables} GROUP BY preset"
            show(f"scen query, 1,000 {tables}, {state}", scen("query", sql, SCEN_CACHE=cache))


_EVALUATE = """
import sys, torch
from scen.runs.evaluation import evaluate_run
from scen.runs.references import find_run
from scen.store.store import open_store
store = open_store(sys.argv[1])
run = find_run(store, "latest")
evaluate_run(store, run, run.plan.dataset, "val", torch.device("cpu"))
"""


def open_world(setting: Setting) -> None:
    store = _fresh(setting, "open-world")
    dataset = inputs.feature_dataset(setting.folder / "cgqa", inputs.CGQA)
    vocabulary = inputs.features(inputs.CGQA._replace(train=1, held_out=1)).vocabulary
    every = setting.folder / "every-pair.txt"
    every.write_text(
        "".join(f"{' '.join(vocabulary.names(pair))}\n" for pair in range(vocabulary.pair_count))
    )
    with prefect_server() as server:
        train = ("train", *dataset, "--store", store, "--set", "train.epochs=1")
        show("scen train, one epoch, choosing among 278,362 pairs", scen(*train, **server))
        for preset in ("paper", "fast"):
            scen(*train, "--preset", preset, "--allowed-pairs", every, **server)  # So that none is dropped.
            shutil.rmtree(store / "evaluations")
            show(f"evaluating `{preset}`, 7,280 x 278,362", process(sys.executable, "-c", _EVALUATE, store))


def scale(setting: Setting) -> None:
    """Images are shrunk to 32 px, so that the time is that of everything around the network."""
    with prefect_server() as server:
        for count in (16_000, 160_000):
            photos = inputs.photo_dataset(setting.folder / f"photos-{count}", count)
            environment = server | {"SCEN_STORE": str(_fresh(setting, "scale"))}
            show(f"scen stage, {count:,} images", scen("stage", photos, **environment))
            small = ("--set", "features.size=32", "--set", "features.layers=last", "--set", "train.epochs=1")
            show(
                f"scen train, {count:,} images, one epoch",
                scen("train", photos, "--preset", "fast", *small, **environment),
            )
            output = setting.folder / "predictions.parquet"
            show(
                f"scen predict, {count:,} images",
                scen("predict", "latest", photos, "--output", output, **environment),
            )
        for count in (100_000, 1_000_000):
            dataset = inputs.feature_dataset(setting.folder / "rows", inputs.FASHION._replace(train=count))
            train = ("train", *dataset, "--store", _fresh(setting, "scale"), "--set", "train.epochs=1")
            show(f"scen train, {count:,} feature rows, one epoch", scen(*train, **server))


def growth(setting: Setting) -> None:
    """With a tiny backbone at 32 px, so that the time is that of everything around the network."""
    backbone = tiny.backbone(_fresh(setting, "tiny-backbone"))
    with prefect_server() as server:
        usual, tenfold = (_production(setting, count, backbone, server) for count in (2_000, 20_000))
    for work, one in usual.items():
        ten = tenfold[work]
        costs = "; ".join(f"{cost.cpu_seconds:.1f} CPU s, {cost.megabytes:,.0f} MB" for cost in (one, ten))
        show(f"{work}, 2,000 and 20,000 images", f"{costs}: {ten.cpu_seconds / one.cpu_seconds:.1f} times")


def _production(setting: Setting, count: int, backbone: Path, server: dict[str, str]) -> dict[str, Cost]:
    """In a store that has a run for every 20 images."""
    photos = inputs.photo_dataset(setting.folder / f"photos-{count}", count)
    store = _fresh(setting, f"growth-{count}")
    command = partial(scen, SCEN_STORE=str(store), **server)
    recipe = (photos, "--backbone", backbone, "--set", "features.size=32", "--set", "train.epochs=1")
    command("train", *recipe, "--promote")
    opened = open_store(str(store))
    first = held_out_run(opened, find_run(opened, "latest"))
    inputs.copy_run(opened, first, count // 20)
    return {
        "scen compare": command("compare", *recipe, "--methods", "scen,probe", "--seed", 1, "--seeds", 2),
        "scen promote": command("promote", first.plan.run_id(1), "--force"),  # The gate still runs.
        "scen tag": command("tag", "production", photos),
        "scen tag, nothing new": command("tag", "production", photos),
        "scen gc": command("gc"),
    }
