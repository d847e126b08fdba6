"""The folder layout of MIT-States, UT-Zappos and C-GQA, read as it is downloaded."""

import posixpath
import re

from scen.datasets.files.torch_files import load_t7
from scen.datasets.files.tree import Tree
from scen.datasets.labels.cells import read_lines
from scen.datasets.rows import Labels, Pair, PairLists, Row, counted, examples, parse_split
from scen.errors import ScenError
from scen.pairs import SPLITS

USUAL_SPLIT = "compositional-split-natural"
_METADATA = re.compile(r"(?:[^/]+/)?metadata_([^/]+)\.t7")  # Archives often add one folder level.
_FIELDS = ("image", "attr", "obj", "set")


def find_metadata(tree: Tree, split_name: str | None) -> str | None:
    """The key of the metadata file to read, or None if the dataset has another layout."""
    found = {key: match[1] for key in tree.entries if (match := _METADATA.fullmatch(key))}
    if not found and not split_name:
        return None
    chosen = [key for key, name in found.items() if name == (split_name or USUAL_SPLIT)]
    if split_name and not chosen:
        choices = f"Choose one of {examples(found.values(), 20)}" if found else "Leave --split-name out"
        raise ScenError(f"{tree.uri} has no metadata_{split_name}.t7. {choices}.")
    keys = chosen or list(found)
    if len(keys) > 1:
        raise ScenError(f"{tree.uri} has {examples(keys)}. Choose with --split-name, or give one's folder.")
    return keys[0]


def read_field_layout(tree: Tree, key: str) -> Labels:
    root, name = posixpath.split(key)
    split_name = name.removeprefix("metadata_").removesuffix(".t7")
    lists = read_pair_lists(tree, posixpath.join(root, split_name))
    rows, total = _read_metadata(tree.read(key), tree.path(key))
    notes = []
    if lists:
        listed = set().union(*lists.values())
        rows = [row for row in rows if row.pair in listed]
        for split in {row.split for row in rows if row.split} - set(lists):
            lists[split] = {row.pair for row in rows if row.split == split}
    else:
        notes.append(f"There are no pair lists in {split_name}/, so the pairs are those of the images.")
    if len(rows) < total:
        notes.append(f"Left out {counted(total - len(rows), 'row')} marked NA or with a pair in no list.")
    folders = tuple(posixpath.join(root, folder) for folder in ("images", "_images", ""))
    return Labels(tree.path(key), rows, folders, lists or None, tuple(notes))


def read_pair_lists(tree: Tree, folder: str) -> PairLists:
    keys = {split: f"{folder}/{split}_pairs.txt" for split in SPLITS}
    return {split: _read_pairs(tree, key) for split, key in keys.items() if key in tree.entries}


def _read_pairs(tree: Tree, key: str) -> set[Pair]:
    pairs = set()
    for number, line in enumerate(read_lines(tree.read(key), tree.path(key)), start=1):
        match line.split():
            case [state, object_]:
                pairs.add((state, object_))
            case [_, *_]:
                raise ScenError(
                    f"{tree.path(key)}, row {number}: '{line.strip()}' is not two words. "
                    "Write 'state object', with dots for the spaces inside a name."
                )
    return pairs


def _read_metadata(data: bytes, uri: str) -> tuple[list[Row], int]:
    """The rows that are not marked NA, and the number of all rows."""
    records = load_t7(data, uri)
    if not isinstance(records, list):
        raise ScenError(f"{uri} is not a list. Save a list of dicts with {', '.join(_FIELDS)}.")
    rows = []
    for line, record in enumerate(records, start=1):
        where = f"{uri}, row {line}"
        if not isinstance(record, dict) or not all(isinstance(record.get(name), str) for name in _FIELDS):
            raise ScenError(f"{where}: found {record!r:.100}. Each row needs text for {', '.join(_FIELDS)}.")
        if "NA" not in (record["attr"], record["set"]):
            pair, split = (record["attr"], record["obj"]), parse_split(record["set"], where)
            rows.append(Row(record["image"], pair, split, line=line, other_paths=_other_paths(record)))
    return rows, len(records)


def _other_paths(record: dict[str, str]) -> tuple[str, ...]:
    """MIT-States' folders have a space for the underscore; UT-Zappos keeps its archive's path in `_image`."""
    folder, name = posixpath.split(record["image"])
    spaced = [f"{folder.replace('_', ' ')}/{name}"] if "_" in folder else []
    return (*spaced, str(record["_image"])) if "_image" in record else tuple(spaced)
