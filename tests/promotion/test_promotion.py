import csv
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from typer.testing import CliRunner

import scen
from scen.datasets.dataset import open_dataset, read_samples
from scen.datasets.source import Source
from scen.errors import ScenError
from scen.housekeeping.garbage import collect_garbage
from scen.housekeeping.removal import remove_runs
from scen.pipeline import commands, promoting
from scen.pipeline.parameters import Training
from scen.pipeline.promoting import promote
from scen.pipeline.runner import Runner
from scen.promotion.moves import history, record_promotion, retire, roll_back
from scen.promotion.photos import shared_photos
from scen.results.query import query
from scen.runs import training
from scen.runs.references import find_run, published_run
from scen.store.store import open_store
from scen_flows.cli import app
from tests import tiny

IDLE = {"train.learning_rate": 1e-9, "train.epochs": 1}  # With these, the preset `fast` learns nothing.


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return tiny.draw(tmp_path_factory.mktemp("many"), each=18)


@pytest.fixture(scope="module")
def probe(quick):
    return {"method": "probe"} | {key: x for key, x in quick.items() if key.startswith("features.")}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, many, quick, probe):
    store = open_store(str(tmp_path_factory.mktemp("trained")))
    return store, tiny.pipeline(store, many, probe), tiny.pipeline(store, many, quick | IDLE, preset="fast")


@pytest.fixture
def runner(trained, tmp_path):
    """Its store has `good` in production."""
    runner = Runner(open_store(str(shutil.copytree(trained[0].uri, tmp_path / "store"))))
    assert promote(runner, trained[1].run_id).promoted
    return runner


@pytest.fixture
def good(trained):
    return trained[1]


@pytest.fixture
def bad(trained):
    return trained[2]


def answers(store, photos):
    return scen.load("production:tiny", store=store.uri).predict(sorted(photos.glob("*-0.png")))


def edited(photos, folder, edit):
    """A copy of the dataset whose rows have gone through `edit`."""
    shutil.copytree(photos, folder)
    header, *rows = csv.reader((photos / "labels.csv").read_text().splitlines())
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *filter(None, (edit(*row) for row in rows))])
    return folder


def test_a_worse_model_is_refused_on_the_figures_of_validation(runner, good, bad):
    refusal = promote(runner, bad.run_id)
    assert not refusal.promoted and "clearly worse" in refusal.why and "--force" in refusal.sentence
    sql = (
        "SELECT run_id, accuracy_deployed FROM metrics WHERE split = 'val' AND world = 'closed' AND topk = 1"
    )
    right = dict(query(runner.store, sql).rows)
    assert f"{right[bad.run_id]:.1f}% right against {right[good.run_id]:.1f}%, on 60 " in refusal.why
    assert find_run(runner.store, "production:tiny") == good

    runner.run_jobs = None  # The next night starts no job, and adds no line.
    assert promote(runner, bad.run_id) == refusal
    assert [event.action for event in history(runner.store, "tiny")] == ["promoted", "refused"]


def test_a_rollback_restores_the_same_answers_and_holds_overnight(runner, good, bad, many):
    before = answers(runner.store, many)
    assert promote(runner, bad.run_id, force=True, why="A trial.").why.startswith("Forced. A trial. It is")
    assert answers(runner.store, many) != before
    collect_garbage(runner.store)
    assert roll_back(runner.store, "tiny").run_id == good.run_id
    assert answers(runner.store, many) == before
    assert promote(runner, bad.run_id, unattended=True).why == "It was rolled back."
    with pytest.raises(ScenError, match="no earlier model"):
        roll_back(runner.store, "tiny")


def test_final_models_are_compared_through_their_held_out_runs(runner, good, bad):
    best, worst = (commands.refit(runner, run.run_id).final for run in (good, bad))
    held_out = promote(runner, bad.run_id).why
    assert "same held-out run" in commands.promote(runner, best).promotion.why
    with pytest.raises(ScenError, match=re.escape(held_out.replace(good.run_id, best))):
        commands.promote(runner, worst)
    with pytest.raises(ScenError, match="needed by production"):
        remove_runs(runner.store, [good.run_id])


