"""`scen rm` for runs, and how every removal ends."""

from collections.abc import Sequence

from scen.errors import ScenError
from scen.housekeeping.garbage import sweep_shared, unused_outputs
from scen.housekeeping.inventory import Inventory
from scen.housekeeping.runs import check_runs, files_of_runs, latest_of
from scen.housekeeping.sweep import Deletion, Freed, Sweep, sweeping
from scen.runs.references import find_run
from scen.runs.run import run_ids, run_key
from scen.store.store import Store


def remove_runs(store: Store, references: Sequence[str], *, dry_run: bool = False) -> Freed:
    with sweeping(store, dry_run) as sweep:
        known = set(run_ids(store))  # A whole id also names a run whose manifest is damaged.
        ids = {each if each in known else find_run(store, each).run_id for each in references}
        scores = [m.string for m in sweep.listing.find("evaluations", "([^/]+)/.+") if m[1] in ids]
        rest = Inventory(sweep.listing, [*map(run_key, ids), *scores])
        check_runs(sweep, rest, ids)
        notes = [
            f"latest:{name} has no run until the next training." for name in latest_of(sweep.listing, ids)
        ]
        shared = [] if sweep.at_work else unused_outputs(rest)
        removed = [f"run {run_id}" for run_id in sorted(ids)]
        return finish_removal(sweep, files_of_runs(rest, ids), shared, removed, notes)


def finish_removal(
    sweep: Sweep, own: list[Deletion], shared: list[Deletion], removed: list[str], notes: list[str]
) -> Freed:
    """`own` files belong to what is removed. Any work could reuse `shared` ones, so they wait for it."""
    if not sweep.delete(own):
        raise ScenError("Another command has just started, so the removal did not finish. Give it again.")
    if not sweep.at_work:
        sweep_shared(sweep, shared, mirrors_idle=0)
    return sweep.freed(removed, notes)
