"""Each mistake gets a short message with the remedy, before any long work."""

import json
import re

import numpy as np
import pytest

from scen_flows.cli import app


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train nowhere", "There is nothing at .*nowhere"),
        ("train PHOTOS --images nowhere", "There is nothing at .*nowhere"),
        ("train PHOTOS --features no.npz", "no file"),
        ("train PHOTOS --config no.yaml", "no.yaml"),
        ("train PHOTOS --set train.epoch=3", "Did you mean 'train.epochs'"),
        ("train PHOTOS --set tune.epochs=3", "Add --tune"),
        ("train PHOTOS --set tune.epoch=3", "Did you mean 'tune.epochs'"),
        ("train PHOTOS --set train.epochs", "KEY=VALUE"),
        ("train PHOTOS --preset papers", "Choose from"),
        ("train PHOTOS --backbone ./weights", "has no config.json"),
        ("train PHOTOS --column Colour", "ROLE=HEADER"),
        ("train PHOTOS --devices 63", "no GPU 63.*--devices cpu"),
        ("train PHOTOS --store gs://b", "not supported"),
        ("train PHOTOS --store PHOTOS/labels.csv", "Cannot write"),
        ("train PHOTOS --submit", "relative path 'scen-store'"),
        ("search PHOTOS --study a/b --trials 2", "cannot name a study"),
        ("search PHOTOS --study a --trials 2 --submit --store /s", "SCEN_STUDY_STORAGE"),
        ("evaluate latest", "no trained model"),
        ("predict latest PHOTOS", "no trained model"),
        ("predict ./model/x PHOTOS", "scen export"),
        ("predict latest PHOTOS --output p.xlsx", r"\.csv or \.parquet"),
        ("predict latest PHOTOS --precision 90", "'90' is not a share.*0.9.*90%"),
        ("tag latest PHOTOS", "no trained model"),
        ("tag latest PHOTOS --precision 0", "--precision: .*greater than 0"),
        ("tag latest photos --submit", "relative path 'photos'"),
        ("export latest out", "no trained model"),
        ("publish", "no trained model"),
        ("rm photos", "dataset': 'photos' is not one of"),
        ("results", "holds no results"),
        ("report", "holds no results"),
        ("query SELEC", "The tables are"),
        ("score no.npz", "No such file"),
        ("score PHOTOS/labels.csv", "numpy.savez"),
    ],
)
def test_mistakes(run, photos, command, message):
    status, out, error = run(*(word.replace("PHOTOS", str(photos)) for word in command.split()))
    assert (status, out) == (2, "")
    assert re.search(message, error, re.DOTALL)
    assert len(error) < 600


def test_a_missing_bucket(run, bucket, photos):
    assert "no bucket 'absent'" in run("train", photos, "--store", "s3://absent/x")[2]


@pytest.mark.parametrize("name", [command.callback.__name__ for command in app.registered_commands])
def test_every_help_has_an_example(run, name):
    status, out, _ = run(name, "--help")
    assert status == 0
    assert f"Example: scen {name}" in out


def test_help_imports_nothing_heavy(scen):
    imported = set(
        re.findall(r"\| +(\w+)$", scen("--help", PYTHONPROFILEIMPORTTIME="1").stderr, re.MULTILINE)
    )
    assert "typer" in imported
    assert not imported & {"torch", "prefect", "pydantic", "pyarrow", "numpy"}


def test_score_prints_the_metrics(run):
    np.savez(
        "s.npz", scores=[[2.0, 1], [2, 1.5]], pairs=[["a", "x"], ["b", "y"]], truth=[0, 1], seen=[True, False]
    )
    metrics = json.loads(run("score", "s.npz", "--json")[1])
    assert (metrics["auc_exact"], metrics["state"], metrics["bias"]) == (100, 50, None)
