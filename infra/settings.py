"""The cluster's settings, from the environment, checked before anything on the server changes."""

import os
from pathlib import Path

from prefect.client.schemas.schedules import CronSchedule
from pydantic import ValidationError

from infra.command import pool_name
from scen.errors import ScenError
from scen.pipeline.parameters import Training
from scen.settings import read_settings, resolve
from scen.store.location import absolute, is_remote

_LEAST_LOST_SECONDS = 45  # Prefect's heartbeats are at least 30 s apart.


def placeholders() -> dict[str, str]:
    """A value for each of prefect.yaml's."""
    if pool_name("cpu") == pool_name("gpu"):
        raise ScenError("SCEN_CPU_POOL and SCEN_GPU_POOL must differ, or coordinators would hold the GPUs.")
    if not (store := _shared_uri("SCEN_STORE")):
        raise ScenError("Set SCEN_STORE to the store that the workers share, such as s3://bucket/scen.")
    dataset, schedule = _shared_uri("SCEN_NIGHTLY_DATASET"), _schedule()
    config = os.environ.get("SCEN_NIGHTLY_CONFIG")
    training = Training(settings=read_settings(config) if config else {})
    resolve(training.preset, training.settings)
    return {
        "SCEN_CPU_POOL": pool_name("cpu"),
        "SCEN_GPU_POOL": pool_name("gpu"),
        "SCEN_STORE": store,
        "SCEN_NIGHTLY_DATASET": dataset,
        "SCEN_NIGHTLY_ACTIVE": str(bool(dataset)),
        "SCEN_NIGHTLY_CRON": schedule.cron,
        "SCEN_NIGHTLY_TIMEZONE": str(schedule.timezone),
        "SCEN_NIGHTLY_TRAINING": training.model_dump_json(),
    }


def lost_seconds() -> int:
    text = os.environ.get("SCEN_LOST_SECONDS") or "120"
    if not text.isdecimal() or int(text) < _LEAST_LOST_SECONDS:
        raise ScenError(f"SCEN_LOST_SECONDS is '{text}'. Give a whole number from {_LEAST_LOST_SECONDS} up.")
    return int(text)


def _shared_uri(name: str) -> str:
    if not (uri := os.environ.get(name)):
        return ""
    if not (is_remote(uri) or Path(uri).is_absolute()):
        raise ScenError(f"Workers cannot find {name}. Give an s3:// URI, or a shared absolute path.")
    return absolute(uri)


def _schedule() -> CronSchedule:
    cron = os.environ.get("SCEN_NIGHTLY_CRON") or "0 2 * * *"
    timezone = os.environ.get("SCEN_NIGHTLY_TIMEZONE") or "UTC"
    try:
        return CronSchedule(cron=cron, timezone=timezone)
    except ValidationError:
        raise ScenError(
            f"'{cron}' in '{timezone}' is no schedule. Give SCEN_NIGHTLY_CRON as in '0 2 * * *', "
            "and SCEN_NIGHTLY_TIMEZONE as in Europe/Paris."
        ) from None
