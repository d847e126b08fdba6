"""Writes small tables whose figures can be checked by eye."""

import io
import json
import math
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq
from PIL import Image

from scen.results.schemas import table_key, to_parquet
from scen.settings import resolve
from scen.store.shards import image_shards
from scen.store.store import sha256

LABELS = [
    "<b>x</b>",
    "=1+1",
    "$x^2$",
    "新しい",
    "قديم",
    "a|b_c%",
    "<script>document.title=1</script>",
]


def publish(store, table, name, rows):
    store.location.write(table_key(table, name), to_parquet(table, rows))


def publish_run(store, config_id, seed=0, settings=None, *, preset="default", day=1, **columns):
    config = resolve(preset, settings)
    run = {
        "run_id": f"{config_id}-{seed}",
        "config_id": config_id,
        "seed": seed,
        "dataset": "shoes",
        "fingerprint": "f" * 16,
        "preset": preset,
        "backbone": config.features.backbone,
        "config": config.model_dump_json(),
        "best_epoch": 2,
        "train_seconds": 12.0,
        "device": "cpu",
        "versions": json.dumps({"scen": "0.1.0"}),
        "finished_at": datetime(2026, 1, day, tzinfo=UTC),
        **columns,
    }
    publish(store, "runs", run["run_id"], [run])
    return run


def publish_final(store, run, run_id="z-0"):
    final = run | {"run_id": run_id, "held_out": run["run_id"], "val_auc": None, "test_auc": None}
    publish(store, "runs", run_id, [final])
    return final


def publish_scores(store, run, split, auc, answers=(), fingerprint=None):
    """The open world scores half of `auc`. An answer is (true pair, whether it is seen, predicted pair).

    A right answer is right at any likely bias, and a wrong one at none.
    """
    keys = {"run_id": run["run_id"], "fingerprint": fingerprint or run["fingerprint"], "split": split}
    name = "-".join(keys.values())
    metrics, curves = [], []
    for world, scale in [("closed", 1), ("open", 0.5)]:
        for topk in (1, 2, 3):
            scored = {**keys, "world": world, "topk": topk}
            figures = {"auc": auc * scale * topk, "hm": 40.0, "seen": 80.0 * scale, "unseen": 60.0 * scale}
            deployed = {"seen_deployed": 50.0 * scale, "unseen_deployed": 30.0 * scale}
            deployed["accuracy_deployed"] = 42.0 * scale * topk
            metrics.append({**scored, **figures, **deployed, "images": len(answers), "candidates": 20})
            for bias, seen, unseen in [(None, 0, 60), (-1.0, 80, 0), (2.0, 50, 30)]:
                curves.append({**scored, "bias": bias, "seen": seen * scale, "unseen": unseen * scale})
    publish(store, "metrics", name, metrics)
    publish(store, "curves", name, curves)
    predictions = [
        {
            **keys,
            "world": world,
            "rank": rank,
            "image": f'"><i>{index}.png',
            "content": sha256(picture(index % 64)),
            "true_state": true[0],
            "true_object": true[1],
            "true_is_seen": is_seen,
            "state": predicted[0] if (world, rank) == ("open", 1) else "other",
            "object": predicted[1],
            "is_seen": True,
            "probability": 1 / (index + 1),
            "turning_bias": (1 if is_seen else -1) * (9.0 if true == predicted else -math.inf),
        }
        for index, (true, is_seen, predicted) in enumerate(answers)
        for world, rank in [("closed", 1), ("open", 2), ("open", 1)]
    ]
    publish(store, "predictions", name, predictions)


def publish_config(store, config_id, rights, settings=None, *, split="test", on=None, pairs=10, **columns):
    """A run for each of `rights`: of how many unseen pairs it gets both images right. So its AUC is known."""
    runs = []
    for seed, right in enumerate(rights):
        answers = [((state, "hat"), True, (state, "hat")) for state in ("red", "blue")]
        for pair in [(f"state {index}", "cup") for index in range(pairs)]:
            answers += [(pair, False, pair if len(answers) < 2 + 2 * right else ("red", "hat"))] * 2
        runs.append(publish_run(store, config_id, seed, settings, **columns))
        publish_scores(store, runs[-1], split, 100 * right / pairs, answers, on)
    return runs


def as_first_released(store):
    """Rewrites the tables without the columns that came later."""
    later = {"method", "label", "code", "losses", "turning_bias", "position"}
    for path in Path(store.uri).glob("results/*/*.parquet"):
        table = pq.read_table(path)
        pq.write_table(table.drop_columns(list(later & set(table.column_names))), path)


def publish_history(store, run, val_aucs, **columns):
    rows = [
        {
            "run_id": run["run_id"],
            "epoch": epoch,
            "loss_total": 1 / epoch,
            "loss_adversarial": 0,
            "val_auc": auc,
            **columns,
        }
        for epoch, auc in enumerate(val_aucs, 1)
    ]
    publish(store, "history", run["run_id"], rows)


def publish_members(store, name, kind, variants):
    rows = [
        {"name": name, "kind": kind, "variant": variant, "run_id": run["run_id"], "position": position}
        for position, (variant, runs) in enumerate(variants.items())
        for run in runs
    ]
    publish(store, "members", kind, rows)


def publish_pictures(store):
    image_shards(store).add((sha256(picture(index)), picture(index)) for index in range(64))


@cache
def picture(index):
    file = io.BytesIO()
    Image.new("RGB", (300, 200), (4 * index, 120, 200)).save(file, "PNG")
    return file.getvalue()
