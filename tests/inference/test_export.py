import os
import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

import scen
from scen.calibration.records import CoveragePoint
from scen.inference.export import export
from scen.inference.model_card import model_card
from scen.runs.refit import refit_run
from scen.store.store import open_store
from tests import tiny
from tests.features.tiny_siglip import save_siglip
from tests.tuning.test_tuning import TUNE

WITHOUT_PYTORCH = """
import runpy, sys
sys.modules.update(dict.fromkeys(["torch", "torchvision", "timm", "onnx", "scen"]))
del sys.argv[0]
runpy.run_path(sys.argv[0])
"""


@pytest.fixture(autouse=True)
def float32(monkeypatch):
    """As the graph is, whatever the processor has."""
    monkeypatch.setattr("scen.features.network.has_bfloat16", lambda _: False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, photos, quick):
    store = open_store(str(tmp_path_factory.mktemp("store")))
    return store, tiny.pipeline(store, photos, quick)


@pytest.fixture(scope="module")
def images(tmp_path_factory, photos):
    """The dataset's, and a large one on its side, a transparent one and a grey one."""
    folder, image = tmp_path_factory.mktemp("odd"), Image.open(photos / "red-bar-0.png")
    (exif := Image.Exif())[ExifTags.Base.Orientation] = 6
    image.resize((700, 500)).save(folder / "turned.jpg", exif=exif)
    Image.fromarray(np.dstack([image, np.tri(32, dtype=np.uint8) * 255])).save(folder / "clear.png")
    image.convert("L").save(folder / "grey.png")
    return [*sorted(photos.glob("*.png")), *sorted(folder.iterdir())]


def check_the_cards_script(store, run, folder, images):
    export(store, run, folder, onnx=True)
    script = re.search(r"^```python\n(.*?)^```", (folder / "README.md").read_text(), re.MULTILINE | re.DOTALL)
    (folder / "predict.py").write_text(script[1])
    command = [sys.executable, "-c", WITHOUT_PYTORCH, folder / "predict.py", *images]
    rows = [line.split("\t") for line in subprocess.check_output(command, text=True).splitlines()]
    expected = scen.load(run.run_id, store=store.uri).predict(images, topk=1)
    assert [row[:3] for row in rows] == [[each.image, each.state, each.object] for each in expected]
    assert [float(row[3]) for row in rows] == pytest.approx([each.probability for each in expected], abs=1e-3)
    return expected


@pytest.mark.slow
def test_the_cards_script_predicts_as_scen_does(trained, images, tmp_path):
    expected = check_the_cards_script(*trained, tmp_path / "model", images)
    assert {each.is_seen for each in expected} == {True, False}
    assert os.fsencode(scen.__path__[0]) not in (tmp_path / "model/model.onnx").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["probe", "compcos"])
def test_so_it_does_with_the_fields_crop(store, photos, quick, images, tmp_path, method):
    settings = {key: value for key, value in quick.items() if key.startswith("features.")}
    run = tiny.pipeline(store, photos, settings | {"features.crop": True}, ["val"], method=method)
    check_the_cards_script(store, run, tmp_path / "model", images)


@pytest.mark.slow
def test_so_it_does_for_a_tuned_final_model(store, photos, quick, images, tmp_path):
    run = refit_run(store, tiny.pipeline(store, photos, quick | TUNE), torch.device("cpu"))
    assert scen.load(run, store=store.uri).model.backbone
    check_the_cards_script(store, run, tmp_path / "model", images)
    assert f"those of run {run.held_out}" in (tmp_path / "model/README.md").read_text()


@pytest.mark.slow
def test_so_it_does_for_zero_shot_on_siglip(store, photos, images, tmp_path, monkeypatch):
    def random_rows(store, extractor, prompts, device):
        return zip(
            prompts, map(bytes, np.random.default_rng(0).random((len(prompts), 24), "f4")), strict=True
        )

    monkeypatch.setattr("scen.features.text._embed", random_rows)
    save_siglip(tmp_path / "siglip")
    run = tiny.pipeline(
        store, photos, {"features.backbone": str(tmp_path / "siglip")}, ["val"], method="zero-shot"
    )
    check_the_cards_script(store, run, tmp_path / "model", images)


def test_a_model_without_a_backbone_has_no_graph(trained, tmp_path):
    store, run = trained
    run = run.model_copy(update={"plan": run.plan.model_copy(update={"extractor": None})})
    with pytest.raises(scen.ScenError, match=r"imported features.*without --onnx"):
        export(store, run, tmp_path / "model", onnx=True)
    assert not list(tmp_path.iterdir())


def test_the_card_gives_precision_at_each_tenth_of_coverage(trained):
    shares = [step / 50 for step in range(1, 51)]
    points = [
        CoveragePoint(probability=1 - share, precision=1 - share / 2, coverage=share) for share in shares
    ]
    card = model_card(trained[1].model_copy(update={"coverage": points}))
    rows = re.findall(r"^\| ([\d.]+) \| ([\d.]+) \| ([\d.]+) \|$", card, re.MULTILINE)
    assert (len(rows), rows[2]) == (10, ("30", "85", "0.7"))
    assert "coverage" not in model_card(trained[1].model_copy(update={"coverage": ()}))


def test_the_card_names_what_departs_from_the_preset(trained):
    assert re.search(r"\| recipe \| .*hidden=32", model_card(trained[1]))


def test_a_final_models_card_says_whose_figures_it_has(trained):
    store, run = trained
    assert "It was trained on 32 images" in model_card(run, store)
    card = model_card(run.model_copy(update={"run_id": "final-0", "held_out": run.run_id}), store)
    assert f"are those of run {run.run_id}" in card
    assert "| test | open |" in card
    assert "It was trained" not in card
