"""Real signals to real processes."""

import json
import os
import signal
import sqlite3
from contextlib import closing

import optuna
import psutil
import pytest

from scen.results.query import query
from scen.runs.references import find_run
from scen.search.study import LOST, journal_path, open_storage
from scen.store.store import open_store
from tests import tiny
from tests.support import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def quick(quick):
    return quick | tiny.LEAN


def test_a_killed_run_goes_on_even_when_started_twice_at_once(
    scen, start, photos, quick, config_file, tmp_path
):
    command = ("train", photos, "--config", config_file, "--set", "train.epochs=150", "--json")
    home = {"PREFECT_HOME": str(tmp_path / "prefect")}
    victim = start(*command, **home, SCEN_CHECKPOINT_SECONDS="0")
    wait_until(lambda: list(tmp_path.glob("scen-store/checkpoints/*/checkpoint.json")))
    children = psutil.Process(victim.pid).children()
    victim.kill()
    assert children
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in children))

    first, second = (scen(process) for process in [start(*command, **home) for _ in range(2)])
    assert first.stdout == second.stdout
    assert "Resuming" in first.stderr + second.stderr
    store = open_store(str(tmp_path / "scen-store"))
    expected = tiny.pipeline(open_store(str(tmp_path / "calm")), photos, quick | {"train.epochs": 150})
    assert find_run(store, "latest").weights == expected.weights
    assert query(store, "SELECT count(*), (SELECT count(*) FROM history) FROM runs").rows == [(1, 150)]
    with closing(sqlite3.connect(tmp_path / "prefect/prefect.db")) as database:
        sql = "SELECT count(*) FROM task_run WHERE name LIKE 'publish-runs%' AND state_type = 'COMPLETED'"
        assert database.execute(sql).fetchone() == (2,)


def test_a_study_keeps_its_budget_when_a_worker_is_killed(
    scen, scen_here, start, prefect_url, photos, config_file, tmp_path
):
    options = ("--study", "s", "--trials", "30", "--workers", "2", "--seeds", "1", "--set", "train.epochs=10")
    search = start("search", photos, "--config", config_file, *options, "--json", PREFECT_API_URL=prefect_url)
    store = open_store(str(tmp_path / "scen-store"))
    wait_until(
        lambda: journal_path(store, "s").exists() and b'"slot"' in journal_path(store, "s").read_bytes()
    )
    study = optuna.load_study(study_name="s", storage=open_storage(store, "s"))

    def kill_one_in_mid_trial():
        for trial in study.trials[8:]:
            if trial.state.name == "RUNNING" and "worker" in trial.user_attrs:
                pid = int(trial.user_attrs["worker"].rpartition(":")[2])
                os.kill(pid, signal.SIGSTOP)
                caught = study.trials[trial.number].state.name == "RUNNING"
                os.kill(pid, signal.SIGKILL if caught else signal.SIGCONT)
                return caught
        return False

    wait_until(kill_one_in_mid_trial)
    result = scen(search)
    assert "was lost" in result.stderr
    trials = query(store, "SELECT * FROM trials").as_dicts()
    finished = [trial["params"] for trial in trials if trial["status"] in ("complete", "pruned")]
    assert len(finished) == len(set(finished)) == 30
    assert {trial["error"] for trial in trials} == {None, LOST}

    outcome = json.loads(result.stdout)
    again = scen_here("train", photos, "--config", outcome["best_config"], "--seed", "1", "--json")
    assert json.loads(again.stdout)["runs"] == outcome["runs"]


def test_ctrl_c_at_a_terminal_stops_a_study_at_once(start, photos, config_file, tmp_path):
    options = ("--study", "s", "--trials", "999", "--workers", "2")
    search = start("search", photos, "--config", config_file, *options)
    journal = journal_path(open_store(str(tmp_path / "scen-store")), "s")
    wait_until(lambda: journal.exists() and b'"slot"' in journal.read_bytes())
    os.killpg(search.pid, signal.SIGINT)  # A terminal signals the server and the workers too.
    _, stderr = search.communicate(timeout=30)
    assert search.returncode == 130
    assert "Stopped." in stderr
    assert "Traceback" not in stderr
