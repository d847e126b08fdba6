"""`scen gc`: the files that nothing refers to."""

import time
from contextlib import suppress
from pathlib import Path

from scen.datasets.dataset import IMPORTED
from scen.datasets.files.scratch import scratch_folder
from scen.datasets.rows import examples
from scen.errors import ScenError
from scen.features.extractor import Weights
from scen.housekeeping.inventory import ID, RUN, SHA, Inventory, Listing
from scen.housekeeping.photos import feature_keys, unused_photos
from scen.housekeeping.sweep import Deletion, Freed, Sweep, sweeping, whole
from scen.results.mirror import mirror_folder
from scen.store.activity import SILENCE, WORK
from scen.store.location import is_remote
from scen.store.store import Store


def collect_garbage(store: Store, *, dry_run: bool = False, stopped: bool = False) -> Freed:
    """`stopped` also gives up the runs that were stopped halfway, which could go on from a checkpoint."""
    with sweeping(store, dry_run) as sweep:
        if sweep.at_work:
            return sweep.freed()
        listing, inventory = sweep.listing, Inventory(sweep.listing)
        resumable = set() if stopped else set(checkpoints(listing)) - inventory.runs.keys()
        # A checkpoint does not say which features and backbone its run needs, so it keeps them all.
        features = set() if resumable else _unused_features(inventory)
        deletions = [
            *unused_outputs(inventory),
            *unused_photos(inventory, features),
            *whole(listing, (f"features/{key}/layout.json" for key in sorted(features))),
            *([] if resumable else _unused_backbones(inventory)),
            *whole(listing, _leftovers(inventory, resumable)),
            *half_written(listing),
            *whole(listing, (key for key in listing.keys(WORK, ".+") if key in sweep.announced)),
        ]
        sweep_shared(sweep, deletions, mirrors_idle=60)  # A query may be about to read a fresher one.
        note = (
            f"Runs that were stopped halfway can go on, so their checkpoints and all features stay: "
            f"{examples(resumable)}. `scen gc --stopped` gives them up."
        )
        return sweep.freed(notes=[note] if resumable else [])


def sweep_shared(sweep: Sweep, deletions: list[Deletion], *, mirrors_idle: float) -> None:
    """For when nothing is at work. The cache's mirrors go too, if unused for `mirrors_idle` seconds."""
    if sweep.delete(deletions) and not sweep.dry_run:
        sweep.remove_empty_folders()
        for mirror in mirror_folder(sweep.store).rglob("*.parquet"):
            if _is_older(mirror, mirrors_idle):
                mirror.unlink(missing_ok=True)
        with suppress(ScenError), scratch_folder():  # Making one clears away those of killed commands.
            pass


def _needed_evaluations(inventory: Inventory) -> set[str]:
    """One of a replaced model stays until a new one follows it: it tells which rows to withdraw."""
    current: dict[str, tuple[str, ...]] = {}
    replaced: dict[str, tuple[str, ...]] = {}
    for key, evaluation in inventory.evaluations.items():
        if run := inventory.runs.get(key.split("/")[1]):
            subject = run.run_id, evaluation.dataset.fingerprint, evaluation.split
            (current if evaluation.is_of(run) else replaced)[key] = subject
    rescored = set(current.values())
    return {*current, *(key for key, subject in replaced.items() if subject not in rescored)}


def unused_outputs(inventory: Inventory) -> list[Deletion]:
    """Weights and scores of runs that were removed, or that --force has replaced."""
    listing, evaluations, kept = inventory.listing, inventory.evaluations, _needed_evaluations(inventory)
    needed = {
        *kept,
        *(file for key in kept for file in evaluations[key].tables.values()),
        *(run.weights for run in inventory.models),
        *inventory.promoted,
    }
    found = [
        *(key for key in listing.keys("evaluations", f"{RUN}/{ID}-.+") if key in evaluations),
        *listing.keys("tables", f"{SHA}.parquet"),
        *listing.keys("models", f"{SHA}.safetensors"),
        *listing.keys("production", f"[^/]+/runs/{SHA}.json"),
    ]
    return whole(listing, (key for key in found if key not in needed))


def unused_samples(inventory: Inventory) -> list[str]:
    needed = {key for dataset in inventory.datasets.values() for key in dataset.tables}
    found = inventory.listing.keys("datasets", f"[^/]+/samples/{SHA}.parquet")
    return [key for key in found if key not in needed]


def checkpoints(listing: Listing) -> dict[str, list[str]]:
    """By run id."""
    found: dict[str, list[str]] = {}
    for match in listing.find("checkpoints", f"({RUN})/(.+/)?(checkpoint.json|{SHA}.safetensors)"):
        found.setdefault(match[1], []).append(match.string)
    return found


def half_written(listing: Listing) -> list[Deletion]:
    """What killed writers left in a folder. A fresh one may be a starting command's announcement."""
    root, seconds = listing.store.uri, SILENCE.total_seconds()
    found = [] if is_remote(root) else listing.keys(".unfinished", "[0-9a-f]{32}")
    return whole(listing, (key for key in found if _is_older(Path(root, key), seconds)))


def _is_older(path: Path, seconds: float) -> bool:
    with suppress(FileNotFoundError):
        return time.time() - path.stat().st_mtime >= seconds
    return False


def _leftovers(inventory: Inventory, resumable: set[str]) -> list[str]:
    listing = inventory.listing
    return [
        *unused_samples(inventory),
        *(key for run_id, keys in checkpoints(listing).items() if run_id not in resumable for key in keys),
        *listing.keys("gate", f"runs/{SHA}.json|tallies/{ID}.json"),
    ]


def _unused_features(inventory: Inventory) -> set[str]:
    """Imported ones are a dataset's contents."""
    return set(feature_keys(inventory.listing)) - {IMPORTED, *(run.plan.features for run in inventory.models)}


def _unused_backbones(inventory: Inventory) -> list[Deletion]:
    listing = inventory.listing
    extractors = filter(None, (run.plan.extractor for run in inventory.models))
    needed = {file for extractor in extractors for file in extractor.weights.files.values()}
    named = inventory.store.read_all(listing.keys("backbones", f"{ID}.json"), Weights)
    stale = [key for key, weights in named.items() if not needed.issuperset(weights.files.values())]
    files = listing.keys("backbones", rf"files/{SHA}\.\w+")
    return whole(listing, [*stale, *(key for key in files if key not in needed)])
