"""Finding a run's final model. It needs no torch."""

from scen.runs.run import Run, reusable_run
from scen.store.store import Store


def final_id(run: Run) -> str:
    return run.plan.as_final().run_id(run.seed)


def reusable_final(store: Store, run: Run, force_id: str | None) -> Run | None:
    """Not one that was made from this run before --force trained it afresh."""
    final = reusable_run(store, final_id(run), force_id)
    return final if final and final.history == run.history else None
