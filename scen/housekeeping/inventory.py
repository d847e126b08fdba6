"""The files that SCEN wrote to a store, and the manifests that say which of them are needed."""

import re
from collections.abc import Collection
from functools import cached_property

from scen.datasets.dataset import Dataset
from scen.errors import DamagedFileError
from scen.runs.cases import labelled_contents
from scen.runs.production import production_names, read_events, standing
from scen.runs.run import Evaluation, Run, frozen_run
from scen.store.location import BROKEN_LINK
from scen.store.store import Store

SHA, ID = "[0-9a-f]{64}", "[0-9a-f]{16}"
RUN = r"[0-9a-f]{12}-\d+"


class Listing:
    """Files are chosen by the whole of their key, so that nobody else's is ever taken for one of ours."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.sizes: dict[str, int] = {}
        self._folders: dict[str, list[str]] = {}

    def find(self, folder: str, pattern: str) -> list[re.Match[str]]:
        """A match's `string` is the key. The pattern is for what follows the folder."""
        if folder not in self._folders:
            entries = sorted(self.store.location.list(folder))
            if link := next((entry.key for entry in entries if entry.token == BROKEN_LINK), None):
                raise DamagedFileError(
                    f"{self.store.uri}/{link} is a link to nothing. Mend it, or delete it."
                )
            self._folders[folder] = [entry.key for entry in entries]
            self.sizes |= {entry.key: entry.size for entry in entries}
        whole = re.compile(f"{re.escape(folder)}/(?:{pattern})")
        return [match for key in self._folders[folder] if (match := whole.fullmatch(key))]

    def keys(self, folder: str, pattern: str) -> list[str]:
        return [match.string for match in self.find(folder, pattern)]


class Inventory:
    """As if the keys in `without` were gone. A manifest that cannot be read is an error, never a gap."""

    def __init__(self, listing: Listing, without: Collection[str] = ()) -> None:
        self.listing, self.store = listing, listing.store
        self._without = set(without)

    def _keys(self, folder: str, pattern: str) -> list[str]:
        return [key for key in self.listing.keys(folder, pattern) if key not in self._without]

    @cached_property
    def runs(self) -> dict[str, Run]:
        found = self.store.read_all(self._keys("runs", ".+"), Run)
        return {key.removeprefix("runs/").removesuffix(".json"): run for key, run in found.items()}

    @cached_property
    def evaluations(self) -> dict[str, Evaluation]:
        return self.store.read_all(self._keys("evaluations", ".+"), Evaluation)

    @cached_property
    def promoted(self) -> dict[str, tuple[str, Run]]:
        """What production, its gate and a rollback need: by the key of its frozen manifest, with its name."""
        return {
            key: (name, frozen_run(self.store, key))
            for name in production_names(self.store)
            for event in standing(read_events(self.store, name))
            for key in (event.run, event.held_out)
            if key
        }

    @cached_property
    def models(self) -> list[Run]:
        return [*self.runs.values(), *(run for _, run in self.promoted.values())]

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        found = self.store.read_all(self._keys("datasets", "[^/]+/versions/.+"), Dataset)
        for run in self.models:
            if run.plan.dataset.key not in found:
                raise DamagedFileError(
                    f"{self.store.uri}/{run.plan.dataset.key} is missing, and run {run.run_id} needs it. "
                    "Stage that dataset again, or remove the run."
                )
        return found

    @cached_property
    def contents(self) -> dict[str, str]:
        """Every image or imported row that a dataset has, with the name of one such dataset."""
        return {
            content: dataset.version.name
            for dataset in self.datasets.values()
            for content in labelled_contents(self.store, dataset)
        }
