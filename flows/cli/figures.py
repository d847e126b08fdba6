"""Whose figures a command shows for a name."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scen.store.store import Store


def is_group(store: Store, name: str) -> bool:
    """Whether it names a comparison, an ablation or a study."""
    from scen.results.query import query

    sql = "SELECT 1 FROM members WHERE name = $1 UNION SELECT 1 FROM trials WHERE study = $1"
    return bool(query(store, sql, [name]).rows)


def run_with_figures(store: Store, reference: str) -> str:
    """The run's id, unless the tables' figures under it are by now those of another model."""
    from scen.runs.references import published_run
    from scen.runs.run import held_out_run

    run = published_run(store, reference)
    held_out_run(store, run)
    return run.run_id
