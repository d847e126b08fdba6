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
from prefect.events.schemas.automations import AutomationCore
from prefect.exceptions import ObjectAlreadyExists
from prefect.settings import get_current_settings
from prefect.workers.process import ProcessWorker

from flows.embedded import prefect_api
from infra import settings
from infra.automations import TAG, automations
from infra.command import pool_name, run_command
from scen.errors import ScenError

DEFINITION = Path(__file__).resolve().parent.parent / "prefect.yaml"

_POOLS = {"cpu": "Coordinators, which stage, wait and publish.", "gpu": "Jobs, with one worker for each GPU."}


def main() -> None:
    """Create or update SCEN's pools, deployments and automations on the server at PREFECT_API_URL."""
    if not get_current_settings().api.url:
        raise ScenError("Set PREFECT_API_URL to the server, such as http://127.0.0.1:4200/api.")
    values, lost_seconds = settings.placeholders(), settings.lost_seconds()
    with prefect_api(), get_client(sync_client=True) as client:
        _deployments(client)  # Refuses before anything has changed.
        for role, description in _POOLS.items():
            _create_pool(client, pool_name(role), description)
        _deploy(values)
        deployments = _deployments(client)
        jobs = [each.id for each in deployments if each.work_pool_name == pool_name("gpu")]
        coordinators = [each.id for each in deployments if each.id not in jobs]
        for automation in automations(coordinators, jobs, lost_seconds):
            _apply(client, automation)
    print(f"Deployed {len(deployments)} flows to the pools {pool_name('cpu')} and {pool_name('gpu')}.")
    if dataset := values["SCEN_NIGHTLY_DATASET"]:
        print(f"{dataset} is trained at '{values['SCEN_NIGHTLY_CRON']}', {values['SCEN_NIGHTLY_TIMEZONE']}.")
    else:
        print("Nightly training is off, as SCEN_NIGHTLY_DATASET is not set.")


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
    done = subprocess.run(
        command, cwd=DEFINITION.parent, env=os.environ | values, text=True, capture_output=True
    )
    if done.returncode:
        raise ScenError(f"Prefect could not apply {DEFINITION}:\n{done.stdout}{done.stderr}")


def _apply(client: SyncPrefectClient, wanted: AutomationCore) -> None:
    ours = [each for each in client.read_automations_by_name(wanted.name) if TAG in each.tags]
    if not ours:
        client.create_automation(wanted)
    elif AutomationCore(**ours[0].model_dump()) != wanted:  # An update forgets the runs that it watches.
        client.update_automation(ours[0].id, wanted)


if __name__ == "__main__":
    run_command(main)
