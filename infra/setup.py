"""Bring a Prefect server in line with prefect.yaml, and leave everything else on it alone."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import yaml
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter, FlowFilter
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectAlreadyExists
from prefect.workers.process import ProcessWorker

from flows.server import require_server
from infra import settings
from infra.command import pool_name, run_command
from infra.schedules import TRAIN, describe, nightly_runs, set_schedule, subject_of
from scen.errors import ScenError

DEFINITION = Path(__file__).resolve().parent.parent / "prefect.yaml"

_POOLS = {"cpu": "Coordinators, which stage, wait and publish.", "gpu": "Jobs, with one worker for each GPU."}


def main() -> None:
    """Create or update SCEN's pools and deployments on the server at PREFECT_API_URL."""
    values, wanted = settings.placeholders(), nightly_runs()
    require_server()
    with get_client(sync_client=True) as client:
        _deployments(client)  # Refuses before anything has changed.
        for role, description in _POOLS.items():
            _create_pool(client, pool_name(role), description)
        _deploy(values)
        _remove_leftovers(client)
        for nightly in wanted:
            set_schedule(client, nightly)
        deployments = _deployments(client)
    print(f"Deployed {len(deployments)} flows to the pools {pool_name('cpu')} and {pool_name('gpu')}.")
    schedules = [describe(each, schedule) for each in deployments for schedule in each.schedules]
    print(
        "\n".join(schedules)
        or "Nothing is scheduled. SCEN_NIGHTLY_DATASET or SCEN_TAG_IMAGES adds a nightly run."
    )


def _deployments(client: SyncPrefectClient) -> list[DeploymentResponse]:
    """Those of prefect.yaml that the server has."""
    found = []
    for spec in yaml.safe_load(DEFINITION.read_bytes())["deployments"]:
        flow = f"scen-{spec['entrypoint'].rpartition('.')[2]}"
        for deployment in client.read_deployments(
            flow_filter=FlowFilter.model_validate({"name": {"any_": [flow]}}),
            deployment_filter=DeploymentFilter.model_validate({"name": {"any_": [spec["name"]]}}),
        ):
            if deployment.entrypoint != spec["entrypoint"]:
                raise ScenError(
                    f"The deployment {flow}/{deployment.name} is not SCEN's. Rename or delete it."
                )
            found.append(deployment)
    return found


def _create_pool(client: SyncPrefectClient, name: str, description: str) -> None:
    """A pool that exists may be the team's own, of any type, and stays as it is."""
    template = ProcessWorker.get_default_base_job_template()
    # The default command adds helper processes to every run, and lets the run outlive its worker.
    template["variables"]["properties"]["command"]["default"] = "python -m prefect.engine"
    with suppress(ObjectAlreadyExists):
        client.create_work_pool(
            WorkPoolCreate(name=name, type="process", description=description, base_job_template=template)
        )


def _deploy(values: dict[str, str]) -> None:
    command = [sys.executable, "-m", "prefect", "--no-prompt", "deploy", "--all"]
    environment = os.environ | values | {"PREFECT_DEPLOYMENTS_CLEAR_SCHEDULES_ON_EMPTY": "false"}
    done = subprocess.run(command, cwd=DEFINITION.parent, env=environment, text=True, capture_output=True)
    if done.returncode:
        raise ScenError(f"Prefect could not apply {DEFINITION}:\n{done.stdout}{done.stderr}")


def _remove_leftovers(client: SyncPrefectClient) -> None:
    """Release 0.1.0 made automations, which would work against the watchdog, and a schedule of no dataset."""
    for name in ("scen-lost-worker", "scen-lost-start", "scen-interrupted", "scen-resubmit"):
        for automation in client.read_automations_by_name(name):
            if "scen" in automation.tags:
                client.delete_automation(automation.id)
    train = client.read_deployment_by_name(TRAIN)
    for schedule in train.schedules:
        if schedule.slug == "nightly" and not subject_of(schedule):
            client.delete_deployment_schedule(train.id, schedule.id)


if __name__ == "__main__":
    run_command(main)
