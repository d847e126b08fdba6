"""Nightly training: a schedule for each dataset. The server holds them, and set-up changes one at a time."""

import os
from dataclasses import dataclass
from typing import Any, Self

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.utilities.slugify import slugify
from pydantic import ValidationError

from flows.forms import checked
from infra.settings import shared_uri
from scen.errors import ScenError
from scen.pipeline.parameters import Training
from scen.records import digest
from scen.settings import read_settings, resolve

TRAIN = "scen-train/train"

_USUAL_TIME = {"cron": "0 2 * * *", "timezone": "UTC"}


@dataclass
class Nightly:
    """What set-up was asked for. What it was not told stays as the dataset's schedule has it."""

    dataset: str
    time: dict[str, str]
    settings: dict[str, Any] | None

    @classmethod
    def from_environment(cls) -> Self | None:
        time = {key: text for key in _USUAL_TIME if (text := os.environ.get(f"SCEN_NIGHTLY_{key.upper()}"))}
        _cron(_USUAL_TIME | time)
        if not (dataset := shared_uri("SCEN_NIGHTLY_DATASET")):
            return None
        if not (config := os.environ.get("SCEN_NIGHTLY_CONFIG")):
            return cls(dataset, time, None)
        training = checked(Training(settings=read_settings(config)))
        resolve(training.preset, training.settings)
        return cls(dataset, time, training.settings)


def set_schedule(client: SyncPrefectClient, nightly: Nightly) -> None:
    train = client.read_deployment_by_name(TRAIN)
    ours = (each for each in train.schedules if (each.slug or "").startswith("nightly"))
    old = next((each for each in ours if dataset_of(each) == nightly.dataset), None)
    parameters: dict[str, Any] = dict(old.parameters or {}) if old else {"dataset": {"uri": nightly.dataset}}
    if nightly.settings is not None:
        parameters["training"] = parameters.get("training", {}) | {"settings": nightly.settings}
    if old:
        old_time = old.schedule.model_dump(include=set(_USUAL_TIME))
        cron = _cron(_USUAL_TIME | old_time | nightly.time) if nightly.time else None
        client.update_deployment_schedule(train.id, old.id, schedule=cron, parameters=parameters)
    else:
        slug = f"nightly-{slugify(nightly.dataset.rpartition('/')[2])}-{digest(nightly.dataset)[:6]}"
        cron = _cron(_USUAL_TIME | nightly.time)
        new = DeploymentScheduleCreate(schedule=cron, slug=slug, parameters=parameters)
        client.create_deployment_schedules(train.id, [new])


def dataset_of(schedule: DeploymentSchedule) -> str | None:
    return ((schedule.parameters or {}).get("dataset") or {}).get("uri")


def describe(deployment: DeploymentResponse, schedule: DeploymentSchedule) -> str:
    time = schedule.schedule.model_dump(include={"cron", "interval", "rrule", "timezone"}, exclude_none=True)
    when = " ".join(", ".join(map(str, time.values())).split())
    subject = " ".join(filter(None, (deployment.name, dataset_of(schedule))))
    given = deployment.parameters | (schedule.parameters or {})
    if not schedule.active or deployment.paused:
        return f"Paused: {subject} ({when})"
    if lacking := [
        name for name in (deployment.parameter_openapi_schema or {}).get("required", ()) if name not in given
    ]:
        return f"Will fail: {subject} ({when}). Give the schedule its {' and '.join(lacking)} as parameters."
    return f"Scheduled: {subject} ({when})"


def _cron(time: dict[str, str]) -> CronSchedule:
    try:
        return CronSchedule.model_validate(time)
    except ValidationError:
        raise ScenError(
            f"'{time['cron']}' in '{time['timezone']}' is no schedule. Give SCEN_NIGHTLY_CRON as in "
            "'0 2 * * *', and SCEN_NIGHTLY_TIMEZONE as in Europe/Paris."
        ) from None
