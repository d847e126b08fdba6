"""What a flow run leaves on the server: tables for people, and its outcome or its failure as data."""

from collections.abc import Iterator
from contextlib import contextmanager

from prefect.artifacts import Artifact, create_markdown_artifact
from prefect.logging import get_run_logger

from scen import errors
from scen.errors import ScenError
from scen.pipeline.parameters import Outcome
from scen.pipeline.runner import Runner
from scen.records import Record

OUTCOME_KEY = "scen-outcome"
FAILURE_KEY = "scen-failure"


class Failure(Record):
    kind: str  # The name of a class in `scen.errors`.
    message: str

    def error_class(self) -> type[ScenError]:
        found: type[ScenError] = vars(errors).get(self.kind, ScenError)
        return found


def show_outcome(runner: Runner, outcome: Outcome) -> None:
    from scen.results.formats import as_markdown, render

    from .aligned import aligned_lines
    from .summaries import outcome_notes, outcome_tables

    report = f"scen report {outcome.name or outcome.runs[0]}" if outcome.runs else None
    details = f"Scores are percent. For the details: `{report}`" if report else ""
    for title, rows in outcome_tables(outcome, runner.store).items():
        create_markdown_artifact(render(rows, "markdown"), f"scen-{title.lower()}", f"{title}. {details}")
        get_run_logger().info("%s. %s\n%s", title, details, "\n".join(aligned_lines(rows)))
    for key, note in outcome_notes(outcome).items():
        create_markdown_artifact(as_markdown(note), f"scen-{key}")
        get_run_logger().info("%s", note)
    _leave(OUTCOME_KEY, outcome, f"What this run left in {runner.store.uri}.")


@contextmanager
def failure_recorded() -> Iterator[None]:
    try:
        yield
    except ScenError as error:
        _leave(FAILURE_KEY, Failure(kind=type(error).__name__, message=str(error)), "Why this run failed.")
        raise


def _leave(key: str, record: Record, description: str) -> None:
    data = record.model_dump(mode="json", exclude_none=True)
    Artifact(type="result", key=key, description=description, data=data).create()
