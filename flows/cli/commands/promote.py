"""`scen promote`, `scen rollback`, `scen retire` and `scen models`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..options import STORE, Format, Json, Launch, OwnMethod, RunName, StoreUri, grouped

if TYPE_CHECKING:
    from scen.runs.production import Event

Name = Annotated[str, Argument(metavar="NAME", help="The dataset's name, as in production:NAME.")]
Why = Annotated[str | None, Option(metavar="TEXT", help="Your reason, for the history.")]


@grouped
def promote(
    run: RunName,
    launch: Launch,
    force: Annotated[bool, Option("--force", help="Promote it even if the gate refuses.")] = False,
    why: Why = None,
    method: OwnMethod = None,
) -> None:
    """Make a run production:NAME, unless it is clearly worse than the model there.

    Example: scen promote latest
    """
    from scen.runs.references import find_run
    from scen.runs.run import held_out_run
    from scen.store.store import open_store

    from .. import launching, parsing

    store = open_store(parsing.portable(launch.store, launch))
    held_out_run(store, find_run(store, run))
    launching.run("promote", launch, run=run, force=force, method=method, why=why)


def rollback(name: Name, why: Why = None, store: StoreUri = STORE, json: Json = False) -> None:
    """Put the model before the present one back into production.

    Example: scen rollback shop --why "Calls navy black"
    """
    from scen.promotion.moves import roll_back
    from scen.store.store import open_store

    from ..terminal import print_json, say

    restored = roll_back(open_store(store), name.removeprefix("production:"), why)
    say(f"{restored.run_id} is production:{restored.name} again. Tag again to have its tags.")
    if json:
        print_json({"name": restored.name, "run_id": restored.run_id})


def retire(
    name: Name,
    keep: Annotated[int, Option(min=0, help="How many of the newest models stay. 0 ends production:NAME.")],
    why: Why = None,
    store: StoreUri = STORE,
    json: Json = False,
) -> None:
    """Give up the rollback to older models, so that `scen rm` may remove them.

    Example: scen retire shop --keep 3
    """
    from scen.promotion import moves
    from scen.store.store import open_store

    from ..terminal import print_json, say

    ended = moves.retire(open_store(store), name.removeprefix("production:"), keep, why)
    run_ids = [event.run_id for event in ended]
    say(f"Retired: {', '.join(run_ids) or 'none'}.{'' if keep else ' None is left in production.'}")
    if json:
        print_json({"retired": run_ids})


def models(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Only this dataset's.")] = None,
    format: Format = "table",
    store: StoreUri = STORE,
    json: Json = False,
) -> None:
    """Show what is in production, and when and why each model came and went.

    Example: scen models
    """
    from scen.promotion.moves import history
    from scen.results.query import Table
    from scen.runs.production import production_names
    from scen.runs.references import require_runs
    from scen.store.store import open_store

    from ..terminal import print_as, say

    opened = open_store(store)
    if not (names := [name.removeprefix("production:")] if name else production_names(opened)):
        require_runs(opened)
        say("No model has been promoted. `scen promote RUN` does that.")
    rows = [row for each in names for row in _rows(history(opened, each))]
    print_as(Table(["name", "at", "action", "run_id", "now", "why"], rows), format, json)


def _rows(events: list[Event]) -> list[tuple[object, ...]]:
    """The newest first."""
    from scen.runs.production import standing

    kept = [event.id for event in standing(events)]
    now = dict.fromkeys(kept, "kept for rollback") | dict.fromkeys(kept[-1:], "in production")
    return [
        (
            event.name,
            event.at.replace(microsecond=0),
            event.action,
            event.run_id,
            now.get(event.id),
            event.why,
        )
        for event in reversed(events)
    ]
