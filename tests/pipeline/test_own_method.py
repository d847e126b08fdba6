"""The manual's own method, outside the package, through everything that a built-in one can do."""

import json
import sys

import pytest
import torch

import scen
from scen.datasets.source import Source
from scen.inference.export import export
from scen.pipeline import commands
from scen.pipeline.parameters import Search, Training
from scen.pipeline.runner import Runner
from scen.results.query import query
from scen.results.reports.report import render_report
from scen.results.summary import summarise
from scen.settings import read_settings
from scen.source_code import code_id
from scen.store.store import open_store
from scen.training.trainer import Trainer
from scen_flows.cli import parsing
from scen_flows.cli.options import Launch, Recipe
from tests import tiny
from tests.problems import problem
from tests.support import own_method

CODE = own_method()
NAME = "bilinear:Bilinear"


def forget():
    """As in a new process."""
    sys.modules.pop("bilinear", None)
    code_id.cache_clear()


@pytest.fixture
def module(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "bilinear.py").write_text(CODE)
    yield tmp_path / "bilinear.py"
    forget()


@pytest.fixture
def own(quick, module):
    return {key: value for key, value in quick.items() if not key.startswith("model.")} | {"method": NAME}


def test_it_is_short():
    assert len(CODE.splitlines()) <= 60


def test_it_trains_and_shows_in_the_tables(store, photos, own):
    run = tiny.pipeline(store, photos, own, label="Mine")
    assert query(store, "SELECT method, label, code, epochs, alpha FROM runs").rows == [
        (NAME, "Mine", run.plan.code, 3, None)
    ]
    (total, terms), *_ = query(store, "SELECT loss_total, losses FROM history").rows
    terms = json.loads(terms)
    assert total == pytest.approx(terms["naming"] + 0.1 * terms["interaction"])


def test_it_resumes_to_the_same_weights(store, photos, own, tmp_path, monkeypatch, caplog):
    expected = tiny.pipeline(open_store(str(tmp_path / "calm")), photos, own)
    monkeypatch.setenv("SCEN_CHECKPOINT_SECONDS", "0")
    train, trained = Trainer._train, []
    monkeypatch.setattr(
        Trainer,
        "_train",
        lambda self, n, *rest: (
            trained.append(n) or (sys.exit() if trained == [1, 2] else train(self, n, *rest))
        ),
    )
    with pytest.raises(SystemExit):
        tiny.pipeline(store, photos, own)
    assert tiny.pipeline(store, photos, own).weights == expected.weights
    assert trained == [1, 2, 2, 3]


def test_it_is_searched_and_its_best_config_names_it(store, photos, own):
    search, training = Search(study="s", trials=3), Training(settings=own, seeds=1)
    outcome = commands.search(Runner(store), Source(uri=str(photos), name="tiny"), search, training)
    assert query(store, "SELECT count(DISTINCT params) FROM trials WHERE status = 'complete'").rows == [(3,)]
    assert (tiny.pipeline(store, photos, read_settings(outcome.best_config), seed=1).run_id,) == outcome.runs


def test_it_is_compared_on_the_same_features_and_seeds(store, photos, own):
    training = Training(settings=own | {"model.hidden": 8, "compcos.hidden": 8}, seeds=2)
    outcome = commands.compare(Runner(store), Source(uri=str(photos)), training)
    sql = """SELECT variant, list(seed ORDER BY seed), any_value(method) FROM members JOIN runs USING (run_id)
        WHERE name = ? GROUP BY variant, position ORDER BY position"""
    assert query(store, sql, [outcome.name]).rows == [
        (m, [0, 1], m) for m in (NAME, "scen", "probe", "compcos")
    ]
    assert query(store, "SELECT count(DISTINCT features), count(test_auc) FROM runs").rows == [(1, 8)]
    assert NAME in render_report(store, name=outcome.name)


