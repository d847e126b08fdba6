import csv
import shutil

import pytest
import torch

import scen
from scen.calibration.final import expected_share, rare_share
from scen.datasets.source import Source
from scen.pipeline import commands
from scen.pipeline.parameters import Training
from scen.pipeline.runner import Runner
from scen.runs.references import find_run
from tests import tiny


def label(photos, tmp_path, change=lambda name, state, object_: (state, object_)):
    """The photos under a table that has no split."""
    folder = shutil.copytree(photos, tmp_path / "shop")
    with (photos / "labels.csv").open() as file:
        rows = [
            (name, *change(name, state, object_)) for name, state, object_, _ in list(csv.reader(file))[1:]
        ]
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "state", "object"), *rows])
    return Source(uri=str(folder))


def test_where_scen_made_the_split_latest_has_trained_on_every_pair(store, photos, quick, tmp_path):
    source, training = label(photos, tmp_path), Training(settings=quick)
    outcome = commands.train(Runner(store), source, training)
    held_out, final = find_run(store, outcome.runs[0]), find_run(store, "latest")
    assert (final.run_id, final.held_out) == (outcome.final, held_out.run_id)
    assert len(held_out.vocabulary.seen) < len(final.vocabulary.seen) == 12
    assert final.calibration["open"].unseen_share == 0.05
    assert final.calibration["open"].bias < held_out.calibration["open"].bias
    commands.train(Runner(store), source, training)
    assert find_run(store, "latest") == final
    commands.train(Runner(store), source, training.model_copy(update={"force": True}))
    assert find_run(store, "latest").finished_at > final.finished_at


def test_no_final_model_is_made_unasked_of_a_given_split_or_while_test_is_unseen(
    store, photos, quick, tmp_path
):
    assert not commands.train(
        Runner(store), label(photos, tmp_path), Training(settings=quick, splits="val")
    ).final
    run = tiny.pipeline(store, photos, quick)
    assert find_run(store, "latest:tiny") == run
    outcome = commands.refit(Runner(store), run.run_id)
    assert find_run(store, "latest:tiny").run_id == outcome.final != run.run_id
    assert commands.refit(Runner(store), "latest:tiny") == outcome
    newer = tiny.pipeline(store, tiny.draw(tmp_path / "more", each=7), quick)
    assert commands.refit(Runner(store), run.run_id) == outcome and find_run(store, "latest:tiny") == newer


@pytest.mark.parametrize("method", ["scen", "probe"])
def test_a_final_model_repeats_the_choices_of_validation(store, photos, quick, method, monkeypatch):
    settings = {key: value for key, value in quick.items() if method == "scen" or key.startswith("features.")}
    run = tiny.pipeline(store, photos, settings, method=method)
    monkeypatch.setattr("scen.methods.probe.validate", None)
    monkeypatch.setattr("scen.methods.probe.USUAL_PENALTY", 1e3)
    final = commands.refit(Runner(store), run.run_id).final
    first, second = (scen.load(each, store=store.uri).model.method.chosen for each in (run.run_id, final))
    assert first == second and first["penalty"] < 1e3


def test_a_final_model_learns_words_that_only_partial_rows_have(store, photos, quick, tmp_path):
    def partly(name, state, object_):
        if object_ == "block":
            return "", object_
        return ("Blue|Navy" if name == "blue-dot-0.png" else state), object_

    outcome = commands.train(Runner(store), label(photos, tmp_path, partly), Training(settings=quick))
    assert "block" not in find_run(store, outcome.runs[0]).vocabulary.objects
    model = scen.load("latest", store=store.uri)
    assert "Navy" in model.vocabulary.states
    assert {row.object for row in model.predict(sorted(photos.glob("*-block-*")), topk=1)} == {"block"}


def test_the_unseen_share_is_that_of_pairs_which_occur_once():
    assert expected_share(rare_share(torch.tensor([1, 2, 3, 3, 3, 3, 3, 3, 4, 4]))) == 0.2
    assert expected_share(rare_share(torch.tensor([1, 1, 2, 2]))) == 0.05
