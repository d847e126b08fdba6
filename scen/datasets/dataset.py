"""One staged version of a dataset, as the store keeps it."""

from typing import TYPE_CHECKING, Any, NamedTuple

from scen.errors import ScenError
from scen.pairs import HeldOutSplit, Split, Vocabulary
from scen.records import Record
from scen.store.shards import Shards, feature_shards, image_shards
from scen.store.store import Manifest, Store

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

IMPORTED = "imported"  # The backbone's name, and the features' key, when features came with the dataset.


class Version(Record):
    """Names a staged dataset."""

    name: str
    fingerprint: str

    @property
    def key(self) -> str:
        return f"datasets/{self.name}/versions/{self.fingerprint}.json"


class SplitCounts(Record):
    images: int
    seen_pairs: int
    unseen_pairs: int


class Dataset(Manifest):
    version: Version
    vocabulary: Vocabulary
    pairs: dict[HeldOutSplit, tuple[int, ...]]  # Sorted ids of each split's pairs, seen and unseen.
    allowed: tuple[int, ...] | None  # The user's own open world, which includes the seen pairs.
    imported: bool  # Rows are features under the key IMPORTED, and there are no images.
    splits: dict[Split, SplitCounts]
    notes: tuple[str, ...]  # What staging found, a sentence each: thin classes, leaks, held-out pairs.
    samples: str  # A Parquet file of image, content, pair and split, sorted by content, pair and split.
    partial: str | None = None  # A Parquet file of the `PartialRow`s, if there are any.
    partial_images: int = 0
    made_split: bool = False  # The source had no split. Like the notes, it is sure only as `stage` gives it.

    @property
    def tables(self) -> list[str]:
        """The keys of the files that this version has beside its contents."""
        return [self.samples, self.partial] if self.partial else [self.samples]

    def candidates(self, split: HeldOutSplit) -> list[int]:
        """The closed world: the training pairs and those of this split."""
        return sorted({*self.vocabulary.seen, *self.pairs[split]})


class Samples(NamedTuple):
    images: list[str]  # Paths as the dataset gives them.
    contents: list[str]  # SHA-256 of each image file, or of each imported feature row.
    pairs: NDArray[np.int64]


class PartialRow(NamedTuple):
    """A labelled image that no split holds. Any of its states with any of its objects is right."""

    image: str
    content: str
    states: tuple[str, ...]  # Empty for any. The dataset's vocabulary may lack a name.
    objects: tuple[str, ...]


def open_dataset(store: Store, version: Version) -> Dataset:
    if dataset := store.read(version.key, Dataset):
        return dataset
    raise ScenError(f"{store.uri} has no version {version.fingerprint} of '{version.name}'. Stage it first.")


def content_shards(store: Store, imported: bool) -> Shards:
    """Where a dataset's contents are: its imported features, or its images."""
    return feature_shards(store, IMPORTED) if imported else image_shards(store)


def read_samples(store: Store, dataset: Dataset, split: Split) -> Samples:
    import pyarrow.compute as pc

    table = _read_table(store, dataset.samples)
    table = table.filter(pc.equal(table["split"], split))
    return Samples(table["image"].to_pylist(), table["content"].to_pylist(), table["pair"].to_numpy().copy())


def read_partial(store: Store, dataset: Dataset) -> list[PartialRow]:
    """Sorted by content. Copies that are labelled differently have a row each."""
    rows = _read_table(store, dataset.partial).to_pylist() if dataset.partial else []
    return [
        PartialRow(row["image"], row["content"], tuple(row["states"]), tuple(row["objects"])) for row in rows
    ]


def _read_table(store: Store, key: str) -> Any:
    import pyarrow as pa
    import pyarrow.parquet as pq

    return pq.ParquetFile(pa.BufferReader(store.get(key))).read()
