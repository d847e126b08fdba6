"""A final model in the tables and in the commands that read them."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from scen.datasets.dataset import read_samples
from scen.errors import ScenError
from scen.pipeline import commands
from scen.pipeline.runner import Runner
from scen.results.query import query
from scen.runs.cases import select_cases
from scen.runs.references import find_run
from scen.runs.run import run_key
from scen.store.store import open_store
from scen_flows.cli import app
from tests import tiny
from tests.datasets.builders import staged


@pytest.fixture(scope="module")
def made(tmp_path_factory, quick):
    """The store, a held-out run and its final model. One photo has no state."""
    folder = tmp_path_factory.mktemp("final")
    table = tiny.draw(folder / "photos") / "labels.csv"
    table.write_text(table.read_text().replace("red-dot-2.png,red,", "red-dot-2.png,,"))
    store = open_store(str(folder / "store"))
    run = tiny.pipeline(store, table.parent, quick)
    return store, run, find_run(store, commands.refit(Runner(store), run.run_id).final)


def scen(store, *arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--store", store.uri], catch_exceptions=False)


def test_it_can_be_found_and_is_no_seed(made):
    store, run, final = made
    sql = "SELECT run_id, held_out, val_auc, train_seconds FROM runs WHERE held_out NOT NULL"
    assert query(store, sql).rows == [(final.run_id, run.run_id, None, None)]
    assert query(store, "SELECT DISTINCT run_id FROM history").rows == [(run.run_id,)]
    assert [row["n"] for row in json.loads(scen(store, "results", "--json").stdout)] == [1]
    assert find_run(store, run.run_id[:6]) == run


def test_its_figures_are_its_held_out_run_s_and_say_so(made, tmp_path):
    store, run, _ = made
    own, its = (scen(store, "results", name, "--json") for name in (run.run_id, "latest"))
    assert json.loads(its.stdout) == [row | {"held_out_run": run.run_id} for row in json.loads(own.stdout)]
    assert "final model" in its.stderr and not own.stderr
    scen(store, "report", "latest", "--output", tmp_path / "page.html")
    assert f"those of run {run.run_id}" in (tmp_path / "page.html").read_text()


def test_but_not_once_that_run_is_trained_afresh(made, tmp_path):
    store, run = open_store(str(shutil.copytree(made[0].uri, tmp_path / "store"))), made[1]
    store.write(run_key(run.run_id), run.model_copy(update={"history": run.history[:1], "best_epoch": 1}))
    for command in ("results", "report"):
        with pytest.raises(ScenError, match="trained afresh"):
            scen(store, command, "latest")


def test_it_is_scored_only_on_photos_that_its_dataset_lacks(made, tmp_path):
    store, run, final = made
    with pytest.raises(ScenError, match=f"scen results {run.run_id}"):
        scen(store, "evaluate", "latest")
    table = tiny.draw(tmp_path / "more", each=7) / "labels.csv"
    table.write_text(table.read_text().replace(",train", ",test").replace(",val", ",test"))
    more = staged(table.parent, store, for_scoring=True)
    images = read_samples(store, more, "test").images
    assert len(images) == 84
    assert select_cases(store, final, more, "test").samples.images == [x for x in images if "-6." in x]