def test_a_training_whose_model_is_refused_ends_well_and_says_so(runner, good, bad, many, quick):
    nightly = Training(preset="fast", settings=quick | IDLE, promote=True)
    outcome = commands.train(runner, Source(uri=str(many), name="tiny"), nightly)
    assert outcome.runs == (bad.run_id,) and "is not promoted" in outcome.promotion.sentence
    assert find_run(runner.store, "production") == good


def test_a_better_model_passes(runner, good, bad):
    promote(runner, bad.run_id, force=True)
    promotion = promote(runner, good.run_id)
    assert promotion.promoted and f"better than {bad.run_id}" in promotion.why
    assert promote(runner, good.run_id).promoted
    assert len(history(runner.store, "tiny")) == 3


def test_production_stays_as_it_is_when_its_run_is_trained_afresh(runner, bad, many, quick, monkeypatch):
    promote(runner, bad.run_id, force=True)
    before, start = answers(runner.store, many), training.start_training
    # As on a GPU, the same seed does not give the same weights.
    monkeypatch.setattr(
        training, "start_training", lambda data, config, _, *more: start(data, config, 1, *more)
    )
    again = tiny.pipeline(runner.store, many, quick | IDLE, force_id="again", preset="fast")
    assert again.run_id == bad.run_id and again.weights != bad.weights
    collect_garbage(runner.store)
    assert answers(runner.store, many) == before
    with pytest.raises(ScenError, match="as it was promoted"):
        published_run(runner.store, "production")
    assert "on 60 validation photos" in promote(runner, again.run_id).why


def test_a_model_that_has_forgotten_a_word_is_refused(runner, many, probe, tmp_path):
    fewer = edited(many, tmp_path / "fewer", lambda *row: None if row[1] == "grey" else row)
    promotion = promote(runner, tiny.pipeline(runner.store, fewer, probe).run_id)
    assert not promotion.promoted and promotion.why.endswith("knows: grey.")


def test_a_typing_mistake_may_be_mended(runner, many, probe, tmp_path):
    def mistyped(image, state, *rest):
        return image, "gery" if image == "grey-dot-2.png" else state, *rest

    first = tiny.pipeline(runner.store, edited(many, tmp_path / "mistyped", mistyped), probe)
    assert "gery" in first.vocabulary.states and promote(runner, first.run_id, force=True).promoted
    assert promote(runner, tiny.pipeline(runner.store, many, probe).run_id).promoted


def test_mixed_up_labels_do_not_judge_their_own_model(runner, many, probe, tmp_path):
    swap = {"red": "blue", "blue": "red"}
    mixed = edited(
        many, tmp_path / "mixed", lambda image, state, *rest: (image, swap.get(state, state), *rest)
    )
    promotion = promote(runner, tiny.pipeline(runner.store, mixed, probe).run_id)
    assert not promotion.promoted
    assert "no fair comparison" in promotion.why and "108 of the same 216 photos" in promotion.why


def test_versions_are_compared_on_photos_that_neither_trained_on(runner, good, many, probe, tmp_path, caplog):
    def resplit(image, state, object_, split):
        """In other files. Of the seen pairs, one photo each goes to training, validation and test."""
        number = int(image[:-4].rpartition("-")[2])
        Image.open(many / image).save(tmp_path / "next" / f"{image}.bmp")
        moved = {} if (state, object_) in tiny.UNSEEN else {0: "train", 2: "val", 6: "test"}
        return f"{image}.bmp", state, object_, moved.get(number, split)

    run = tiny.pipeline(runner.store, edited(many, tmp_path / "next", resplit), probe)
    val = read_samples(runner.store, open_dataset(runner.store, run.plan.dataset), "val")
    names = dict(zip(val.contents, val.images, strict=True))
    shared = {names[content] for content in shared_photos(runner.store, run, good).contents}
    assert shared == {name for name in val.images if not name.endswith("-2.png.bmp")} | {
        "red-bar-2.png.bmp",
        "green-dot-2.png.bmp",
    }
    assert "on 44 validation photos" in promote(runner, run.run_id).why
    with caplog.at_level("INFO", "scen"):
        promoting.compare_with_latest(runner, "tiny", good, None)
    assert "follows the previous model" in caplog.text and "95% interval" in caplog.text


