"""What a flow run shows in Prefect's UI."""

import logging

from prefect.artifacts import create_markdown_artifact
from prefect.logging.handlers import APILogHandler

from scen.pipeline.parameters import Outcome
from scen.store.store import open_store

from .remote import OUTCOME_KEY
from .summaries import outcome_tables


def send_logs_to_prefect() -> None:
    logger = logging.getLogger("scen")
    logger.setLevel(min(logger.getEffectiveLevel(), logging.INFO))
    if not any(isinstance(handler, APILogHandler) for handler in logger.handlers):
        logger.addHandler(APILogHandler(logging.INFO))


def announce(outcome: Outcome, store: str) -> Outcome:
    """The JSON is also how `--submit` learns the outcome, since flow results are not persisted."""
    from scen.results.formats import render

    report = f"scen report {outcome.name or outcome.runs[0]}" if outcome.runs else None
    details = f"Scores are percent. For the details: `{report}`" if report else ""
    for title, rows in outcome_tables(outcome, open_store(store)).items():
        create_markdown_artifact(render(rows, "markdown"), f"scen-{title.lower()}", f"{title}. {details}")
    document = outcome.model_dump_json(indent=2, exclude_none=True)
    create_markdown_artifact(f"```json\n{document}\n```", OUTCOME_KEY, f"What this run left in {store}.")
    return outcome
