import pytest
import torch
from safetensors.torch import load

import scen
from scen.errors import ScenError
from scen.inference.export import export
from scen.results.query import query
from scen.runs.refit import refit_run
from scen.runs.training import load_training_data, train_run
from scen.settings import resolve
from scen.store.store import open_store
from scen.tuning.images import DecodedImages, shifted
from scen.tuning.loop import TuningLoop
from scen.tuning.tuner import start_training
from tests import tiny

CPU = torch.device("cpu")
# The frozen model is barely trained, so that there is something to gain.
TUNE = {
    "tune.enabled": True,
    "tune.epochs": 2,
    "tune.min_steps": 20,
    "tune.batch_size": 16,
    "tune.stages": None,
    "tune.size": 32,
    "tune.learning_rate": 1e-3,
    "features.size": 48,
    "model.linear": False,
    "train.epochs": 1,
}


@pytest.fixture(scope="module")
def tuned(tmp_path_factory, photos, quick):
    store = open_store(str(tmp_path_factory.mktemp("store")))
    return store, tiny.pipeline(store, photos, quick | TUNE)


def test_tuning_goes_on_from_the_frozen_run_and_beats_it(tuned, photos, quick):
    store, run = tuned
    frozen = tiny.pipeline(store, photos, quick | TUNE | {"tune.enabled": False})
    assert [epoch.epoch for epoch in run.history] == [1, 2, 3]
    assert run.history[0].losses == frozen.history[0].losses
    assert run.best_epoch > 1 and run.val_score > frozen.val_score


def test_bfloat16_tunes_as_well_and_keeps_float32_weights(store, photos, quick, monkeypatch):
    runs = []
    for has_it in (False, True):  # PyTorch emulates it.
        monkeypatch.setattr("scen.training.precision.has_bfloat16", lambda _, has_it=has_it: has_it)
        runs.append(tiny.pipeline(store, photos, quick | TUNE, ["val"], force_id=str(has_it)))
    exact, rounded = (run.history[-1].losses["total"] for run in runs)
    assert rounded != exact and rounded == pytest.approx(exact, rel=0.2)
    assert runs[1].best_epoch > 1
    assert torch.bfloat16 not in {weight.dtype for weight in load(store.get(runs[1].weights)).values()}


def test_an_export_predicts_what_evaluation_scored(tuned, photos, tmp_path):
    store, run = tuned
    export(store, run, tmp_path / "export")
    assert "a tuned copy" in (tmp_path / "export/README.md").read_text()
    scored = query(
        store,
        f"select image, state, object, probability from predictions where run_id = '{run.run_id}' "
        "and world = 'open' and rank = 1 and split = 'test'",
    ).rows
    rows = scen.load(tmp_path / "export").predict([photos / row[0] for row in scored], topk=1)
    assert [row[2:4] for row in rows] == [row[1:3] for row in scored]
    assert [row.probability for row in rows] == pytest.approx([row[3] for row in scored], abs=1e-3)


@pytest.mark.parametrize("dies_in", [1, 2])
def test_a_killed_tuning_ends_with_the_same_weights(tuned, store, photos, quick, monkeypatch, dies_in):
    plan, train = tiny.prepare(store, photos, quick | TUNE), TuningLoop._train
    trained = []

    def dying(loop, epoch, step):
        trained.append(epoch)
        if len(trained) == dies_in:
            raise KeyboardInterrupt
        return train(loop, epoch, step)

    monkeypatch.setenv("SCEN_CHECKPOINT_SECONDS", "0")
    monkeypatch.setattr(TuningLoop, "_train", dying)
    with pytest.raises(KeyboardInterrupt):
        train_run(store, plan, 0, CPU)
    assert train_run(store, plan, 0, CPU).weights == tuned[1].weights
    assert len(trained) == 3


def test_a_tuning_that_validates_no_better_gives_the_frozen_model(store, photos, quick, monkeypatch):
    monkeypatch.setattr(TuningLoop, "_validate", lambda _: (0.0, 0.0))
    settings = quick | TUNE | {"tune.min_steps": 1}
    run, frozen = (tiny.pipeline(store, photos, settings | {"tune.enabled": each}) for each in (True, False))
    assert run.weights == frozen.weights and run.best_epoch == 1 and not run.is_tuned


def test_only_the_last_stages_are_trained_and_stored(tuned, quick):
    store, run = tuned
    data, images = load_training_data(store, run.plan, CPU)
    tuner = start_training(data, resolve("default", quick | TUNE | {"tune.stages": 1}), 0, images)
    list(tuner.epochs())
    last = tuner.trained().backbone.keys()
    everything = {name.removeprefix("backbone.") for name in load(store.get(run.weights))}
    assert len(last) > 1 and last < everything and not any(".layer1." in name for name in last)


def test_a_final_model_is_tuned_too(tuned, photos):
    store, run = tuned
    final = refit_run(store, run, CPU)
    model = scen.load(final.run_id, store=store.uri)
    assert (
        model.model.backbone
        and model.model.method.chosen == scen.load(run, store=store.uri).model.method.chosen
    )
    assert model.predict(photos / "red-bar-0.png")[0].state == "red"


def test_decoded_images_come_back_by_row(tuned):
    store, run = tuned
    contents = load_training_data(store, run.plan, CPU)[1].train
    first = DecodedImages(store, run.plan.extractor, [contents[5], contents[0], contents[5]])
    second = DecodedImages(store, run.plan.extractor, contents)
    assert torch.equal(first[torch.arange(3)], second[torch.tensor([5, 0, 5])])
    assert not torch.equal(*first[torch.arange(2)])


def test_augmentation_keeps_colour_and_direction():
    pixels = torch.zeros(50, 32, 32, 3)
    pixels[:, :, :16] = torch.tensor([200.0, 30, 10])
    moved = shifted(pixels, 0.3)
    torch.testing.assert_close(moved[:, :, 0], pixels[:, :, 0])
    assert torch.equal(moved.unique(), pixels.unique())
    assert not moved[:, :, -1].any() and len(moved.sum(dim=(1, 2, 3)).unique()) > 10


def test_what_cannot_be_tuned_is_refused():
    with pytest.raises(ScenError, match="learns from batches"):
        resolve("default", {"tune.enabled": True}, "probe")
    with pytest.raises(ScenError, match="no backbone to tune"):
        scen.fit([[1.0]], [("a", "b")], [[1.0]], [("a", "b")], settings={"tune.enabled": True})
