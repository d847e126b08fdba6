"""Labels from folder names: `state_object`, `state object` or `state/object`, perhaps in split folders."""

import re

from scen.datasets.rows import SPLIT_NAMES, Labels, Pair, Row, counted, examples, fold, tidy
from scen.errors import ScenError
from scen.pairs import Split

_REMEDY = "Name each folder state_object, 'state object' or state/object, or give a label table."


def read_folders(keys: list[str], uri: str) -> Labels:
    if garbled := [ascii(key) for key in keys if re.search(r"[\ud800-\udfff]", key)]:
        raise ScenError(f"{uri} has names that are not UTF-8: {examples(garbled)}. Rename them.")
    folders = _without_wrappers({key: key.split("/")[:-1] for key in keys})
    splits: dict[str, Split] = {}
    if all(fold(parts[0]) in SPLIT_NAMES for parts in folders.values()):
        splits = {key: SPLIT_NAMES[fold(parts[0])] for key, parts in folders.items()}
        folders = _without_wrappers({key: parts[1:] for key, parts in folders.items()})
    if not folders:
        raise ScenError(f"{uri} has no label table, and its images are not in folders by label. {_REMEDY}")
    by_depth = {len(parts): key for key, parts in folders.items()}
    if len(by_depth) > 1 or max(by_depth) > 2:
        raise ScenError(f"{uri}: cannot tell the labels of {examples(by_depth.values())}. {_REMEDY}")
    rows = [Row(key, _pair(parts, uri), splits.get(key)) for key, parts in folders.items()]
    state, object_ = rows[0].pair
    notes = [f"Labels come from folder names: {rows[0].image} has state '{state}' and object '{object_}'."]
    if loose := set(keys) - set(folders):
        notes.append(f"Left out {counted(len(loose), 'image')} in no label's folder: {examples(loose)}.")
    return Labels(uri, rows, ("",), notes=tuple(notes))


def _without_wrappers(folders: dict[str, list[str]]) -> dict[str, list[str]]:
    """Drops the leading folders that all images share, and the images that lie loose in those."""
    while True:
        folders = {key: parts for key, parts in folders.items() if parts}
        first = {parts[0] for parts in folders.values()}
        if len(first) != 1:
            return folders
        folders = {key: parts[1:] for key, parts in folders.items()}


def _pair(parts: list[str], uri: str) -> Pair:
    words = parts if len(parts) == 2 else parts[0].split("_" if "_" in parts[0] else None)
    if len(words) != 2 or not all(map(tidy, words)):
        raise ScenError(f"{uri}: the folder '{'/'.join(parts)}' is not one state and one object. {_REMEDY}")
    return tidy(words[0]), tidy(words[1])