def test_only_the_user_names_code_to_import(store, photos, own, tmp_path):
    run = tiny.pipeline(store, photos, own)
    forget()
    export(store, run, tmp_path / "model")
    commands.publish(Runner(store))
    assert NAME in str(summarise(store).rows)
    assert run.run_id in render_report(store, run_id=run.run_id)
    for opening in (
        lambda: scen.load(tmp_path / "model"),
        lambda: scen.load("latest", store=store.uri, method="os:system"),
        lambda: commands.evaluate(
            Runner(store), "latest", Source(uri=str(tiny.draw(tmp_path / "new", 7))), "all"
        ),
    ):
        with pytest.raises(scen.ScenError, match=f"--method {NAME}"):
            opening()
    tiny.pipeline(
        store, tmp_path / "new", {k: v for k, v in own.items() if k != "method"}
    )  # It has a previous model.
    assert "bilinear" not in sys.modules

    sql = "SELECT state, object FROM predictions "
    sql += "WHERE run_id = ? AND world = 'open' AND image = ? ORDER BY rank"
    rows = scen.load(tmp_path / "model", method=NAME).predict(photos / "red-bar-0.png")
    assert [(row.state, row.object) for row in rows] == query(store, sql, [run.run_id, "red-bar-0.png"]).rows


def test_an_edit_trains_again_and_a_comment_does_not(store, photos, own, module):
    def run_after(code):
        module.write_text(code)
        forget()
        return tiny.pipeline(store, photos, own)

    first = run_after(CODE)
    assert run_after(f'"""A docstring."""\n# A comment.\n{CODE}') == first
    assert run_after(CODE.replace("Dropout(0.2)", "Dropout(0.3)")).weights != first.weights


def test_it_fits_in_memory_and_is_saved(module, tmp_path):
    data = problem()
    arrays = [part for x, y in (data.train, data.val) for part in (x, map(data.vocabulary.names, y.tolist()))]
    model = scen.fit(*arrays, method=NAME, settings={"train.epochs": 2})
    assert [set(epoch.losses) for epoch in model.history] == [{"total", "naming", "interaction"}] * 2
    model.save(tmp_path / "saved")
    again = scen.load(tmp_path / "saved", method=sys.modules["bilinear"].Bilinear)
    assert again.predict_features(torch.ones(2, 10)) == model.predict_features(torch.ones(2, 10))
    assert again.history == model.history


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"total": total, ', "", "Bilinear.losses must give a dict that has 'total'"),
        ('"naming": naming', '"naming": 0.5', "gave 'naming' as 0.5"),
        (
            "sum(self.embed(pairs)).T",
            "sum(self.embed(self.seen)).T",
            r"score gave \(\d+, 8\) for \d+ images and 2 pairs",
        ),
        ("Bilinear(scen.Method)", "Bilinear(nn.Module)", "no subclass of scen.Method called Bilinear"),
        ("import torch\n", "import torch, absent\n", "Cannot import bilinear: No module named 'absent'"),
    ],
)
def test_a_broken_protocol_is_explained(store, photos, own, module, old, new, message):
    module.write_text(CODE.replace(old, new))
    with pytest.raises(scen.ScenError, match=message):
        tiny.pipeline(store, photos, own)


@pytest.mark.parametrize(
    "keeping",
    [
        "def start(self, data): self.shift = data.train.features.mean(dim=0)",
        "def finish(self, data): self.shift = 1.0",
        "def __init__(self, *given): super().__init__(*given); self.shift = torch.randn(self.shape.features)",
    ],
)
def test_state_that_would_not_be_stored_is_refused_by_name(store, photos, own, module, keeping):
    encode = "def encode(self, features): return self.image(features - self.shift)"
    module.write_text(f"{CODE}class Bilinear(Bilinear):\n    shift = 0\n    {encode}\n    {keeping}\n")
    with pytest.raises(scen.ScenError, match=r"register_buffer there for \['shift'\]"):
        tiny.pipeline(store, photos, own)


def test_workers_refuse_a_submitted_method_that_differs_from_their_copy(store, photos, own, module, tmp_path):
    (tmp_path / "own.yaml").write_text(json.dumps(own))
    submitted = parsing.training(Recipe(config="own.yaml"), Launch(submit=True))
    commands.train(Runner(store), Source(uri=str(photos)), submitted)
    module.write_text(CODE.replace("Dropout(0.2)", "Dropout(0.3)"))
    forget()
    for command in (commands.train, commands.compare):
        with pytest.raises(scen.ScenError, match=f"workers' copy of {NAME} differs"):
            command(Runner(store), Source(uri=str(photos)), submitted)
