"""One native stack for all these tests, with two gpu-pool workers on the CPU, each with its own cache."""

import json
import shlex
import socket
from contextlib import ExitStack, suppress
from typing import NamedTuple

import pytest

from infra.services import PORT_COUNT
from tests import tiny
from tests.cluster.relay import Relay
from tests.cluster.restart import RARELY, leave_in_every_state
from tests.cluster.stack import Cluster, Command

QUICK = {
    "SCEN_LOST_SECONDS": "45",
    "SCEN_POOL_WIDTH": "12",
    "SCEN_CHECKPOINT_SECONDS": "0.5",
    "PREFECT_WORKER_QUERY_SECONDS": "1",
    "PREFECT_WORKER_PREFETCH_SECONDS": "0",
    "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "3",
    "PREFECT_SERVER_UI_ENABLED": "false",
}


def free_ports():
    """Below those that the kernel hands out, so that they stay free."""
    for first in range(21000, 22000, PORT_COUNT):
        with suppress(OSError), ExitStack() as held:
            for port in range(first, first + PORT_COUNT):
                held.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


class Inputs(NamedTuple):
    dataset: str
    config: str


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    settings = tiny.SETTINGS | tiny.LEAN | {"features.backbone": str(tiny.backbone(folder / "backbone"))}
    (folder / "config.json").write_text(json.dumps(settings))
    return Inputs("s3://scen/tiny", str(folder / "config.json"))


@pytest.fixture(scope="session")
def servers(inputs, photos, tmp_path_factory):
    """Every test meets a stack that has been restarted. test_restart.py looks at what it left."""
    folder = tmp_path_factory.mktemp("cluster")
    arguments = ["infra.native", "--folder", folder, "--port", free_ports(), "--no-workers"]
    nightly = {
        "SCEN_NIGHTLY_DATASET": inputs.dataset,
        "SCEN_NIGHTLY_CONFIG": inputs.config,
        "SCEN_NIGHTLY_CRON": RARELY,
    }
    with ExitStack() as cleanup:

        def start(**settings):
            native = Command(arguments, folder / "native.log", QUICK | settings)
            cleanup.callback(native.stop)
            native.await_text("The cluster is up")
            return native

        first = start(**nightly)
        exports = [word.split("=", 1) for word in shlex.split((folder / "env").read_text()) if "=" in word]
        cluster = Cluster(folder, QUICK | dict(exports))
        cluster.upload(photos, "tiny")
        cluster.before_restart = leave_in_every_state(cluster, inputs.dataset)
        first.stop()
        start()
        yield cluster
        for child in cluster.children:
            cleanup.callback(child.stop)


@pytest.fixture(scope="session")
def relay(servers):
    with Relay(servers.environment["AWS_ENDPOINT_URL"]) as relay:
        yield relay
        relay.shutdown()


@pytest.fixture(scope="session")
def early(servers, inputs):
    """A run that is submitted before there is any worker."""
    command = servers.scen("train", inputs.dataset, "--config", inputs.config, "--seeds", 2, "--submit")
    command.await_text("Scheduled")
    return command


@pytest.fixture(scope="session")
def cluster(servers, relay, early):
    on_cpu = ["gpu", "--devices", "cpu", "--no-watchdog"]
    for name, arguments in {"coordinator": ["cpu"], "first": on_cpu, "second": on_cpu}.items():
        cache = str(servers.folder / "caches" / name)
        servers.start("infra.workers", *arguments, SCEN_CACHE=cache, AWS_ENDPOINT_URL=relay.endpoint)
    early.output()
    return servers


@pytest.fixture(scope="session")
def submit(cluster, inputs):
    return lambda command, *more: cluster.scen(
        command, inputs.dataset, "--config", inputs.config, "--submit", *more
    )
