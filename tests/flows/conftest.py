import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import free_port, wait_for_port


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory):
    """One real server for the tests that are not about the embedded one, which takes seconds to start."""
    port, home = free_port(), tmp_path_factory.mktemp("prefect")
    command = [sys.executable, "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
    environment = os.environ | {"PREFECT_HOME": str(home), "PREFECT_UI_ENABLED": "false"}
    with (
        (home / "log").open("w") as log,
        subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)], env=environment, stdout=log, stderr=log
        ) as server,
    ):
        try:
            wait_for_port(port)
            yield f"http://127.0.0.1:{port}/api"
        finally:
            server.kill()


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
    def run(*arguments, status=0, **environment):
        process = (
            arguments[0] if isinstance(arguments[0], subprocess.Popen) else start(*arguments, **environment)
        )
        stdout, stderr = process.communicate(timeout=280)
        assert process.returncode == status, stderr
        assert "Traceback" not in stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    return run
