"""`scen evaluate`."""

from typing import Annotated

from typer import Argument

from ..options import Launch, OwnMethod, RunName, Splits, Staging, grouped


@grouped
def evaluate(
    run: RunName,
    staging: Staging,
    launch: Launch,
    dataset: Annotated[str | None, Argument(metavar="[DATASET]", help="By default, the run's own.")] = None,
    splits: Splits = "all",
    method: OwnMethod = None,
) -> None:
    """Score a run, leaving out any image that it trained on.

    Example: scen evaluate latest new-photos/
    """
    from scen.runs.cases import refuse_own_dataset
    from scen.runs.references import published_run
    from scen.store.store import open_store

    from .. import launching, parsing

    found = published_run(open_store(parsing.portable(launch.store, launch)), run)
    if not dataset:
        refuse_own_dataset(found)
    source = parsing.source(dataset, staging, launch) if dataset else None
    launching.run("evaluate", launch, run=found.run_id, dataset=source, splits=splits, method=method)
