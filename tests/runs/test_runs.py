import json
import logging
import shutil

import pytest
import torch
from pydantic import ValidationError

import scen
from scen.config import FeatureConfig
from scen.datasets.source import Source
from scen.datasets.staging import stage
from scen.errors import MismatchError, ScenError
from scen.features.extractor import prepare_extractor
from scen.pipeline import commands
from scen.pipeline.runner import Runner
from scen.pipeline.variants import ablation_rows
from scen.results.query import query
from scen.runs.evaluation import evaluate_run
from scen.runs.publication import publish_run
from scen.runs.references import find_run
from scen.runs.run import mark_latest, run_key
from scen.runs.training import train_run
from scen.settings import resolve
from tests import tiny

CPU = torch.device("cpu")


def test_the_tables_agree_with_each_other(store, photos, quick):
    run = tiny.pipeline(store, photos, quick | {"model.linear": False})  # It is weighed after the epochs.
    (row,) = query(store, "SELECT * FROM runs").as_dicts()
    top = "SELECT auc, candidates FROM metrics WHERE topk = 1 AND world = 'closed' ORDER BY split DESC"
    assert query(store, top).rows == [(row["val_auc"], 10), (row["test_auc"], 10)]
    kept = f"SELECT max(val_auc) FILTER (epoch = {run.best_epoch}), count(*) FROM history"
    assert query(store, kept).rows == [(row["val_auc"], 3)]
    assert (row["run_id"], row["dataset"], row["epochs"]) == (run.run_id, "tiny", 3)
    counted = """
        SELECT any_value(accuracy_deployed),
            100 * count_if(p.state = true_state AND p.object = true_object) / any_value(images)
        FROM metrics JOIN predictions p USING (split, world) WHERE rank <= topk GROUP BY split, world, topk"""
    published, recounted = zip(*query(store, counted).rows, strict=True)
    assert len(published) == 12
    assert published == pytest.approx(recounted)


def test_test_images_do_not_touch_the_model(tmp_path, store, photos, quick):
    other = shutil.copytree(photos, tmp_path / "other")
    lines = (other / "labels.csv").read_text().splitlines()
    (other / "labels.csv").write_text("\n".join(line for line in lines if not line.endswith("test")))
    first, second = tiny.pipeline(store, photos, quick), tiny.pipeline(store, other, quick, ["val"])
    assert first.run_id != second.run_id
    assert (first.weights, first.calibration) == (second.weights, second.calibration)


def test_test_is_scored_later_and_force_withdraws_stale_scores(store, photos, quick, monkeypatch):
    scored = "SELECT (SELECT count(test_auc) FROM runs), count(*) FROM metrics WHERE split = 'test'"
    first = tiny.pipeline(store, photos, quick, ["val"])
    assert query(store, scored).rows == [(0, 0)]
    assert tiny.pipeline(store, photos, quick) == first
    assert query(store, scored).rows == [(1, 6)]

    monkeypatch.setattr("scen.training.loop.digest", lambda *_: "7")  # As on a GPU, training again differs.
    forced = tiny.pipeline(store, photos, quick, ["val"], force_id="again")
    assert forced.weights != first.weights
    assert query(store, scored).rows == [(0, 0)]
    assert tiny.pipeline(store, photos, quick, ["val"], force_id="again") == forced


def test_ids_follow_content_and_not_places(tmp_path, store, photos, quick, monkeypatch):
    plan = tiny.prepare(store, photos, quick)
    moved = {**quick, "features.backbone": str(shutil.copytree(quick["features.backbone"], tmp_path / "b"))}
    assert tiny.prepare(store, shutil.copytree(photos, tmp_path / "p"), moved).config_id == plan.config_id
    others = [
        plan.with_config(resolve("default", quick | {"loss.beta": 0.7})),
        tiny.prepare(store, photos, {**quick, "features.size": 40}),
        plan.model_copy(update={"code": "edited"}),
    ]
    assert len({each.config_id for each in [plan, *others]}) == 4
    with pytest.raises(ScenError, match="code differs"):
        train_run(store, others[-1], 0, CPU)


def test_the_ablation_switches_off_one_term_at_a_time(store, photos, quick):
    plan = tiny.prepare(store, photos, quick)
    active = {}
    for row, config in ablation_rows(resolve("default", quick)).items():
        losses = train_run(store, plan.with_config(config), 0, CPU).history[0].losses
        active[row] = losses["state_contrast"] > 0, losses["reclassification"] > 0
    assert active == {"classifiers": (0, 0), "contrastive": (1, 0), "stm": (0, 1), "both": (1, 1)}


def test_only_new_images_are_extracted(tmp_path, store, quick, caplog):
    caplog.set_level(logging.INFO, "scen")
    for each in (6, 6, 7):
        tiny.prepare(store, tiny.draw(tmp_path / "growing", each), quick)
    assert [record.args for record in caplog.records if "Extracted" in record.msg] == [(72,), (12,)]


