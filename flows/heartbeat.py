"""A deployed run's sign of life, which `infra.watchdog` looks for.

It is a label on the run. Prefect's own heartbeats are events, which a restart or a proxy can lose.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from uuid import UUID

import httpx
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.exceptions import ObjectNotFound

from .context import deployed_run

LABEL = "scen.heartbeat"
SECONDS = 15


@contextmanager
def heartbeat() -> Iterator[None]:
    ended = threading.Event()
    if run := deployed_run():
        threading.Thread(
            target=_beat, args=(get_client(sync_client=True), run.id, ended), daemon=True
        ).start()
    try:
        yield
    finally:
        ended.set()


def _beat(client: SyncPrefectClient, run_id: UUID, ended: threading.Event) -> None:
    while not ended.wait(SECONDS):
        with suppress(httpx.HTTPError, ObjectNotFound):
            client.update_flow_run_labels(run_id, {LABEL: datetime.now(UTC).isoformat(timespec="seconds")})
