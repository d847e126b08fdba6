"""Removing studies. The runs that a study ended with are ordinary runs, and stay."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress

import optuna

from scen.errors import ScenError
from scen.housekeeping.inventory import Listing
from scen.housekeeping.removal import finish_removal
from scen.housekeeping.runs import needed_by_work
from scen.housekeeping.sweep import Freed, sweeping, whole
from scen.results.schemas import table_key
from scen.runs.publication import members_name
from scen.search.plan import check_name
from scen.search.study import journal_path, open_storage
from scen.store.store import Store


def remove_studies(store: Store, references: Sequence[str], *, dry_run: bool = False) -> Freed:
    with sweeping(store, dry_run) as sweep:
        for work in sweep.at_work:
            if needed := set(references).intersection(work.studies):
                raise needed_by_work(f"study '{min(needed)}'", work)
        files = {name: _files(sweep.listing, name) for name in references}
        in_database = [name for name in files if _is_in_database(sweep.listing, name, bool(files[name]))]
        for name, keys in files.items():
            if not (keys or name in in_database or journal_path(store, name).exists()):
                raise ScenError(f"{store.uri} has no study '{name}'. Check the name that --study gave it.")
        own = whole(sweep.listing, (key for keys in files.values() for key in keys))
        notes = ["A study's best and starting runs stay. `scen rm run` removes them."]
        freed = finish_removal(sweep, own, [], [f"study {name}" for name in files], notes)
        for name in () if dry_run else files:
            journal_path(store, name).unlink(missing_ok=True)
            if name in in_database:
                optuna.delete_study(study_name=name, storage=open_storage(store, name))
        return freed


def _files(listing: Listing, name: str) -> list[str]:
    check_name(name)
    tables = {
        table_key("members", members_name("study", name)),
        *(table_key(table, name) for table in ("trials", "importances")),
    }
    return [
        *(key for key in listing.keys("results", ".+") if key in tables),
        *listing.keys("studies", f"{re.escape(name)}/(best.yaml|journal.log(.lock)?)"),
    ]


def _is_in_database(listing: Listing, name: str, has_files: bool) -> bool:
    """The database may also serve other stores and other programs, whose studies are not ours to remove."""
    if os.environ.get("SCEN_STUDY_STORAGE"):
        with suppress(KeyError):
            study = optuna.load_study(study_name=name, storage=open_storage(listing.store, name))
            version = re.escape(study.user_attrs["identity"]["dataset"])
            return has_files or bool(listing.keys("datasets", f"[^/]+/versions/{version}.json"))
    return False