def test_another_dataset_is_scored_without_the_images_that_the_run_trained_on(tmp_path, store, photos, quick):
    run = tiny.pipeline(store, photos, quick)
    other = tiny.draw(tmp_path / "other", unseen={("red", "dot"): "val", ("blue", "bar"): "test"})
    version = tiny.prepare(store, other, quick).dataset
    evaluate_run(store, run, version, "val", CPU)
    publish_run(store, run.run_id)
    sql = "SELECT DISTINCT images, excluded_images FROM metrics WHERE fingerprint = ?"
    assert query(store, sql, [version.fingerprint]).rows == [(12, 4)]

    labels = other / "labels.csv"
    labels.write_text(
        labels.read_text().replace(",bar,", ",a,").replace(",dot,", ",b,").replace(",block,", ",c,")
    )
    with pytest.raises(MismatchError, match="does not know"):
        evaluate_run(store, run, tiny.prepare(store, other, quick).dataset, "val", CPU)


def test_runs_are_found_by_id_prefix_or_latest(store, photos, quick):
    with pytest.raises(ScenError, match="no trained model"):
        find_run(store, "latest")
    run = tiny.pipeline(store, photos, quick)
    assert {
        find_run(store, name).run_id for name in (run.run_id, run.run_id[:4], "latest", "latest:tiny")
    } == {run.run_id}
    mark_latest(store, "second", train_run(store, run.plan, 1, CPU))
    for name, message in (
        ("latest", "second, tiny"),
        (run.config_id, "matches 2 runs"),
        ("zzz", "matches 0 runs"),
    ):
        with pytest.raises(ScenError, match=message):
            find_run(store, name)


def test_a_users_list_is_the_open_world(tmp_path, store, photos, quick):
    (tmp_path / "pairs.txt").write_text("blue block\n")
    dataset = stage(Source(uri=str(photos), allowed_pairs=str(tmp_path / "pairs.txt")), store)
    assert any("lack 3 held-out pairs" in note for note in dataset.notes)
    plan = tiny.prepare(store, photos, quick).model_copy(update={"dataset": dataset.version})
    run = train_run(store, plan, 0, CPU)
    evaluate_run(store, run, dataset.version, "test", CPU)
    publish_run(store, run.run_id)
    assert query(store, "SELECT DISTINCT candidates FROM metrics WHERE world = 'open'").rows == [(9,)]
    assert run.calibration["open"] == run.calibration["closed"]


def test_force_with_the_same_weights_publishes_the_new_calibration(store, photos, quick, monkeypatch):
    first = tiny.pipeline(store, photos, quick)
    assert first.calibration["open"].bias
    monkeypatch.setattr("scen.calibration.choices.doubt", lambda _: 1)
    assert tiny.pipeline(store, photos, quick, ["val"], force_id="again").weights == first.weights
    assert query(store, "SELECT DISTINCT split, bias FROM metrics").rows == [("val", 0)]


def test_a_fix_to_a_metric_reaches_a_stored_run(store, photos, quick, monkeypatch):
    def evaluated():
        commands.evaluate(Runner(store), "latest", None, "all")
        return query(store, "SELECT DISTINCT state FROM metrics").rows

    tiny.pipeline(store, photos, quick)
    monkeypatch.setattr("scen.evaluation.metrics._share", lambda _: -1.0)
    assert evaluated() != [(-1.0,)]
    monkeypatch.setattr("scen.runs.run.code_id", lambda _: "fixed")
    assert evaluated() == [(-1.0,)]


def test_a_stored_run_keeps_the_config_that_it_had(store, photos, quick):
    run = tiny.pipeline(store, photos, quick)
    answers = scen.load("latest", store=store.uri).predict(photos / "red-bar-0.png")
    manifest = run.model_dump(mode="json")
    config = manifest["plan"]["config"]
    config["loss"]["stm_weight"] = config["loss"].pop("beta")
    del config["train"]["epochs"]
    store.location.write(run_key(run.run_id), json.dumps(manifest).encode())
    commands.publish(Runner(store))
    [(published, *columns)] = query(store, "SELECT config, beta, epochs, alpha FROM runs").rows
    assert (json.loads(published), columns) == (config, [None, None, 1.0])
    assert scen.load("latest", store=store.uri).predict(photos / "red-bar-0.png") == answers


def test_a_features_key_cannot_be_added_without_the_features_knowing(store, quick):
    class Flipped(FeatureConfig):
        flip: bool = True

    with pytest.raises(ValidationError, match="flip"):
        prepare_extractor(Flipped(backbone=quick["features.backbone"]), store)


def test_a_label_is_no_part_of_the_id_and_reaches_every_seed(store, photos, quick):
    first = tiny.pipeline(store, photos, quick, seeds=2)
    assert tiny.pipeline(store, photos, quick, label="Small") == first
    tiny.pipeline(store, photos, quick, seed=2)
    assert query(store, "SELECT label, count(*) FROM runs GROUP BY label").rows == [("Small", 3)]
