"""How commands and housekeeping keep out of each other's way without locks.

A command announces itself, and then withdraws every sweep's permit. A sweep writes its permit, and then looks
for commands. So either the sweep sees the command, or it loses its permit, which it checks before each
deletion. Nobody waits, and a killed process leaves nothing that must be cleaned up.
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from scen.errors import ScenError
from scen.store.store import Manifest, Store

WORK, PERMITS = "activity/work", "activity/permits"
SILENCE = timedelta(minutes=5)  # Work that has given no sign of life for so long was killed.
_BEAT_SECONDS = 20


class Work(Manifest):
    title: str
    datasets: tuple[str, ...] = ()  # By name. It may need any of their runs.
    runs: tuple[str, ...] = ()
    studies: tuple[str, ...] = ()
    alive_at: datetime | None = None

    @property
    def is_alive(self) -> bool:
        return self.alive_at is not None and datetime.now(UTC) - self.alive_at < SILENCE


@contextmanager
def at_work(store: Store, work: Work) -> Iterator[None]:
    """Until the block ends, housekeeping deletes no shared file, and nothing that `work` names."""
    key, ended = f"{WORK}/{uuid.uuid4().hex}.json", threading.Event()

    def announce() -> None:
        store.write(key, work.model_copy(update={"alive_at": datetime.now(UTC)}))

    def beat() -> None:
        while not ended.wait(_BEAT_SECONDS):
            with suppress(ScenError):  # The work itself reports a store that is full or away.
                announce()

    announce()
    beating = threading.Thread(target=beat, daemon=True)
    beating.start()
    try:
        _withdraw_permits(store)
        yield
    finally:
        ended.set()
        beating.join()
        with suppress(ScenError, OSError):  # Then it counts as killed.
            store.location.delete(key)


def announced_work(store: Store) -> dict[str, Work]:
    """By key, with that of killed commands."""
    return store.read_all((entry.key for entry in store.location.list(WORK)), Work)


@contextmanager
def permit(store: Store) -> Iterator[str]:
    """The key of a file that stays until a command or another sweep starts."""
    key = f"{PERMITS}/{uuid.uuid4().hex}.json"
    store.write(key, Manifest())
    try:
        _withdraw_permits(store, but=key)
        yield key
    finally:
        store.location.delete(key)


def _withdraw_permits(store: Store, but: str | None = None) -> None:
    for entry in list(store.location.list(PERMITS)):
        if entry.key != but:
            store.location.delete(entry.key)
