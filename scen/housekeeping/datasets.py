"""Removing datasets, or versions of them, with their runs and their photos."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from scen.datasets.dataset import Dataset, Version
from scen.datasets.rows import counted, examples
from scen.datasets.staging import Receipt
from scen.errors import DamagedFileError, ScenError
from scen.housekeeping.garbage import half_written, unused_outputs, unused_samples
from scen.housekeeping.inventory import ID, SHA, Inventory, Listing
from scen.housekeeping.photos import unused_photos
from scen.housekeeping.removal import finish_removal
from scen.housekeeping.runs import check_runs, files_of_runs, latest_of, needed_by_production, needed_by_work
from scen.housekeeping.sweep import Freed, Sweep, sweeping, whole
from scen.runs.cases import labelled_contents
from scen.runs.run import run_key
from scen.store.store import Store

_FILES = (
    f"([^/]+)/(?:(?:versions|receipts)/{ID}.json|samples/{SHA}.parquet"
    r"|(?:history|splits|validation)(?:-seed-\d+)?.json)"
)


def remove_datasets(store: Store, references: Sequence[str], *, dry_run: bool = False) -> Freed:
    """A reference is NAME, or NAME@VERSION with the start of a fingerprint."""
    with sweeping(store, dry_run) as sweep:
        listing = sweep.listing
        versions = {version.key: version for each in references for version in _find(listing, each)}
        names = {reference.partition("@")[0] for reference in references}
        emptied = {name for name in names if all(each.key in versions for each in _versions(listing, name))}
        before = Inventory(listing, versions)
        homes = {run_id: run.plan.dataset for run_id, run in before.runs.items()}
        run_ids = {run_id for run_id, home in homes.items() if home.key in versions or home.name in emptied}
        _check(sweep, before, names, versions, run_ids)

        scores = _scores_on(listing, versions)
        rest = Inventory(listing, [*versions, *map(run_key, run_ids), *scores])
        check_runs(sweep, rest, run_ids)
        keys = [*scores, *versions, *_files_of(rest, names, emptied)]
        own = [*files_of_runs(rest, run_ids), *whole(listing, keys)]
        shared = (
            [] if sweep.at_work else [*unused_outputs(rest), *unused_photos(rest), *half_written(listing)]
        )
        notes = _photos_that_stay(rest, versions)
        removed = [
            *(f"dataset {name}" for name in sorted(emptied)),
            *(f"dataset {v.name}@{v.fingerprint}" for v in versions.values() if v.name not in emptied),
            *(f"run {run_id}" for run_id in sorted(run_ids)),
        ]
        return finish_removal(sweep, own, shared, removed, notes)


def _versions(listing: Listing, name: str) -> list[Version]:
    found = listing.find("datasets", f"([^/]+)/versions/({ID}).json")
    return [Version(name=name, fingerprint=match[2]) for match in found if match[1] == name]


def _find(listing: Listing, reference: str) -> list[Version]:
    name, at, start = reference.partition("@")
    if name not in (known := {match[1] for match in listing.find("datasets", _FILES)}):
        raise ScenError(
            f"{listing.store.uri} has no dataset '{name}'. It has: {examples(known, 10) or 'none'}."
        )
    versions = _versions(listing, name)
    matches = [version for version in versions if version.fingerprint.startswith(start)]
    if at and (len(matches) != 1 or not start):
        listed = examples((f"{name}@{version.fingerprint}" for version in versions), 10)
        raise ScenError(f"'{reference}' does not name one version. Give one of: {listed}.")
    return matches


def _check(
    sweep: Sweep, inventory: Inventory, names: set[str], versions: dict[str, Version], run_ids: set[str]
) -> None:
    for name, run in inventory.promoted.values():
        if run.plan.dataset.key in versions:
            raise needed_by_production(f"{run.plan.dataset.name}@{run.plan.dataset.fingerprint[:6]}", name)
    for work in sweep.at_work:
        if needed := names.intersection(work.datasets):
            raise needed_by_work(f"'{min(needed)}'", work)
    if others := latest_of(sweep.listing, run_ids).keys() - names:
        raise ScenError(
            f"'{min(others)}' has the same data, and its latest model is one of the runs that would go. "
            "Remove both datasets at once, or that run first."
        )


def _scores_on(listing: Listing, versions: dict[str, Version]) -> list[str]:
    """Also those of other datasets' runs, as they hold the photos' names."""
    every = listing.find("datasets", f"[^/]+/versions/({ID}).json")
    staying = {match[1] for match in every if match.string not in versions}
    gone = {version.fingerprint for version in versions.values()} - staying
    found = [
        *listing.find("results", f"(?:metrics|curves|predictions)/.+-({ID})-(?:val|test).parquet"),
        *listing.find("evaluations", f"[^/]+/({ID})-.+.json"),
    ]
    return [match.string for match in found if match[1] in gone]


def _files_of(rest: Inventory, names: set[str], emptied: set[str]) -> list[str]:
    """All of an emptied name's files. Of the others, those that no remaining version needs."""
    keys = [match.string for match in rest.listing.find("datasets", _FILES) if match[1] in emptied]
    keys += [match.string for match in rest.listing.find("latest", "([^/]+).json") if match[1] in emptied]
    keys += [key for key in unused_samples(rest) if key.split("/")[1] in names]
    for match in rest.listing.find("datasets", f"([^/]+)/receipts/{ID}.json"):
        receipt = rest.store.read_if_sound(match.string, Receipt) if match[1] in names - emptied else None
        if receipt and receipt.version.key not in rest.datasets:
            keys.append(match.string)
    return keys


def _photos_that_stay(rest: Inventory, versions: dict[str, Version]) -> list[str]:
    contents: set[str] = set()
    for key in versions:
        with suppress(DamagedFileError):  # A damaged dataset can be removed too.
            if dataset := rest.store.read(key, Dataset):
                contents.update(labelled_contents(rest.store, dataset))
    holders = Counter(rest.contents[content] for content in contents if content in rest.contents)
    return [
        f"The store keeps {counted(count, 'photo')} that a remaining version of '{name}' has too."
        for name, count in sorted(holders.items())
    ]
