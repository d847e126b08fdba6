"""The tables and sentences that sum up a flow run, in the terminal and in Prefect's UI alike."""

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
    if outcome.tagged:
        counts = outcome.tagged.model_dump()
        return {"Tags": Table(list(counts), [tuple(counts.values())])}
    if outcome.staged:
        rows = [(split, *each.model_dump().values()) for split, each in outcome.staged.splits.items()]
        return {"Splits": Table(["split", "images", "seen pairs", "unseen pairs"], rows)}
    return {}


def outcome_notes(outcome: Outcome) -> dict[str, str]:
    notes = {}
    if outcome.final:
        notes["final"] = (
            "The figures are those of the held-out run. "
            f"The final model, {outcome.final}, trained on every labelled image. Predict with it."
        )
    if outcome.promotion:
        notes["promotion"] = outcome.promotion.sentence
    return notes
