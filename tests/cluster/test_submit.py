import json
import re
import shutil
from pathlib import Path

import pytest
from prefect.settings import temporary_settings

from scen.errors import DamagedFileError
from scen_flows.attempts import Pool
from scen_flows.fanout import run_all
from tests.cluster.stack import eventually
from tests.flows.damaged import damaged_job

pytestmark = pytest.mark.cluster


def test_a_run_submitted_before_any_worker_says_so_and_waits(cluster, early):
    assert "No worker of the pool 'cpu' is online" in early.errors()
    assert cluster.run(early.flow_run())["state_name"] == "Completed"


def test_submit_prints_the_runs_that_the_tables_hold(cluster, early):
    first, second = early.json()["runs"]
    rows = cluster.query(f"SELECT run_id, seed, device FROM runs WHERE config_id = '{first[:12]}' ORDER BY 2")
    assert rows[:2] == [
        {"run_id": first, "seed": 0, "device": "cpu"},
        {"run_id": second, "seed": 1, "device": "cpu"},
    ]
    assert list(early.json()) == ["runs"]
    assert early.errors().count("32 train, 20 val, 20 test images") == 1


def test_the_coordinator_is_on_the_cpu_pool_and_each_seed_on_the_gpu_pool(cluster, early):
    jobs = cluster.jobs(early.flow_run())
    assert cluster.run(early.flow_run())["work_pool_name"] == "cpu"
    assert cluster.run(early.flow_run())["name"] == "train s3://scen/tiny"
    assert [job["name"] for job in jobs] == ["extract tiny", *(f"train {id}" for id in early.json()["runs"])]
    assert {job["work_pool_name"] for job in jobs} == {"gpu"}


def test_stage_prints_its_counts(cluster, inputs):
    staged = cluster.scen("stage", inputs.dataset, "--submit").json()
    assert (staged["states"], staged["objects"]) == (4, 3)
    assert staged["splits"]["val"] == {"images": 20, "seen_pairs": 8, "unseen_pairs": 2}


def test_a_failed_job_fails_its_coordinator_and_neither_is_retried(cluster, submit, inputs, tmp_path):
    backbone = shutil.copytree(Path(inputs.config).with_name("backbone"), tmp_path / "backbone")
    (backbone / "model.safetensors").write_bytes(b"not weights")
    command = submit("train", "--backbone", backbone)

    assert "The job to extract tiny ended as Failed. Cannot load the backbone's weights" in command.refusal()
    run = cluster.run(command.flow_run())
    assert (run["state_name"], run["run_count"]) == ("Failed", 1)
    assert [job["state_name"] for job in cluster.jobs(run["id"])] == ["Failed"]


def test_a_run_shows_its_results_and_logs_on_the_server(cluster, early):
    artifacts = cluster.api(
        "POST", "/artifacts/filter", artifacts={"flow_run_id": {"any_": [early.flow_run()]}}
    )
    assert sorted(artifact["key"] for artifact in artifacts) == ["scen-outcome", "scen-results"]
    data = {artifact["key"]: artifact["data"] for artifact in artifacts}
    assert json.loads(data["scen-outcome"]) == early.json()
    (logged,) = eventually(lambda: [line for line in cluster.logs(early.flow_run()) if "Results." in line])
    scores = re.findall(r"\d+\.\d", data["scen-results"])
    assert scores and re.findall(r"\d+\.\d", logged) == scores
    assert any("32 train, 20 val, 20 test" in line for line in cluster.logs(early.flow_run()))


def test_a_damaged_file_reaches_the_coordinator_as_its_class(cluster, store):
    settings = {"api.url": cluster.environment["PREFECT_API_URL"]}
    settings["api.auth_string"] = cluster.environment["PREFECT_API_AUTH_STRING"]
    with temporary_settings(settings), pytest.raises(DamagedFileError, match=r"ended as Failed.*is damaged"):
        run_all([damaged_job(store)], Pool(store.uri), 1, on_lost=print)


def test_a_password_in_a_uri_never_reaches_the_server(servers):
    command = servers.scen("stage", "s3://key:pass/word@bucket/photos", "--submit", "--no-wait")
    assert command.refusal() == "An s3:// URI cannot hold credentials. Put them in the AWS_* variables."
