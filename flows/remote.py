"""Flow runs that workers execute."""

import re
from collections.abc import Mapping
from typing import Any, cast
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import ArtifactFilter
from prefect.client.schemas.objects import FlowRun, State
from prefect.deployments import run_deployment
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelling
from pydantic_core import to_jsonable_python

from scen.errors import ScenError

from .parameters import Outcome

OUTCOME_KEY = "scen-outcome"


class RemoteRun:
    def __init__(self, id: UUID, name: str) -> None:
        self.id, self.name = id, name
        self._client = get_client(sync_client=True)

    def state(self) -> State[Any]:
        return cast(State[Any], self._client.read_flow_run(self.id).state)

    def cancel(self) -> None:
        if not self.state().is_final():
            self._client.set_flow_run_state(self.id, Cancelling())

    def outcome(self) -> Outcome:
        wanted = ArtifactFilter.model_validate(
            {"flow_run_id": {"any_": [self.id]}, "key": {"any_": [OUTCOME_KEY]}}
        )
        (artifact, *_) = self._client.read_artifacts(artifact_filter=wanted)
        return Outcome.model_validate_json(re.sub(r"^```json\n|\n```$", "", str(artifact.data)))


def submit(deployment: str, parameters: Mapping[str, object], name: str | None = None) -> RemoteRun:
    try:
        run = run_deployment(
            deployment, parameters=to_jsonable_python(parameters), flow_run_name=name, timeout=0
        )
    except ObjectNotFound:
        raise ScenError(
            f"The Prefect server has no deployment {deployment}. In the project's folder: python -m infra.setup"
        ) from None
    return RemoteRun(cast(FlowRun, run).id, cast(FlowRun, run).name)
