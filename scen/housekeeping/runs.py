"""Whether runs may be removed, and the files and rows that are theirs alone."""

from collections.abc import Collection
from functools import partial

from scen.datasets.dataset import Version
from scen.errors import ScenError
from scen.housekeeping.garbage import checkpoints
from scen.housekeeping.inventory import ID, RUN, Inventory, Listing
from scen.housekeeping.sweep import Deletion, Sweep, whole
from scen.runs.publication import label_key
from scen.runs.run import Latest, Run, run_key
from scen.store.activity import SILENCE, Work
from scen.store.store import Store

# Tags are not among them: they are the user's data, and outlive their run.
_RUN_TABLES = "runs|history|coverage|metrics|curves|predictions"


def check_runs(sweep: Sweep, rest: Inventory, run_ids: Collection[str]) -> None:
    """`rest` is what would stay."""
    for name, run in rest.promoted.values():
        if run.run_id in run_ids:
            raise needed_by_production(f"Run {run.run_id}", name)
    for run in rest.runs.values():
        if run.held_out in run_ids:
            raise ScenError(
                f"The final model {run.run_id} has its figures from {run.held_out}. Remove both: "
                f"scen rm run {run.run_id} {run.held_out}"
            )
    for work in sweep.at_work:
        if needed := sorted(run_id for run_id in run_ids if _may_need(sweep.listing, work, run_id)):
            raise needed_by_work(f"run {needed[0]}", work)


def needed_by_production(subject: str, name: str) -> ScenError:
    return ScenError(
        f"{subject} is needed by production:{name}, for its answers, its gate or a rollback. "
        f"`scen models {name}` shows the models, and `scen retire {name} --keep N` gives up all but the "
        "newest N, which may be 0."
    )


def needed_by_work(subject: str, work: Work) -> ScenError:
    return ScenError(
        f"`{work.title}` is in progress, and may need {subject}. Try again when it has ended, or "
        f"{SILENCE.seconds // 60} minutes after it was killed."
    )


def _may_need(listing: Listing, work: Work, run_id: str) -> bool:
    if run_id in work.runs:
        return True
    # The same data under a second name reuses the runs of the first.
    run = listing.store.read_if_sound(run_key(run_id), Run) if work.datasets else None
    return run is not None and any(
        listing.store.location.stat(Version(name=name, fingerprint=run.plan.dataset.fingerprint).key)
        for name in work.datasets
    )


def latest_of(listing: Listing, run_ids: Collection[str]) -> dict[str, str]:
    """The keys of the `latest` pointers that name one of the runs, by the dataset's name."""
    names = {match.string: match[1] for match in listing.find("latest", "([^/]+).json")}
    pointers = listing.store.read_all(names, Latest)
    return {names[key]: key for key, latest in pointers.items() if latest.run_id in run_ids}


def files_of_runs(rest: Inventory, run_ids: Collection[str]) -> list[Deletion]:
    """The manifests go last, so that a removal which was cut short can be given again."""
    listing = rest.listing
    owned = [
        *listing.find("results", f"(?:{_RUN_TABLES})/({RUN})(?:-{ID}-(?:val|test))?.parquet"),
        *listing.find("evaluations", f"({RUN})/{ID}-.+.json"),
    ]
    configs = {run_id.partition("-")[0] for run_id in run_ids} - {run.config_id for run in rest.runs.values()}
    labels = set(map(label_key, configs)).intersection(listing.keys("labels", ".+"))
    keys = [
        *latest_of(listing, run_ids).values(),
        *(match.string for match in owned if match[1] in run_ids),
        *(key for run_id, keys in checkpoints(listing).items() if run_id in run_ids for key in keys),
        *sorted(labels),
        *map(run_key, sorted(run_ids, reverse=True)),
    ]
    return [*_memberships(listing, run_ids), *whole(listing, keys)]


def _memberships(listing: Listing, run_ids: Collection[str]) -> list[Deletion]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from scen.results.schemas import to_parquet

    deletions = []
    for key in listing.keys("results", f"members/{ID}.parquet") if run_ids else ():
        try:
            rows = pq.ParquetFile(pa.BufferReader(listing.store.location.read(key))).read().to_pylist()
        except pa.ArrowException:
            raise ScenError(f"{listing.store.uri}/{key} is damaged. Restore it, or delete it.") from None
        rest = [row for row in rows if row["run_id"] not in run_ids]
        if len(rest) < len(rows):
            data = to_parquet("members", rest) if rest else b""
            salvage = partial(_replace, listing.store, key, data)
            deletions.append(Deletion((key,), listing.sizes[key] - len(data), salvage))
    return deletions


def _replace(store: Store, key: str, data: bytes) -> list[str]:
    if not data:
        return []
    store.location.write(key, data)
    return [key]