def test_a_pair_that_only_one_held_out_is_not_judged(runner, good, probe, tmp_path):
    unseen = {pair: split for pair, split in tiny.UNSEEN.items() if pair != ("red", "bar")}
    run = tiny.pipeline(runner.store, tiny.draw(tmp_path / "other", 18, unseen), probe)
    shared = shared_photos(runner.store, run, good)
    assert ("red", "bar") in set(shared.candidates) - set(shared.truths)


def test_a_model_that_the_store_has_lost_can_be_replaced_by_force(runner, good, bad):
    runner.store.delete(good.weights)
    assert "no fair comparison" in promote(runner, bad.run_id).why
    assert promote(runner, bad.run_id, force=True).promoted
    with pytest.raises(ScenError, match="missing"):
        roll_back(runner.store, "tiny")
    assert find_run(runner.store, "production") == bad


def test_moves_at_the_same_moment_all_count(runner, good, bad):
    store, runs = runner.store, [bad.model_copy(update={"seed": seed}) for seed in (1, 1, 2, 3)]
    events = history(store, "tiny")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda run: record_promotion(store, "tiny", events, run, run, ""), runs))
    served = [find_run(store, "production").seed]
    while served[-1]:
        roll_back(store, "tiny")
        served.append(find_run(store, "production").seed)
    assert set(served) == {0, 1, 2, 3}


def test_the_gate_runs_again_if_production_moved_meanwhile(runner, good, bad, monkeypatch):
    promote(runner, bad.run_id, force=True)
    twin, gate = bad.model_copy(update={"seed": 7}), promoting._gate
    runner.store.write(f"runs/{bad.run_id}.json", twin)

    def overtaken(*arguments):
        monkeypatch.setattr(promoting, "_gate", gate)
        promote(runner, good.run_id)
        return gate(*arguments)

    monkeypatch.setattr(promoting, "_gate", overtaken)
    assert f"clearly worse than {good.run_id}" in promote(runner, bad.run_id).why


def test_retiring_gives_up_the_oldest_first(runner, good, bad):
    promote(runner, bad.run_id, force=True)
    assert [event.run_id for event in retire(runner.store, "tiny", keep=1)] == [good.run_id]
    assert find_run(runner.store, "production:tiny") == bad
    retire(runner.store, "tiny", keep=0)
    with pytest.raises(ScenError, match="scen promote RUN"):
        find_run(runner.store, "production:tiny")


def test_the_commands_tell_the_history_and_the_bytes(runner, good, bad):
    def command(*arguments):
        arguments = [*arguments, "--json", "--store", runner.store.uri]
        return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    promote(runner, bad.run_id, force=True)
    assert command("rollback", "tiny", "--why", "Wrong.")["run_id"] == good.run_id
    rows = command("models")
    assert [(row["action"], row["run_id"], row["now"]) for row in rows] == [
        ("rolled back", bad.run_id, None),
        ("promoted", bad.run_id, None),
        ("promoted", good.run_id, "in production"),
    ]
    assert rows[0]["why"] == f"Back to {good.run_id}. Wrong."
    assert (
        command("rm", "run", bad.run_id, "--dry-run")["bytes"] == command("rm", "run", "latest")["bytes"] > 0
    )
    assert list(command("gc")["folders"]) == ["gate"]
