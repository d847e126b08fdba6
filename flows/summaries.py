"""The tables that sum up a flow run, in the terminal and in Prefect's UI alike."""

from scen.pipeline.parameters import Outcome
from scen.results.query import Table
from scen.results.summary import summarise_members, summarise_runs
from scen.store.store import Store


def outcome_tables(outcome: Outcome, store: Store) -> dict[str, Table]:
    if outcome.name:
        return {"Comparison": summarise_members(store, outcome.name)}
    if outcome.runs:
        return {
            "Results": summarise_runs(
                store, outcome.runs, outcome.staged.fingerprint if outcome.staged else None
            )
        }
    if outcome.staged:
        rows = [(split, *counts.model_dump().values()) for split, counts in outcome.staged.splits.items()]
        return {"Splits": Table(["split", "images", "seen pairs", "unseen pairs"], rows)}
    return {}
