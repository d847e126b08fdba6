"""The history of `production:NAME`, from which its present model follows.

Each event is a file of its own that is never changed, so two at once both count.
"""

import uuid
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from scen.records import Record
from scen.store.store import Manifest, Store

FOLDER = "production"

Action = Literal["promoted", "refused", "rolled back", "retired"]


class Event(Manifest):
    name: str
    number: int  # One more than any that its writer saw, so that the order needs no clock.
    id: str = Field(default_factory=lambda: uuid.uuid4().hex)
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Action
    run_id: str
    weights: str
    why: str
    # Of a promotion: copies of the manifests of the run and its held-out run, which --force cannot replace.
    run: str | None = None
    held_out: str | None = None
    ends: str | None = None  # Of a rollback or a retirement: the promotion's id.

    @property
    def key(self) -> str:
        return f"{FOLDER}/{self.name}/events/{self.number:06d}-{self.id}.json"


class Promotion(Record):
    """What came of asking for one."""

    name: str
    run_id: str
    promoted: bool
    why: str

    @property
    def sentence(self) -> str:
        if self.promoted:
            return f"{self.run_id} is production:{self.name}. {self.why}"
        return (
            f"{self.run_id} is not promoted, and production:{self.name} stays as it is. {self.why} "
            f"`scen promote {self.run_id} --force` promotes it all the same."
        )


def production_names(store: Store) -> list[str]:
    """The names that have a history."""
    parts = (entry.key.split("/") for entry in store.location.list(FOLDER))
    return sorted({part[1] for part in parts if part[2:3] == ["events"]})


def read_events(store: Store, name: str) -> list[Event]:
    """The oldest first."""
    keys = (entry.key for entry in store.location.list(f"{FOLDER}/{name}/events"))
    return sorted(store.read_all(keys, Event).values(), key=lambda event: (event.number, event.at, event.id))


def next_number(events: list[Event]) -> int:
    return events[-1].number + 1 if events else 1


def standing(events: list[Event]) -> list[Event]:
    """The promotions that nothing has ended. The last is in production, and a rollback uncovers the next."""
    ended = {event.ends for event in events}
    return [event for event in events if event.action == "promoted" and event.id not in ended]
