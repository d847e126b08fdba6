"""`scen rm` and `scen gc`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from ..options import STORE, Json, StoreUri

if TYPE_CHECKING:
    from scen.housekeeping.sweep import Freed

DryRun = Annotated[bool, Option("--dry-run", help="Only say what would go.")]


def rm(
    kind: Annotated[Literal["run", "study", "dataset"], Argument(metavar="run|study|dataset")],
    names: Annotated[
        list[str], Argument(metavar="NAME...", help="Runs, studies, or datasets as NAME or NAME@VERSION.")
    ],
    dry_run: DryRun = False,
    store: StoreUri = STORE,
    json: Json = False,
) -> None:
    """Remove runs, studies, or datasets with their runs and photos, for good.

    Example: scen rm dataset shop --dry-run
    """
    from scen.store.store import open_store

    if kind == "run":
        from scen.housekeeping.removal import remove_runs as remove
    elif kind == "study":
        from scen.housekeeping.studies import remove_studies as remove
    else:
        from scen.housekeeping.datasets import remove_datasets as remove
    _show(remove(open_store(store), names, dry_run=dry_run), json)


def gc(
    dry_run: DryRun = False,
    stopped: Annotated[
        bool, Option("--stopped", help="Also the checkpoints of runs that were stopped halfway.")
    ] = False,
    store: StoreUri = STORE,
    json: Json = False,
) -> None:
    """Delete the store's files that nothing refers to.

    Example: scen gc --dry-run
    """
    from scen.housekeeping.garbage import collect_garbage
    from scen.store.store import open_store

    _show(collect_garbage(open_store(store), dry_run=dry_run, stopped=stopped), json)


def _show(freed: Freed, as_json: bool) -> None:
    from rich.filesize import decimal

    from scen.results.formats import printable

    from ..terminal import print_json, say

    if as_json:
        print_json(freed.model_dump())
    else:
        for each in freed.removed:
            print(printable(f"{'Would remove' if freed.dry_run else 'Removed'} {each}"))
        parts = ", ".join(f"{folder} {decimal(size)}" for folder, size in freed.folders.items())
        print(f"{'Would free' if freed.dry_run else 'Freed'} {decimal(freed.bytes)}{parts and ': '}{parts}")
    for note in freed.notes:
        say(note)
    if freed.waiting_for:
        say(
            f"Photos, features and weights are still in the store, as work in progress may reuse them: "
            f"{', '.join(freed.waiting_for)}. Run `scen gc` when that has ended."
        )
