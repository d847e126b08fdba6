"""Run a flow here or submit it, and show how it ended."""

import os

from scen.devices import find_gpu, open_device, parse_devices
from scen.pipeline.parameters import Outcome
from scen.store.store import Store, open_store

from ..server import prefect_api, require_server
from . import terminal
from .options import Launch
from .parsing import portable


def run(flow: str, launch: Launch, **parameters: object) -> None:
    store = parameters["store"] = portable(launch.store, launch)
    # Prefect would print a traceback for every bad input. Its log in the UI is not affected.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    os.environ.setdefault("PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW", "ignore")
    if launch.submit:
        outcome = _submit(flow, launch, parameters)
    else:
        open_store(store).check()
        _use_devices(launch.devices)
        with terminal.logs_and_bars(), prefect_api():
            from .. import pipelines

            try:
                outcome = getattr(pipelines, flow)(**parameters)
            except KeyboardInterrupt:
                terminal.say("Stopped. The same command goes on from what has been saved.")
                raise
    if outcome:
        _show(flow, outcome, launch)


def _use_devices(text: str | None) -> None:
    names = parse_devices(text)
    for name in set(names) - {"auto", "cpu"}:
        # Several devices are each opened by a process of their own.
        (find_gpu if len(names) > 1 else open_device)(name)
    os.environ["SCEN_DEVICES"] = ",".join(names)


def _submit(flow: str, launch: Launch, parameters: dict[str, object]) -> Outcome | None:
    from prefect.utilities.urls import url_for

    from ..context import COMMAND_TAG, default_name
    from ..following import follow
    from ..remote import Server

    require_server()
    server = Server()
    run = server.submit(flow, parameters, default_name(flow, parameters), COMMAND_TAG)
    terminal.say(f"Submitted flow run {run.id}. It goes on if you stop this command.")
    if page := url_for("flow-run", obj_id=run.id):
        terminal.say(f"Its jobs and their progress: {page}")
    if not launch.wait:
        if launch.json:
            terminal.print_json({"flow_run": str(run.id)})
        return None
    for news in follow(server, run):
        terminal.say(news)
    return server.outcome(run.id)


def _show(flow: str, outcome: Outcome, launch: Launch) -> None:
    from ..summaries import outcome_notes

    if launch.json:
        fields = (outcome.staged if flow == "stage" else outcome.tagged) or outcome
        terminal.print_json(fields.model_dump(exclude={"staged"}, exclude_none=True))
    else:
        _show_tables(outcome, open_store(launch.store))
    for note in outcome_notes(outcome).values():
        terminal.say(note)


def _show_tables(outcome: Outcome, store: Store) -> None:
    from ..summaries import outcome_tables

    for rows in outcome_tables(outcome, store).values():
        terminal.print_table(rows)
    if outcome.best_config:
        terminal.say(f"Best config: {outcome.best_config}")
    if outcome.runs and not outcome.staged:  # A report is of a run's own dataset.
        terminal.say(f"For the details: scen report {outcome.name or outcome.runs[0]}")
