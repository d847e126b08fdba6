"""Staging: from a dataset as a user has it to one immutable version in the store."""

import re
from contextlib import ExitStack, suppress
from pathlib import Path

from scen.datasets.assembly import assemble
from scen.datasets.dataset import Dataset, Version, content_shards
from scen.datasets.files import archives, feature_import
from scen.datasets.files.listing import stat_file
from scen.datasets.files.tree import Tree
from scen.datasets.history import history_key, read_history
from scen.datasets.labels import cells
from scen.datasets.labels.layouts import read_labels
from scen.datasets.labels.tables import ALIASES
from scen.datasets.rows import tidy
from scen.datasets.source import Source
from scen.errors import DamagedFileError, ScenError
from scen.records import digest
from scen.store.location import absolute, is_remote
from scen.store.opening import open_location, open_parent
from scen.store.store import Manifest, Store, sha256

_TABLE_SUFFIXES = (*cells.SUFFIXES, ".txt")
_GENERIC_NAMES = ("labels", "metadata", "annotations")  # Such a table takes its folder's name.
_MAX_NAME = 60


class Receipt(Manifest):
    """What staging gave for one state of a source's files."""

    version: Version
    notes: tuple[str, ...]
    shards: list[str]  # Those of the store at the time. If one is lost, the source is read again.
    latest: list[Version]  # The name's last. After another version, the split is settled again.
    made_split: bool = False


def stage(source: Source, store: Store, *, for_scoring: bool = False) -> Dataset:
    """Copy a dataset into the store. If its files are as they were last time, none is read.

    What the store has lost of it is made again. `for_scoring` leaves the name's splits and history alone.
    """
    check_source(source)
    name = dataset_name(source)
    history = read_history(store, name)
    if source.split_seed is None:
        source = source.model_copy(update={"split_seed": history.first_seed})
    with ExitStack() as cleanup:
        tree, root = _open_trees(source, store, cleanup)
        key = f"datasets/{name}/receipts/{_stamp(source, for_scoring, tree, root)}.json"
        receipt = store.read_if_sound(key, Receipt)
        if not (receipt and receipt.latest == history.latest and (dataset := _intact(store, receipt))):
            labels = read_labels(source, tree)
            made, staged = assemble(source, name, labels, root, store, history, for_scoring=for_scoring)
            history = history if for_scoring else history.then(staged)
            receipt = Receipt(
                version=made.version,
                notes=made.notes,
                shards=_shard_keys(store, made),
                latest=history.latest,
                made_split=made.made_split,
            )
            store.write(key, receipt)
            if not (dataset := _sound_version(store, made.version)):
                store.write(made.version.key, dataset := made)
            if not for_scoring:
                store.write(history_key(name), history)
    # Sources with one fingerprint can differ in what was left out, and in who made the split.
    return dataset.model_copy(update={"notes": receipt.notes, "made_split": receipt.made_split})


def check_source(source: Source) -> None:
    """Refuse a source with a wrong path or option, without reading any file."""
    dataset_name(source)
    _check_tree(source.uri, _TABLE_SUFFIXES, "a folder, a label table, an archive or an s3:// URI")
    if source.images:
        _check_tree(source.images, (), "--images a folder, an archive or an s3:// prefix")
    for uri in (source.features, source.allowed_pairs):
        if uri and not stat_file(uri):
            raise ScenError(f"There is no file {absolute(uri)}. Check the path.")
    if source.features and not source.features.lower().endswith(feature_import.SUFFIXES):
        raise ScenError(f"Cannot read features from {source.features}. Give a .t7, .npz or .parquet file.")
    if unknown := set(source.columns) - set(ALIASES):
        raise ScenError(f"There is no column '{min(unknown)}' to name. Choose from {', '.join(ALIASES)}.")
    if source.split_name and _is_table(source):
        raise ScenError(f"{source.uri} is a table, which has no named splits. Leave --split-name out.")


def dataset_name(source: Source) -> str:
    """The given name, or one from the URI, as a single safe part of a store key."""
    folder, _, name = absolute(source.uri).rpartition("/")
    for suffix in (*archives.SUFFIXES, *_TABLE_SUFFIXES):
        if name.lower().endswith(suffix):
            name = name[: -len(suffix)]
            name = folder.rpartition("/")[2] if name.lower() in _GENERIC_NAMES else name
            break
    if safe := re.sub(r"[^\w.-]+", "-", tidy(source.name or name))[:_MAX_NAME].strip(".-"):
        return safe
    raise ScenError(f"'{source.name or name}' cannot name a dataset. Give --name with letters or digits.")


def _check_tree(uri: str, other_suffixes: tuple[str, ...], wanted: str) -> None:
    if stat_file(uri):
        if not uri.lower().endswith((*archives.SUFFIXES, *other_suffixes)):
            known = ", ".join((*other_suffixes, *archives.SUFFIXES))
            raise ScenError(f"Cannot use the file {uri}. Give {wanted}. Files must end in one of {known}.")
    elif not (next(open_location(uri).list(), None) if is_remote(uri) else Path(absolute(uri)).is_dir()):
        raise ScenError(f"There is nothing at {absolute(uri)}. Give {wanted}.")


def _is_table(source: Source) -> bool:
    return not archives.is_archive(source.uri) and stat_file(source.uri) is not None


def _open_trees(source: Source, store: Store, cleanup: ExitStack) -> tuple[Tree | None, Tree | None]:
    """Where to look for labels, unless the source is the table; and for images, unless it has features."""
    tree = None if _is_table(source) else Tree(source.uri, store.uri, cleanup)
    if source.features:
        return tree, None
    if source.images:
        return tree, Tree(source.images, store.uri, cleanup)
    return tree, tree or Tree(open_parent(source.uri)[0].uri, store.uri, cleanup)


def _stamp(source: Source, for_scoring: bool, *trees: Tree | None) -> str:
    """Covers all that staging reads, and its own code, since other rules can give another dataset."""
    files = [
        (absolute(uri), stat_file(uri)) for uri in (source.uri, source.features, source.allowed_pairs) if uri
    ]
    listings = [tree.stamp() for tree in dict.fromkeys(trees) if tree]
    here = Path(__file__).parent
    modules = [*sorted(here.rglob("*.py")), here.parent / "images.py", here.parent / "colours.py"]
    code = [sha256(path.read_bytes()) for path in modules]
    options = source.split_name, source.max_skipped, source.columns, source.split_seed
    return digest(options, for_scoring, files, listings, code)


def _intact(store: Store, receipt: Receipt) -> Dataset | None:
    dataset = _sound_version(store, receipt.version)
    return dataset if dataset and set(receipt.shards) <= set(_shard_keys(store, dataset)) else None


def _sound_version(store: Store, version: Version) -> Dataset | None:
    with suppress(DamagedFileError):
        # The cache may have a copy of a table that the store has lost.
        if (dataset := store.read(version.key, Dataset)) and all(map(store.location.stat, dataset.tables)):
            for key in dataset.tables:
                store.get(key)
            return dataset
    return None


def _shard_keys(store: Store, dataset: Dataset) -> list[str]:
    return content_shards(store, dataset.imported).index_keys()
