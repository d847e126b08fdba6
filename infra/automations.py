"""What the server does about a flow run that has lost its process."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from prefect.events.schemas.automations import AutomationCore

from flows.remote import MAX_ATTEMPTS

TAG = "scen"

_START_SECONDS = 600
_SETTLE_SECONDS = 10
_LONGEST_RUN_SECONDS = 30 * 24 * 3600


def automations(coordinators: list[UUID], jobs: list[UUID], lost_seconds: int) -> list[AutomationCore]:
    """Each matches only these deployments. Other people's flows may be quiet for much longer."""
    ours = _deployments([*coordinators, *jobs])
    return [
        _automation(
            "scen-lost-worker",
            "A run whose worker dies would stay Running for ever. This marks it as Crashed.",
            {"state": "CRASHED", "message": f"Its worker was silent for {lost_seconds} s."},
            posture="Proactive",
            match_related=ours,
            after=["prefect.flow-run.heartbeat"],
            expect=["prefect.flow-run.*"],
            within=lost_seconds,
        ),
        _automation(
            "scen-lost-start",
            "A run whose worker dies as it starts would stay Pending for ever. This marks it as Crashed.",
            {"state": "CRASHED", "message": f"Its worker did not start it in {_START_SECONDS} s."},
            posture="Proactive",
            # Other kinds of pool may rightly wait for hours until a GPU is free.
            match_related=[ours, {"prefect.work-pool.type": "process"}],
            after=["prefect.flow-run.Pending"],
            expect=_events("Running", "Crashed", "Failed", "Cancelling", "Cancelled"),
            within=_START_SECONDS,
        ),
        _automation(
            "scen-interrupted",
            f"Marks a crashed coordinator that has had fewer than {MAX_ATTEMPTS} attempts.",
            {"state": "CRASHED", "name": "Interrupted", "message": "It will be resubmitted.", "force": True},
            posture="Reactive",
            match={"prefect.run-count": [str(count) for count in range(1, MAX_ATTEMPTS)]},
            match_related=_deployments(coordinators),
            # Only Running raises the count, so a run that cannot start would be resubmitted without end.
            after=_events("Running"),
            expect=_events("Crashed"),
            within=_LONGEST_RUN_SECONDS,
        ),
        _automation(
            "scen-resubmit",
            "Submits an interrupted coordinator again. Coordinators do that for their own jobs.",
            {"state": "SCHEDULED", "name": "AwaitingRetry", "message": "It crashed, and is resubmitted."},
            posture="Proactive",
            match_related=_deployments(coordinators),
            after=_events("Interrupted"),
            expect=_events("Pending", "Running"),
            # A worker reports a crash twice, and its second report would end an attempt made at once.
            within=_SETTLE_SECONDS,
        ),
    ]


def _automation(name: str, description: str, new_state: dict[str, object], **trigger: Any) -> AutomationCore:
    match = {"prefect.resource.id": "prefect.flow-run.*", **trigger.pop("match", {})}
    return AutomationCore.model_validate(
        {
            "name": name,
            "description": description,
            "tags": [TAG],
            "trigger": {"type": "event", "match": match, "for_each": ["prefect.resource.id"], **trigger},
            "actions": [{"type": "change-flow-run-state", **new_state}],
        }
    )


def _deployments(ids: Iterable[UUID]) -> dict[str, object]:
    return {
        "prefect.resource.role": "deployment",
        "prefect.resource.id": sorted(f"prefect.deployment.{id}" for id in ids),
    }


def _events(*states: str) -> list[str]:
    return [f"prefect.flow-run.{state}" for state in states]
