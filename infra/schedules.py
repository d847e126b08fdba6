"""Nightly training and tagging: a schedule for each subject. The server holds them, and set-up edits them."""

import os
from dataclasses import dataclass
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.utilities.slugify import slugify
from pydantic import BaseModel, ValidationError

from flows.forms import checked
from infra.settings import shared_uri
from scen.errors import ScenError
from scen.pipeline.parameters import Tagging, Training
from scen.records import digest
from scen.settings import read_settings, resolve

TRAIN = "scen-train/train"
TAG = "scen-tag/tag"

# Tagging comes later, so that it has the model which that night's training promoted.
_USUAL_TIME = {TRAIN: {"cron": "0 2 * * *", "timezone": "UTC"}, TAG: {"cron": "0 5 * * *", "timezone": "UTC"}}


@dataclass
class Nightly:
    """What set-up was asked for. What it was not told stays as the subject's schedule has it."""

    deployment: str
    subject: str  # The dataset, or the images.
    time: dict[str, str]
    parameters: dict[str, Any]


def nightly_runs() -> list[Nightly]:
    return [nightly for nightly in (_training(), _tagging()) if nightly]


def _training() -> Nightly | None:
    time = _time("SCEN_NIGHTLY")
    if not (dataset := shared_uri("SCEN_NIGHTLY_DATASET")):
        return None
    training = _fields(Training, "SCEN_NIGHTLY", "promote")
    if config := os.environ.get("SCEN_NIGHTLY_CONFIG"):
        given = checked(Training(settings=read_settings(config)))
        resolve(given.preset, given.settings)
        training["settings"] = given.settings
    sections = {"training": training} if training else {}
    return Nightly(TRAIN, dataset, time, {"dataset": {"uri": dataset}, **sections})


def _tagging() -> Nightly | None:
    time = _time("SCEN_TAG")
    if not (images := shared_uri("SCEN_TAG_IMAGES")):
        return None
    if not (run := os.environ.get("SCEN_TAG_RUN", "").strip()):
        raise ScenError(f"Set SCEN_TAG_RUN to the model that is to tag {images}, such as production:shop.")
    tagging = _fields(Tagging, "SCEN_TAG", "precision", "unseen_share")
    return Nightly(
        TAG, images, time, {"run": run, "images": [images], **({"tagging": tagging} if tagging else {})}
    )


def _variables(prefix: str, *names: str) -> dict[str, str]:
    return {name: text for name in names if (text := os.environ.get(f"{prefix}_{name.upper()}", "").strip())}


def _fields(section: type[BaseModel], prefix: str, *names: str) -> dict[str, Any]:
    try:
        return section.model_validate(_variables(prefix, *names)).model_dump(exclude_unset=True)
    except ValidationError as error:
        problem = error.errors()[0]
        name = f"{prefix}_{str(problem['loc'][0]).upper()}"
        raise ScenError(f"{name} is '{problem['input']}'. {problem['msg']}.") from None


def _time(prefix: str) -> dict[str, str]:
    time = _variables(prefix, "cron", "timezone")
    whole = _USUAL_TIME[TRAIN] | time
    try:
        CronSchedule.model_validate(whole)
    except ValidationError:
        raise ScenError(
            f"'{whole['cron']}' in '{whole['timezone']}' is no schedule. Give {prefix}_CRON as in "
            f"'0 2 * * *', and {prefix}_TIMEZONE as in Europe/Paris."
        ) from None
    return time


def set_schedule(client: SyncPrefectClient, nightly: Nightly) -> None:
    deployment, usual = client.read_deployment_by_name(nightly.deployment), _USUAL_TIME[nightly.deployment]
    ours = (each for each in deployment.schedules if (each.slug or "").startswith("nightly"))
    if old := next((each for each in ours if subject_of(each) == nightly.subject), None):
        time = usual | old.schedule.model_dump(include=set(usual)) | nightly.time
        cron = CronSchedule.model_validate(time) if nightly.time else None
        parameters = _updated(old.parameters or {}, nightly.parameters)
        client.update_deployment_schedule(deployment.id, old.id, schedule=cron, parameters=parameters)
    else:
        slug = f"nightly-{slugify(nightly.subject.rpartition('/')[2])}-{digest(nightly.subject)[:6]}"
        cron = CronSchedule.model_validate(usual | nightly.time)
        new = DeploymentScheduleCreate(schedule=cron, slug=slug, parameters=nightly.parameters)
        client.create_deployment_schedules(deployment.id, [new])


def _updated(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """A section keeps the fields that are not given."""
    return old | {
        name: (old.get(name) or {}) | value if isinstance(value, dict) else value
        for name, value in new.items()
    }


def subject_of(schedule: DeploymentSchedule) -> str:
    parameters = schedule.parameters or {}
    return (parameters.get("dataset") or {}).get("uri") or " ".join(parameters.get("images") or ())


def describe(deployment: DeploymentResponse, schedule: DeploymentSchedule) -> str:
    time = schedule.schedule.model_dump(include={"cron", "interval", "rrule", "timezone"}, exclude_none=True)
    when = " ".join(", ".join(map(str, time.values())).split())
    subject = " ".join(filter(None, (deployment.name, subject_of(schedule))))
    given = deployment.parameters | (schedule.parameters or {})
    if not schedule.active or deployment.paused:
        return f"Paused: {subject} ({when})"
    if lacking := [
        name for name in (deployment.parameter_openapi_schema or {}).get("required", ()) if name not in given
    ]:
        return f"Will fail: {subject} ({when}). Give the schedule its {' and '.join(lacking)} as parameters."
    return f"Scheduled: {subject} ({when})"
