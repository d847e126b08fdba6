"""From a source's labels to the dataset's vocabulary, sample table and fingerprint."""

import hashlib
from collections import Counter
from collections.abc import Mapping

from scen.datasets.dataset import Dataset, SplitCounts, Version
from scen.datasets.files.contents import store_contents
from scen.datasets.files.tree import Tree
from scen.datasets.findings import findings
from scen.datasets.history import History, Made, Staged, check_related, moves
from scen.datasets.labels.pair_lists import read_pair_list
from scen.datasets.rows import Labels, Pair, PairLists, Row, counted, examples
from scen.datasets.source import Source
from scen.datasets.splitting.earlier import read_earlier, write_saved
from scen.datasets.splitting.given import with_folders_as_splits
from scen.datasets.splitting.splits import Settled, settle_splits
from scen.errors import ScenError
from scen.pairs import SPLITS, Vocabulary
from scen.records import digest
from scen.store.location import absolute
from scen.store.store import Store

MAX_WORDS = 20_000  # Of states, and of objects. C-GQA has 413 and 674.
MAX_PAIRS = 20_000_000  # States times objects. C-GQA has 278,362.


def assemble(
    source: Source,
    name: str,
    labels: Labels,
    root: Tree | None,
    store: Store,
    history: History,
    *,
    for_scoring: bool,
) -> tuple[Dataset, Staged]:
    """Store everything that the dataset's manifest names. Returns that, and its entry for the history."""
    _check_labels(source, labels)
    labels = with_folders_as_splits(
        labels, has_made_split=any(each.made == "splits" for each in history.staged)
    )
    contents = store_contents(source, labels, root, store)
    if not contents.rows:
        raise ScenError(
            f"No image of {labels.origin} can be read. Stage it without --max-skipped to see why."
        )
    uri, seed = absolute(source.uri), source.split_seed or 0
    made: Made = "validation" if contents.rows[0].split else "splits"
    earlier = read_earlier(store, name, history, contents.rows, made, seed, imported=contents.imported)
    rows = [_with_photo(row, earlier.photos) for row in contents.rows]
    if not (source.name or for_scoring):
        check_related(name, uri, rows, history, earlier.rows, earlier.photos, contents.imported)
    settled = settle_splits(rows, labels.lists, earlier, seed, for_scoring=for_scoring)
    notes = [*labels.notes, *contents.notes, *settled.notes]
    if not for_scoring:
        notes += [*earlier.notes, *moves(settled.rows, earlier.splits_of_photos())]
        if settled.saved:
            write_saved(store, name, made, seed, settled.saved)
    dataset = _describe(source, name, settled._replace(notes=notes), contents.imported, store)
    return dataset, Staged(version=dataset.version, uri=uri, made=made if settled.saved else None, seed=seed)


def _with_photo(row: Row, photos: Mapping[str, str]) -> Row:
    photo = photos.get(row.content, row.content)
    return row if photo == row.content else row._replace(copy_of=photo)


def _describe(source: Source, name: str, settled: Settled, imported: bool, store: Store) -> Dataset:
    rows, lists, notes, _ = settled
    vocabulary, ids = _number(lists)
    pairs = {split: tuple(sorted(ids[pair] for pair in lists[split])) for split in SPLITS}
    allowed = None
    if source.allowed_pairs:
        allowed = tuple(sorted({*vocabulary.seen, *read_pair_list(source.allowed_pairs, vocabulary)}))
        if barred := {*pairs["val"], *pairs["test"]} - set(allowed):
            notes.append(
                f"The allowed pairs lack {counted(len(barred), 'held-out pair')}, whose images the open "
                f"world will count as wrong: {examples(' '.join(vocabulary.names(pair)) for pair in barred)}."
            )
    rows.sort(key=lambda row: (row.content, row.pair, row.split, row.image))
    samples = hashlib.sha256()
    for row in rows:
        samples.update(f"{row.content} {ids[row.pair]} {row.split}\n".encode())
    images = Counter(row.split for row in rows)
    return Dataset(
        version=Version(
            name=name, fingerprint=digest(samples.hexdigest(), vocabulary, pairs, allowed, imported)
        ),
        vocabulary=vocabulary,
        pairs={"val": pairs["val"], "test": pairs["test"]},
        allowed=allowed,
        imported=imported,
        splits={
            split: SplitCounts(
                images=images[split],
                seen_pairs=len(lists[split] & lists["train"]),
                unseen_pairs=len(lists[split] - lists["train"]),
            )
            for split in SPLITS
        },
        notes=(*notes, *(findings(rows, lists) if lists["train"] else ())),
        samples=store.put(f"datasets/{name}/samples", _sample_table(rows, ids), ".parquet"),
    )


def _check_labels(source: Source, labels: Labels) -> None:
    """Refuses, before any image is read, what the labels alone show to be wrong."""
    if not labels.rows and labels.unlabelled:
        raise ScenError(
            f"No row of {labels.origin} has both a state and an object. Check which columns are read."
        )
    if not labels.rows:
        raise ScenError(f"{labels.origin} lists no images. Add a row for each image.")
    vocabulary, _ = _number(
        {"train": {row.pair for row in labels.rows}.union(*(labels.lists or {}).values())}
    )
    states, objects = len(vocabulary.states), len(vocabulary.objects)
    if max(states, objects) > MAX_WORDS or vocabulary.pair_count > MAX_PAIRS:
        raise ScenError(
            f"{labels.origin} has {states:,} states and {objects:,} objects. The limits are {MAX_WORDS:,} of "
            f"each and {MAX_PAIRS:,} combinations. Check which columns are read, or merge rare names."
        )
    if source.allowed_pairs:
        read_pair_list(source.allowed_pairs, vocabulary)


def _number(lists: PairLists) -> tuple[Vocabulary, dict[Pair, int]]:
    pairs = set().union(*lists.values())
    states = {name: index for index, name in enumerate(sorted({state for state, _ in pairs}))}
    objects = {name: index for index, name in enumerate(sorted({object_ for _, object_ in pairs}))}
    ids = {(state, object_): states[state] * len(objects) + objects[object_] for state, object_ in pairs}
    seen = tuple(sorted(ids[pair] for pair in lists["train"]))
    return Vocabulary(states=tuple(states), objects=tuple(objects), seen=seen), ids


def _sample_table(rows: list[Row], ids: dict[Pair, int]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {
        "image": [row.image for row in rows],
        "content": [row.content for row in rows],
        "pair": [ids[row.pair] for row in rows],
        "split": [row.split for row in rows],
    }
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink, compression="zstd")
    return bytes(sink.getvalue())
