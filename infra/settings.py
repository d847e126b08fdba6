"""The cluster's settings, from the environment, checked before anything on the server changes."""

import os

from flows import heartbeat
from flows.forms import shared_path
from infra.command import pool_name
from scen.errors import ScenError


def placeholders() -> dict[str, str]:
    """A value for each of prefect.yaml's."""
    if pool_name("cpu") == pool_name("gpu"):
        raise ScenError("SCEN_CPU_POOL and SCEN_GPU_POOL must differ, or coordinators would hold the GPUs.")
    if not (store := shared_uri("SCEN_STORE")):
        raise ScenError("Set SCEN_STORE to the store that the workers share, such as s3://bucket/scen.")
    return {
        "SCEN_CPU_POOL": pool_name("cpu"),
        "SCEN_GPU_POOL": pool_name("gpu"),
        "SCEN_STORE": store,
        "SCEN_LOST_SECONDS": _seconds("SCEN_LOST_SECONDS", default=120),
        "SCEN_POD_WAIT_SECONDS": _seconds("SCEN_POD_WAIT_SECONDS", default=6 * 3600),
    }


def shared_uri(name: str) -> str | None:
    uri = os.environ.get(name, "").strip()
    return shared_path(uri, name) if uri else None


def _seconds(name: str, default: int) -> str:
    text, least = os.environ.get(name) or str(default), 3 * heartbeat.SECONDS
    if not text.isdecimal() or int(text) < least:
        raise ScenError(f"{name} is '{text}'. Give a whole number from {least} up.")
    return text
