"""Keeps every test on this machine, and gives it real servers on loopback."""

import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import SHARED, free_port, wait_for_port

for name in [name for name in os.environ if name.startswith(("AWS_", "PREFECT_", "SCEN_"))]:
    del os.environ[name]
_home = tempfile.TemporaryDirectory(prefix="scen-tests-")
os.environ.update(
    DO_NOT_TRACK="1",
    ORT_DISABLE_TELEMETRY="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_HOME=f"{_home.name}/prefect",
    SCEN_CACHE=f"{_home.name}/cache",
    SCEN_DEVICES="cpu",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="testsecret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:1",
)
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("scen", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("scen")


@pytest.fixture(scope="session")
def s3_endpoint():
    port = free_port()
    command = [Path(sys.executable).with_name("moto_server"), "-H", "127.0.0.1", "-p", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for_port(port)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """The s3:// URI of a new, empty bucket."""
    import boto3

    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    name = f"test-{uuid.uuid4().hex}"
    boto3.Session().client("s3").create_bucket(Bucket=name)
    return f"s3://{name}"


@pytest.fixture(scope="session")
def prefect_url(tmp_path_factory):
    """One real server for the tests that are not about the embedded one, which takes seconds to start."""
    port, home = free_port(), tmp_path_factory.mktemp("prefect")
    command = [sys.executable, "-m", "uvicorn", "--factory", "prefect.server.api.server:create_app"]
    environment = os.environ | {
        "PREFECT_HOME": str(home),
        "PREFECT_UI_ENABLED": "false",
        "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    }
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
def store(tmp_path):
    from scen.store.store import open_store

    return open_store(str(tmp_path / "store"))


@pytest.fixture(scope="session")
def shared():
    """Real data, which is not part of the project."""
    if not SHARED.is_dir():
        pytest.skip("needs the real datasets; set SCEN_TEST_DATA")
    return SHARED


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    from tests import tiny

    return tiny.draw(tmp_path_factory.mktemp("photos"))


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """Settings for a run that takes a fraction of a second and needs no download."""
    from tests import tiny

    return {
        **tiny.SETTINGS,
        "features.backbone": str(tiny.backbone(tmp_path_factory.mktemp("tiny") / "backbone")),
    }
