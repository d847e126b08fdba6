"""Copy finished work into the tables. Keys and bytes are fixed, so many writers may do it at once."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from scen.records import digest
from scen.results.schemas import Rows, table_key, to_parquet
from scen.runs.checkpoints import remove_checkpoints
from scen.runs.plan import Plan
from scen.runs.references import find_run, require_runs
from scen.runs.run import Evaluation, Run, Scores, finished_run
from scen.settings import flatten
from scen.store.store import Manifest, Store

# The keys that `runs` shows in columns, for whichever method has them.
_OWN_COLUMNS = {
    **dict.fromkeys(("train.epochs", "train.batch_size", "contrast.negatives"), (int,)),
    **dict.fromkeys(("train.learning_rate", "contrast.tau_state", "contrast.tau_object"), (int, float)),
    **dict.fromkeys(("loss.alpha", "loss.beta", "loss.contrast"), (int, float)),
}


class Label(Manifest):
    text: str


def label_config(store: Store, config_id: str, text: str) -> None:
    """A label is no part of an id, so it can be given or changed later. All the config's seeds get it."""
    store.write(label_key(config_id), Label(text=text))
    for run_id in require_runs(store):
        if run_id.startswith(f"{config_id}-"):
            publish_run(store, run_id)


def label_key(config_id: str) -> str:
    return f"labels/{config_id}.json"


def publish_run(store: Store, run_id: str) -> Run:
    run = finished_run(store, run_id) or find_run(store, run_id)
    while True:
        evaluations = _evaluations(store, run)
        _publish(store, run, evaluations)
        # Another writer may have added a split meanwhile, and this one must not leave an older `runs` row.
        if _evaluations(store, run) == evaluations:
            remove_checkpoints(store, run.run_id)
            return run


def publish_members(store: Store, name: str, kind: str, members: Mapping[str, Sequence[str]]) -> None:
    """Say which runs make up each variant of a comparison, an ablation or a study."""
    rows = [
        {"name": name, "kind": kind, "variant": variant, "run_id": run_id, "position": position}
        for position, (variant, run_ids) in enumerate(members.items())
        for run_id in run_ids
    ]
    publish_rows(store, "members", members_name(kind, name), rows)


def members_name(kind: str, name: str) -> str:
    return digest(kind, name)


def publish_rows(store: Store, table: str, name: str, rows: Rows) -> None:
    _write(store, table_key(table, name), to_parquet(table, rows))


def _evaluations(store: Store, run: Run) -> list[Evaluation]:
    keys = sorted(entry.key for entry in store.location.list(f"evaluations/{run.run_id}"))
    return [evaluation for key in keys if (evaluation := store.read(key, Evaluation))]


def _publish(store: Store, run: Run, evaluations: list[Evaluation]) -> None:
    def name(evaluation: Evaluation) -> str:
        return f"{run.run_id}-{evaluation.dataset.fingerprint}-{evaluation.split}"

    current = {name(each): each for each in evaluations if each.is_of(run)}
    for evaluation in evaluations:
        for table, file in evaluation.tables.items():
            if evaluation.is_of(run):
                _write(store, table_key(table, name(evaluation)), store.get(file, keep=False))
            elif name(evaluation) not in current:  # It scored a model that --force has replaced.
                store.location.delete(table_key(table, name(evaluation)))

    if not run.held_out:  # A final model's history is only a copy of its held-out run's.
        publish_rows(store, "history", run.run_id, _history_rows(run))
    if run.coverage:
        publish_rows(store, "coverage", run.run_id, _coverage_rows(run))
    own = {
        e.split: e.closed for e in current.values() if e.dataset.fingerprint == run.plan.dataset.fingerprint
    }
    unscored = Scores(auc=None, hm=None)
    row = _run_row(run, own.get("val", unscored), own.get("test", unscored))
    label = store.read(label_key(run.config_id), Label)
    publish_rows(store, "runs", run.run_id, [{**row, "label": label.text if label else None}])


def _history_rows(run: Run) -> list[dict[str, Any]]:
    return [
        {
            "run_id": run.run_id,
            **epoch.model_dump(),
            "losses": json.dumps(epoch.losses),
            **{f"loss_{term}": x for term, x in epoch.losses.items()},
        }
        for epoch in run.history
    ]


def _coverage_rows(run: Run) -> list[dict[str, Any]]:
    return [
        {
            "run_id": run.run_id,
            "probability": point.probability,
            "precision": 100 * point.precision,
            "coverage": 100 * point.coverage,
        }
        for point in run.coverage
    ]


def plan_columns(plan: Plan) -> dict[str, Any]:
    """The part of a row in `runs` that says what was trained."""
    settings = flatten(plan.config)
    return {
        **{
            key.partition(".")[2]: settings[key]
            for key, kinds in _OWN_COLUMNS.items()
            if type(settings.get(key)) in kinds
        },
        "dataset": plan.dataset.name,
        "fingerprint": plan.dataset.fingerprint,
        "preset": plan.preset,
        "backbone": plan.backbone,
        "features": plan.features,
        "config": json.dumps(plan.config, separators=(",", ":"), ensure_ascii=False),
        "method": plan.method,
        "code": plan.code,
    }


def _run_row(run: Run, val: Scores, test: Scores) -> dict[str, Any]:
    return {
        **plan_columns(run.plan),
        **run.model_dump(include={"run_id", "config_id", "seed", "best_epoch", "device", "finished_at"}),
        "cautions": " ".join(run.cautions) or None,
        "val_auc": val.auc,
        "test_auc": test.auc,
        "test_hm": test.hm,
        "held_out": run.held_out,
        "train_seconds": None if run.held_out else sum(epoch.seconds for epoch in run.history),
        "versions": json.dumps(run.versions),
    }


def _write(store: Store, key: str, data: bytes) -> None:
    with suppress(FileNotFoundError):
        if store.location.read(key) == data:  # Leave it alone, so that readers' copies stay fresh.
            return
    store.location.write(key, data)
