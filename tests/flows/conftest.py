import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

import scen_flows.pipelines  # noqa: F401  Imported under `capsys`, Prefect would log to a stream that closes.
from scen_flows.cli import main


@pytest.fixture
def api(prefect_url):
    """Points this process at the server, and gives a client."""
    from prefect import get_client
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker
    from prefect.settings import temporary_settings

    with temporary_settings({"api.url": prefect_url}), get_client(sync_client=True) as client:
        yield client
        EventsWorker.drain_all(timeout=30)
        APILogWorker.drain_all(timeout=30)


@pytest.fixture
def config_file(tmp_path, quick):
    (path := tmp_path / "quick.yaml").write_text(json.dumps(quick))
    return path


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """The command's status, stdout and stderr. It runs in this process, which has its imports already."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **environment):
        monkeypatch.setattr(sys, "argv", ["scen", *map(str, arguments)])
        with patch.dict(os.environ, environment), pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def scen_here(run, api, prefect_url):
    """As `scen`, but in this process and on the shared server."""

    def scen(*arguments, status=0, **environment):
        ending = run(*arguments, PREFECT_API_URL=prefect_url, **environment)
        return checked(subprocess.CompletedProcess(arguments, *ending), status)

    return scen


@pytest.fixture
def start(tmp_path):
    """Starts the real command in a folder of its own."""
    started = []

    def start(*arguments, **environment):
        command = [Path(sys.executable).with_name("scen"), *map(str, arguments)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "process_group": 0}
        started.append(subprocess.Popen(command, cwd=tmp_path, env=os.environ | environment, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def scen(start):
    """For tests of the process itself: its imports, its signals, its server or all that it prints."""

    def run(*arguments, status=0, **environment):
        process = (
            arguments[0] if isinstance(arguments[0], subprocess.Popen) else start(*arguments, **environment)
        )
        stdout, stderr = process.communicate(timeout=280)
        return checked(subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr), status)

    return run


def checked(done, status):
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done
