"""A study that loses a worker; and, as it touches every service, a search for secrets afterwards."""

import io
import json
import os
import signal
from typing import NamedTuple

import optuna
import psycopg
import pyarrow.parquet as pq
import pytest

from scen.search.study import open_storage

pytestmark = pytest.mark.cluster


class Study(NamedTuple):
    flow_run: str
    outcome: dict
    killed: int
    quiet_run: str


def start_quiet_run(cluster):
    """Someone else's deployment, whose run gives no sign of life."""
    flow = cluster.api("POST", "/flows/", name="backup")
    deployment = cluster.api("POST", "/deployments/", name="theirs", flow_id=flow["id"])["id"]
    run = cluster.api("POST", f"/deployments/{deployment}/create_flow_run", state={"type": "RUNNING"})["id"]
    return run


def kill_a_worker_in_a_trial(cluster, command, name):
    storage = optuna.storages.RDBStorage(
        cluster.environment["SCEN_STUDY_STORAGE"].replace("postgresql:", "postgresql+psycopg:")
    )
    study = optuna.load_study(study_name=name, storage=storage)

    def killed():
        for trial in study.get_trials(states=[optuna.trial.TrialState.RUNNING]):
            if trial.number >= 5 and "worker" in trial.user_attrs:
                worker = os.getpgid(int(trial.user_attrs["worker"].rpartition(":")[2]))
                os.killpg(
                    worker, signal.SIGSTOP
                )  # So that the trial cannot end between the look and the kill.
                caught = not study.trials[trial.number].state.is_finished()
                os.killpg(worker, signal.SIGKILL if caught else signal.SIGCONT)
                return caught and trial.number

    return command.meanwhile(killed)


@pytest.fixture(scope="module")
def study(cluster, submit):
    quiet_run = start_quiet_run(cluster)
    options = ["--study", "first", "--trials", 30, "--workers", 2, "--seeds", 1, "--set", "train.epochs=40"]
    command = submit("search", *options)
    id = command.flow_run()
    command.meanwhile(lambda: cluster.jobs(id))
    killed = kill_a_worker_in_a_trial(cluster, command, "first")
    return Study(id, command.json(), killed, quiet_run)


def test_the_budget_is_exact_although_a_worker_was_killed(cluster, study):
    trials = cluster.query("SELECT * FROM trials WHERE study = 'first' ORDER BY number")
    finished = [trial for trial in trials if trial["status"] in ("complete", "pruned")]
    assert len(finished) == len({trial["params"] for trial in finished}) == 30
    assert len({trial["worker"] for trial in trials}) >= 2
    others = {trial["number"]: trial["error"] for trial in trials if trial not in finished}
    assert study.killed in others
    assert set(others.values()) == {"Its worker was lost."}
    assert study.outcome["best_config"] == "s3://scen/store/studies/first/best.yaml"


def test_the_watchdog_notices_the_lost_worker_and_the_coordinator_replaces_its_job(cluster, study):
    searches = [job["state"] for job in cluster.jobs(study.flow_run) if job["name"].startswith("search")]
    assert sorted(state["name"] for state in searches) == ["Completed", "Completed", "Crashed"]
    assert "Its worker was silent for 45 s." in [state["message"] for state in searches]


def test_the_launcher_starts_the_killed_worker_again(cluster, study):
    assert sum("has ended. Starting it again" in command.errors() for command in cluster.children) == 1


def test_someone_elses_flow_that_was_quiet_for_longer_is_left_alone(cluster, study):
    assert cluster.run(study.quiet_run)["state_name"] == "Running"


def test_a_study_outlives_a_connection_that_postgresql_drops(servers, store, monkeypatch):
    url = servers.environment["SCEN_STUDY_STORAGE"]
    monkeypatch.setenv("SCEN_STUDY_STORAGE", f"{url}?application_name=idle")
    study = optuna.create_study(storage=open_storage(store, "idle"), study_name="idle")
    study.tell(study.ask(), 1.0)
    with psycopg.connect(url) as database:
        drop = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE application_name = 'idle'"
        assert set(database.execute(drop).fetchall()) == {(True,)}
    assert [trial.value for trial in study.get_trials()] == [1.0]


def database_rows(url):
    with psycopg.connect(url) as database:
        for (table,) in database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
            yield table, str(database.execute(f'SELECT row::text FROM "{table}" AS row').fetchall())


def stored_files(cluster):
    for key in cluster.files():
        data = cluster.s3.get_object(Bucket="scen", Key=key)["Body"].read()
        yield key, str(pq.read_table(io.BytesIO(data)).to_pylist() if key.endswith(".parquet") else data)


def test_no_password_reaches_a_parameter_a_log_a_manifest_or_a_table(cluster, study):
    studies = cluster.environment["SCEN_STUDY_STORAGE"]
    texts = {
        **dict(database_rows(studies)),
        **dict(database_rows(studies.removesuffix("studies") + "prefect")),
        **dict(stored_files(cluster)),
        **{log.name: log.read_text() for log in (cluster.folder / "logs").iterdir()},
    }
    assert "s3://scen/tiny" in texts["flow_run"]
    assert "Starting it again" in texts["log"]
    assert "Its worker was lost." in texts["store/results/trials/first.parquet"]
    passwords = json.loads((cluster.folder / "passwords.json").read_text()).values()
    assert [name for name, text in texts.items() if any(password in text for password in passwords)] == []
