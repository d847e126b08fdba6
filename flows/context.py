"""How the flow run that this code is in was started."""

from collections.abc import Mapping
from typing import Any

from prefect.client.schemas.objects import FlowRun
from prefect.context import FlowRunContext

COMMAND_TAG = "command-line"  # On runs that `--submit` made.


def deployed_run() -> FlowRun | None:
    """This run, if a worker executes it. `prefect.runtime.deployment` would ask the server each time."""
    context = FlowRunContext.get()
    return context.flow_run if context and context.flow_run and context.flow_run.deployment_id else None


def is_from_form() -> bool:
    """A schedule's parameters are typed in a form too. A job's reader is its coordinator's."""
    run = deployed_run()
    return bool(run and COMMAND_TAG not in run.tags and "job" not in run.parameters)


def run_name() -> str:
    """Whoever starts a deployment names the run, unless that is a schedule."""
    if (run := deployed_run()) and not run.auto_scheduled:
        return run.name
    context = FlowRunContext.get()
    assert context and context.flow
    return default_name(context.flow.name.removeprefix("scen-"), context.parameters or {})


def default_name(command: str, parameters: Mapping[str, Any]) -> str:
    study = getattr(parameters.get("search"), "study", None)
    dataset = getattr(parameters.get("dataset"), "uri", None)
    return f"{command} {study or parameters.get('run') or dataset or parameters['store']}"
