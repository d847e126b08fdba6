import shutil

import numpy as np
import pytest
from PIL import Image

import scen
from scen.inference.export import export
from scen.results.query import query
from scen.store.store import open_store
from tests import tiny


@pytest.fixture(scope="module")
def trained(tmp_path_factory, photos, quick):
    store = open_store(str(tmp_path_factory.mktemp("store")))
    run = tiny.pipeline(store, photos, quick)
    return store, run, scen.load("latest", store=store.uri)


def test_predictions_are_the_tables_open_world_answers(trained, photos):
    store, _, model = trained
    sql = """SELECT image, rank, state, object, probability, is_seen
        FROM predictions WHERE world = 'open' ORDER BY ALL"""
    table = query(store, sql).rows
    rows = model.predict([photos / name for name in dict.fromkeys(row[0] for row in table)])
    assert [(row.rank, row.state, row.object, row.is_seen) for row in rows] == [
        (*row[1:4], row[5]) for row in table
    ]
    assert [row.probability for row in rows] == pytest.approx([row[4] for row in table], abs=1e-4)


def test_pairs_and_bias_decide_what_is_named(trained, photos, tmp_path):
    model, image = trained[2], photos / "red-bar-0.png"
    seen = model.predict(image, topk=99, pairs="seen")
    assert [row.is_seen for row in seen] == [True] * 8
    assert sum(row.probability for row in seen) == pytest.approx(1)
    assert [model.predict(image, bias=bias)[0].is_seen for bias in (-1e3, 1e3)] == [True, False]
    (tmp_path / "pairs.txt").write_text("grey bar\nred dot\n")
    listed = model.predict(image, pairs=tmp_path / "pairs.txt")
    assert {(row.state, row.object) for row in listed} == {("grey", "bar"), ("red", "dot")}
    assert model.predict(image, pairs=[("grey", "bar"), ("red", "dot")]) == listed


def test_a_pillow_image_gives_what_its_file_gives(trained, photos):
    with Image.open(photos / "red-bar-0.png") as image:
        from_memory = trained[2].predict(image)
    assert [row[1:] for row in from_memory] == [
        row[1:] for row in trained[2].predict(photos / "red-bar-0.png")
    ]


def test_retrieval_ranks_by_the_predicted_probability(trained, photos):
    model = trained[2]
    every = [row for row in model.predict(photos, topk=99) if (row.state, row.object) == ("red", "dot")]
    expected = sorted(every, key=lambda row: -row.probability)[:5]
    assert [row.image for row in model.retrieve("red", "dot", photos, topk=5)] == [
        row.image for row in expected
    ]
    with pytest.raises(scen.ScenError, match=r"no state 'rde'.*red"):
        model.retrieve("rde", "dot", photos)


def test_unreadable_images_are_listed_after_the_others_are_predicted(trained, photos, tmp_path):
    for name in ("a.jpg", "c.jpg"):
        (tmp_path / name).write_text("not an image")
    shutil.copy(photos / "red-bar-0.png", tmp_path / "b.png")
    rows = trained[2].stream(tmp_path, topk=1)
    assert next(rows).image.endswith("b.png")
    with pytest.raises(scen.ScenError, match=r"(?s)a\.jpg.*c\.jpg"):
        next(rows)
    ranked = trained[2].stream_retrieval("red", "bar", tmp_path)
    assert next(ranked).image.endswith("b.png")
    with pytest.raises(scen.ScenError, match="Cannot read 2"):
        next(ranked)


def test_arguments_of_the_wrong_kind_are_explained(trained, photos):
    with pytest.raises(scen.ScenError, match="not ndarray"):
        trained[2].predict(np.zeros((4, 4, 3)))
    with pytest.raises(scen.ScenError, match="tuples"):
        trained[2].predict(photos, pairs=["red dot"])


def test_an_export_predicts_alone_and_notices_damage(trained, photos, tmp_path):
    store, run, model = trained
    export(store, run, tmp_path / "model")
    assert scen.load(tmp_path / "model", store=tmp_path / "none").predict(photos) == model.predict(photos)
    assert "| test | blue | block |" in (tmp_path / "model/README.md").read_text()
    with pytest.raises(scen.ScenError, match="not an empty folder"):
        export(store, run, tmp_path / "model")
    (tmp_path / "model/backbone/model.safetensors").write_bytes(b"cut")
    with pytest.raises(scen.ScenError, match="missing or damaged"):
        scen.load(tmp_path / "model")


def test_features_in_memory_teach_a_pair_that_training_lacks():
    random = np.random.default_rng(0)

    def rows(pairs):
        labels = [(f"s{s}", f"o{o}") for s, o in pairs * 20]
        return np.eye(8)[[[s, 4 + o] for s, o in pairs * 20]].sum(axis=1) + random.normal(
            0, 0.02, (len(labels), 8)
        ), labels

    seen = [(s, o) for s in range(4) for o in range(4) if s != o]
    model = scen.fit(
        *rows(seen), *rows([*seen, (0, 0), (1, 1)]), settings={"model.hidden": 64, "train.epochs": 5}
    )
    features, labels = rows([(2, 2), (3, 3), (0, 1)])
    named = [(row.state, row.object) for row in model.predict_features(features, topk=1)]
    assert np.mean([a == b for a, b in zip(named, labels, strict=True)]) > 0.9
    with pytest.raises(scen.ScenError, match="8 wide"):
        model.predict_features(np.ones((1, 3)))
    with pytest.raises(scen.ScenError, match="no backbone"):
        model.predict("photo.jpg")
