"""From settled rows to a version's vocabulary, tables and fingerprint."""

import hashlib
from collections import Counter
from collections.abc import Mapping

from scen.datasets.dataset import Dataset, SplitCounts, Version
from scen.datasets.findings import findings
from scen.datasets.labels.pair_lists import read_pair_list
from scen.datasets.partial import partial_notes
from scen.datasets.rows import Pair, PairLists, Row, counted, examples, names_in
from scen.datasets.source import Source
from scen.datasets.splitting.splits import Settled
from scen.pairs import SPLITS, Vocabulary
from scen.records import digest
from scen.store.store import Store


def describe(
    source: Source,
    name: str,
    settled: Settled,
    partial: list[Row],
    store: Store,
    *,
    imported: bool,
    made_split: bool,
) -> Dataset:
    """Store the version's tables, and return its manifest."""
    rows, lists, notes, _ = settled
    vocabulary, ids = number_pairs(lists)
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
    covered: list[object] = [samples.hexdigest(), vocabulary, pairs, allowed, imported]
    covered += [(row.content, row.pair) for row in partial]
    images = Counter(row.split for row in rows)
    return Dataset(
        version=Version(name=name, fingerprint=digest(*covered)),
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
        notes=(*notes, *partial_notes(partial), *(findings(rows, partial, lists) if lists["train"] else ())),
        samples=store.put(f"datasets/{name}/samples", _sample_table(rows, ids), ".parquet"),
        partial=store.put(f"datasets/{name}/samples", _partial_table(partial), ".parquet")
        if partial
        else None,
        partial_images=len(partial),
        made_split=made_split,
    )


def number_pairs(lists: PairLists) -> tuple[Vocabulary, dict[Pair, int]]:
    pairs = set().union(*lists.values())
    states = {name: index for index, name in enumerate(sorted({state for state, _ in pairs}))}
    objects = {name: index for index, name in enumerate(sorted({object_ for _, object_ in pairs}))}
    ids = {(state, object_): states[state] * len(objects) + objects[object_] for state, object_ in pairs}
    seen = tuple(sorted(ids[pair] for pair in lists["train"]))
    return Vocabulary(states=tuple(states), objects=tuple(objects), seen=seen), ids


def _sample_table(rows: list[Row], ids: Mapping[Pair, int]) -> bytes:
    return _table(rows, pair=[ids[row.pair] for row in rows], split=[row.split for row in rows])


def _partial_table(rows: list[Row]) -> bytes:
    states, objects = ([names_in(row.pair[part]) for row in rows] for part in (0, 1))
    return _table(rows, states=states, objects=objects)


def _table(rows: list[Row], **labels: object) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    columns = {"image": [row.image for row in rows], "content": [row.content for row in rows], **labels}
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), sink, compression="zstd")
    return bytes(sink.getvalue())
